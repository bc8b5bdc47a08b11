//! Making trees: uniform ones, and balanced refinements of others.

use super::outline::Outline;
use super::{Key, Lattice, Node, Partition, Splits, Tree};
use crate::comm::Comm;
use crate::machine::Machine;
use std::ops::Range;

impl Tree {
    /// A whole tree.
    pub fn uniform(lattice: Lattice, level: u32) -> Self {
        Self::uniform_on(&Comm::single(), &lattice, level, &[1.0])
    }

    /// Collective. The same, with its leaves shared in proportion to `weights`.
    pub fn uniform_on(comm: &Comm, lattice: &Lattice, level: u32, weights: &[f64]) -> Self {
        let depth = lattice.root_depth + level;
        let all = lattice.count_in(Key::TOP, depth) as usize;
        let inner = (lattice.roots.iter().product::<u64>() as usize) << (lattice.dim() as u32 * level);
        let mut counts = vec![[0; 2]; depth as usize];
        counts.push([all - inner, inner]);
        let partition = Partition::evenly(all, weights);
        let own = partition.range(comm.rank());
        let describe = |key: Key, first: usize| {
            let leaves = lattice.count_in(key, depth) as u32;
            match depth - key.depth {
                0 => Outline::Leaf,
                1 => Outline::Closed { leaves, parents: 0 },
                _ if first < own.end && own.start < first + leaves as usize => Outline::Open,
                _ => Outline::Closed { leaves, parents: lattice.held_children(key) },
            }
        };
        Self { own: own.clone(), ..Self::assemble(lattice, counts, describe) }.dealt(comm, partition)
    }

    /// The coarsest balanced tree that refines this whole one and in which `keys` have children.
    pub fn split(&self, keys: impl IntoIterator<Item = Key>) -> Self {
        self.grown(&self.splits(&Comm::single(), keys))
    }

    /// Collective. The same for all ranks' keys, with its cost shared in proportion to `weights`.
    pub fn split_on(&self, machine: &Machine, keys: &[Key], weights: &[f64]) -> Self {
        let (comm, first) = (&machine.comm, self.lattice.root_depth);
        // A level at a time, or the owner of a coarse leaf would have to hold all that grows in it.
        let splits_at = |tree: &Self, depth: u32| {
            let mut boxes = Vec::from_iter(keys.iter().filter(|key| key.depth >= depth).map(|key| key.ancestor(depth)));
            boxes.dedup();
            tree.splits(comm, boxes)
        };
        let last = comm.max(keys.iter().map(|key| key.depth).fold(first, u32::max).into()) as u32;
        let mut tree = self.refined_evenly(comm, &splits_at(self, first), weights);
        for depth in first + 1..=last {
            tree = tree.refined_evenly(comm, &splits_at(&tree, depth), weights);
        }
        tree.shared_by_cost(machine, weights)
    }

    /// Collective. The finer tree, with its cost shared in proportion to `weights`.
    pub fn refined(&self, machine: &Machine, splits: &Splits, weights: &[f64]) -> Self {
        self.refined_evenly(&machine.comm, splits, weights).shared_by_cost(machine, weights)
    }

    /// Collective. The finer tree, with each leaf on the rank of the one that it lies in.
    pub fn refined_in_place(&self, comm: &Comm, splits: &Splits) -> Self {
        let grown = self.grown(splits);
        let partition = Partition::of_counts(comm, grown.own.len());
        grown.dealt(comm, partition)
    }

    fn refined_evenly(&self, comm: &Comm, splits: &Splits, weights: &[f64]) -> Self {
        self.grown(splits).dealt(comm, Partition::evenly(splits.leaf_count(), weights))
    }

    /// A leaf's cost depends on its neighbours, so the tree must have been dealt out once before.
    fn shared_by_cost(self, machine: &Machine, weights: &[f64]) -> Self {
        match Partition::new(machine, &self, weights) {
            same if same == self.partition => self,
            better => self.dealt(&machine.comm, better),
        }
    }

    /// With the own leaves split. Among several ranks it lacks the others' splits, and is fit only to be dealt out.
    fn grown(&self, splits: &Splits) -> Self {
        // What each box on the way down from the top is in this tree.
        let mut path: Vec<Option<Node>> = Vec::new();
        let describe = |key: Key, _| {
            path.truncate(key.depth as usize);
            let before = match path.last() {
                None => Some(self.top()),
                Some(Some(Node::Parent(family))) => self.child(family, key.morton_digit(0)),
                Some(_) => None,
            };
            path.push(before);
            match before {
                Some(Node::Parent(family)) if family.is_folded() => family.closed(),
                Some(Node::Parent(_)) => Outline::Open,
                _ if splits.parents.contains(&key) => Outline::Open,
                _ => Outline::Leaf,
            }
        };
        let (grown, Range { start, end }) =
            (Self::assemble(&self.lattice, splits.counts.clone(), describe), self.own());
        Self { own: start..end + grown.leaf_count() - self.leaf_count(), ..grown }
    }
}
