//! One rank's whole operator, as lists. Making it allocates no field data.

use super::Scheme;
use super::boxes::Boxes;
use super::levels::Levels;
use super::spectrum::Spectrum;
use super::steps::{Builder, Route};
use crate::Result;
use crate::comm::Comm;
use crate::engine::{Direction, Nodal, Operation, Pool, PoolShape, Pools, Step};
use crate::machine::Machine;
use crate::math::layout::Layout;
use crate::math::tensor::AxisMap;
use crate::tables::{Ladder, Store};
use crate::tree::{Key, Partition, Tree};
use std::sync::Arc;

/// The parts of an application, between which ranks or host and device meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Moments of the own boxes, and the outbox.
    Upward,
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
    /// The layouts of moments and of locals, at the highest order that any table uses.
    pub inputs: Layout,
    pub outputs: Layout,
    pub boxes: Boxes,
    pub shapes: Pools<PoolShape>,
    pub steps: Vec<(Stage, Step)>,
    /// How many boxes go to each rank, and come from it.
    pub sends: Vec<usize>,
    pub receives: Vec<usize>,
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
        let order = scheme.order.max(levels.far_order()).max(spectrum.as_ref().map_or(0, |spectrum| spectrum.order));
        let [inputs, outputs] =
            [&green.inputs, &green.outputs].map(|parities| Layout::new(dim, order, &green.real_parities(parities)));
        let boxes = Boxes::new(&tree, &partition, comm.rank());
        let (wanted, receives) = request_ghosts(comm, &boxes);

        let mut builder = Builder {
            tree: &tree,
            boxes: &boxes,
            levels: &levels,
            lanes: scheme.lanes(),
            shapes: Pools::default(),
            steps: Vec::new(),
        };
        let steps = machine.pool.install(|| stages(&mut builder, &scheme, [&inputs, &outputs], &wanted.concat()));
        let (shapes, sends) = (builder.shapes, wanted.iter().map(Vec::len).collect());
        Ok(Self { tree, partition, scheme, levels, spectrum, inputs, outputs, boxes, shapes, steps, sends, receives })
    }

    pub fn own_leaves(&self) -> &[Key] {
        &self.tree.leaves[self.boxes.leaves.clone()]
    }

    /// The part of a pool that holds one box's vectors.
    pub fn span(&self, pool: Pool, slot: usize) -> std::ops::Range<usize> {
        let lanes = self.scheme.lanes();
        self.shapes[pool].span(slot * lanes..(slot + 1) * lanes)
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

/// Tells each rank which of its boxes are ghosts here. Returns what each rank wants from this
/// one, and how many boxes each will send.
fn request_ghosts(comm: &Comm, boxes: &Boxes) -> (Vec<Vec<Key>>, Vec<usize>) {
    let mut requests = vec![Vec::new(); comm.size()];
    for &(owner, Key { depth, at: [x, y, z] }) in &boxes.ghosts {
        requests[owner].push([u64::from(depth), x, y, z]);
    }
    let decode = |words: Vec<[u64; 4]>| {
        words.into_iter().map(|[depth, x, y, z]| Key { depth: depth as u32, at: [x, y, z] }).collect()
    };
    (comm.all_to_all(&requests).into_iter().map(decode).collect(), requests.iter().map(Vec::len).collect())
}

/// The algorithm, in order.
pub fn stages(
    builder: &mut Builder,
    scheme: &Scheme,
    [inputs, outputs]: [&Layout; 2],
    outbox: &[Key],
) -> Vec<(Stage, Step)> {
    let (boxes, dim) = (builder.boxes, inputs.dim);
    let (up, down) = (Ladder::new(inputs), Ladder::new(outputs));
    builder.reserve(Pool::Moments, boxes.moments.len(), inputs.classes);
    builder.reserve(Pool::Outbox, outbox.len(), inputs.classes);
    builder.reserve(Pool::Locals, boxes.locals.len(), outputs.classes);
    builder.reserve(Pool::Totals, boxes.near_targets(dim), outputs.classes);
    let mut steps = Vec::new();
    let mut close = |stage, builder: &mut Builder| steps.extend(builder.take().into_iter().map(|step| (stage, step)));
    let same_depth = |a: &Key, b: &Key| a.depth == b.depth;
    let upward = Route::sets("upward", Pool::Moments, Pool::Moments);

    nodal(builder, scheme, inputs, Route::sets("nodes", Pool::Source, Pool::Moments));
    for parents in boxes.own_parents.chunk_by(same_depth) {
        builder.ladder(upward, &up.merge, Direction::Gather, &boxes.moments, parents);
    }
    let copies = (0..).zip(outbox).map(|(slot, &key)| (slot, vec![boxes.moments.of(key)]));
    builder.sum(Route::sets("upward", Pool::Moments, Pool::Outbox), copies);
    close(Stage::Upward, builder);

    for parents in boxes.shared.chunk_by(same_depth) {
        builder.ladder(upward, &up.merge, Direction::Gather, &boxes.moments, parents);
    }
    builder.ladder(upward, &up.split, Direction::Scatter, &boxes.moments, &boxes.coarse_sources);
    close(Stage::Shared, builder);

    builder.near_field();
    close(Stage::Near, builder);

    builder.clear("expand", Pool::Locals, 0..boxes.locals.len());
    builder.far_field();
    close(Stage::Far, builder);

    let (own, shared) = boxes.ancestors(dim).split_at(boxes.own_parents.len());
    for parents in shared.chunk_by(same_depth).rev().chain(own.chunk_by(same_depth).rev()) {
        builder.ladder(
            Route::adds("downward", Pool::Locals, Pool::Locals),
            &down.split,
            Direction::Scatter,
            &boxes.locals,
            parents,
        );
    }
    let both = (0..boxes.near_targets(dim) as u32).map(|slot| (slot, vec![slot]));
    builder.sum(Route::adds("downward", Pool::Locals, Pool::Totals), both);
    let route = Route::adds("downward", Pool::Totals, Pool::Totals);
    builder.ladder(route, &down.merge, Direction::Gather, &boxes.locals, &boxes.coarse_targets);
    nodal(builder, scheme, outputs, Route::sets("nodes", Pool::Totals, Pool::Field));
    close(Stage::Downward, builder);
    steps
}

fn nodal(builder: &mut Builder, scheme: &Scheme, layout: &Layout, route: Route) {
    let analyze = route.from == Pool::Source;
    let map = if analyze { AxisMap::analysis } else { AxisMap::synthesis }(layout.dim, scheme.order);
    let slots: Vec<u32> = (0..layout.components).flat_map(|component| map.slots(layout, component)).collect();
    let vectors = builder.boxes.leaves.len() * builder.lanes;
    builder.shapes[if analyze { route.from } else { route.to }] =
        PoolShape { vectors, stride: slots.len(), ..PoolShape::default() };
    builder.push(route, Operation::Nodal(Nodal { analyze, map, vectors, slots }));
}
