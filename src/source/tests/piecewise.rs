use super::*;
use crate::Result;
use crate::source::Piecewise;
use crate::source::array::Stored;

/// Fifteen leaves on two levels.
fn leaves() -> Vec<Region> {
    let coarse = children(&cube(3, 0.1, 0.8));
    [&children(&coarse[0])[..], &coarse[1..]].concat()
}

fn on_tree(leaves: Vec<Region>, order: usize, f: impl Fn(usize, &Point) -> f64) -> Result<Piecewise> {
    let points: Vec<_> = leaves.iter().map(|leaf| nodes(leaf, &GaussRule::new(order))).collect();
    let value = |i: &[usize]| f(i[0], &points[i[0]][(i[1] * order + i[2]) * order + i[3]]);
    let array = Stored::new(&[leaves.len(), order, order, order], value);
    Piecewise::new(leaves, order, Box::new(array))
}

#[test]
fn one_polynomial_is_exact_on_cells_of_any_size_and_order() {
    let cubic = |p: &Point| p[0].powi(3) * p[1] - p[2].powi(2);
    let source = on_tree(leaves(), 4, |_, point| cubic(point)).unwrap();
    for cell in [source.domain, leaves()[9], children(&leaves()[3])[6], cube(3, 0.2, 0.5)] {
        for order in [4, 7] {
            assert_samples(&source, &cell, order, cubic, 1e-14);
            assert!(unseen(&source, &cell, &GaussRule::new(order), 0.0) < 1e-13);
        }
        assert!(unseen(&source, &cell, &GaussRule::new(2), 0.0) > 1e-4);
    }
}

#[test]
fn a_coarse_cell_keeps_the_moments_and_reports_the_jumps() {
    let source = on_tree(leaves(), 5, |leaf, point| leaf as f64 + (9.0 * point[1]).sin()).unwrap();
    let square = |p: &Point| (p[0] * p[1] + p[2]).powi(2);
    let parts: f64 = leaves().iter().map(|leaf| moment(&source, leaf, &GaussRule::new(5), square)).sum();
    assert!((moment(&source, &source.domain, &GaussRule::new(3), square) / parts - 1.0).abs() < 1e-14);
    assert!(unseen(&source, &source.domain, &GaussRule::new(8), 0.0) > 1.0);
    assert_eq!(source.fixed_leaves(), Some((&leaves()[..], 5)));
}

#[test]
fn the_leaves_must_tile_their_box() {
    let (mut doubled, mut holed) = (leaves(), leaves());
    doubled[1] = doubled[0];
    holed.remove(2);
    for leaves in [doubled, holed] {
        assert!(on_tree(leaves, 2, |_, _| 0.0).err().unwrap().to_string().contains("overlap or leave gaps"));
    }
}
