//! Each rank's range of the leaves.

use super::{Tree, stencil};
use crate::comm::{Comm, starts};
use crate::machine::Machine;
use rayon::prelude::*;
use std::iter::once;
use std::ops::Range;

/// A leaf that touches another level does about this much more work than one that does not.
const INTERFACE_COST: u64 = 2;

/// Consecutive ranges of leaves in Morton order, one for each rank. Some may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    bounds: Vec<usize>,
}

impl Partition {
    /// Collective. Shares the leaves' modelled cost in proportion to `weights`.
    pub fn new(Machine { comm, pool, .. }: &Machine, tree: &Tree, weights: &[f64]) -> Self {
        if weights.len() == 1 || tree.least_depth() == tree.depth() {
            return Self::evenly(tree.leaf_count(), weights);
        }
        let (offsets, own) = (stencil(tree.lattice.dim()), tree.leaves(tree.own()));
        let cost = |&leaf| if tree.is_at_interface(leaf, &offsets) { INTERFACE_COST } else { 1 };
        Self::by_cost(comm, &pool.install(|| own.par_iter().map(cost).collect::<Vec<_>>()), weights)
    }

    /// Collective. Each of all ranks' items goes to the rank in whose share its midpoint falls.
    pub fn by_cost(comm: &Comm, costs: &[u64], weights: &[f64]) -> Self {
        let (own, total) = comm.range_of(costs.iter().sum::<u64>() as usize);
        let (mut next, mut taken) = (0, own.start as f64);
        let count = |due: f64| {
            while next < costs.len() && taken + costs[next] as f64 / 2.0 <= due {
                taken += costs[next] as f64;
                next += 1;
            }
            next as f64
        };
        let mut bounds = Vec::from_iter(dues(total, weights).map(count));
        comm.sum(&mut bounds);
        Self { bounds: once(0).chain(bounds.into_iter().map(|bound| bound as usize)).collect() }
    }

    /// The same for items that cost alike.
    pub fn evenly(count: usize, weights: &[f64]) -> Self {
        Self { bounds: once(0).chain(dues(count, weights).map(|due| due.round() as usize)).collect() }
    }

    /// Collective. Each rank has as many items as it says.
    pub fn of_counts(comm: &Comm, own: usize) -> Self {
        Self { bounds: starts(&[comm.all_gather(&[own]), vec![0]].concat()).collect() }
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

/// How much of a total the ranks up to each one should have.
fn dues(total: usize, weights: &[f64]) -> impl Iterator<Item = f64> {
    let unit = total as f64 / weights.iter().sum::<f64>();
    weights.iter().scan(0.0, move |due, weight| {
        *due += unit * weight;
        Some(*due)
    })
}
