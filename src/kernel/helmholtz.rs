//! (−Δ − k²)u = f: the symbol is 1/(|ξ|² − k²).

use super::{Green, Profile, Term};
use num_complex::Complex64;

/// The weight exp(k²s) grows, so the integral is cut where it reaches exp(`GROWTH`).
const GROWTH: f64 = 4.0;

/// From this ratio of Im k to Re k on, the weight decays fast enough to need no cut.
const OVERDAMPED: f64 = 2.0;

pub fn green(dim: usize, [re, im]: [f64; 2]) -> Green {
    let rate = -Complex64::new(re, im).powi(2);
    let cut = (im < OVERDAMPED * re).then(|| GROWTH / rate.norm());
    Green { cut, ..Green::scalar(dim, Term::scalar(Profile::Decay { rate })) }
}
