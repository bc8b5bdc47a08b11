//! Operations on the Legendre coefficients of one box.

use super::layout::{CLASSES, Layout, Mode, hadamard};
use super::legendre;

/// The highest order of any expansion.
pub const MOST_ORDER: usize = 40;

/// Σ coefficient · `factors[0][x]` · `factors[1][y]` · `factors[2][z]` over one component's modes
/// of total degree below the first factor's length.
pub fn contract(layout: &Layout, coefficients: &[f64], component: usize, factors: [&[f64]; 3]) -> f64 {
    let order = factors[0].len();
    let plane = |z: usize| -> f64 {
        let line = |y: usize| -> f64 {
            let slots = layout.line(component, y, z).iter();
            slots.zip(&factors[0][..order - y - z]).map(|(&slot, x)| coefficients[slot] * x).sum()
        };
        (0..order - z).map(|y| factors[1][y] * line(y)).sum()
    };
    if layout.dim == 2 { plane(0) } else { (0..order).map(|z| factors[2][z] * plane(z)).sum() }
}

/// The largest magnitude of any component at a corner of the box.
pub fn largest_at_corners(layout: &Layout, coefficients: &[f64]) -> f64 {
    let norms: [f64; MOST_ORDER] = std::array::from_fn(|n| (2.0 * n as f64 + 1.0).sqrt());
    let mut sums = vec![[0.0; CLASSES]; layout.components];
    for &Mode { component, powers: [x, y, z], slot } in &layout.modes {
        sums[component][x & 1 | (y & 1) << 1 | (z & 1) << 2] += coefficients[slot] * norms[x] * norms[y] * norms[z];
    }
    sums.iter_mut().for_each(|sums| hadamard(sums, |a, b| (a + b, a - b)));
    sums.as_flattened().iter().fold(0.0, |most, value| value.abs().max(most))
}

/// The polynomials and their slopes at one point of the unit box.
pub struct PointBasis {
    order: usize,
    values: [[f64; MOST_ORDER]; 3],
    slopes: [[f64; MOST_ORDER]; 3],
}

impl PointBasis {
    pub fn new(order: usize, point: [f64; 3]) -> Self {
        let (mut values, mut slopes) = ([[0.0; MOST_ORDER]; 3], [[0.0; MOST_ORDER]; 3]);
        for axis in 0..3 {
            legendre::evaluate(point[axis], &mut values[axis][..order]);
            // P′ₙ = 2√(2n+1) Σ √(2m+1) Pₘ over m = n − 1, n − 3, …
            let mut sums = [0.0; 2];
            for n in 0..order {
                let norm = (2.0 * n as f64 + 1.0).sqrt();
                slopes[axis][n] = 2.0 * norm * sums[1 - n % 2];
                sums[n % 2] += norm * values[axis][n];
            }
        }
        Self { order, values, slopes }
    }

    /// The factors for [`contract`] that give the value, or the derivative along an axis.
    pub fn factors(&self, derivative: Option<usize>) -> [&[f64]; 3] {
        std::array::from_fn(|axis| {
            let table = if derivative == Some(axis) { &self.slopes } else { &self.values };
            &table[axis][..self.order]
        })
    }
}

/// The coefficients, in the same slots, of the derivative on the unit box of the part of total
/// degree below `order`.
pub fn differentiate(layout: &Layout, order: usize, coefficients: &[f64], axis: usize) -> Vec<f64> {
    let mut slopes = vec![0.0; coefficients.len()];
    let norm = |n: usize| (2.0 * n as f64 + 1.0).sqrt();
    for mode in layout.modes.iter().filter(|mode| mode.powers[axis] == 0 && mode.degree() < order) {
        let (mut powers, mut sums) = (mode.powers, [0.0; 2]);
        for n in (0..order - mode.degree()).rev() {
            powers[axis] = n;
            let slot = layout.slot(mode.component, powers);
            slopes[slot] = 2.0 * norm(n) * sums[1 - n % 2];
            sums[n % 2] += norm(n) * coefficients[slot];
        }
    }
    slopes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_derivatives_match_a_difference_quotient() {
        let (layout, mut random) = (Layout::new(3, 6, &[0]), fastrand::Rng::with_seed(1));
        let coefficients: Vec<f64> = (0..layout.stride()).map(|_| random.f64()).collect();
        let at = |series: &[f64], y: f64, derivative| {
            contract(&layout, series, 0, PointBasis::new(6, [0.2, y, 0.9]).factors(derivative))
        };
        let quotient = (at(&coefficients, 0.30001, None) - at(&coefficients, 0.29999, None)) / 2e-5;
        let slope = at(&coefficients, 0.3, Some(1));
        assert!((slope - quotient).abs() < 1e-6);
        assert!((at(&differentiate(&layout, 6, &coefficients, 1), 0.3, None) - slope).abs() < 1e-11);
    }
}
