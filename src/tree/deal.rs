//! Deals a tree out to the ranks of a partition.
//!
//! A rank gets the children of each box that spans ranks, and of each box in whose
//! [surroundings](super::Lattice::surroundings) it has leaves. So it knows every box within two of one that holds
//! an own leaf, which is as far as the FMM looks. All other families reach it folded.
//!
//! Each rank outlines its present leaves for every other. In rank order those outlines make up the receiver's
//! tree, and they give counts only, so that they also number the leaves anew.

use super::outline::Outline;
use super::{Key, Node, Partition, Tree, numbers_in};
use crate::comm::Comm;
use std::ops::Range;

/// The first and the last leaf of each rank that has any.
struct Markers(Vec<(usize, [Key; 2])>);

impl Markers {
    /// Collective. `own` are the numbers that the tree's own leaves have among all ranks'.
    fn new(comm: &Comm, tree: &Tree, own: Range<usize>, partition: &Partition) -> Self {
        let ranks = (0..partition.ranks()).filter(|&rank| !partition.range(rank).is_empty());
        let ends = ranks.clone().flat_map(|rank| [partition.range(rank).start, partition.range(rank).end - 1]);
        let key = |number: usize| tree.leaf(tree.own.start + number - own.start).words();
        let all = comm.all_gather(&Vec::from_iter(ends.filter(|number| own.contains(number)).map(key)));
        Self(ranks.zip(all.chunks_exact(2).map(|ends| [ends[0], ends[1]].map(Key::from_words))).collect())
    }

    /// The ranks with leaves in a box of the tree.
    fn owners(&self, key: Key) -> impl Iterator<Item = usize> {
        let from_there = &self.0[self.0.partition_point(|(_, [_, last])| *last < key)..];
        let reaches_back = move |first: Key| first.ancestor(first.depth.min(key.depth)) <= key;
        from_there.iter().take_while(move |(_, [first, _])| reaches_back(*first)).map(|(rank, _)| *rank)
    }
}

struct Dealer<'a> {
    tree: &'a Tree,
    markers: Markers,
    /// For each rank.
    outlines: Vec<Vec<[u32; 2]>>,
}

impl Tree {
    /// Collective. This rank's view for a partition. The ranks' own leaves must follow one another; beyond them, and
    /// the boxes above them, their trees need not agree.
    pub(super) fn dealt(self, comm: &Comm, partition: Partition) -> Self {
        let own = partition.range(comm.rank());
        if comm.size() == 1 {
            return Self { partition, own, ..self };
        }
        let markers = Markers::new(comm, &self, comm.range_of(self.own.len()).0, &partition);
        let mut dealer = Dealer { tree: &self, markers, outlines: vec![Vec::new(); comm.size()] };
        dealer.outline(Key::TOP, self.top(), &Vec::from_iter(0..comm.size()));
        let mut received = comm.all_to_all(&dealer.outlines).into_iter().flatten().map(Outline::from_words);
        let next = |_, _| received.next().expect("the ranks' leaves tile the domain");
        Self { partition, own, ..Self::assemble(&self.lattice, self.counts.clone(), next) }
    }
}

impl Dealer<'_> {
    /// Tells these sorted `ranks` of a box, and some of them of its descendants. The owner of its first leaf speaks for it.
    fn outline(&mut self, key: Key, node: Node, ranks: &[usize]) {
        let (tree, leaves) = (self.tree, node.leaves());
        if leaves.start.max(tree.own.start) >= leaves.end.min(tree.own.end) {
            return;
        }
        let Node::Parent(family) = node else {
            return ranks.iter().for_each(|&rank| self.outlines[rank].push(Outline::Leaf.words()));
        };
        // No rank can count the leaves of a box that it has only a part of.
        let is_shared = leaves.start < tree.own.start || leaves.end > tree.own.end;
        let near;
        let inside = if !is_shared && family.parents == 0 {
            &[]
        } else if is_shared || ranks.len() == 1 || self.markers.owners(key).nth(1).is_some() {
            ranks
        } else {
            near = self.near(key, ranks);
            &near[..]
        };
        for rank in ranks.iter().filter(|_| leaves.start >= tree.own.start) {
            let outline = if inside.binary_search(rank).is_ok() { Outline::Open } else { family.closed() };
            self.outlines[*rank].push(outline.words());
        }
        for number in numbers_in(family.present).filter(|_| !inside.is_empty()) {
            self.outline(key.morton_child(number), tree.child(family, number).expect("it is present"), inside);
        }
    }

    /// Those of the `ranks` that have leaves in a parent's surroundings.
    fn near(&self, parent: Key, ranks: &[usize]) -> Vec<usize> {
        let boxes = self.tree.lattice.surroundings(parent);
        let mut near = Vec::from_iter(boxes.into_iter().flat_map(|key| self.markers.owners(key)));
        near.sort_unstable();
        near.dedup();
        near.retain(|rank| ranks.binary_search(rank).is_ok());
        near
    }
}
