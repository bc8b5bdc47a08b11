//! Each kind of density against plain evaluation.

mod expression;
mod gaussians;
mod grid;
mod peaks;
mod piecewise;

use super::Source;
use super::polynomial::node_coordinates;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};

/// A square or cube.
fn cube(dim: usize, lower: f64, upper: f64) -> Region {
    let corner = |x| [x, x, if dim == 3 { x } else { 0.0 }];
    Region { dim, lower: corner(lower), upper: corner(upper) }
}

fn children(cell: &Region) -> Vec<Region> {
    let child = |bits: usize| {
        let mut child = *cell;
        for axis in 0..cell.dim {
            let middle = (cell.lower[axis] + cell.upper[axis]) / 2.0;
            let high = bits >> (cell.dim - 1 - axis) & 1 == 1;
            *(if high { &mut child.lower[axis] } else { &mut child.upper[axis] }) = middle;
        }
        child
    };
    (0..1 << cell.dim).map(child).collect()
}

fn nodes(cell: &Region, rule: &GaussRule) -> Vec<Point> {
    let [xs, ys, zs] = node_coordinates(cell, rule);
    let index = ndarray::indices((xs.len(), ys.len(), zs.len()));
    index.into_iter().map(|(x, y, z)| [xs[x], ys[y], zs[z]]).collect()
}

fn sample(source: &dyn Source, cell: &Region, rule: &GaussRule) -> Vec<f64> {
    let planes = source.components() * (1 + usize::from(source.is_complex()));
    let mut values = vec![f64::NAN; planes * rule.order().pow(cell.dim as u32)];
    source.sample(cell, rule, &mut values).unwrap();
    values
}

fn unseen(source: &dyn Source, cell: &Region, rule: &GaussRule, negligible: f64) -> f64 {
    source.unseen(cell, rule, &sample(source, cell, rule), negligible)
}

/// ∫ f · weight over a cell, by its nodes.
fn moment(source: &dyn Source, cell: &Region, rule: &GaussRule, weight: impl Fn(&Point) -> f64) -> f64 {
    let order = rule.order();
    let share = |node: usize| (0..cell.dim).map(|a| rule.weights[node / order.pow(a as u32) % order]).product::<f64>();
    let terms = sample(source, cell, rule).into_iter().zip(nodes(cell, rule)).enumerate();
    cell.volume() * terms.map(|(node, (value, point))| share(node) * value * weight(&point)).sum::<f64>()
}

#[track_caller]
fn assert_samples(source: &dyn Source, cell: &Region, order: usize, exact: impl Fn(&Point) -> f64, error: f64) {
    let rule = GaussRule::new(order);
    for (value, point) in sample(source, cell, &rule).iter().zip(nodes(cell, &rule)) {
        assert!((value - exact(&point)).abs() <= error, "{value} for {} at {point:?}", exact(&point));
    }
}
