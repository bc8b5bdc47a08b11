//! Green's identity: a solution u inside is S[∂u/∂n] − D[u] there, half of that on the boundary, and zero outside.

use super::*;
use crate::comm::Comm;
use crate::kernel::Equation;
use crate::machine::Machine;
use crate::math::vector::{dot, moved, unit};
use crate::region::Region;
use crate::source::{Expression, Shape};
use crate::surface::Frame;
use num_complex::Complex64;
use std::sync::Arc;

/// exp(a·x), where a·a is the kernel's rate.
fn solution(kernel: &Kernel, point: &Point) -> Field {
    let slopes = [Complex64::new(0.0, 2.0), (kernel.rate + 4.0).sqrt(), Complex64::ZERO];
    let value = (slopes[0] * point[0] + slopes[1] * point[1]).exp();
    [value, slopes[0] * value, slopes[1] * value, slopes[2] * value]
}

fn check(text: &str, dim: usize, equation: Equation, (order, accuracy): (usize, f64), allowed: [f64; 2]) {
    let (machine, side) = (Machine::for_tests(Comm::single()), [0.5, 0.5, if dim == 3 { 0.5 } else { 0.0 }]);
    let frame = Frame::new(&Region { dim, lower: side.map(|x| -x), upper: side }, "inside");
    let shape = Arc::new(Shape::new(Expression::parse(text, dim).unwrap(), true).unwrap());
    let (mut surface, kernel) = (Surface::new(shape, frame, order, accuracy).unwrap(), Kernel::new(equation, dim));
    surface.limit_size(0.3).unwrap();
    let at_nodes = Vec::from_iter(surface.nodes.iter().map(|node| solution(&kernel, &node.point)));
    let density = Density {
        single: at_nodes.iter().zip(&surface.nodes).map(|(field, node)| along(field, &node.normal)).collect(),
        double: at_nodes.iter().map(|field| -field[0]).collect(),
        ..Density::default()
    };
    let require = |what: &str, errors: &mut dyn Iterator<Item = Field>| {
        let worst = errors.fold([0.0f64; 2], |[value, slope], error| {
            assert!(error.iter().all(|own| own.is_finite()), "{what}");
            [value.max(error[0].norm()), error[1..].iter().fold(slope, |most, own| most.max(own.norm()))]
        });
        assert!(worst[0] < allowed[0] && worst[1] < allowed[1], "{text}, {equation:?}, {what}: {worst:?}");
    };
    let less = |field: Field, point: &Point, share: f64| {
        [0, 1, 2, 3].map(|at| field[at] - share * solution(&kernel, point)[at])
    };

    let traces =
        Matrix::new(&machine, &kernel, &surface, &density, [[true, false]; 2], true).unwrap().apply(&density).unwrap();
    let errors = traces.iter().zip(&at_nodes).map(|(trace, field)| trace[0] - field[0] / 2.0);
    require("the matrix", &mut errors.map(|error| [error, 0.0.into(), 0.0.into(), 0.0.into()]));

    let targets = Vec::from_iter(Target::nodes(&surface).into_iter().step_by(surface.nodes.len().div_ceil(1200) | 1));
    let fields = evaluate(&machine, &kernel, &surface, &density, &targets, [true; 2]).unwrap();
    require(
        "on the boundary",
        &mut fields.into_iter().zip(&targets).map(|(field, target)| less(field, &target.point(), 0.5)),
    );

    let mut points = Vec::new();
    for (index, patch) in surface.patches.iter().enumerate().step_by(surface.patches.len().div_ceil(30)) {
        let place = [[0.0, 0.0], [0.3, 1.0], [0.4, 0.7]][index % 3];
        let normal = unit(&patch.normal(place));
        assert!(dot(&normal, &normal) > 0.5);
        points.extend([-0.03, -1e-4, -1e-12, 1e-12, 1e-6, 1e-2].map(|step| moved(&patch.point(place), step, &normal)));
    }
    let sided =
        points.iter().zip(close_to(&surface, &points)).map(|(point, close)| (*point, surface.label(point), close));
    let sided = Vec::from_iter(sided);
    let fields = limits(&machine, &kernel, &surface, &density, &sided, [true; 2]).unwrap();
    require(
        "beside it",
        &mut fields.into_iter().zip(&sided).map(|(field, (point, label, _))| less(field, point, *label)),
    );
}

#[test]
fn greens_identity_holds_up_to_a_curve() {
    for equation in
        [Equation::Laplace, Equation::Yukawa { lambda: 3.0 }, Equation::Helmholtz { wavenumber: [20.0, 0.5] }]
    {
        check("hypot(x, y) < 0.36 + 0.06*cos(5*atan2(y, x))", 2, equation, (16, 1e-12), [5e-11, 5e-9]);
    }
}

#[test]
fn greens_identity_holds_up_to_a_surface() {
    check("(x/0.4)^2 + (y/0.3)^2 + (z/0.25)^2 < 1", 3, Equation::Laplace, (12, 1e-7), [1e-6, 1e-4]);
}
