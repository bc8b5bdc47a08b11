//! The near field (P2P): each leaf gets the field of its colleagues, itself among them.

use super::columns::Columns;
use super::directional::{DirectionalPool, Ends};
use super::levels::Levels;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Direction, NONE, Operation, Pool, Step};
use crate::kernel::Part;
use crate::tables::{Coupling, Factored};
use crate::tree::{Key, Kind, stencil};
use rayon::prelude::*;
use std::cmp::Reverse;

impl Builder<'_> {
    /// Sets the totals to the field of each box's neighbours. Two virtual children do not meet, since their leaves do.
    /// `images` are those of [`near_images`](Self::near_images).
    pub fn near_field(&mut self, images: &Slots) {
        let Self { tree, boxes, levels, .. } = *self;
        let (dim, offsets) = (tree.lattice.dim(), stencil(tree.lattice.dim()));
        let targets = &boxes.targets.keys[..boxes.near_targets(dim)];
        let is_leaf = |key: Key| tree.kind(key) == Kind::Leaf;
        let virtuals = boxes.leaves.len() as u32..targets.len() as u32;
        let virtual_target = |key| Some(boxes.targets.of(key)).filter(|slot| virtuals.contains(slot)).unwrap_or(NONE);
        let slot = |key: Key| match images.of(key) {
            NONE => boxes.moments.of(key.unmirrored().0),
            image => boxes.moments.len() as u32 + image,
        };
        // The columns that need no ghost, and the others.
        let gathers = |builder: &Self, slots: Vec<usize>, offsets: &[[i64; 3]]| {
            let mut columns = Columns::of(slots, offsets.len(), |target, stencil| {
                let (key, is_real) = (targets[target], target < boxes.leaves.len());
                let source = |other: Key| if is_real || is_leaf(other.unmirrored().0) { slot(other) } else { NONE };
                builder.fill_stencil(stencil, key, offsets, Direction::Gather, source);
                (target as u32, levels.near[&key.depth].scale)
            });
            let is_here = |&slot: &u32| slot == NONE || (slot as usize) < boxes.first_ghost;
            let border = columns.split_off_unless(|stencil| stencil.iter().all(is_here));
            (columns, border)
        };
        self.clear("near", Pool::Totals, boxes.leaves.len()..targets.len());
        // The table with the most targets goes first, and those of them that need no ghost.
        let mut tables = Levels::distinct(&levels.near);
        tables.sort_by_cached_key(|(_, depths)| {
            Reverse(targets.iter().filter(|key| depths.contains(&key.depth)).count())
        });
        let couplings = tables.iter().flat_map(|(level, depths)| level.for_leaves.iter().map(move |one| (one, depths)));
        for (&Coupling { part, ref plain, ref factored }, depths) in couplings {
            let route =
                Route { part, accumulate: part != Part::Real, ..Route::sets("near", Pool::Moments, Pool::Totals) };
            let served = |key: &Key| depths.contains(&key.depth);
            let served_below =
                |end: usize| (0..end).into_par_iter().filter(|&slot| served(&targets[slot])).collect::<Vec<_>>();
            if let Some(table) = plain {
                let offsets = &offsets[..table.stencil_size()];
                let (interior, border) = gathers(self, served_below(boxes.leaves.len()), offsets);
                self.product(route, table, Direction::Gather, interior);
                self.product(route, table, Direction::Gather, border);

                let children = boxes.fine_families.iter().flat_map(|family| family.children(dim));
                let with_images = |leaf: Key| {
                    let mirrored = tree.lattice.mirrors(leaf).into_iter().map(move |mirror| leaf.mirrored(mirror));
                    std::iter::once(leaf).chain(mirrored.filter(|image| images.has(*image)))
                };
                let leaves = Vec::from_iter(children.filter(|key| served(key) && is_leaf(*key)).flat_map(with_images));
                let columns = Columns::of(leaves, offsets.len(), |leaf, stencil| {
                    self.fill_stencil(stencil, leaf, offsets, Direction::Scatter, virtual_target);
                    (slot(leaf), levels.near[&leaf.depth].scale)
                });
                self.scatter_and_sum(route, Pool::NearSpill, table, columns);
            }
            if let Some(Factored { send, receive, .. }) = factored {
                let mut slots = served_below(targets.len());
                slots.par_sort_by_key(|&slot| targets[slot]);
                let (mut columns, border) = gathers(self, slots, &offsets[1..]);
                let (ends, interior) = ([Ends { route, send, receive }], columns.len());
                columns.append(border);
                let waiting = DirectionalPool {
                    pool: Pool::NearDirectional,
                    batch: self.engines.near_batch,
                    sent: &|_, _| None,
                    first_free: 0,
                    key_of: &|target| boxes.targets.keys[target as usize],
                };
                self.translate_directionally(&ends, waiting, columns, interior);
            }
        }
    }

    /// Takes the near field's steps from the first that reads a ghost on. With no ghosts to wait for, that is all.
    pub fn split_at_ghosts(&mut self) -> Vec<Step> {
        let ghosts = (self.boxes.first_ghost * self.lanes) as u32..NONE;
        let reads_ghosts = |step: &Step| match &step.operation {
            Operation::Product(product) if step.from == Pool::Moments => {
                let (sources, _) = product.direction.sides(&product.singles, &product.stencils);
                sources.iter().any(|vector| ghosts.contains(vector))
            }
            _ => false,
        };
        self.steps.split_off(self.steps.iter().position(reads_ghosts).unwrap_or_default())
    }
}
