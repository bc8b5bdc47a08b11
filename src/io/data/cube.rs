//! Gaussian cube files.

use super::Lattice;
use crate::region::Point;
use serde::{Deserialize, Serialize};

/// What a cube file says before its values, with lengths in bohr.
#[derive(Clone, Debug, PartialEq)]
pub struct CubeHeader {
    /// Where the samples lie.
    pub lattice: Lattice,
    /// The molecule.
    pub atoms: Vec<Atom>,
}

/// One atom of a cube file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Atom {
    /// The atomic number.
    pub number: i32,
    /// The nuclear charge, which many programs leave at zero.
    pub charge: f64,
    /// The position in bohr.
    pub position: Point,
}
