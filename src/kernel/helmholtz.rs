//! (−Δ − k²)u = f: the symbol is 1/(|ξ|² − k²).

use super::{Green, Profile, Term};
use num_complex::Complex64;

/// The weight exp(k²s) grows, so the integral is cut where it reaches exp(`GROWTH`).
const GROWTH: f64 = 4.0;

pub fn green(dim: usize, [re, im]: [f64; 2]) -> Green {
    let rate = -Complex64::new(re, im).powi(2);
    let cut = (re > 0.0).then(|| GROWTH / rate.norm());
    Green { cut, ..Green::scalar(dim, Term::scalar(Profile::Decay { rate })) }
}
