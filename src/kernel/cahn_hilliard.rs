//! (Δ² − bΔ + c)u = f: the symbol is 1/((|ξ|² + λ₁²)(|ξ|² + λ₂²)), where λ² solves x² − bx + c = 0.

use super::{Green, Profile, Term};

pub fn green(dim: usize, b: f64, c: f64) -> Green {
    let gap = (b * b - 4.0 * c).sqrt();
    // The smaller root, without cancellation.
    let rate = 2.0 * c / (b + gap);
    Green::scalar(dim, Term::scalar(Profile::Ramp { rate, gap }))
}
