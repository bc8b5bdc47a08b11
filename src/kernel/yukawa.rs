//! (−Δ + λ²)u = f: the symbol is 1/(|ξ|² + λ²).

use super::{Green, Profile, Term};

pub fn green(dim: usize, lambda: f64) -> Green {
    Green::scalar(dim, Term::scalar(Profile::Decay { rate: (lambda * lambda).into() }))
}
