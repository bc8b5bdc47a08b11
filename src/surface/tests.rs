use super::*;
use crate::region::sum;
use crate::source::Expression;
use std::f64::consts::PI;

fn surface(text: &str, dim: usize, accuracy: f64) -> Result<Surface> {
    let side = [0.5, 0.5, if dim == 3 { 0.5 } else { 0.0 }];
    let frame = Frame::new(&Region { dim, lower: side.map(|x| -x), upper: side }, "inside");
    let shape = Shape::new(Expression::parse(text, dim)?, true).unwrap();
    Surface::new(Arc::new(shape), frame, if dim == 2 { 16 } else { 10 }, accuracy)
}

/// By the divergence theorem, about a point that is off every axis of symmetry.
fn volume(surface: &Surface) -> f64 {
    let flux = |node: &Node| crate::math::vector::dot(&sum(&node.point, &[0.3, 0.2, 0.1]), &node.normal) * node.area;
    surface.nodes.iter().map(flux).sum::<f64>() / surface.dim() as f64
}

#[test]
fn curves_enclose_their_areas() {
    let lens = 0.18 * (2.0f64 / 3.0).acos() - 0.2 * 0.2f64.sqrt();
    // Where one part's side ends on another's, there is a straight corner.
    let cases = [
        ("hypot(x, y) < 0.36 + 0.06*cos(5*atan2(y, x))", PI * (0.1296 + 0.0018), 0),
        ("x^2 + y^2 < 0.25", PI / 4.0, 0),
        ("max(abs(x), abs(y)) <= 0.5", 1.0, 4),
        ("max((abs(x) < 0.4)*(abs(y + 0.2) < 0.2), (abs(x + 0.2) < 0.2)*(abs(y) < 0.4))", 0.48, 8),
        ("min(hypot(x - 0.2, y) < 0.3, hypot(x + 0.2, y) < 0.3)", lens, 2),
        ("(y > 0)*(x < 0.4)*(y < 0.1*(x + 0.4))", 0.032, 3),
        ("(hypot(x, y) < 0.4)*(atan2(y, x) > 1)", 0.08 * (PI - 1.0), 3),
        ("(hypot(x, y) < 0.4)*(hypot(x - 0.19999, y) > 0.2)", PI * 0.12, 0),
        ("(abs(x) < 0.4)*(hypot(x - floor(5*x)/5 - 0.1, y) < 0.05)", PI * 0.01, 0),
    ];
    for (text, area, corners) in cases {
        let surface = surface(text, 2, 1e-11).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert!((volume(&surface) / area - 1.0).abs() < 1e-12, "{text}: {}", volume(&surface));
        assert_eq!(surface.patches.iter().filter(|patch| patch.corner.is_some()).count(), 2 * corners, "{text}");
    }
}

#[test]
fn surfaces_enclose_their_volumes() {
    let cases = [
        ("(hypot(x, y) - 0.3)^2 + z^2 < 0.0144", 2.0 * PI * PI * 0.3 * 0.0144),
        // r = a + b·cos 2θ encloses 4π/3 · (a³ − a²b + 7ab²/5 − 9b³/35).
        ("hypot(x, y, z) < 0.3 + 0.05*cos(2*acos(z/hypot(x, y, z)))", 4.0 / 3.0 * PI * (0.02355 - 0.001125 / 35.0)),
        ("(x/0.45)^2 + (y/0.2)^2 + (z/0.1)^2 < 1", 4.0 / 3.0 * PI * 0.009),
        (
            "(hypot(x, y, z) < 0.4)*(hypot(x - 0.29, y, z) > 0.1) + (hypot(x - 0.3, y, z) < 0.002)",
            4.0 / 3.0 * PI * 0.063000008,
        ),
    ];
    for (text, wanted) in cases {
        let surface = surface(text, 3, 1e-6).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert!((volume(&surface) / wanted - 1.0).abs() < 1e-9, "{text}: {}", volume(&surface));
    }
}

#[test]
fn pieces_know_what_encloses_them() {
    let Surface { pieces, .. } = surface("(hypot(x, y) > 0.4) + (abs(hypot(x, y) - 0.2) < 0.1)", 2, 1e-6).unwrap();
    let radius = |piece: &Piece| (5.0 * piece.hull.size()).round() as i32;
    let mut found =
        Vec::from_iter(pieces.iter().map(|own| (radius(own), own.is_hole, own.parent.map(|at| radius(&pieces[at])))));
    found.sort();
    assert_eq!(found, [(1, true, Some(3)), (3, false, Some(4)), (4, true, None)]);
}

#[test]
fn what_cannot_be_resolved_is_refused_with_its_position() {
    let cases = [
        ("(hypot(x, y, z) < 0.3)*(z < 0.125)", 3, 3, "1.2500e-1)"),
        ("(hypot(x - 0.2, y - 0.125) < 0.2) + (hypot(x + 0.2, y - 0.125) < 0.2)", 2, 3, "e-1)"),
        ("y < 0.125", 2, 2, "1.2500e-1)"),
    ];
    for (text, dim, status, position) in cases {
        let error = surface(text, dim, 1e-6).err().unwrap_or_else(|| panic!("{text}"));
        assert!(error.status() == status && error.to_string().contains(position), "{text}: {error}");
    }
}
