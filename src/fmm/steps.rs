//! Turns lists of boxes into the engine's steps.

use super::boxes::Boxes;
use super::columns::{Columns, is_empty};
use super::levels::Levels;
use super::placement::Engines;
use crate::engine::{Direction, NONE, Operation, Pool, PoolShape, Pools, Product, Step, Sum, Table};
use crate::kernel::Part;
use crate::math::layout::Classes;
use crate::tree::{Key, Tree};
use std::collections::BTreeMap;

/// Where a step reads and writes, and what a profile calls it.
#[derive(Clone, Copy)]
pub struct Route {
    pub phase: &'static str,
    pub from: Pool,
    pub to: Pool,
    pub accumulate: bool,
    /// The part of the kernel that a product's table holds.
    pub part: Part,
}

impl Route {
    pub fn sets(phase: &'static str, from: Pool, to: Pool) -> Self {
        Self { phase, from, to, accumulate: false, part: Part::Real }
    }

    pub fn adds(phase: &'static str, from: Pool, to: Pool) -> Self {
        Self { accumulate: true, ..Self::sets(phase, from, to) }
    }
}

pub struct Builder<'a> {
    pub tree: &'a Tree,
    pub boxes: &'a Boxes,
    pub levels: &'a Levels,
    /// Each box has this many consecutive vectors in a pool.
    /// The steps that are being added work on the first few alone, if the rest hold zeros.
    pub lanes: usize,
    pub live_lanes: usize,
    pub engines: Engines,
    pub shapes: Pools<PoolShape>,
    pub steps: Vec<Step>,
}

impl Builder<'_> {
    /// The steps added since the last call.
    pub fn take(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    pub fn reserve(&mut self, pool: Pool, boxes: usize, classes: Classes) {
        let shape = self.shapes[pool];
        self.shapes[pool] = PoolShape::new(shape.vectors.max(boxes * self.lanes), shape.classes.union(classes));
    }

    pub fn push(&mut self, route: Route, operation: Operation) {
        let step = Step { phase: route.phase, from: route.from, to: route.to, operation };
        self.steps.extend((!step.is_empty()).then_some(step));
    }

    fn vector(&self, slot: u32, lane: usize) -> u32 {
        if slot == NONE { NONE } else { slot * self.lanes as u32 + lane as u32 }
    }

    /// The vectors of these boxes: all of the first lane, then all of the next.
    pub fn vectors(&self, slots: &[u32]) -> impl Iterator<Item = u32> {
        (0..self.live_lanes).flat_map(move |lane| slots.iter().map(move |&slot| self.vector(slot, lane)))
    }

    /// The vectors of some columns' singles and of their stencils, with a column for each lane.
    pub fn in_lanes(&self, columns: Columns) -> (Vec<u32>, Vec<u32>) {
        let Columns { singles, stencils, .. } = self.through_lanes(columns, Part::Real, Direction::Gather);
        (singles, stencils)
    }

    /// From slots to vectors. Each live lane gets a column, to the lane that a part of the kernel takes it to.
    fn through_lanes(&self, columns: Columns, part: Part, direction: Direction) -> Columns {
        if self.lanes == 1 && part == Part::Real {
            return columns;
        }
        Columns::for_all(0..columns.len() * self.live_lanes, columns.reach, |index, vectors| {
            let (column, from) = (index / self.live_lanes, index % self.live_lanes);
            let (to, sign) = part.turn(from);
            let (own, others) = if direction == Direction::Gather { (to, from) } else { (from, to) };
            vectors
                .iter_mut()
                .zip(columns.stencil(column))
                .for_each(|(vector, &slot)| *vector = self.vector(slot, others));
            (self.vector(columns.singles[column], own), sign * columns.scales[column])
        })
    }

    pub fn product(&mut self, route: Route, table: &Table, direction: Direction, columns: Columns) {
        if columns.len() > 0 {
            let Columns { singles, stencils, scales, .. } = self.through_lanes(columns, route.part, direction);
            let product =
                Product { table: table.clone(), direction, singles, stencils, scales, accumulate: route.accumulate };
            self.push(route, Operation::Product(product));
        }
    }

    /// One product for the columns that need every offset, and one for each offset for the others.
    /// A gather must add to its targets.
    pub fn by_offsets(&mut self, route: Route, table: &Table, direction: Direction, mut columns: Columns) {
        let partial = columns.split_off_unless(|stencil| table.images().all(|images| !is_empty(&stencil[images])));
        self.product(route, table, direction, columns);
        for (offset, images) in table.images().enumerate().filter(|_| partial.len() > 0) {
            self.product(route, &table.only(&[offset]), direction, partial.part(images));
        }
    }

    pub fn sum(&mut self, route: Route, rows: impl IntoIterator<Item = (u32, Vec<u32>)>) {
        let (mut sum, lanes) = (Sum { accumulate: route.accumulate, ..Sum::default() }, self.lanes as u32);
        for (target, sources) in rows {
            (0..self.live_lanes as u32)
                .for_each(|lane| sum.push(target * lanes + lane, sources.iter().map(|source| source * lanes + lane)));
        }
        self.push(route, Operation::Sum(sum));
    }

    /// Zeroes some vectors of a pool.
    pub fn clear(&mut self, phase: &'static str, pool: Pool, slots: impl IntoIterator<Item = usize>) {
        self.sum(Route::sets(phase, pool, pool), slots.into_iter().map(|slot| (slot as u32, Vec::new())));
    }

    /// Zeroes the lanes that are not live, in a pool that later steps add to.
    pub fn clear_idle_lanes(&mut self, phase: &'static str, pool: Pool) {
        let (mut sum, firsts) = (Sum::default(), (0..self.shapes[pool].vectors).step_by(self.lanes));
        let idle = firsts.flat_map(|first| first + self.live_lanes..first + self.lanes);
        idle.for_each(|vector| sum.push(vector as u32, []));
        self.push(Route::sets(phase, pool, pool), Operation::Sum(sum));
    }

    /// A scatter whose columns may share targets. Each result goes to a vector of its own in
    /// `spill`, and these are summed in the columns' order, so that any partition gives the same bits.
    pub fn scatter_and_sum(&mut self, route: Route, spill: Pool, table: &Table, mut columns: Columns) {
        let classes = self.shapes[route.to].classes;
        let capacity = self.engines.spill / (classes.stride() * self.lanes);
        let mut rest = (0..columns.len()).peekable();
        while rest.peek().is_some() {
            let (mut batch, mut sums, mut used) = (Columns::new(columns.reach), BTreeMap::<u32, Vec<u32>>::new(), 0);
            while let Some(column) = rest.next_if(|_| (used as usize) < capacity) {
                for target in columns.stencil_mut(column).iter_mut().filter(|target| **target != NONE) {
                    sums.entry(std::mem::replace(target, used)).or_default().push(used);
                    used += 1;
                }
                batch.push(columns.singles[column], columns.stencil(column).iter().copied(), columns.scales[column]);
            }
            self.reserve(spill, used as usize, classes);
            self.by_offsets(Route { to: spill, accumulate: false, ..route }, table, Direction::Scatter, batch);
            self.sum(Route::adds(route.phase, spill, route.to), sums);
        }
    }

    /// Sets a stencil to the slots of a box's neighbours. A scatter's offsets run from
    /// the target to the source too. A source that is an image in a wall has a mirrored key.
    pub fn fill_stencil(
        &self,
        stencil: &mut [u32],
        key: Key,
        offsets: &[[i64; 3]],
        direction: Direction,
        slot: impl Fn(Key) -> u32,
    ) {
        let (lattice, (key, mirror)) = (&self.tree.lattice, key.unmirrored());
        let other = |offset: [i64; 3]| match direction {
            Direction::Gather => lattice.image(key, offset).map(|(source, mirror)| source.mirrored(mirror)),
            Direction::Scatter => {
                let (target, seen_in) = lattice.image(key, mirror.offset(offset).map(|step| -step))?;
                (seen_in == mirror).then_some(target)
            }
        };
        stencil.iter_mut().zip(offsets).for_each(|(entry, &offset)| *entry = other(offset).map_or(NONE, &slot));
    }
}
