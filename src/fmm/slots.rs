//! From the keys of boxes to their places in a pool.

use crate::engine::NONE;
use crate::tree::Key;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// A tile has so many boxes along x and along y, whose slots fill a line of the cache.
const SIDE: u64 = 4;
type Tile = [u32; (SIDE * SIDE) as usize];

/// A tile's depth, and its place along each axis.
type Name = (u32, u64, u64, u64);

/// Boxes numbered in the order that they were added.
#[derive(Default)]
pub struct Slots {
    pub keys: Vec<Key>,
    /// Neighbours share a tile, so the map is small, and boxes in Morton order meet the tiles in turn.
    tiles: Vec<Tile>,
    index: FxHashMap<Name, u32>,
    /// The tile that was written last.
    last: Option<(Name, usize)>,
}

/// A box's tile, and its place there.
fn in_tile(Key { depth, at: [x, y, z] }: Key) -> (Name, usize) {
    ((depth, x / SIDE, y / SIDE, z), (x % SIDE * SIDE + y % SIDE) as usize)
}

impl Slots {
    /// Takes over a list in which no box comes twice.
    pub fn of_distinct(keys: Vec<Key>) -> Self {
        let mut slots = Self::default();
        keys.iter().zip(0..).for_each(|(&key, slot)| *slots.entry(key) = slot);
        Self { keys, ..slots }
    }

    pub fn extend(&mut self, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            let next = self.keys.len() as u32;
            let slot = self.entry(key);
            if *slot == NONE {
                *slot = next;
                self.keys.push(key);
            }
        }
    }

    #[inline]
    fn entry(&mut self, key: Key) -> &mut u32 {
        let (name, place) = in_tile(key);
        let tile = match self.last {
            Some((known, tile)) if known == name => tile,
            _ => *self.index.entry(name).or_insert(self.tiles.len() as u32) as usize,
        };
        if tile == self.tiles.len() {
            self.tiles.push([NONE; (SIDE * SIDE) as usize]);
        }
        self.last = Some((name, tile));
        &mut self.tiles[tile][place]
    }

    #[inline]
    pub fn of(&self, key: Key) -> u32 {
        let (name, place) = in_tile(key);
        self.index.get(&name).map_or(NONE, |&tile| self.tiles[tile as usize][place])
    }

    /// The same, as if it had only so many boxes.
    pub fn among_first(&self, count: usize, key: Key) -> u32 {
        Some(self.of(key)).filter(|&slot| (slot as usize) < count).unwrap_or(NONE)
    }

    pub fn has(&self, key: Key) -> bool {
        self.of(key) != NONE
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }
}

/// The lists one after another. All threads copy them, since fresh memory takes longer to map than to fill.
pub fn joined(lists: &[&[Key]]) -> Vec<Key> {
    let mut keys = Vec::with_capacity(lists.iter().map(|list| list.len()).sum());
    lists.iter().for_each(|list| keys.par_extend(*list));
    keys
}
