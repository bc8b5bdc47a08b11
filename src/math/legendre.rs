//! Legendre polynomials and the Gauss rule, both on [0, 1].

use crate::region::{Point, Region};
use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};
use std::sync::{LazyLock, OnceLock};

/// The most polynomials that `evaluate` gives.
const MOST_POLYNOMIALS: usize = 128;

/// (a, b) of the recurrence Pₙ₊₁ = a·(2x − 1)·Pₙ − b·Pₙ₋₁ for the orthonormal polynomials.
static RECURRENCE: LazyLock<[(f64, f64); MOST_POLYNOMIALS]> = LazyLock::new(|| {
    let coupling = |n: f64| if n == 0.0 { 0.0 } else { n / (4.0 * n * n - 1.0).sqrt() };
    std::array::from_fn(|n| {
        let next = coupling(n as f64 + 1.0);
        (1.0 / next, coupling(n as f64) / next)
    })
});

/// Visits the first `count` orthonormal polynomials √(2n+1) Pₙ(2x − 1), each with its n.
#[inline(always)]
pub fn visit<T>(x: T, count: usize, mut visitor: impl FnMut(usize, T))
where
    T: Copy + From<f64> + Mul<Output = T> + Sub<Output = T>,
{
    let t = T::from(2.0) * x - T::from(1.0);
    let (mut previous, mut current) = (T::from(0.0), T::from(1.0));
    for (n, &(a, b)) in RECURRENCE[..count].iter().enumerate() {
        visitor(n, current);
        (previous, current) = (current, T::from(a) * t * current - T::from(b) * previous);
    }
}

/// The same at `centre` + `step`, with the polynomials' rise from `centre`, which keeps its digits however short the step.
#[inline(always)]
pub fn visit_rises<T>(centre: f64, step: T, count: usize, mut visitor: impl FnMut(usize, f64, T))
where
    T: Copy + From<f64> + Add<Output = T> + Mul<Output = T> + Sub<Output = T>,
{
    let (start, step) = (2.0 * centre - 1.0, step + step);
    let (t, mut values, mut rises) = (T::from(start) + step, [0.0, 1.0], [T::from(0.0); 2]);
    for (n, &(a, b)) in RECURRENCE[..count].iter().enumerate() {
        visitor(n, values[1], rises[1]);
        rises = [rises[1], T::from(a) * (t * rises[1] + step * T::from(values[1])) - T::from(b) * rises[0]];
        values = [values[1], a * start * values[1] - b * values[0]];
    }
}

/// Fills `values` with those polynomials.
pub fn evaluate(x: f64, values: &mut [f64]) {
    visit(x, values.len(), |n, value| values[n] = value);
}

/// `[a][b]`: coefficient a, on `start..start + length`, of polynomial b. It is zero for a > b.
pub fn restriction(order: usize, start: f64, length: f64) -> Vec<f64> {
    let rule = GaussRule::new(order);
    let (mut part, mut whole) = (vec![0.0; order], vec![0.0; order]);
    let mut matrix = vec![0.0; order * order];
    for (&node, &weight) in rule.nodes.iter().zip(&rule.weights) {
        evaluate(node, &mut part);
        evaluate(start + length * node, &mut whole);
        for a in 0..order {
            (a..order).for_each(|b| matrix[a * order + b] += weight * part[a] * whole[b]);
        }
    }
    matrix[0] = 1.0;
    matrix
}

/// The Gauss–Legendre rule on [0, 1], with ascending nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct GaussRule {
    /// The abscissae.
    pub nodes: Vec<f64>,
    /// The weights, which sum to one.
    pub weights: Vec<f64>,
}

impl GaussRule {
    /// The rule with `order` nodes, exact below degree 2·`order`.
    pub fn new(order: usize) -> Self {
        static KNOWN: [OnceLock<GaussRule>; MOST_POLYNOMIALS] = [const { OnceLock::new() }; MOST_POLYNOMIALS];
        let solve = || Self::by_newton(order);
        KNOWN.get(order).map_or_else(solve, |rule| rule.get_or_init(solve).clone())
    }

    fn by_newton(order: usize) -> Self {
        let (nodes, weights) = (0..order)
            .map(|index| {
                let mut t = -(PI * (index as f64 + 0.75) / (order as f64 + 0.5)).cos();
                for _ in 0..6 {
                    let (value, slope) = value_and_slope(order, t);
                    t -= value / slope;
                }
                let slope = value_and_slope(order, t).1;
                ((1.0 + t) / 2.0, 1.0 / ((1.0 - t * t) * slope * slope))
            })
            .unzip();
        Self { nodes, weights }
    }

    /// By rows, the matrix from values at the nodes to their polynomial's slopes there.
    pub fn differentiation(&self) -> Vec<f64> {
        let (x, order) = (&self.nodes, self.order());
        let barycentric = |j: usize| (-1f64).powi(j as i32) * (x[j] * (1.0 - x[j]) * self.weights[j]).sqrt();
        let entry = |i: usize, j: usize| if i == j { 0.0 } else { barycentric(j) / barycentric(i) / (x[i] - x[j]) };
        let row = |i| {
            (0..order).map(move |j| if i == j { -(0..order).map(|k| entry(i, k)).sum::<f64>() } else { entry(i, j) })
        };
        (0..order).flat_map(row).collect()
    }

    /// The weights of the product rule on the unit square or cube, with the last axis fastest.
    pub fn tensor_weights(&self, dim: usize) -> Vec<f64> {
        let widen =
            |weights: Vec<f64>, _| weights.iter().flat_map(|a| self.weights.iter().map(move |b| a * b)).collect();
        (0..dim).fold(vec![1.0], widen)
    }

    /// The nodes of that rule in a cell that is measured from `origin`.
    pub fn points(&self, origin: Point, cell: Region) -> impl Iterator<Item = Point> {
        let order = self.order();
        let coordinate = move |node: usize, axis: usize| match cell.dim.checked_sub(axis + 1) {
            Some(later) => {
                origin[axis] + (cell.lower[axis] + cell.side(axis) * self.nodes[node / order.pow(later as u32) % order])
            }
            None => 0.0,
        };
        (0..order.pow(cell.dim as u32)).map(move |node| std::array::from_fn(|axis| coordinate(node, axis)))
    }

    /// The number of nodes.
    pub fn order(&self) -> usize {
        self.nodes.len()
    }
}

/// Pₙ(t) and Pₙ′(t) for |t| < 1.
fn value_and_slope(degree: usize, t: f64) -> (f64, f64) {
    let (mut previous, mut current) = (0.0, 1.0);
    for n in (0..degree).map(|n| n as f64) {
        (previous, current) = (current, ((2.0 * n + 1.0) * t * current - n * previous) / (n + 1.0));
    }
    (current, degree as f64 * (t * current - previous) / (t * t - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_basis_is_orthonormal_under_the_rule() {
        for order in [1, 2, 7, 24, 60] {
            let rule = GaussRule::new(order);
            let mut gram = vec![0.0; order * order];
            let mut values = vec![0.0; order];
            for (&x, &weight) in rule.nodes.iter().zip(&rule.weights) {
                evaluate(x, &mut values);
                for (index, entry) in gram.iter_mut().enumerate() {
                    *entry += weight * values[index / order] * values[index % order];
                }
            }
            for (index, entry) in gram.iter().enumerate() {
                let expected = f64::from(index / order == index % order);
                assert!((entry - expected).abs() < 5e-14, "order {order}: {entry}");
            }
        }
    }
}
