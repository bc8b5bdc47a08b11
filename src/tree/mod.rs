//! The adaptive tree. A rank holds its shape, in about two bytes a leaf, round its own leaves and along the partition's
//! bounds. Elsewhere families are *folded*: they count their leaves, but their descendants are not held, and a query
//! that needs those panics. A *whole* tree has one rank, and nothing folded.

mod balance;
mod deal;
mod key;
mod lattice;
mod mirror;
mod outline;
mod partition;
mod refine;
mod shared;
#[cfg(test)]
pub mod tests;

pub use balance::Splits;
pub use key::Key;
pub use lattice::{Lattice, stencil};
pub use mirror::Mirror;
pub use partition::Partition;
pub use shared::{ancestors, sums_over_ancestors, worst_leaf};

use rayon::prelude::*;
use std::ops::Range;

const LEAVES_PER_TASK: usize = 2048;

/// The `first_family` of a folded family.
const FOLDED: u32 = u32::MAX;

/// What a key names in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Leaf,
    Parent,
    /// Part of a coarser leaf, or outside the domain.
    Absent,
}

/// A parent. Its children are numbered in Morton order, and those that are parents have consecutive families.
#[derive(Clone, Copy, Default, PartialEq)]
struct Family {
    first_leaf: u32,
    end_leaf: u32,
    first_family: u32,
    /// The masks of the children that the lattice holds, and of those that are parents.
    present: u8,
    parents: u8,
}

impl Family {
    /// One without grandchildren never is.
    fn is_folded(&self) -> bool {
        self.first_family == FOLDED
    }
}

/// The children in a mask, in rising order.
fn numbers_in(mut mask: u8) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let number = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        number
    })
}

/// A box of the tree.
#[derive(Clone, Copy)]
enum Node<'a> {
    Leaf(usize),
    Parent(&'a Family),
}

impl Node<'_> {
    fn leaves(self) -> Range<usize> {
        match self {
            Self::Leaf(index) => index..index + 1,
            Self::Parent(family) => family.first_leaf as usize..family.end_leaf as usize,
        }
    }
}

/// Leaves that tile the domain, numbered in Morton order. Any two that touch, even at a corner, differ by at most one level.
#[derive(PartialEq)]
pub struct Tree {
    pub lattice: Lattice,
    /// The top box's comes last.
    families: Vec<Family>,
    /// For each depth, the leaves in the margin and those in the domain.
    counts: Vec<[usize; 2]>,
    partition: Partition,
    /// This rank's range in it.
    own: Range<usize>,
}

impl Tree {
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// The numbers of this rank's leaves.
    pub fn own(&self) -> Range<usize> {
        self.own.clone()
    }

    fn top(&self) -> Node<'_> {
        self.families.last().map_or(Node::Leaf(0), Node::Parent)
    }

    fn child(&self, family: &Family, number: u32) -> Option<Node<'_>> {
        assert!(!family.is_folded(), "this rank does not hold that part of the tree");
        let earlier = (1u8 << number) - 1;
        let (parents, present) = (family.parents & earlier, family.present & earlier);
        let place = (family.first_family + parents.count_ones()) as usize;
        if family.parents >> number & 1 == 1 {
            return Some(Node::Parent(&self.families[place]));
        }
        // Leaves follow the last parent before them.
        let index = match parents.checked_ilog2() {
            None => family.first_leaf + present.count_ones(),
            Some(last) => self.families[place - 1].end_leaf + (present >> last).count_ones() - 1,
        };
        (family.present >> number & 1 == 1).then_some(Node::Leaf(index as usize))
    }

    /// The box with this key or else the leaf or the folded family that holds it, and how many levels higher that is.
    fn descend(&self, key: Key) -> Option<(Node<'_>, u32)> {
        if key.ancestor(0) != Key::TOP {
            return None;
        }
        let (mut node, mut levels) = (self.top(), key.depth);
        while let (Node::Parent(family), 1..) = (node, levels) {
            if family.is_folded() {
                break;
            }
            levels -= 1;
            node = self.child(family, key.morton_digit(levels))?;
        }
        Some((node, levels))
    }

    /// The box with this key, if there is one.
    fn node(&self, key: Key) -> Option<Node<'_>> {
        match self.descend(key)? {
            (node, 0) => Some(node),
            (Node::Leaf(_), _) => None,
            (Node::Parent(_), _) => panic!("this rank does not hold the part of the tree at {key:?}"),
        }
    }

    pub fn kind(&self, key: Key) -> Kind {
        match self.node(key) {
            Some(Node::Leaf(_)) => Kind::Leaf,
            Some(Node::Parent(_)) => Kind::Parent,
            None => Kind::Absent,
        }
    }

    /// The leaves in a box of the tree.
    pub fn range(&self, key: Key) -> Range<usize> {
        self.find(key).expect("the box is in the tree")
    }

    /// The same for a key that may be part of a coarser leaf.
    pub fn find(&self, key: Key) -> Option<Range<usize>> {
        self.node(key).map(Node::leaves)
    }

    pub fn has_grandchildren(&self, key: Key) -> bool {
        matches!(self.node(key), Some(Node::Parent(family)) if family.parents != 0)
    }

    /// The number of the leaf that is, or holds, a key inside the domain; for a parent, that of its first leaf. In a
    /// folded family it is the family's first, which has the same owner.
    pub fn leaf_over(&self, key: Key) -> usize {
        self.leaves_over(key).start
    }

    /// The ranks whose leaves overlap a key inside the domain, held here or not.
    pub fn owners(&self, key: Key) -> impl Iterator<Item = usize> {
        self.partition.owners(self.leaves_over(key))
    }

    fn leaves_over(&self, key: Key) -> Range<usize> {
        self.descend(key).expect("the roots tile the domain").0.leaves()
    }

    /// Whether any key is one of some `leaves` that are held here.
    pub fn is_among(&self, key: Key, leaves: &Range<usize>) -> bool {
        matches!(self.descend(key), Some((Node::Leaf(number), 0)) if leaves.contains(&number))
    }

    /// Each box that holds some of these leaves, before its descendants.
    fn visit(&self, (key, node): (Key, Node), leaves: &Range<usize>, see: &mut impl FnMut(Key, Node)) {
        if node.leaves().start.max(leaves.start) >= node.leaves().end.min(leaves.end) {
            return;
        }
        see(key, node);
        let Node::Parent(family) = node else { return };
        if family.parents == 0 {
            let own = numbers_in(family.present).zip(node.leaves()).filter(|(_, leaf)| leaves.contains(leaf));
            return own.for_each(|(number, leaf)| see(key.morton_child(number), Node::Leaf(leaf)));
        }
        for (number, child) in
            numbers_in(family.present).filter_map(|number| Some((number, self.child(family, number)?)))
        {
            self.visit((key.morton_child(number), child), leaves, see);
        }
    }

    pub fn leaf_count(&self) -> usize {
        self.top().leaves().end
    }

    pub fn leaves(&self, numbers: Range<usize>) -> Vec<Key> {
        let mut leaves = Vec::with_capacity(numbers.len());
        self.visit((Key::TOP, self.top()), &numbers, &mut |key, node| {
            leaves.extend(matches!(node, Node::Leaf(_)).then_some(key))
        });
        leaves
    }

    /// The same, found by all threads of the calling pool.
    pub fn leaves_on_threads(&self, numbers: Range<usize>) -> Vec<Key> {
        let mut leaves: Vec<Key> = numbers.clone().into_par_iter().map(|_| Key::TOP).collect();
        leaves.par_chunks_mut(LEAVES_PER_TASK).enumerate().for_each(|(task, keys)| {
            let first = numbers.start + task * LEAVES_PER_TASK;
            keys.copy_from_slice(&self.leaves(first..first + keys.len()));
        });
        leaves
    }

    /// Of a whole tree.
    pub fn all_leaves(&self) -> Vec<Key> {
        self.leaves(0..self.leaf_count())
    }

    pub fn leaf(&self, number: usize) -> Key {
        self.leaves(number..number + 1)[0]
    }

    /// The boxes that have children and whose first leaf is an own one, in Morton order. Each is on one rank.
    pub fn own_parents(&self) -> Vec<Key> {
        let mut parents = Vec::with_capacity(self.families.len());
        self.visit((Key::TOP, self.top()), &self.own, &mut |key, node| {
            parents.extend((matches!(node, Node::Parent(_)) && node.leaves().start >= self.own.start).then_some(key))
        });
        parents
    }

    /// The number of leaves at each depth.
    pub fn by_depth(&self) -> Vec<usize> {
        self.counts.iter().map(|[margin, inner]| margin + inner).collect()
    }

    /// The number of leaves that are not in the margin.
    pub fn inner_count(&self) -> usize {
        self.counts.iter().map(|[_, inner]| inner).sum()
    }

    /// The levels that those have.
    pub fn inner_levels(&self) -> impl Iterator<Item = u32> + Clone {
        let depths = (0..).zip(&self.counts).filter(|(_, [_, inner])| *inner > 0);
        depths.map(|(depth, _)| depth - self.lattice.root_depth)
    }

    /// Whether a leaf touches leaves of another level.
    pub fn is_at_interface(&self, leaf: Key, offsets: &[[i64; 3]]) -> bool {
        let mut neighbours = offsets.iter().filter_map(|&offset| self.lattice.neighbour(leaf, offset));
        neighbours.any(|neighbour| self.kind(neighbour) != Kind::Leaf)
    }

    /// The depth of the finest leaves.
    pub fn depth(&self) -> u32 {
        self.counts.len() as u32 - 1
    }

    /// The depth of the coarsest.
    pub fn least_depth(&self) -> u32 {
        self.counts.iter().take_while(|counts| **counts == [0; 2]).count() as u32
    }
}
