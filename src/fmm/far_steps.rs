//! The far field: compress moments to multipoles, translate those to locals (M2L), and expand the locals.

use super::columns::Columns;
use super::levels::Level;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Direction, Pool, Table};
use crate::math::layout::{Classes, Layout};
use crate::tables::{Bases, Factored};
use crate::tree::Key;
use rayon::prelude::*;
use std::borrow::Cow;
use std::ops::RangeInclusive;

/// Those of some boxes that lie at these depths.
fn at_depths<'a>(keys: &'a [Key], depths: &RangeInclusive<u32>) -> Cow<'a, [Key]> {
    let is_there = |key: &Key| depths.contains(&key.depth);
    if keys.par_iter().all(is_there) {
        keys.into()
    } else {
        Cow::Owned(keys.par_iter().copied().filter(is_there).collect())
    }
}

/// The depths of the parents of the boxes at these.
pub fn one_up(depths: &RangeInclusive<u32>) -> RangeInclusive<u32> {
    depths.start() - 1..=depths.end() - 1
}

impl Builder<'_> {
    /// A pool's classes must be final before any step refers to its slots. `outputs` is the layout of u on a leaf.
    pub fn shape_far_pools(&mut self, outputs: &Layout) {
        for (level, bases, _) in self.levels.with_bases() {
            self.reserve(Pool::Multipoles, 0, bases.compress.offsets[0].rows);
            self.reserve(Pool::CompressedLocals, self.boxes.targets.len(), bases.expand.offsets[0].columns);
            if let Some(Factored { send, receive, .. }) = &level.bundle.couplings[0].factored {
                self.reserve(Pool::FamilyMultipoles, 0, send.offsets[0].columns);
                self.reserve(Pool::FamilyLocals, 0, receive.offsets[0].rows);
                self.reserve(Pool::CoarseTotals, self.boxes.coarse_targets.len(), outputs.classes);
            }
        }
    }

    /// Sets each box's compressed local to the field of the boxes that its parent's neighbours hold and
    /// that do not touch it, and expands those of the parents. The bundles take turns with the other pools.
    /// `leaves` are the layouts of f and of u on a leaf.
    pub fn far_field(&mut self, leaves: [&Layout; 2]) {
        let (levels, keys) = (self.levels.with_bases(), self.boxes.locals.keys.iter().enumerate());
        let is_served = |key: &Key| levels.iter().any(|(.., depths)| depths.contains(&key.depth));
        let first_leaf = self.boxes.ancestors(leaves[0].dim).len();
        let unserved = keys.filter(|&(slot, key)| slot >= first_leaf || !is_served(key));
        self.clear("expand", Pool::Locals, unserved.map(|(slot, _)| slot));
        self.clear("far", Pool::CoarseTotals, 0..self.shapes[Pool::CoarseTotals].vectors / self.lanes);
        levels.iter().for_each(|(level, bases, depths)| self.serve(level, bases, depths, leaves));
    }

    /// Adds the far field of the leaves and of their virtual children to the totals.
    pub fn expand_leaves(&mut self) {
        let (boxes, route) = (self.boxes, Route::adds("expand", Pool::CompressedLocals, Pool::Totals));
        let leaves = self.tree.by_depth();
        let has_leaves = |depths: &RangeInclusive<u32>| depths.clone().any(|depth| leaves[depth as usize] > 0);
        for (level, bases, depths) in self.levels.with_bases().into_iter().filter(|(.., depths)| has_leaves(depths)) {
            let table = bases.expand.with(|offset| offset.shorten(self.shapes[Pool::Totals].classes));
            let count = if level.is_plain() { boxes.near_targets(table.dim) } else { boxes.leaves.len() };
            self.change_basis(route, &table, &at_depths(&boxes.targets.keys[..count], &depths), [&boxes.targets; 2]);
        }
        let coarse = boxes.coarse_targets.iter().take(self.shapes[Pool::CoarseTotals].vectors / self.lanes);
        let rows = coarse.zip(0..).map(|(&leaf, slot)| (boxes.targets.of(leaf), vec![slot]));
        self.sum(Route { from: Pool::CoarseTotals, ..route }, rows);
    }

    fn serve(&mut self, level: &Level, bases: &Bases, depths: &RangeInclusive<u32>, leaves: [&Layout; 2]) {
        let (boxes, dim) = (self.boxes, self.tree.lattice.dim());
        if level.is_plain() {
            let families = at_depths(&boxes.source_families, &one_up(depths));
            let mut sources = self.compress(bases, &families);
            self.add_far_images(&mut sources);
            let targets = Slots::of_distinct(at_depths(&boxes.targets.keys, depths).into_owned());
            self.between_boxes(level, bases, &sources, &targets);
        } else {
            self.between_families(level, bases, leaves, depths);
        }
        let route = Route::sets("expand", Pool::CompressedLocals, Pool::Locals);
        self.change_basis(
            route,
            &bases.expand,
            &boxes.ancestors_at(dim, depths.clone()),
            [&boxes.targets, &boxes.locals],
        );
    }

    /// Sets the multipoles of some families' children, and returns their slots.
    pub fn compress(&mut self, bases: &Bases, families: &[Key]) -> Slots {
        let (boxes, dim) = (self.boxes, self.tree.lattice.dim());
        let is_here = |key: Key| boxes.moments.has(key) || boxes.parents.has(key);
        let child = |index: usize| families[index >> dim].child(dim, index as u64 % (1 << dim));
        let mut children: Vec<Key> = (0..families.len() << dim).into_par_iter().map(child).collect();
        let mut are_here = children.par_iter().map(|&key| is_here(key)).collect::<Vec<_>>().into_iter();
        children.retain(|_| are_here.next() == Some(true));
        let sources = Slots::of_distinct(children);
        self.reserve(Pool::Multipoles, sources.len(), Classes::default());
        for (pool, slots) in [(Pool::Moments, &boxes.moments), (Pool::ParentMoments, &boxes.parents)] {
            let table = bases.compress.with(|offset| offset.narrow(self.shapes[pool].classes));
            let route = Route::sets("compress", pool, Pool::Multipoles);
            self.change_basis(route, &table, &sources.keys, [slots, &sources]);
        }
        sources
    }

    /// For those of the boxes that have a slot to come from.
    pub fn change_basis(&mut self, route: Route, table: &Table, boxes: &[Key], [from, to]: [&Slots; 2]) {
        let columns = Columns::of(boxes, table.stencil_size(), |&key, stencil| {
            stencil[0] = from.of(key);
            (to.of(key), 1.0)
        });
        self.product(route, table, Direction::Gather, columns);
    }
}
