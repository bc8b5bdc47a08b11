//! −Δu = f: the symbol is 1/|ξ|².

use super::{Green, Profile, Term};

pub fn green(dim: usize) -> Green {
    Green::scalar(dim, Term { logarithm: 1.0, ..Term::scalar(Profile::FLAT) })
}
