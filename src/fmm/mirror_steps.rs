//! The images of boxes in walls, for tables that read their sources whole.
//!
//! A factored table needs none: what a box's image sends towards a wall's inner side is what the box itself sends
//! towards the wall, but for the wall's sign.

use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Flip, Operation, Pool};
use crate::math::layout::{CLASSES, Classes};
use crate::tree::{Key, Mirror};
use std::collections::BTreeMap;

impl Builder<'_> {
    /// The images of the moments that a plain near table reads. Their slots follow those of all other moments.
    pub fn near_images(&mut self) -> Slots {
        let (lattice, near, mut images) = (&self.tree.lattice, &self.levels.near, Slots::default());
        let is_plain = |key: &&Key| near.get(&key.depth).is_some_and(|level| level.is_plain());
        for &key in self.boxes.moments.keys.iter().filter(|_| lattice.boundary.has_walls()).filter(is_plain) {
            images.extend(lattice.mirrors(key).into_iter().map(|mirror| key.mirrored(mirror)));
        }
        self.reserve(Pool::Moments, self.boxes.moments.len() + images.len(), Classes::default());
        images
    }

    /// Adds the images of those multipoles whose parents touch a wall.
    pub fn add_far_images(&mut self, sources: &mut Slots) {
        let (lattice, first) = (&self.tree.lattice, sources.len());
        let of_box = |&key: &Key| lattice.mirrors(key.parent()).into_iter().map(move |mirror| key.mirrored(mirror));
        let images = Vec::from_iter(sources.keys.iter().flat_map(of_box));
        self.reserve(Pool::Multipoles, first + images.len(), Classes::default());
        self.reflect("far", Pool::Multipoles, sources, &images);
        sources.extend(images);
    }

    /// Sets the vectors that follow a pool's `slots` to these `images` of them.
    pub fn reflect(&mut self, phase: &'static str, pool: Pool, slots: &Slots, images: &[Key]) {
        let (images, mut by_mirror) =
            ((slots.len() as u32..).zip(images.iter().map(|image| image.unmirrored())), BTreeMap::new());
        self.sum(Route::sets(phase, pool, pool), images.clone().map(|(slot, (key, _))| (slot, vec![slots.of(key)])));
        images.for_each(|(slot, (_, mirror))| by_mirror.entry(mirror).or_insert_with(Vec::new).push(slot));
        by_mirror.into_iter().for_each(|(mirror, slots)| self.flip(phase, pool, mirror, &slots));
    }

    /// Gives some vectors the signs of their image in a mirror.
    pub fn flip(&mut self, phase: &'static str, pool: Pool, mirror: Mirror, slots: &[u32]) {
        let negated = std::array::from_fn::<_, CLASSES, _>(|class| mirror.sign(class) < 0.0);
        self.push(
            Route::adds(phase, pool, pool),
            Operation::Flip(Flip { vectors: self.vectors(slots).collect(), negated }),
        );
    }
}
