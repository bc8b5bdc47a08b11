//! A continuous element of high degree for −Δ − k²(1 + q) on a rectangle.

use crate::math::dense::product;
use crate::math::legendre::{self, GaussRule};
use faer::Mat;
use num_complex::Complex64;

/// The shape functions on the unit interval at x: 1 − x, the bubbles Lₙ₊₁ − Lₙ₋₁ of Legendre's polynomials, and x.
pub fn shapes(degree: usize, x: f64) -> Vec<f64> {
    let mut values = vec![0.0; degree + 1];
    legendre::evaluate(x, &mut values);
    values.iter_mut().enumerate().for_each(|(n, value)| *value /= (2.0 * n as f64 + 1.0).sqrt());
    [1.0 - x].into_iter().chain(values.windows(3).map(|three| three[2] - three[0])).chain([x]).collect()
}

pub struct Element {
    /// The shape functions along an axis, which are as many as the rule's nodes.
    count: usize,
    /// `[(a, b)][node]`: the product of two, times the node's weight.
    pairs: Mat<Complex64>,
    /// `[(a, b)]`: the integrals of those products, and of those of their slopes.
    mass: Vec<f64>,
    stiffness: Vec<f64>,
}

impl Element {
    /// Its degree is one less than the rule's order.
    pub fn new(rule: &GaussRule) -> Self {
        let (count, slope_of) = (rule.order(), rule.differentiation());
        let values = Vec::from_iter(rule.nodes.iter().map(|&x| shapes(count - 1, x)));
        let slope =
            |node: usize, a: usize| (0..count).map(|at| slope_of[node * count + at] * values[at][a]).sum::<f64>();
        let pair = |of: &dyn Fn(usize, usize) -> f64, both: usize, node: usize| {
            rule.weights[node] * of(node, both / count) * of(node, both % count)
        };
        let integrals = |of: &dyn Fn(usize, usize) -> f64| {
            Vec::from_iter((0..count * count).map(|both| (0..count).map(|node| pair(of, both, node)).sum()))
        };
        let value = |node: usize, a: usize| values[node][a];
        let pairs = Mat::from_fn(count * count, count, |both, node| pair(&value, both, node).into());
        Self { count, pairs, mass: integrals(&value), stiffness: integrals(&slope) }
    }

    /// ∫ ∇φ·∇ψ − k²(1 + q)φψ, for sides of these lengths times k. `contrast` has q at the nodes, or else is empty.
    pub fn matrix(&self, [x, y]: [Complex64; 2], contrast: &[Complex64]) -> Mat<Complex64> {
        let Self { count, pairs, mass, stiffness } = self;
        let medium = Mat::from_fn(*count, *count, |i, j| 1.0 + contrast.get(i * count + j).unwrap_or(&Complex64::ZERO));
        let (weighted, factors) = (product(product(pairs, medium), pairs.transpose()), [y / x, x / y, x * y]);
        Mat::from_fn(count * count, count * count, |row, column| {
            let (i, j) = (row / count * count + column / count, row % count * count + column % count);
            factors[0] * (stiffness[i] * mass[j]) + factors[1] * (mass[i] * stiffness[j])
                - factors[2] * weighted[(i, j)]
        })
    }
}
