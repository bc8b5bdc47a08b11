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
        let ([x, y, z], levels) = (self.at, self.depth - depth);
        Self { depth, at: [x >> levels, y >> levels, z >> levels] }
    }

    pub fn parent(self) -> Self {
        self.ancestor(self.depth - 1)
    }

    /// Its lower corner and its side in an ancestor's unit box.
    pub fn place_in(self, ancestor: Self) -> ([f64; 3], f64) {
        let levels = self.depth - ancestor.depth;
        let length = 0.5f64.powi(levels as i32);
        (std::array::from_fn(|axis| (self.at[axis] - (ancestor.at[axis] << levels)) as f64 * length), length)
    }

    /// The depth of the finest box that holds both.
    pub fn common_depth(self, other: Self) -> u32 {
        let depth = self.depth.min(other.depth);
        let (mine, theirs) = (self.ancestor(depth).at, other.ancestor(depth).at);
        depth - (u64::BITS - (0..3).fold(0, |bits, axis| bits | mine[axis] ^ theirs[axis]).leading_zeros())
    }

    /// The place among its siblings, in Morton order, of the ancestor so many levels up.
    pub fn morton_digit(self, levels: u32) -> u32 {
        self.at.iter().fold(0, |digit, at| 2 * digit + (at >> levels & 1) as u32)
    }

    pub fn morton_child(self, digit: u32) -> Self {
        Self {
            depth: self.depth + 1,
            at: std::array::from_fn(|axis| 2 * self.at[axis] + u64::from(digit >> (2 - axis) & 1)),
        }
    }

    /// As it travels between ranks.
    pub fn words(self) -> [u64; 4] {
        [self.depth.into(), self.at[0], self.at[1], self.at[2]]
    }

    pub fn from_words([depth, at @ ..]: [u64; 4]) -> Self {
        Self { depth: depth as u32, at }
    }

    /// The children in mirror order: child s is the uppermost one, mirrored in the axes of mask s.
    pub fn children(self, dim: usize) -> impl Iterator<Item = Self> + Clone {
        (0..1 << dim).map(move |mirrors| self.child(dim, mirrors))
    }

    #[inline]
    pub fn child(self, dim: usize, mirrors: u64) -> Self {
        let along = |axis: usize| if axis < dim { 2 * self.at[axis] + 1 - (mirrors >> axis & 1) } else { 0 };
        Self { depth: self.depth + 1, at: [along(0), along(1), along(2)] }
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
