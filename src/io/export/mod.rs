//! A result's fields in the formats of other programs.

mod targets;
mod vtkhdf;

pub use targets::{csv, cube, npy};
pub use vtkhdf::vtkhdf;
