//! Making trees: uniform ones, and balanced refinements of others.

use super::{Family, Key, Kind, Lattice, Node, Tree, numbers_in, stencil};
use rustc_hash::FxHashSet;

/// A tree in the making, beside the coarser one that it refines.
struct Growth<'a, F> {
    tree: Tree,
    coarser: &'a Tree,
    /// Whether to split a box that is no parent there, given its number if it is a leaf there.
    splits: F,
    leaves: u32,
}

impl Tree {
    pub fn uniform(lattice: Lattice, level: u32) -> Self {
        let depth = lattice.root_depth + level;
        Self { lattice, families: Vec::new(), counts: Vec::new() }.grow(|key, _| key.depth < depth)
    }

    /// The coarsest balanced tree that refines this one and in which `keys` have children.
    pub fn split(&self, keys: impl IntoIterator<Item = Key>) -> Self {
        let parents = self.new_parents(keys);
        self.grow(|key, _| parents.contains(&key))
    }

    /// The numbers of the leaves that must be split if these are, to keep the balance. What several
    /// ranks find for theirs, put together, is what one would find for all.
    pub fn to_split_with(&self, leaves: Vec<Key>) -> Vec<u32> {
        self.new_parents(leaves).into_iter().map(|leaf| self.range(leaf).start as u32).collect()
    }

    /// Splits the leaves with these sorted numbers, which keep the balance.
    pub fn split_numbered(&self, numbers: &[u32]) -> Self {
        self.grow(|_, number| number.is_some_and(|number| numbers.binary_search(&(number as u32)).is_ok()))
    }

    fn new_parents(&self, keys: impl IntoIterator<Item = Key>) -> FxHashSet<Key> {
        let (lattice, offsets) = (&self.lattice, stencil(self.lattice.dim()));
        let (mut parents, mut pending) = (FxHashSet::default(), Vec::from_iter(keys));
        while let Some(key) = pending.pop() {
            // A parent's neighbours must be boxes, or its children would touch a leaf two levels up.
            if self.kind(key) != Kind::Parent && parents.insert(key) && key.depth > lattice.root_depth {
                let neighbours = offsets.iter().filter_map(|&offset| lattice.neighbour(key, offset));
                pending.extend(neighbours.map(Key::parent));
            }
        }
        parents
    }

    fn grow(&self, splits: impl Fn(Key, Option<usize>) -> bool) -> Self {
        let tree = Self { lattice: self.lattice.clone(), families: Vec::new(), counts: Vec::new() };
        let (mut growth, top) = (Growth { tree, coarser: self, splits, leaves: 0 }, (Key::TOP, Some(self.top())));
        if growth.is_parent(top) {
            growth.tree.families.push(Family::default());
            growth.add_family(0, top);
        } else {
            growth.add_leaf(Key::TOP);
        }
        growth.tree.families.shrink_to_fit();
        growth.tree
    }
}

impl<'a, F: Fn(Key, Option<usize>) -> bool> Growth<'a, F> {
    fn is_parent(&self, (key, before): (Key, Option<Node>)) -> bool {
        match before {
            Some(Node::Parent(_)) => true,
            Some(Node::Leaf(number)) => (self.splits)(key, Some(number)),
            None => (self.splits)(key, None),
        }
    }

    fn add_leaf(&mut self, key: Key) {
        let Tree { lattice, counts, .. } = &mut self.tree;
        counts.resize(counts.len().max(key.depth as usize + 1), [0; 2]);
        counts[key.depth as usize][usize::from(lattice.is_inner(key))] += 1;
        self.leaves += 1;
    }

    fn add_family(&mut self, place: usize, (key, before): (Key, Option<Node<'a>>)) {
        let (coarser, first_family) = (self.coarser, self.tree.families.len());
        let child = |number: u32| match before {
            Some(Node::Parent(family)) => (key.morton_child(number), coarser.child(family, number)),
            _ => (key.morton_child(number), None),
        };
        let (first_leaf, present) = (self.leaves, coarser.lattice.held_children(key));
        let parents: u8 = numbers_in(present).map(|number| u8::from(self.is_parent(child(number))) << number).sum();
        self.tree.families.resize(first_family + parents.count_ones() as usize, Family::default());
        let mut next = first_family;
        for number in numbers_in(present) {
            if parents >> number & 1 == 1 {
                self.add_family(next, child(number));
                next += 1;
            } else {
                self.add_leaf(key.morton_child(number));
            }
        }
        self.tree.families[place] =
            Family { first_leaf, end_leaf: self.leaves, first_family: first_family as u32, present, parents };
    }
}
