//! What GMRES says about itself, and the room that it takes.

use super::{Grid, Limits, Space};
use crate::adapt::{Discretization, Extra};
use crate::{Error, Result};
use indicatif::DecimalBytes;
use num_complex::Complex64;
use serde::Serialize;

/// Unless the case says otherwise, the Krylov vectors get these bytes or room for this many
/// iterations, whichever is more.
const DEFAULT_MEMORY: f64 = 2e9;
const DEFAULT_ITERATIONS: usize = 30;

/// It is filled in whether or not the solve is refused.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    pub allowed_error: f64,
    /// The most iterations between restarts, and the bytes that they take on all ranks together.
    pub restart: usize,
    pub krylov_bytes: u64,
    pub resumed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preconditioner: Option<Grid>,
    /// Whether any rank iterates in its device's memory.
    pub on_device: bool,
    /// In GMRES, on all trees.
    #[serde(skip)]
    pub seconds: f64,
    /// The applications of G on the last tree, after the first.
    #[serde(skip)]
    pub warm_calls: Vec<f64>,
}

impl Limits {
    /// The bytes that the Krylov vectors may take on a discretization.
    pub(crate) fn room(&self, discretization: &Discretization) -> f64 {
        let vector = discretization.tree.inner_count() * bytes_per_leaf(discretization);
        self.memory.unwrap_or(DEFAULT_MEMORY.max(((DEFAULT_ITERATIONS + 1) * vector) as f64))
    }
}

/// Of one vector.
fn bytes_per_leaf(Discretization { tree, schemes }: &Discretization) -> usize {
    let numbers = Space::modes_per_leaf(tree.lattice.dim(), schemes[0].order) * schemes[0].parts();
    numbers.div_ceil(2) * size_of::<Complex64>()
}

impl Record {
    /// Chooses the restart for a discretization, and returns the memory that is needed beside the operator: for so many
    /// `answers`, and so many `planes` of numbers at the nodes. The limits are those of the case's `table`.
    pub fn make_room(
        &mut self,
        discretization: &Discretization,
        (table, limits): (&str, Limits),
        [answers, planes]: [usize; 2],
    ) -> Result<Extra> {
        let (scheme, per_leaf) = (&discretization.schemes[0], bytes_per_leaf(discretization));
        let vector = discretization.tree.inner_count() * per_leaf;
        self.restart = limits.restart.min(((limits.room(discretization) / vector as f64) as usize).saturating_sub(1));
        self.krylov_bytes = ((self.restart + 1) * vector) as u64;
        if self.restart == 0 {
            let vector = DecimalBytes(vector as u64);
            return Err(Error::Refused(format!("{table}.memory holds fewer than two vectors of {vector}; raise it")));
        }
        // Two more vectors are worked in, and on a device two more planes for each part.
        let bytes =
            |vectors: usize, planes: usize| vectors * per_leaf + planes * scheme.nodes_per_leaf() * size_of::<f64>();
        Ok(Extra {
            bytes_per_leaf: bytes(self.restart + 1 + answers + 2, planes),
            device_bytes_per_leaf: bytes(self.restart + 2, planes + 2 * scheme.parts()),
            first_rank_bytes: 0,
            cure: format!(", or lower {table}.memory from {}", DecimalBytes(self.krylov_bytes)),
        })
    }
}
