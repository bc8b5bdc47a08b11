//! Builds a tree from what is said of each box, parents before their children and in Morton order.

use super::{FOLDED, Family, Key, Lattice, Partition, Tree, numbers_in};

/// What is said of a box. Neither its key nor its leaves' numbers are, since those follow from the boxes before it.
#[derive(Clone, Copy)]
pub(super) enum Outline {
    Leaf,
    /// A parent whose children come next.
    Open,
    /// A parent of which nothing more is said: its count of leaves, and the mask of its children that are parents.
    Closed {
        leaves: u32,
        parents: u8,
    },
}

impl Outline {
    /// As it travels between ranks.
    pub fn words(self) -> [u32; 2] {
        match self {
            Self::Leaf => [0, 0],
            Self::Open => [0, 1],
            Self::Closed { leaves, parents } => [leaves, parents.into()],
        }
    }

    pub fn from_words(words: [u32; 2]) -> Self {
        match words {
            [0, 0] => Self::Leaf,
            [0, _] => Self::Open,
            [leaves, parents] => Self::Closed { leaves, parents: parents as u8 },
        }
    }
}

impl Family {
    pub(super) fn closed(&self) -> Outline {
        Outline::Closed { leaves: self.end_leaf - self.first_leaf, parents: self.parents }
    }
}

struct Assembly<'a, F> {
    lattice: &'a Lattice,
    describe: F,
    families: Vec<Family>,
    leaves: u32,
}

impl Tree {
    /// `describe` gets each box's key and the number of its first leaf. One rank owns all leaves of the result.
    pub(super) fn assemble(
        lattice: &Lattice,
        counts: Vec<[usize; 2]>,
        describe: impl FnMut(Key, usize) -> Outline,
    ) -> Self {
        let mut assembly = Assembly { lattice, describe, families: Vec::new(), leaves: 0 };
        let top = assembly.add(Key::TOP);
        let (mut families, leaves) = (assembly.families, assembly.leaves as usize);
        families.extend(top);
        families.shrink_to_fit();
        Self {
            lattice: lattice.clone(),
            families,
            counts,
            partition: Partition::evenly(leaves, &[1.0]),
            own: 0..leaves,
        }
    }
}

impl<F: FnMut(Key, usize) -> Outline> Assembly<'_, F> {
    /// Stores a box's descendants, and returns its own family if it has one.
    #[inline]
    fn add(&mut self, key: Key) -> Option<Family> {
        let first_leaf = self.leaves;
        let (first_family, parents) = match (self.describe)(key, first_leaf as usize) {
            Outline::Leaf => {
                self.leaves += 1;
                return None;
            }
            Outline::Open => self.add_children(key),
            Outline::Closed { leaves, parents } => {
                self.leaves += leaves;
                (if parents == 0 { self.families.len() as u32 } else { FOLDED }, parents)
            }
        };
        let present = self.lattice.held_children(key);
        Some(Family { first_leaf, end_leaf: self.leaves, first_family, present, parents })
    }

    /// Returns the place of the children's first family, and the mask of those that have one.
    fn add_children(&mut self, key: Key) -> (u32, u8) {
        let (mut children, mut parents) = ([Family::default(); 8], 0u8);
        for number in numbers_in(self.lattice.held_children(key)) {
            if let Some(family) = self.add(key.morton_child(number)) {
                children[parents.count_ones() as usize] = family;
                parents |= 1 << number;
            }
        }
        let first_family = self.families.len() as u32;
        self.families.extend_from_slice(&children[..parents.count_ones() as usize]);
        (first_family, parents)
    }
}
