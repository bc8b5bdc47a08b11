//! M2L between single boxes, over the interaction list (V list), by a plain table.

use super::columns::Columns;
use super::levels::Level;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Direction, NONE, Pool};
use crate::tables::{Bases, Permutation};
use crate::tree::{Key, Kind};
use rayon::prelude::*;

/// The parts of columns whose sources are all leaves, and the others.
type ByDepth = [Columns; 2];

impl Builder<'_> {
    /// From the multipoles of `sources` to the compressed locals of `targets`, one permutation at a time.
    pub fn between_boxes(&mut self, level: &Level, bases: &Bases, sources: &Slots, targets: &Slots) {
        let (from, to) = (Pool::SwappedMultipoles, Pool::SwappedLocals);
        self.reserve(from, sources.len(), self.shapes[Pool::Multipoles].classes);
        self.reserve(to, targets.len(), self.shapes[Pool::CompressedLocals].classes);
        for (index, permutation) in bases.permutations.iter().enumerate() {
            self.change_basis(
                Route::sets("far", Pool::Multipoles, from),
                &permutation.enter,
                &sources.keys,
                [sources; 2],
            );
            self.clear("far", to, 0..targets.len());
            let (gathers, scatters) =
                (self.gathers(level, permutation, sources, targets), self.scatters(permutation, sources, targets));
            for (deep, coupling) in level.couplings() {
                let Some(table) = coupling.plain.as_ref().map(|table| table.only(&permutation.offsets)) else {
                    continue;
                };
                let route = Route { part: coupling.part, ..Route::adds("far", from, to) };
                self.by_offsets(route, &table, Direction::Gather, gathers[usize::from(deep)].clone());
                self.scatter_and_sum(route, Pool::FarSpill, &table, scatters[usize::from(deep)].clone());
            }
            let route = Route { accumulate: index > 0, ..Route::sets("far", to, Pool::CompressedLocals) };
            self.change_basis(route, &permutation.leave, &targets.keys, [targets, &self.boxes.targets]);
        }
    }

    /// Real boxes gather. An offset needs the whole table only if one of its mirror images is a parent.
    fn gathers(&self, level: &Level, permutation: &Permutation, sources: &Slots, targets: &Slots) -> ByDepth {
        let is_parent = |key: &Key| self.tree.kind(key.unmirrored().0) == Kind::Parent;
        let is_parent: Vec<bool> = sources.keys.par_iter().map(is_parent).collect();
        let columns = Columns::of(&targets.keys, permutation.stencil.len(), |&key, stencil| {
            if self.tree.kind(key) != Kind::Absent {
                self.fill_far_stencil(stencil, permutation, key, Direction::Gather, |key| sources.of(key));
            }
            (targets.of(key), self.levels.far[&key.depth].scale)
        });
        let table = level.bundle.couplings[0].plain.as_ref().expect("the table is plain").only(&permutation.offsets);
        let is_deep = |slots: &[u32]| slots.iter().any(|&slot| slot != NONE && is_parent[slot as usize]);
        [false, true].map(|deep| {
            columns.derive(0..columns.len(), columns.reach, |(single, whole), part| {
                for images in table.images().filter(|images| is_deep(&whole[images.clone()]) == deep) {
                    part[images.clone()].copy_from_slice(&whole[images]);
                }
                single
            })
        })
    }

    /// Real boxes scatter to the virtual ones.
    fn scatters(&self, permutation: &Permutation, sources: &Slots, targets: &Slots) -> ByDepth {
        let Self { tree, boxes, .. } = *self;
        let virtuals = boxes.leaves.len() as u32..boxes.near_targets(tree.lattice.dim()) as u32;
        let target = |key| if virtuals.contains(&boxes.targets.of(key)) { targets.of(key) } else { NONE };
        let is_fine = |key: &&Key| boxes.fine_families.binary_search(&key.unmirrored().0.parent()).is_ok();
        let fine = sources.keys.par_iter().filter(is_fine);
        let (deep, others): (Vec<Key>, Vec<Key>) = fine.partition(|key| tree.kind(key.unmirrored().0) == Kind::Parent);
        [others, deep].map(|keys| {
            Columns::of(keys, permutation.stencil.len(), |key, stencil| {
                self.fill_far_stencil(stencil, permutation, key, Direction::Scatter, target);
                (sources.of(key), self.levels.far[&key.depth].scale)
            })
        })
    }

    /// With those of a permutation's stencil whose parents touch the box's own.
    fn fill_far_stencil(
        &self,
        stencil: &mut [u32],
        permutation: &Permutation,
        key: Key,
        direction: Direction,
        slot: impl Fn(Key) -> u32,
    ) {
        self.fill_stencil(stencil, key, &permutation.stencil, direction, slot);
        let (sign, (key, mirror)) = (if direction == Direction::Gather { 1 } else { -1 }, key.unmirrored());
        for (slot, offset) in stencil.iter_mut().zip(permutation.stencil.iter().map(|&offset| mirror.offset(offset))) {
            let parents_touch = (0..3).all(|axis| (-2..4).contains(&((key.at[axis] & 1) as i64 + sign * offset[axis])));
            *slot = if parents_touch { *slot } else { NONE };
        }
    }
}
