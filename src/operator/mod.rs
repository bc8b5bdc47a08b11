//! The linear operator f ↦ G ∗ f on a fixed tree, which every solver and binding calls.

mod apply;
mod linear_map;
mod nodes;
mod readings;
mod stations;
#[cfg(test)]
mod tests;
mod value;
mod vector;

pub use apply::not_finite;
pub use linear_map::{LinearMap, require_lengths};
pub use nodes::{NodeMap, Scratch};
pub use value::{FieldShape, Value, require_type};
pub use vector::Vector;

use crate::Result;
use crate::engine::{DeviceBasis, Pool, Projection, Step};
use crate::fmm::{COEFFICIENTS, Coefficients, Executor, LongRange, Profile, Program, Stage};
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};
use rayon::prelude::*;
use std::time::Instant;

/// The map from a density at the nodes of a fixed tree to one of its fields there.
///
/// It is exactly linear: it never adapts to its argument, judges it or refuses it. It keeps the
/// tolerance for densities that the tree resolves together with their fields. Each rank holds some
/// of the leaves. A method that returns a `Result` is collective, and all ranks get any error.
pub struct Operator {
    machine: Machine,
    pub(crate) program: Program,
    pub(crate) executor: Executor,
    pub(crate) long_range: Option<LongRange>,
    /// The transposed steps and their memory, from the first call of the adjoint on.
    adjoint: Option<(Vec<(Stage, Step)>, Executor)>,
    pub(crate) source: NodeMap,
    pub(crate) field: NodeMap,
    /// The slots of this rank's leaves that are in the domain, and not in a margin round it.
    pub(crate) inner: Vec<usize>,
}

impl Operator {
    /// Collective. Allocates what a program needs. The operator gives `scale` times its field.
    pub(crate) fn from_program(machine: &Machine, program: Program, scale: f64) -> Result<Self> {
        let Program { steps, scheme, tree, .. } = &program;
        let mut executor = machine.comm.agree(Executor::new(machine, &program, steps, false))?;
        let long_range = machine.pool.install(|| LongRange::new(&program));
        let fits = program
            .spectrum
            .as_ref()
            .and_then(|spectrum| LongRange::device_bytes(machine, &program, spectrum))
            .is_some();
        let waves =
            long_range.as_ref().filter(|_| fits).map(|series| executor.device.waves(&series.as_waves(&program)));
        executor.waves = machine.comm.agree(waves.transpose())?;
        let own = program.own_leaves();
        Ok(Self {
            machine: machine.clone(),
            executor,
            long_range,
            adjoint: None,
            source: NodeMap::of_source(&program.inputs, scheme.parts()),
            field: NodeMap::of_field(&program.outputs, scheme.parts(), false, scale),
            inner: (0..own.len()).filter(|&slot| tree.lattice.is_inner(own[slot])).collect(),
            program,
        })
    }

    /// Gives the gradient of its field from now on.
    pub(crate) fn differentiated(self) -> Self {
        Self { field: self.gradient_map(), ..self }
    }

    pub(crate) fn gradient_map(&self) -> NodeMap {
        NodeMap::of_field(&self.program.outputs, self.program.scheme.parts(), true, self.field.factor)
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The number of nodes along each axis of a leaf.
    pub fn order(&self) -> usize {
        self.program.scheme.order
    }

    /// This rank's leaves, in Morton order. There may be none.
    pub fn leaves(&self) -> Vec<Region> {
        let own = self.program.own_leaves();
        self.inner.iter().map(|&slot| self.program.tree.lattice.region(own[slot])).collect()
    }

    /// The number of this rank's nodes.
    pub fn node_count(&self) -> usize {
        self.inner.len() * self.program.scheme.nodes_per_leaf()
    }

    /// This rank's nodes: each leaf's Gauss–Legendre points in turn, with the last axis fastest.
    pub fn nodes(&self) -> Vec<Point> {
        let (rule, origin) = (GaussRule::new(self.order()), self.program.tree.lattice.domain.origin());
        self.cells().flat_map(|cell| rule.points(origin, cell)).collect()
    }

    /// This rank's leaves, unrounded and measured from the domain's origin.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Region> {
        self.inner.iter().map(|&slot| self.program.tree.lattice.cell(self.program.own_leaves()[slot]))
    }

    /// The quadrature weights of [`nodes`](Self::nodes). Over all ranks they sum to the domain's volume.
    pub fn weights(&self) -> Vec<f64> {
        let (dim, lattice) = (self.program.inputs.dim, &self.program.tree.lattice);
        let unit = GaussRule::new(self.order()).tensor_weights(dim);
        let volumes = self.inner.iter().map(|&slot| lattice.volume(self.program.own_leaves()[slot].depth));
        volumes.flat_map(|volume| unit.iter().map(move |weight| weight * volume)).collect()
    }

    /// The shape of f at a node. A complex operator takes real densities too.
    pub fn source_shape(&self) -> FieldShape {
        FieldShape { axes: self.source.axes(), complex: self.program.scheme.complex }
    }

    /// The shape of the field at a node.
    pub fn field_shape(&self) -> FieldShape {
        // The outputs of a velocity's differentiated kernel are a matrix.
        let dim = self.program.inputs.dim;
        let split = |length: usize| if length > dim { vec![dim; 2] } else { vec![length] };
        FieldShape {
            axes: self.field.axes().into_iter().flat_map(split).collect(),
            complex: self.program.scheme.complex,
        }
    }

    /// Collective. Applies it to the moments that `fill` gives for each own leaf of the domain, by its number there.
    /// The result stays in the pools, for [`with_coefficients`](Self::with_coefficients).
    pub(crate) fn apply_to_series<S>(
        &mut self,
        scratch: impl Fn(&NodeMap) -> S + Sync + Send,
        fill: impl Fn(&NodeMap, &mut S, usize, &mut [f64]) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        let (filled, started) = (self.fill_moments(scratch, fill), Instant::now());
        let outcome = self.forward(filled, &mut Profile::off()).and_then(|()| self.executor.download(&COEFFICIENTS));
        self.conclude(outcome, started)
    }

    /// Collective. The same, but a device that takes the work on leaves keeps the result. It makes the moments of
    /// the leaves in the `projection` itself, and `fill` need not.
    pub(crate) fn apply_to_source<S>(
        &mut self,
        projection: Option<&Projection>,
        scratch: impl Fn(&NodeMap) -> S + Sync + Send,
        fill: impl Fn(&NodeMap, &mut S, usize, &mut [f64]) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        let (filled, started) = (self.fill_moments(scratch, fill), Instant::now());
        let loaded = match projection {
            Some(projection) => self.executor.load_beside(projection, self.program.boxes.leaves.len(), filled),
            None => self.executor.load(&[Pool::Moments], self.leaf_vectors(), filled),
        };
        let outcome = self.run(loaded, &mut Profile::off()).and_then(|()| self.executor.keep_or_download());
        self.conclude(outcome, started)
    }

    fn fill_moments<S>(
        &self,
        scratch: impl Fn(&NodeMap) -> S + Sync + Send,
        fill: impl Fn(&NodeMap, &mut S, usize, &mut [f64]) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        let source = &self.source;
        self.fill(
            &self.executor,
            Pool::Moments,
            || scratch(source),
            |state, leaf, series| fill(source, state, leaf, series),
        )
    }

    /// Collective. Sets a basis's w to the field that its last vector induces. Other ranks may apply it to series meanwhile.
    pub(crate) fn apply_on_device(&mut self, basis: &mut dyn DeviceBasis) -> Result<()> {
        let (started, loaded) = (Instant::now(), basis.induce());
        let outcome = self.executor.forward(&self.program, self.long_range.as_mut(), loaded, &mut Profile::off());
        self.conclude(outcome.and_then(|()| basis.collect()), started)
    }

    /// Sets the first vectors of a host's pool: those of the domain's leaves by `fill`, and the margin's to zero.
    fn fill<S>(
        &self,
        executor: &Executor,
        pool: Pool,
        scratch: impl Fn() -> S + Sync + Send,
        fill: impl Fn(&mut S, usize, &mut [f64]) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        let (inner, per_leaf, leaves) = (&self.inner, self.program.per_box(pool), self.program.boxes.leaves.len());
        let failure = |state: &mut S, (slot, series): (usize, &mut [f64])| match inner.binary_search(&slot) {
            Ok(leaf) => fill(state, leaf, series).err(),
            Err(_) => {
                series.fill(0.0);
                None
            }
        };
        executor.host.write(pool, |values| {
            let leaves = values[..leaves * per_leaf].par_chunks_mut(per_leaf).enumerate();
            self.machine
                .pool
                .install(|| leaves.map_init(scratch, failure).find_map_first(|error| error))
                .map_or(Ok(()), Err)
        })
    }

    /// How many vectors at the start of a pool are those of the rank's leaves.
    fn leaf_vectors(&self) -> usize {
        self.program.boxes.leaves.len() * self.program.scheme.parts()
    }

    /// Collective. From the host's moments on. It fails on this rank alone.
    fn forward(&mut self, filled: Result<()>, profile: &mut Profile) -> Result<()> {
        let loaded = self.executor.load(&[Pool::Moments], self.leaf_vectors(), filled);
        self.run(loaded, profile)
    }

    /// The same once the steps have their argument.
    fn run(&mut self, loaded: Result<()>, profile: &mut Profile) -> Result<()> {
        self.executor.forward(&self.program, self.long_range.as_mut(), loaded, profile)?;
        let on_device = self.long_range.as_mut().zip(self.executor.waves.as_deref());
        on_device.map_or(Ok(()), |(series, waves)| series.fetch(&self.program, waves))
    }

    /// Collective. Ends an application.
    fn conclude(&mut self, outcome: Result<()>, started: Instant) -> Result<()> {
        let outcome = outcome.and_then(|()| self.executor.device.finish());
        self.executor.usage.total = started.elapsed().as_secs_f64();
        self.machine.comm.agree(outcome)
    }

    /// Runs `work` on the rank's threads, with what [`apply_to_series`](Self::apply_to_series) left.
    pub(crate) fn with_coefficients<R: Send>(&self, work: impl FnOnce(Coefficients) -> R + Send) -> R {
        let (program, pools) = (&self.program, COEFFICIENTS.map(|pool| self.executor.stored(pool)));
        let [moments, parent_moments, compressed_locals, locals, totals] = &pools;
        self.machine
            .pool
            .install(|| work(Coefficients { program, moments, parent_moments, compressed_locals, locals, totals }))
    }

    /// Sets the values of some of the rank's leaves of the domain, from `first` on, from a pool.
    pub(crate) fn evaluate(
        &self,
        executor: &Executor,
        (pool, map): (Pool, &NodeMap),
        first: usize,
        parts: usize,
        values: &mut [f64],
    ) {
        let (program, inner, series) = (&self.program, &self.inner[first..], &executor.stored(pool));
        let leaves = values.par_chunks_mut(map.leaf_size(parts)).zip(inner);
        self.machine.pool.install(|| {
            leaves.for_each_init(
                || map.scratch(),
                |scratch, (values, &slot)| {
                    map.to_nodes(&series[program.span(pool, slot)], program.sides_of(slot), values, scratch)
                },
            );
        });
    }
}
