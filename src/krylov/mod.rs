//! Krylov methods, for any operator on complex vectors whose entries the ranks share out.

mod arnoldi;
mod basis;
mod gmres;
#[cfg(test)]
mod tests;

pub use arnoldi::Cycle;
pub use basis::{HostBasis, add_rows, norm, scale};
pub use gmres::{Convergence, Driver, Gmres, Outcome};

use crate::Result;
use crate::engine::Basis;
use num_complex::Complex64;

/// A rank's part of a vector.
pub type Vector = Vec<Complex64>;

/// The equation x = Kx + b. Any system Ax = b has this form, with K = I − A. Its applications are collective.
pub trait System {
    /// Whether an entry is two real unknowns.
    fn is_real(&self) -> bool {
        false
    }

    fn basis(&mut self) -> &mut dyn Basis;

    /// Sets the basis's w to K times its last vector. With a preconditioner M, that K is I − (I − K)M.
    fn linear(&mut self) -> Result<()>;

    /// M times a vector, where M is an approximate inverse of I − K, or else I.
    fn precondition(&mut self, vector: Vector) -> Vector {
        vector
    }

    /// ‖M‖.
    fn preconditioner_norm(&self) -> f64 {
        1.0
    }

    /// Kx + b, or b alone. It is apart from `linear` because one application of an operator may give it.
    fn affine(&mut self, x: Option<&[Complex64]>) -> Result<Vector>;
}
