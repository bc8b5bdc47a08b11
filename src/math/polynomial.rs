//! Operations on the Legendre coefficients of one box.

use super::lanes::Lanes;
use super::layout::Layout;
use super::legendre;
use super::simd::widest;
use std::sync::LazyLock;

/// The highest order of any expansion.
pub const MOST_ORDER: usize = 40;

/// √(2n + 1), the value of each polynomial at the upper end.
pub static NORMS: LazyLock<[f64; MOST_ORDER]> =
    LazyLock::new(|| std::array::from_fn(|n| (2.0 * n as f64 + 1.0).sqrt()));

/// What each power along one axis is multiplied by, and what for the derivative, if that is wanted.
pub type Factors<'a> = (&'a [Lanes], Option<&'a [Lanes]>);

/// Σ coefficient · X[x] · Y[y] · Z[z] over one component's modes of total degree below `order`, and then the
/// same with each derivative in turn.
pub fn contract(
    layout: &Layout,
    order: usize,
    coefficients: &[f64],
    component: usize,
    factors: [Factors; 3],
) -> [Lanes; 4] {
    let pairs = factors.map(|(plain, slopes)| [plain, slopes.unwrap_or(plain)]);
    widest(
        #[inline(always)]
        || match factors[0].1 {
            Some(_) => sum_by_axes::<true>(layout, order, coefficients, component, pairs),
            None => sum_by_axes::<false>(layout, order, coefficients, component, pairs),
        },
    )
}

/// The transpose of [`contract`]: adds to each coefficient its factors times the `weights` of the four sums.
pub fn spread(layout: &Layout, coefficients: &mut [f64], component: usize, factors: [Factors; 3], weights: [Lanes; 4]) {
    let [[x, x_slopes], [y, y_slopes], [z, z_slopes]] = factors.map(|(plain, slopes)| [plain, slopes.unwrap_or(plain)]);
    widest(
        #[inline(always)]
        || {
            for k in 0..layout.depth() {
                for j in 0..layout.order - k {
                    let plain = (weights[0] * y[j] + weights[2] * y_slopes[j]) * z[k] + weights[3] * y[j] * z_slopes[k];
                    let sloped = weights[1] * y[j] * z[k];
                    for ((&slot, &value), &slope) in layout.line(component, j, k).iter().zip(x).zip(x_slopes) {
                        coefficients[slot] += (value * plain + slope * sloped).sum();
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn sum_by_axes<const SLOPES: bool>(
    layout: &Layout,
    order: usize,
    coefficients: &[f64],
    component: usize,
    [[x, x_slopes], [y, y_slopes], [z, z_slopes]]: [[&[Lanes]; 2]; 3],
) -> [Lanes; 4] {
    let mut volume = [Lanes::default(); 4];
    for k in 0..layout.depth().min(order) {
        let mut plane = [Lanes::default(); 3];
        for j in 0..order - k {
            let mut line = [Lanes::default(); 2];
            for ((&slot, &value), &slope) in layout.line(component, j, k)[..order - j - k].iter().zip(x).zip(x_slopes) {
                line[0] += value * coefficients[slot];
                if SLOPES {
                    line[1] += slope * coefficients[slot];
                }
            }
            plane[0] += line[0] * y[j];
            if SLOPES {
                plane[1] += line[1] * y[j];
                plane[2] += line[0] * y_slopes[j];
            }
        }
        volume[0] += plane[0] * z[k];
        if SLOPES {
            volume[1] += plane[1] * z[k];
            volume[2] += plane[2] * z[k];
            volume[3] += plane[0] * z_slopes[k];
        }
    }
    volume
}

/// The polynomials, and perhaps their slopes, at up to `LANES` points of the unit box.
pub struct PointBasis {
    order: usize,
    /// By axis and power.
    values: Vec<Lanes>,
    slopes: Vec<Lanes>,
}

impl PointBasis {
    pub fn new(order: usize, points: &[[f64; 3]], with_slopes: bool) -> Self {
        let [mut values, mut slopes] =
            [3, 3 * usize::from(with_slopes)].map(|axes| vec![Lanes::default(); axes * order]);
        widest(
            #[inline(always)]
            || {
                for (axis, values) in values.chunks_exact_mut(order).enumerate() {
                    legendre::visit(Lanes::of(points, |point| point[axis]), order, |n, value| values[n] = value);
                }
                for (slopes, values) in slopes.chunks_exact_mut(order).zip(values.chunks_exact(order)) {
                    slopes_from_values(values, 1.0, slopes);
                }
            },
        );
        Self { order, values, slopes }
    }

    /// Those for [`contract`].
    pub fn factors(&self) -> [Factors<'_>; 3] {
        let powers = |axis: usize| axis * self.order..(axis + 1) * self.order;
        std::array::from_fn(|axis| (&self.values[powers(axis)], self.slopes.get(powers(axis))))
    }
}

/// The polynomials' derivatives on an interval of this `length`: P′ₙ = 2√(2n+1) Σ √(2m+1) Pₘ over m = n − 1, n − 3, …
#[inline(always)]
pub fn slopes_from_values(values: &[Lanes], length: f64, slopes: &mut [Lanes]) {
    let (mut sums, norms) = ([Lanes::default(); 2], &*NORMS);
    for n in 0..values.len() {
        slopes[n] = sums[1 - n % 2] * (2.0 * norms[n] / length);
        sums[n % 2] += values[n] * norms[n];
    }
}

/// The coefficients, in the same slots, of the derivative on the unit box.
/// P′ₙ = 2√(2n + 1) Σ √(2m + 1) Pₘ over m = n − 1, n − 3, …
pub fn differentiate(layout: &Layout, coefficients: &[f64], axis: usize) -> Vec<f64> {
    let (mut slopes, norms) = (vec![0.0; coefficients.len()], &*NORMS);
    for line in layout.runs(axis) {
        // Over the powers n + 1, n + 3, … and n + 2, n + 4, …
        let (mut odd, mut even) = (0.0, 0.0);
        for (n, slot) in line.rev() {
            slopes[slot] = 2.0 * norms[n] * odd;
            (odd, even) = (even + norms[n] * coefficients[slot], odd);
        }
    }
    slopes
}

/// Adds `factor` times the transpose of [`differentiate`].
pub fn add_transposed_derivative(layout: &Layout, slopes: &[f64], axis: usize, factor: f64, coefficients: &mut [f64]) {
    for line in layout.runs(axis) {
        let mut sums = [0.0; 2];
        for (n, slot) in line {
            coefficients[slot] += 2.0 * factor * NORMS[n] * sums[1 - n % 2];
            sums[n % 2] += NORMS[n] * slopes[slot];
        }
    }
}

/// Makes a series that of the same polynomial on a cube within its unit box.
pub fn restrict(layout: &Layout, series: &mut [f64], corner: [f64; 3], length: f64) {
    for axis in (0..layout.dim).filter(|_| length < 1.0) {
        let matrix = legendre::restriction(layout.order, corner[axis], length);
        for line in layout.runs(axis) {
            // Each coefficient needs only the higher ones, which have not changed yet.
            for (power, slot) in line.clone() {
                let row = &matrix[power * layout.order..];
                series[slot] = line.clone().skip(power).map(|(higher, slot)| row[higher] * series[slot]).sum();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_derivatives_match_a_difference_quotient() {
        let (layout, mut random) = (Layout::new(3, 6, &[0]), fastrand::Rng::with_seed(1));
        let coefficients: Vec<f64> = (0..layout.stride()).map(|_| random.f64()).collect();
        let basis = PointBasis::new(6, &[0.3, 0.30001, 0.29999].map(|y| [0.2, y, 0.9]), true);
        let [values, _, slopes, _] = contract(&layout, 6, &coefficients, 0, basis.factors());
        assert!((slopes.0[0] - (values.0[1] - values.0[2]) / 2e-5).abs() < 1e-6);
        let [derivative, ..] = contract(&layout, 6, &differentiate(&layout, &coefficients, 1), 0, basis.factors());
        assert!((derivative.0[0] - slopes.0[0]).abs() < 1e-11);
    }
}
