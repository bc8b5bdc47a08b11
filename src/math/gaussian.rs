//! Integrals of a Gaussian against Legendre polynomials: the factors of every table.

use super::legendre::{self, GaussRule};
use std::sync::OnceLock;

/// exp(−t²) is below 1e-18 past this t.
pub const REACH: f64 = 6.5;

/// The most moments that one call gives.
const MOST_MOMENTS: usize = 96;

fn rule(least_order: usize) -> &'static GaussRule {
    static RULES: [OnceLock<GaussRule>; 32] = [const { OnceLock::new() }; 32];
    let index = least_order.div_ceil(4);
    RULES[index].get_or_init(|| GaussRule::new(4 * index))
}

/// `moments[k][m]` = ∫₀¹ Pₘ(y) g⁽ᵏ⁾(x − y) dy for g(t) = exp(−(rate·t)²) and m < `count`.
pub fn moments(rate: f64, x: f64, count: usize, moments: &mut [f64]) {
    moments.fill(0.0);
    // Integrating over t = x − y keeps every digit of a narrow Gaussian's argument.
    let (first, last) = ((x - 1.0).max(-REACH / rate), x.min(REACH / rate));
    let whole = first == x - 1.0 && last == x;
    let length = if whole { 1.0 } else { last - first };
    if length <= 0.0 {
        return;
    }
    let rule = rule(count / 2 + 9 + (3.0 * rate * length) as usize);
    let mut polynomials = [0.0; MOST_MOMENTS];
    for (&node, &weight) in rule.nodes.iter().zip(&rule.weights) {
        let t = last - length * node;
        legendre::evaluate(if whole { node } else { x - t }, &mut polynomials[..count]);
        let (u, mut previous) = (rate * t, 0.0);
        let mut current = weight * length * (-u * u).exp();
        for (k, row) in moments.chunks_exact_mut(count).enumerate() {
            row.iter_mut().zip(&polynomials).for_each(|(sum, value)| *sum += current * value);
            // Hermite's recurrence.
            (previous, current) = (current, -2.0 * rate * (u * current + k as f64 * rate * previous));
        }
    }
}

/// Galerkin matrices of Gaussians between two unit intervals.
pub struct Correlation {
    order: usize,
    /// For each pair (a, b), the Legendre coefficients of C(z) = ∫ Pₐ(y + z) P_b(y) dy on [0, 1].
    coefficients: Vec<f64>,
}

impl Correlation {
    pub fn new(order: usize) -> Self {
        let (outer, inner) = (GaussRule::new(2 * order), GaussRule::new(order));
        let mut coefficients = vec![0.0; 2 * order.pow(3)];
        let (mut left, mut right, mut basis) = (vec![0.0; order], vec![0.0; order], vec![0.0; 2 * order]);
        for (&z, &z_weight) in outer.nodes.iter().zip(&outer.weights) {
            let mut overlap = vec![0.0; order * order];
            for (&node, &weight) in inner.nodes.iter().zip(&inner.weights) {
                legendre::evaluate((1.0 - z) * node + z, &mut left);
                legendre::evaluate((1.0 - z) * node, &mut right);
                for (pair, sum) in overlap.iter_mut().enumerate() {
                    *sum += weight * (1.0 - z) * left[pair / order] * right[pair % order];
                }
            }
            legendre::evaluate(z, &mut basis);
            for (series, value) in coefficients.chunks_exact_mut(2 * order).zip(overlap) {
                series.iter_mut().zip(&basis).for_each(|(sum, p)| *sum += z_weight * value * p);
            }
        }
        // C has degree a + b + 1; what lies beyond is rounding.
        for (pair, series) in coefficients.chunks_exact_mut(2 * order).enumerate() {
            series[pair / order + pair % order + 2..].fill(0.0);
        }
        Self { order, coefficients }
    }

    /// `[a][b]` = ∫₀¹∫₀¹ Pₐ(x) g⁽ᵏ⁾(x − y − offset) P_b(y) dy dx, with k = `derivative`.
    pub fn matrix(&self, rate: f64, derivative: usize, offset: f64) -> Vec<f64> {
        let count = 2 * self.order;
        let [ahead, behind] = [offset, -offset].map(|x| {
            let mut all = vec![0.0; (derivative + 1) * count];
            moments(rate, x, count, &mut all);
            all.split_off(derivative * count)
        });
        let flip = |power: usize| if power.is_multiple_of(2) { 1.0 } else { -1.0 };
        let pairs = self.coefficients.chunks_exact(count).enumerate();
        pairs
            .map(|(pair, series)| {
                let dot = |other: &[f64]| series.iter().zip(other).map(|(c, m)| c * m).sum::<f64>();
                flip(derivative) * dot(&ahead) + flip(pair / self.order + pair % self.order) * dot(&behind)
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_moment_is_a_difference_of_error_functions() {
        for rate in [1e-3, 0.7, 5.0, 13.0, 80.0, 1e7] {
            for x in [-0.3, 0.0, 1e-7, 0.4, 1.0] {
                let mut found = [0.0; 60];
                moments(rate, x, 30, &mut found);
                let area = std::f64::consts::PI.sqrt() / (2.0 * rate);
                let value = area * (libm::erf(rate * x) - libm::erf(rate * (x - 1.0)));
                let slope = (-(rate * x).powi(2)).exp() - (-(rate * (x - 1.0)).powi(2)).exp();
                assert!((found[0] - value).abs() < 4e-15 * area.min(1.0), "{rate} {x}");
                assert!((found[30] - slope).abs() < 4e-15, "{rate} {x}");
            }
        }
    }

    #[test]
    fn galerkin_matrices_match_plain_quadrature() {
        let (order, rate, fine) = (7, 2.5, GaussRule::new(40));
        let basis = |x: f64, power: usize| {
            let mut values = [0.0; 7];
            legendre::evaluate(x, &mut values);
            values[power]
        };
        for offset in [0.0, 1.0, 2.0] {
            let matrix = Correlation::new(order).matrix(rate, 1, offset);
            for (pair, entry) in matrix.iter().enumerate() {
                let mut sum = 0.0;
                for (&x, &u) in fine.nodes.iter().zip(&fine.weights) {
                    for (&y, &v) in fine.nodes.iter().zip(&fine.weights) {
                        let t = x - y - offset;
                        let slope = -2.0 * rate * rate * t * (-(rate * t).powi(2)).exp();
                        sum += u * v * basis(x, pair / order) * slope * basis(y, pair % order);
                    }
                }
                assert!((entry - sum).abs() < 1e-14);
            }
        }
    }
}
