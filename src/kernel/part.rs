//! The real and the imaginary part of a kernel, each of which has real tables of its own.

use num_complex::Complex64;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Real,
    Imaginary,
}

impl Part {
    pub fn of(self, value: Complex64) -> f64 {
        match self {
            Self::Real => value.re,
            Self::Imaginary => value.im,
        }
    }

    /// The lane of u that a lane of f adds to, and with what sign: i · (re + i im) = −im + i re.
    pub fn turn(self, lane: usize) -> (usize, f64) {
        match (self, lane) {
            (Self::Real, _) => (lane, 1.0),
            (Self::Imaginary, 0) => (1, 1.0),
            (Self::Imaginary, _) => (0, -1.0),
        }
    }
}
