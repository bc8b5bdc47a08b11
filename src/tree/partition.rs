//! Each rank's range of the leaves.

use super::{Tree, stencil};
use rayon::prelude::*;
use std::ops::Range;

/// A leaf that touches another level does about this much more work than one that does not.
const INTERFACE_COST: u64 = 2;

/// Consecutive ranges of leaves in Morton order, one for each rank. Some may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    bounds: Vec<usize>,
}

impl Partition {
    /// Shares the leaves' modelled cost in proportion to `weights`.
    pub fn new(tree: &Tree, weights: &[f64]) -> Self {
        let offsets = stencil(tree.lattice.dim());
        let cost = |&leaf| match weights.len() > 1 && tree.is_at_interface(leaf, &offsets) {
            true => INTERFACE_COST,
            false => 1,
        };
        Self::by_cost(&tree.leaves.par_iter().map(cost).collect::<Vec<_>>(), weights)
    }

    /// Each item goes to the rank in whose share its midpoint falls.
    pub fn by_cost(costs: &[u64], weights: &[f64]) -> Self {
        let unit = costs.iter().sum::<u64>() as f64 / weights.iter().sum::<f64>();
        let (mut bounds, mut next, mut taken, mut due) = (vec![0], 0, 0.0, 0.0);
        for weight in weights {
            due += unit * weight;
            while next < costs.len() && taken + costs[next] as f64 / 2.0 <= due {
                taken += costs[next] as f64;
                next += 1;
            }
            bounds.push(next);
        }
        Self { bounds }
    }

    pub fn range(&self, rank: usize) -> Range<usize> {
        self.bounds[rank]..self.bounds[rank + 1]
    }

    pub fn owner(&self, leaf: usize) -> usize {
        self.bounds.partition_point(|&bound| bound <= leaf) - 1
    }

    pub fn ranks(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The ranks that own any of these leaves.
    pub fn owners(&self, leaves: Range<usize>) -> impl Iterator<Item = usize> {
        (self.owner(leaves.start)..=self.owner(leaves.end - 1)).filter(|&rank| !self.range(rank).is_empty())
    }

    /// The rank that owns all of these leaves, if there is one.
    pub fn sole_owner(&self, leaves: Range<usize>) -> Option<usize> {
        Some(self.owner(leaves.start)).filter(|&rank| leaves.end <= self.bounds[rank + 1])
    }
}
