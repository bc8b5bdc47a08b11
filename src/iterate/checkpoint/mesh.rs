//! The tree and the order that a checkpoint's vectors belong to. A solve that goes on takes them
//! from the file, whatever it would have chosen for itself.

use crate::adapt::{Discretization, Solver};
use crate::tree::{Key, Lattice, Tree};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A preconditioner's finite elements: the boxes of one level, with polynomials of one degree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Grid {
    pub level: u32,
    pub degree: usize,
}

#[derive(Default)]
pub struct Mesh {
    pub order: usize,
    /// The roots in the domain along each axis, and those below and above it.
    pub roots: [u64; 3],
    pub margins: [[u64; 2]; 3],
    /// The boxes that have children, by depth and place: all of them as read, and this rank's to be written.
    pub parents: Vec<(u32, [u64; 3])>,
}

impl Mesh {
    pub fn new(discretization: &Discretization) -> Self {
        let Tree { lattice, .. } = &*discretization.tree;
        let parents = discretization.tree.own_parents().into_iter().map(|key| (key.depth, key.at)).collect();
        Self { order: discretization.order(), roots: lattice.roots, margins: lattice.margins(), parents }
    }

    /// Collective. Sets the tree and the order. The accuracies must then be set anew.
    pub fn restore(&self, solver: &Solver, discretization: &mut Discretization) {
        let Lattice { domain, boundary, .. } = discretization.tree.lattice;
        let lattice = Lattice::new(domain, boundary, self.roots).with_margins(self.margins);
        let parents = Vec::from_iter(self.parents.iter().map(|&(depth, at)| Key { depth, at }));
        discretization.tree = Arc::new(solver.tree_with(&lattice, 0, &parents));
        discretization.set_order(self.order);
    }
}
