//! One rank's whole operator, as lists. Making it allocates no field data.

use super::Scheme;
use super::boxes::Boxes;
use super::halo::Halo;
use super::levels::Levels;
use super::link_halo::LinkHalo;
use super::placement::Engines;
use super::spectrum::Spectrum;
use super::steps::{Builder, Column, Route};
use crate::Result;
use crate::engine::{Direction, NONE, Nodal, Operation, Pool, PoolShape, Pools, Step, Table};
use crate::kernel::Part;
use crate::machine::{FarField, Machine};
use crate::math::layout::Layout;
use crate::math::tensor::AxisMap;
use crate::tables::Store;
use crate::tree::{Key, Partition, Tree};
use std::sync::Arc;

/// The parts of an application, between which ranks or host and device meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Moments of the own boxes, the outbox, and the border's links.
    Upward,
    /// The near field as far as it needs no ghosts, which are on their way.
    Interior,
    /// Moments that need ghosts.
    Shared,
    Near,
    Far,
    /// Locals down to the leaves, and u at the nodes.
    Downward,
}

pub struct Plan {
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
    pub halos: [Halo; 2],
    pub link_halo: LinkHalo,
}

impl Plan {
    /// Collective.
    pub fn new(
        machine: &Machine,
        store: &mut Store,
        tree: Arc<Tree>,
        partition: Partition,
        scheme: Scheme,
    ) -> Result<Self> {
        let (comm, green, dim) = (&machine.comm, &scheme.green, scheme.green.dim);
        let coarsest = tree.leaves.iter().map(|leaf| leaf.depth).min().unwrap_or_default();
        let spectrum = Spectrum::new(&scheme, &tree.lattice, coarsest)?;
        let levels = Levels::fetch(machine, store, &tree, &scheme)?;
        let far_order = levels.far_order().max(spectrum.as_ref().map_or(1, |spectrum| spectrum.order));
        let layouts = |order| [&green.inputs, &green.outputs].map(|parities| Layout::new(dim, order, parities));
        let ([inputs, outputs], [parent_inputs, local_outputs]) = (layouts(scheme.order), layouts(far_order));
        let series_depth = spectrum.as_ref().map(|spectrum| spectrum.depth).or(green.constant_from.map(|_| 0));
        // Links differ in length, and only the host packs them.
        let on_hosts = machine.records.iter().all(|record| record.far_field == FarField::Host);
        let link_depths = if on_hosts { levels.link_depths() } else { Vec::new() };
        let boxes = Boxes::new(&tree, &partition, comm.rank(), series_depth, &link_depths);
        let halos = [
            Halo::new(comm, [Pool::Moments, Pool::Outbox], boxes.first_ghost, &boxes.ghost_leaves),
            Halo::new(comm, [Pool::ParentMoments, Pool::ParentOutbox], 0, &boxes.ghost_parents),
        ];
        let (shapes, steps) = Default::default();
        let mut builder = Builder {
            tree: &tree,
            boxes: &boxes,
            levels: &levels,
            lanes: scheme.parts(),
            engines: Engines::new(machine),
            shapes,
            steps,
        };
        let steps =
            machine.pool.install(|| stages(&mut builder, [&inputs, &outputs, &parent_inputs, &local_outputs], &halos));
        let (link_halo, shapes) = (LinkHalo::new(&builder), builder.shapes);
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
            halos,
            link_halo,
        })
    }

    /// The bytes that an application receives from other ranks.
    pub fn ghost_bytes(&self) -> usize {
        (0..self.partition.ranks()).map(|rank| self.doubles_from(rank)).sum::<usize>() * size_of::<f64>()
    }

    pub fn doubles_from(&self, rank: usize) -> usize {
        let moments = self.halos.iter().map(|halo| halo.receives[rank] * self.per_box(halo.pool));
        moments.sum::<usize>() + self.link_halo.doubles_from(rank)
    }

    pub fn own_leaves(&self) -> &[Key] {
        &self.tree.leaves[self.boxes.leaves.clone()]
    }

    /// The part of a pool that holds one box's vectors.
    pub fn span(&self, pool: Pool, slot: usize) -> std::ops::Range<usize> {
        let lanes = self.scheme.parts();
        self.shapes[pool].span(slot * lanes..(slot + 1) * lanes)
    }

    /// A box's moments in the pools of the leaves' and of the parents', and their layout.
    pub fn moments_in<'a>(&self, [leaves, parents]: [&'a [f64]; 2], key: Key) -> (&Layout, &'a [f64]) {
        match self.boxes.moments.of(key) {
            NONE => {
                (&self.parent_inputs, &parents[self.span(Pool::ParentMoments, self.boxes.parents.of(key) as usize)])
            }
            slot => (&self.inputs, &leaves[self.span(Pool::Moments, slot as usize)]),
        }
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

/// The algorithm, in order. The layouts are those of a [`Plan`].
pub fn stages(builder: &mut Builder, layouts: [&Layout; 4], halos: &[Halo]) -> Vec<(Stage, Step)> {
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
        builder.climb(route, Direction::Scatter, [inputs; 2], [&boxes.moments; 2], [leaves]);
    };

    nodal(builder, inputs, Route::sets("nodes", Pool::Source, Pool::Moments));
    builder.upward([parent_inputs, inputs], &boxes.own_parents);
    halos.iter().zip([&boxes.moments, &boxes.parents]).for_each(|(halo, slots)| halo.pack(builder, slots));
    restrict(builder, &boxes.coarse_sources[0]);
    builder.send_from_border();
    close(Stage::Upward, builder);

    builder.near_field();
    let after_ghosts = builder.split_at_ghosts();
    close(Stage::Interior, builder);

    builder.upward([parent_inputs, inputs], &boxes.shared);
    restrict(builder, &boxes.coarse_sources[1]);
    close(Stage::Shared, builder);

    builder.steps = after_ghosts;
    close(Stage::Near, builder);

    builder.far_field([inputs, outputs]);
    add_constant(builder, [inputs, parent_inputs], local_outputs);
    close(Stage::Far, builder);

    builder.downward([local_outputs, outputs]);
    builder.expand_leaves();
    let route = Route::adds("downward", Pool::Totals, Pool::Totals);
    builder.climb(route, Direction::Gather, [outputs; 2], [&boxes.targets; 2], [&boxes.coarse_targets[..]]);
    nodal(builder, outputs, Route::sets("nodes", Pool::Totals, Pool::Field));
    close(Stage::Downward, builder);
    steps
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
    let scale = builder.tree.lattice.sides(0)[..inputs.dim].iter().product();
    let column = Column { single: boxes.locals.of(Key::TOP), stencil: vec![slots.of(Key::TOP)], scale };
    for part in [Part::Real, Part::Imaginary].into_iter().filter(|part| part.of(constant) != 0.0) {
        // The mean comes first.
        let entry = |row: usize, column: usize| if row + column == 0 { part.of(constant) } else { 0.0 };
        let table = Table::build(inputs.dim, vec![0], (outputs.classes, inputs.classes), |_| entry);
        let route = Route { part, ..Route::adds("far", pool, Pool::Locals) };
        builder.product(route, &table, Direction::Gather, [column.clone()]);
    }
}

fn nodal(builder: &mut Builder, layout: &Layout, route: Route) {
    let analyze = route.from == Pool::Source;
    let map = if analyze { AxisMap::analysis } else { AxisMap::synthesis }(layout.dim, layout.order);
    let slots: Vec<u32> = (0..layout.components).flat_map(|component| map.slots(layout, component)).collect();
    let vectors = builder.boxes.leaves.len() * builder.lanes;
    builder.shapes[if analyze { route.from } else { route.to }] =
        PoolShape { vectors, stride: slots.len(), ..PoolShape::default() };
    builder.push(route, Operation::Nodal(Nodal { analyze, map, vectors, slots }));
}
