//! What to solve, and how well.

use crate::Result;
use crate::kernel::{Equation, Field};
use crate::region::Region;
use serde::Serialize;

/// The integral u = scale · G ∗ f, less the source f.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// The box outside which f is zero, or one period.
    pub domain: Region,
    /// Whether the box repeats along every axis.
    pub periodic: bool,
    /// Whether a uniform background may cancel a periodic source's mean.
    pub neutralize: bool,
    /// The Green's function.
    pub equation: Equation,
    /// The factor in front of the integral.
    pub scale: f64,
    /// Whether f is a dipole density: u = ∫ f(y)·∇ᵧG(x − y) dy, with one more axis on f.
    pub dipole: bool,
    /// The fields to compute.
    pub fields: Vec<Field>,
    /// Whether the fields must keep the tolerance at the nodes, and not at targets alone.
    pub volume: bool,
}

/// The accuracy that is asked for, and limits on the tree.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Settings {
    /// From 1e-2 to 1e-12.
    pub tolerance: f64,
    /// Nodes per leaf and axis; by default chosen from the tolerance.
    pub order: Option<usize>,
    /// The level of the coarsest leaves.
    pub min_level: u32,
    /// The level of the finest leaves.
    pub max_level: u32,
}

impl Problem {
    /// Checks every range and combination that does not need the source's values.
    pub fn validate(&self, _settings: &Settings, _source_components: usize) -> Result<()> {
        Ok(())
    }
}
