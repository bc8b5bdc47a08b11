//! The upward pass (M2M) and the downward pass (L2L).

use super::columns::Columns;
use super::steps::{Builder, Route};
use crate::engine::{Direction, LevelTransfer, Operation, Pass, Pool};
use crate::machine::FarField;
use crate::math::layout::Layout;
use crate::tables::level_transfer;
use crate::tree::Key;
use rayon::prelude::*;

/// Gives a box's slot, if it has one.
type SlotOf<'a> = &'a (dyn Fn(Key) -> u32 + Sync);

fn by_depth(keys: &[Key]) -> impl DoubleEndedIterator<Item = &[Key]> {
    keys.chunk_by(|a, b| a.depth == b.depth)
}

impl Builder<'_> {
    /// The moments of some parents, which are listed deepest first: from their leaves, then from the rest.
    pub fn upward(&mut self, [parent, leaf]: [&Layout; 2], parents: &[Key]) {
        let boxes = self.boxes;
        let (as_parent, as_leaf) = (|key| boxes.parents.of(key), |key| boxes.moments.of(key));
        let leafless = parents.par_iter().filter(|key| !key.children(leaf.dim).any(|child| boxes.moments.has(child)));
        self.clear("upward", Pool::ParentMoments, leafless.map(|&key| as_parent(key) as usize).collect::<Vec<_>>());
        let route = Route::sets("upward", Pool::Moments, Pool::ParentMoments);
        self.climb(route, Direction::Gather, [parent, leaf], [&as_parent, &as_leaf], [parents]);
        let route = Route::adds("upward", Pool::ParentMoments, Pool::ParentMoments);
        self.climb(route, Direction::Gather, [parent; 2], [&as_parent; 2], by_depth(parents));
    }

    /// Passes the locals down to the parents, and from there to the leaves' totals.
    pub fn downward(&mut self, [parent, leaf]: [&Layout; 2]) {
        let (boxes, ancestors) = (self.boxes, self.boxes.ancestors(leaf.dim));
        let parents = |key| boxes.locals.among_first(ancestors.len(), key);
        let leaves = |key| boxes.targets.among_first(boxes.leaves.len(), key);
        let (own, shared) = ancestors.split_at(boxes.own_parents.len());
        let (route, depths) =
            (Route::adds("downward", Pool::Locals, Pool::Locals), by_depth(shared).rev().chain(by_depth(own).rev()));
        self.climb(route, Direction::Scatter, [parent; 2], [&parents; 2], depths);
        let route = Route::adds("downward", Pool::Locals, Pool::Totals);
        self.climb(route, Direction::Scatter, [parent, leaf], [&parents, &leaves], [ancestors]);
        let with_series = boxes.locals.keys[ancestors.len()..].iter();
        self.sum(route, with_series.map(|&key| (leaves(key), vec![boxes.locals.of(key)])));
    }

    /// For each list of boxes in turn, a step between them and their children, which each have their own
    /// layout and slots. A box with no child there is left out.
    pub fn climb<'k>(
        &mut self,
        route: Route,
        direction: Direction,
        [parent, child]: [&Layout; 2],
        [slot, child_slot]: [SlotOf; 2],
        lists: impl IntoIterator<Item = &'k [Key]>,
    ) {
        let column = |&key: &Key, stencil: &mut [u32]| {
            stencil.iter_mut().zip(key.children(parent.dim)).for_each(|(entry, child)| *entry = child_slot(child));
            (slot(key), 1.0)
        };
        let lists = lists.into_iter().map(|keys| Columns::of(keys, 1 << parent.dim, column));
        let (mut table, mut passes) = (None, None);
        for columns in lists.filter(|columns| columns.len() > 0) {
            if self.engines.far_field == FarField::Device {
                let build = if direction == Direction::Gather { level_transfer::merge } else { level_transfer::split };
                self.product(route, table.get_or_insert_with(|| build(parent, child)), direction, columns);
                continue;
            }
            let (parents, children) = self.in_lanes(columns);
            let transfer = LevelTransfer {
                passes: passes.get_or_insert_with(|| Pass::all(parent, child)).clone(),
                direction,
                parents,
                children,
                accumulate: route.accumulate,
                scale: 1.0,
            };
            self.push(route, Operation::LevelTransfer(transfer));
        }
    }
}
