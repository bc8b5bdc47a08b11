//! The Green's functions in closed form, as the manual states them. The tables' unit tests share them.

use num_complex::Complex64;
use std::f64::consts::PI;

/// The Green's function of −Δ + κ²: Laplace's for κ = 0, and Helmholtz's for κ = −ik.
pub fn screened(dim: usize, kappa: Complex64, r: f64) -> Complex64 {
    match dim {
        3 => (-kappa * r).exp() / (4.0 * PI * r),
        _ if kappa == Complex64::ZERO => (-r.ln() / (2.0 * PI)).into(),
        _ => bessel_k0(kappa * r) / (2.0 * PI),
    }
}

/// For Re z ≥ 0: the power series, or 2 exp(−z) ∫₀^∞ exp(−t²)/√(t² + 2z) dt by the trapezoidal rule.
fn bessel_k0(z: Complex64) -> Complex64 {
    if z.norm() > 2.0 {
        let term = |t: f64| (-t * t).exp() / (t * t + 2.0 * z).sqrt();
        return 0.4 * (-z).exp() * (0..32).map(|n| term(0.2 * (f64::from(n) + 0.5))).sum::<Complex64>();
    }
    let (mut power, mut factor, mut sum) = (Complex64::ONE, -(z / 2.0).ln() - 0.577_215_664_901_532_9, Complex64::ZERO);
    for n in (1..16).map(f64::from) {
        sum += power * factor;
        (power, factor) = (power * z * z / (4.0 * n * n), factor + 1.0 / n);
    }
    sum
}

/// Entry (`row`, `column`) of the Stokeslet for unit viscosity.
pub fn stokeslet(offset: &[f64], row: usize, column: usize) -> f64 {
    let r = length(offset);
    let (identity, outer) = (f64::from(row == column), offset[row] * offset[column] / (r * r));
    if offset.len() == 3 { (identity + outer) / (8.0 * PI * r) } else { (outer - identity * r.ln()) / (4.0 * PI) }
}

/// The derivative of Laplace's Green's function along an axis.
pub fn laplace_slope(offset: &[f64], axis: usize) -> f64 {
    let r = length(offset);
    -offset[axis] / if offset.len() == 3 { 4.0 * PI * r.powi(3) } else { 2.0 * PI * r * r }
}

pub fn length(offset: &[f64]) -> f64 {
    offset.iter().map(|x| x * x).sum::<f64>().sqrt()
}
