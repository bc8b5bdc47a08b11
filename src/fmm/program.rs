//! One rank's whole operator, as lists. Making it allocates no field data.

use super::Scheme;
use super::boxes::{Boxes, Depths};
use super::columns::Columns;
use super::halo::{Halo, Wanted, length, request_ghosts};
use super::levels::Levels;
use super::placement::Engines;
use super::spectrum::Spectrum;
use super::steps::{Builder, Route};
use crate::Result;
use crate::engine::{Direction, NONE, Operation, Pool, PoolShape, Pools, Step, Table};
use crate::kernel::Part;
use crate::machine::{FarField, Machine};
use crate::math::layout::Layout;
use crate::math::real::Precision;
use crate::tables::Store;
use crate::tree::{Key, Partition, Tree};
use std::sync::Arc;

/// The parts of an application, between which ranks or host and device meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Moments of the own boxes, the outbox, and the border's directional expansions.
    Upward,
    /// The halo travels. Only the adjoint has steps here, as in `LongRange`.
    Exchange,
    /// The near field as far as it needs no ghosts, which are on their way.
    Interior,
    /// Moments that need ghosts.
    Shared,
    Near,
    Far,
    /// The Fourier series of a cut kernel.
    LongRange,
    /// Locals down to the leaves.
    Downward,
}

impl Stage {
    pub const ADJOINT_ORDER: [Self; 8] = [
        Self::Downward,
        Self::Near,
        Self::Interior,
        Self::LongRange,
        Self::Far,
        Self::Shared,
        Self::Exchange,
        Self::Upward,
    ];
}

pub struct Program {
    pub tree: Arc<Tree>,
    pub partition: Partition,
    pub scheme: Scheme,
    pub levels: Levels,
    /// The smooth part of a cut kernel.
    pub spectrum: Option<Spectrum>,
    /// The layouts of f and of u on a leaf.
    pub inputs: Layout,
    pub outputs: Layout,
    /// The layouts of parents' moments and locals, at the order of the far field.
    pub parent_inputs: Layout,
    pub local_outputs: Layout,
    pub boxes: Boxes,
    pub shapes: Pools<PoolShape>,
    pub steps: Vec<(Stage, Step)>,
    pub halo: Halo,
    /// The power of two that the steps leave out of the kernel, to keep singles within their range.
    pub gain: f64,
}

impl Program {
    /// Collective.
    pub fn new(
        machine: &Machine,
        store: &mut Store,
        tree: Arc<Tree>,
        partition: Partition,
        scheme: Scheme,
    ) -> Result<Self> {
        let (comm, green, dim) = (&machine.comm, &scheme.green, scheme.green.dim);
        let spectrum = Spectrum::new(&scheme, &tree.lattice, tree.least_depth())?;
        let levels = Levels::fetch(machine, store, &tree, &scheme, spectrum.as_ref())?;
        let far_order = levels.far_order().max(spectrum.as_ref().map_or(1, |spectrum| spectrum.order));
        let layouts = |order| [&green.inputs, &green.outputs].map(|parities| Layout::new(dim, order, parities));
        let ([inputs, outputs], [parent_inputs, local_outputs]) = (layouts(scheme.order), layouts(far_order));
        let series_depth = spectrum.as_ref().map(|spectrum| spectrum.depth).or(green.constant_from.map(|_| 0));
        // Directional expansions differ in length, and only the host packs them.
        let on_hosts = machine.records.iter().all(|record| record.far_field == FarField::Host);
        let directional_depths = if on_hosts { levels.directional_depths() } else { Vec::new() };
        let depths = Depths { series: series_depth, uncut: levels.uncut_depth(), directional: &directional_depths };
        let rank = comm.rank();
        let boxes = machine.pool.install(|| Boxes::new(&tree, &partition, rank, depths, scheme.far_only));
        let wanted = request_ghosts(comm, &boxes);
        let (shapes, steps) = Default::default();
        let mut builder = Builder {
            tree: &tree,
            boxes: &boxes,
            levels: &levels,
            lanes: scheme.parts(),
            live_lanes: scheme.live_lanes(),
            engines: Engines::new(machine),
            shapes,
            steps,
        };
        let layouts = [&inputs, &outputs, &parent_inputs, &local_outputs];
        let (mut steps, halo) = machine.pool.install(|| stages(&mut builder, layouts, &wanted));
        let shapes = builder.shapes.in_precision(scheme.precision);
        let gain = match scheme.precision {
            Precision::Single => {
                leave_out(&mut steps, tree.lattice.size(tree.lattice.root_depth).powi(green.smoothing()))
            }
            Precision::Double => 1.0,
        };
        Ok(Self {
            tree,
            partition,
            scheme,
            levels,
            spectrum,
            inputs,
            outputs,
            parent_inputs,
            local_outputs,
            boxes,
            shapes,
            steps,
            halo,
            gain,
        })
    }

    /// The bytes that an application receives from other ranks.
    pub fn ghost_bytes(&self) -> usize {
        (0..self.partition.ranks()).map(|rank| self.numbers_from(rank)).sum::<usize>() * self.scheme.precision.bytes()
    }

    pub fn numbers_from(&self, rank: usize) -> usize {
        length(&self.halo.incoming[rank])
    }

    pub fn own_leaves(&self) -> &[Key] {
        self.boxes.own_leaves()
    }

    /// The sides of the own leaf in a slot.
    pub fn sides_of(&self, slot: usize) -> [f64; 3] {
        self.tree.lattice.sides(self.own_leaves()[slot].depth)
    }

    /// The part of a pool that holds one box's vectors.
    pub fn span(&self, pool: Pool, slot: usize) -> std::ops::Range<usize> {
        let lanes = self.scheme.parts();
        self.shapes[pool].span(slot * lanes..(slot + 1) * lanes)
    }

    /// The layout, the pool and the slot of a box's moments.
    pub fn place_of_moments(&self, key: Key) -> (&Layout, Pool, usize) {
        match self.boxes.moments.of(key) {
            NONE => (&self.parent_inputs, Pool::ParentMoments, self.boxes.parents.of(key) as usize),
            slot => (&self.inputs, Pool::Moments, slot as usize),
        }
    }

    /// The same for its local expansion.
    pub fn place_of_local(&self, key: Key) -> (&Layout, Pool, usize) {
        (&self.local_outputs, Pool::Locals, self.boxes.locals.of(key) as usize)
    }

    /// A box's moments in the pools of the leaves' and of the parents', and their layout.
    pub fn moments_in<'a>(&self, [leaves, parents]: [&'a [f64]; 2], key: Key) -> (&Layout, &'a [f64]) {
        let (layout, pool, slot) = self.place_of_moments(key);
        (layout, &if pool == Pool::Moments { leaves } else { parents }[self.span(pool, slot)])
    }

    /// The doubles that each box has in a pool.
    pub fn per_box(&self, pool: Pool) -> usize {
        self.span(pool, 0).len()
    }

    /// The fewest levels that the scheme's tree may have.
    pub fn least_level(scheme: &Scheme, lattice: &crate::tree::Lattice) -> u32 {
        Spectrum::natural_depth(scheme, lattice) - lattice.root_depth
    }
}

/// Divides the kernel by the power of two that is nearest to `size`, and returns that.
fn leave_out(steps: &mut [(Stage, Step)], size: f64) -> f64 {
    let gain = size.log2().round().exp2();
    for (_, step) in steps.iter_mut().filter(|(_, step)| step.from.holds_field() != step.to.holds_field()) {
        let Operation::Product(product) = &mut step.operation else { unreachable!("only tables hold the kernel") };
        product.scales.iter_mut().for_each(|scale| *scale /= gain);
    }
    gain
}

/// The algorithm, in order. The layouts are those of a [`Program`].
pub fn stages(builder: &mut Builder, layouts: [&Layout; 4], wanted: &Wanted) -> (Vec<(Stage, Step)>, Halo) {
    let [inputs, outputs, parent_inputs, local_outputs] = layouts;
    let (boxes, dim) = (builder.boxes, inputs.dim);
    builder.reserve(Pool::Moments, boxes.moments.len(), inputs.classes);
    builder.reserve(Pool::ParentMoments, boxes.parents.len(), parent_inputs.classes);
    builder.reserve(Pool::Locals, boxes.locals.len(), local_outputs.classes);
    builder.reserve(Pool::Totals, boxes.near_targets(dim), outputs.classes);
    builder.shape_far_pools(outputs);
    let mut steps = Vec::new();
    let mut close = |stage, builder: &mut Builder| steps.extend(builder.take().into_iter().map(|step| (stage, step)));
    let restrict = |builder: &mut Builder, leaves: &[Key]| {
        let route = Route::sets("upward", Pool::Moments, Pool::Moments);
        builder.climb(route, Direction::Scatter, [inputs; 2], [&|key| boxes.moments.of(key); 2], [leaves]);
    };

    builder.upward([parent_inputs, inputs], &boxes.own_parents);
    let mut halo = builder.ghost_messages(wanted);
    restrict(builder, &boxes.coarse_sources[0]);
    builder.send_from_border();
    close(Stage::Upward, builder);

    let images = builder.near_images();
    builder.clear_idle_lanes("near", Pool::Totals);
    if boxes.far_only {
        builder.clear("near", Pool::Totals, 0..boxes.leaves.len());
    } else {
        builder.near_field(&images);
    }
    let after_ghosts = builder.split_at_ghosts();
    close(Stage::Interior, builder);

    builder.upward([parent_inputs, inputs], &boxes.shared);
    restrict(builder, &boxes.coarse_sources[1]);
    builder.reflect("upward", Pool::Moments, &boxes.moments, &images.keys);
    close(Stage::Shared, builder);

    builder.steps = after_ghosts;
    close(Stage::Near, builder);

    builder.far_field([inputs, outputs]);
    builder.clear_idle_lanes("far", Pool::Locals);
    builder.live_lanes = builder.lanes;
    add_constant(builder, [inputs, parent_inputs], local_outputs);
    builder.subtract_smooth_part();
    close(Stage::Far, builder);

    builder.downward([local_outputs, outputs]);
    builder.expand_leaves();
    let route = Route::adds("downward", Pool::Totals, Pool::Totals);
    builder.climb(
        route,
        Direction::Gather,
        [outputs; 2],
        [&|key| boxes.targets.of(key); 2],
        [&boxes.coarse_targets[..]],
    );
    close(Stage::Downward, builder);
    builder.add_directional_messages(&mut halo);
    (steps, halo)
}

/// The field of the kernel's constant, from the mean of f over the topmost box to that of its local.
fn add_constant(builder: &mut Builder, [inputs, parent_inputs]: [&Layout; 2], outputs: &Layout) {
    let (boxes, constant) = (builder.boxes, builder.levels.constant);
    if constant.norm() == 0.0 || boxes.leaves.is_empty() {
        return;
    }
    let (pool, slots, inputs) = match boxes.parents.has(Key::TOP) {
        true => (Pool::ParentMoments, &boxes.parents, parent_inputs),
        false => (Pool::Moments, &boxes.moments, inputs),
    };
    let scale = constant.norm() * builder.tree.lattice.volume(0);
    let mut column = Columns::new(1);
    column.push(boxes.locals.of(Key::TOP), [slots.of(Key::TOP)], scale);
    for part in [Part::Real, Part::Imaginary].into_iter().filter(|part| part.of(constant) != 0.0) {
        // The mean comes first.
        let entry =
            |row: usize, column: usize| if row + column == 0 { part.of(constant) / constant.norm() } else { 0.0 };
        let table = Table::build(inputs.dim, vec![0], (outputs.classes, inputs.classes), |_| entry);
        let route = Route { part, ..Route::adds("far", pool, Pool::Locals) };
        builder.product(route, &table, Direction::Gather, column.clone());
    }
}
