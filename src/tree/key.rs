//! Integer names of boxes.

use std::cmp::Ordering;

/// The deepest a key can lie below the box that covers all roots.
pub const MOST_DEPTH: u32 = 52;

/// A box: its depth below the box that covers all roots, and its place among that depth's boxes.
/// Keys sort in Morton order, x the most significant bit, each box before its descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub depth: u32,
    pub at: [u64; 3],
}

impl Key {
    pub const TOP: Self = Self { depth: 0, at: [0; 3] };

    pub fn ancestor(self, depth: u32) -> Self {
        Self { depth, at: self.at.map(|at| at >> (self.depth - depth)) }
    }

    pub fn parent(self) -> Self {
        self.ancestor(self.depth - 1)
    }

    /// The children in mirror order: child s is the uppermost one, mirrored in the axes of mask s.
    pub fn children(self, dim: usize) -> impl Iterator<Item = Self> + Clone {
        (0..1u64 << dim).map(move |mirrors| Self {
            depth: self.depth + 1,
            at: std::array::from_fn(|axis| match axis < dim {
                true => 2 * self.at[axis] + 1 - (mirrors >> axis & 1),
                false => 0,
            }),
        })
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        let depth = self.depth.min(other.depth);
        let (mine, theirs) = (self.ancestor(depth).at, other.ancestor(depth).at);
        let first_difference = |axis: &usize| (mine[*axis] ^ theirs[*axis]).leading_zeros();
        let axis = (0..3).min_by_key(first_difference).unwrap_or_default();
        mine[axis].cmp(&theirs[axis]).then(self.depth.cmp(&other.depth))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
