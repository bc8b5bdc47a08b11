//! Integral equations of the second kind on a tree, x = G ∗ (a·x + g·∇x) + b, which scattering and media share:
//! their vectors, GMRES with its limits, and checkpoints. Every function that takes a communicator, or holds one, is collective.

mod checkpoint;
mod driver;
mod equation;
mod journal;
mod record;
mod space;

pub use checkpoint::{Checkpoint, Fingerprint, Grid, Inputs, Mesh, State};
pub use driver::{Goal, Solve};
pub use equation::{Equation, Inverse};
pub use record::Record;
pub use space::Space;

use serde::Serialize;

/// What GMRES may spend.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Limits {
    /// The most iterations between restarts.
    pub restart: usize,
    /// The bytes of the Krylov vectors on all ranks together.
    pub memory: Option<f64>,
    /// The most iterations for each right-hand side.
    pub max_iterations: usize,
    pub(crate) checkpoint_seconds: f64,
}

const MOST_RESTART: usize = 2000;

impl Default for Limits {
    fn default() -> Self {
        Self { restart: 200, memory: None, max_iterations: 2000, checkpoint_seconds: 600.0 }
    }
}

impl Limits {
    /// The key of a limit that makes no sense, and the cause.
    pub(crate) fn fault(&self) -> Option<(&'static str, String)> {
        Some(match *self {
            Self { restart, .. } if !(1..=MOST_RESTART).contains(&restart) => {
                ("restart", format!("must be from 1 to {MOST_RESTART}"))
            }
            Self { memory: Some(bytes), .. } if bytes < 1e3 || bytes.is_nan() => {
                ("memory", "is in bytes, so that 2e9 is 2 GB, and must be at least 1000".into())
            }
            Self { max_iterations: 0, .. } => ("max-iterations", "must be at least 1".into()),
            Self { checkpoint_seconds: ..0.0, .. } => ("checkpoint-seconds", "must not be negative".into()),
            _ => return None,
        })
    }
}

/// The error that a field may have, as a share of its largest magnitude.
pub fn allowed_error(tolerance: f64) -> f64 {
    (10.0 * tolerance).max(1e-10)
}
