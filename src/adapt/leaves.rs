//! The leaves of all ranks, as a result lists them.

use crate::comm::Comm;
use crate::region::Region;
use crate::tree::{Key, Tree};
use std::ops::Range;
use std::sync::Arc;

/// The keys that are made, or sent, at a time.
const KEYS_AT_ONCE: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub region: Region,
    pub level: u32,
    pub rank: usize,
}

pub enum Leaves {
    Listed(Vec<Leaf>),
    /// Those of a tree that are not in its margin.
    Inner(Arc<Tree>),
}

impl Leaves {
    pub fn count(&self) -> usize {
        match self {
            Self::Listed(leaves) => leaves.len(),
            Self::Inner(tree) => tree.inner_count(),
        }
    }

    /// This rank's, in their order.
    pub fn own(&self, comm: &Comm) -> Box<dyn Iterator<Item = Leaf> + '_> {
        let rank = comm.rank();
        match self {
            Self::Listed(leaves) => Box::new(leaves.iter().copied().filter(move |leaf| leaf.rank == rank)),
            Self::Inner(tree) => Box::new(inner(tree, rank, pieces(tree.own()).flat_map(|piece| tree.leaves(piece)))),
        }
    }

    /// Collective. Rank 0 alone calls `read`, with all leaves in their order. They reach it in pieces, as it reads.
    pub fn stream<T>(&self, comm: &Comm, read: impl FnOnce(&mut dyn Iterator<Item = Leaf>) -> T) -> Option<T> {
        let (tree, partition) = match self {
            Self::Listed(leaves) => return (comm.rank() == 0).then(|| read(&mut leaves.iter().copied())),
            Self::Inner(tree) => (tree, tree.partition()),
        };
        if comm.rank() > 0 {
            for piece in pieces(partition.range(comm.rank())) {
                comm.send(0, &Vec::from_iter(tree.leaves(piece).into_iter().map(Key::words)));
            }
            return None;
        }
        let received = |rank| {
            let words = pieces(partition.range(rank)).flat_map(move |_| comm.receive(rank));
            inner(tree, rank, words.map(Key::from_words))
        };
        let mut others = (1..comm.size()).flat_map(received);
        let outcome = read(&mut self.own(comm).chain(&mut others));
        // Received even if they are not read, or their senders would wait for ever.
        others.for_each(drop);
        Some(outcome)
    }
}

fn pieces(Range { start, end }: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    (start..end).step_by(KEYS_AT_ONCE).map(move |first| first..end.min(first + KEYS_AT_ONCE))
}

fn inner(Tree { lattice, .. }: &Tree, rank: usize, keys: impl Iterator<Item = Key>) -> impl Iterator<Item = Leaf> {
    let leaf = move |key| Leaf { region: lattice.region(key), level: lattice.level(key), rank };
    keys.filter(|&key| lattice.is_inner(key)).map(leaf)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::tests::on_ranks;
    use crate::tree::Lattice;

    #[test]
    fn the_first_rank_reads_all_leaves_in_order_even_after_it_has_stopped_early() {
        let square = Region::new([0.0; 2], [1.0; 2]);
        let lattice = Lattice::new(square, false.into(), [1; 3]).with_margins([[1, 0], [0, 0], [0, 0]]);
        let mut keys = Tree::uniform(lattice.clone(), 8).all_leaves();
        keys.retain(|&key| lattice.is_inner(key));
        on_ranks(4, |comm| {
            let tree = Tree::uniform_on(&comm, &lattice, 8, &[3.0, 0.0, 1.0, 1.0]);
            let leaves = Leaves::Inner(tree.into());
            leaves.stream(&comm, |all| all.next());
            let found = leaves.stream(&comm, |all| Vec::from_iter(all.map(|leaf| leaf.region)));
            assert!(found == (comm.rank() == 0).then(|| keys.iter().map(|&key| lattice.region(key)).collect()));
        });
    }
}
