//! The tensor polynomial through values at a cell's nodes.

use crate::math::legendre::{self, GaussRule};
use crate::math::simd;
pub use crate::math::simd::magnitude;
use crate::region::{Point, Region};

/// The nodes along each axis. In 2D the last axis has one, at zero.
pub fn node_coordinates(cell: &Region, rule: &GaussRule) -> [Vec<f64>; 3] {
    [0, 1, 2].map(|axis| {
        let nodes = if axis < cell.dim { &rule.nodes[..] } else { &[0.0] };
        nodes.iter().map(|node| cell.lower[axis] + node * cell.side(axis)).collect()
    })
}

/// The rule's Lagrange polynomials at `t`, by the barycentric formula with the weights
/// (−1)ʲ √(tⱼ(1 − tⱼ)wⱼ).
pub fn lagrange(rule: &GaussRule, t: f64) -> Vec<f64> {
    if rule.nodes.contains(&t) {
        return rule.nodes.iter().map(|&node| f64::from(node == t)).collect();
    }
    let signed = rule.nodes.iter().zip(&rule.weights).zip([1.0, -1.0].into_iter().cycle());
    let term = |((x, w), sign): ((&f64, &f64), f64)| sign * (x * (1.0 - x) * w).sqrt() / (t - x);
    let mut terms: Vec<f64> = signed.map(term).collect();
    let sum: f64 = terms.iter().sum();
    terms.iter_mut().for_each(|term| *term /= sum);
    terms
}

/// Σⱼ weights[j] · values[j][…].
fn contract(weights: &[f64], values: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; values.len() / weights.len()];
    simd::widest(
        #[inline(always)]
        || {
            for (weight, slice) in weights.iter().zip(values.chunks_exact(sums.len())) {
                for (sum, value) in sums.iter_mut().zip(slice) {
                    *sum += weight * value;
                }
            }
        },
    );
    sums
}

/// Polynomials given by their values at a cell's nodes, as `[plane][x][y][z]`.
pub struct CellPolynomial<'a> {
    pub cell: &'a Region,
    pub rule: &'a GaussRule,
    pub values: &'a [f64],
}

impl CellPolynomial<'_> {
    /// Each plane's value at a point.
    pub fn at(&self, point: &Point) -> Vec<f64> {
        let Self { cell, rule, values } = self;
        let basis = |axis: usize| lagrange(rule, (point[axis] - cell.lower[axis]) / cell.side(axis));
        let bases: Vec<_> = (0..cell.dim).map(basis).collect();
        let value = |plane| bases[1..].iter().fold(contract(&bases[0], plane), |rest, next| contract(next, &rest))[0];
        values.chunks(rule.order().pow(cell.dim as u32)).map(value).collect()
    }

    /// The error that the values themselves betray: rounding, and the greatest size that the last
    /// two Legendre terms reach on any line of nodes.
    pub fn visible_error(&self) -> f64 {
        let order = self.rule.order();
        let mut error = 1e-13 * magnitude(self.values);
        let mut basis = vec![0.0; order];
        for degree in order.saturating_sub(2).max(1)..order {
            let weight = |(&node, weight): (&f64, &f64)| {
                legendre::evaluate(node, &mut basis);
                weight * basis[degree] * (2.0 * degree as f64 + 1.0).sqrt()
            };
            let weights: Vec<_> = self.rule.nodes.iter().zip(&self.rule.weights).map(weight).collect();
            for axis in 0..self.cell.dim {
                let slabs = self.values.chunks(order.pow(axis as u32 + 1));
                let size = |slab: &[f64]| match axis {
                    0 => slab.iter().zip(&weights).map(|(a, b)| a * b).sum::<f64>().abs(),
                    _ => magnitude(&contract(&weights, slab)),
                };
                error += slabs.map(size).fold(0.0, f64::max);
            }
        }
        error
    }
}
