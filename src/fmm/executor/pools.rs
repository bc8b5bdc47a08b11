//! Between the callers' values and the pools in which the steps run, which may be a device's, or hold singles.
//!
//! Singles have a narrow range, so they count in a power of two that is chosen anew for each argument.

use super::Executor;
use crate::engine::{DeviceArray, Nodal, Pool, PoolShape, Projection, Singles};
use crate::math::real::Precision;
use crate::source::magnitude;
use crate::{Error, Result};
use rayon::prelude::*;
use std::any::Any;
use std::ops::Range;

/// The largest single of an argument is about this large, which leaves more room below it than above.
const LARGEST_SINGLE: f64 = 1e9;

/// The numbers that a thread converts at a time.
const CHUNK: usize = 1 << 14;

/// The power of two by which values of this size are divided on their way into singles.
pub fn unit_for(size: f64) -> f64 {
    (size / LARGEST_SINGLE).max(f64::MIN_POSITIVE).log2().round().exp2()
}

impl Executor {
    fn is_single(&self) -> bool {
        self.shapes.precision() == Precision::Single
    }

    /// How many times the argument's unit a pool's is.
    pub(super) fn gain_of(&self, pool: Pool) -> f64 {
        if pool.holds_field() == self.is_adjoint { 1.0 } else { self.gain }
    }

    /// Collective. Hands the steps their argument, which is the first `vectors` of these pools, unless it is not `filled`.
    pub fn load(&mut self, pools: &[Pool], vectors: usize, filled: Result<()>) -> Result<()> {
        self.mirror = None;
        if self.is_single() {
            let largest = |&pool: &Pool| {
                let values = &self.host.view(pool)[self.shapes[pool].span(0..vectors.min(self.shapes[pool].vectors))];
                let own =
                    self.machine.pool.install(|| values.par_chunks(CHUNK).map(magnitude).reduce(|| 0.0, f64::max));
                own / self.gain_of(pool)
            };
            self.unit = unit_for(self.machine.comm.max(pools.iter().map(largest).fold(0.0, f64::max)));
        }
        filled.and_then(|()| self.upload_first(pools, vectors))
    }

    /// Collective. The same for the moments of so many `leaves`, of which the device samples some itself.
    pub fn load_beside(&mut self, projection: &Projection, leaves: usize, filled: Result<()>) -> Result<()> {
        self.mirror = None;
        if self.is_single() {
            self.unit = unit_for(self.machine.comm.max(projection.sizes[1]));
        }
        filled?;
        let (shape, sampled) = (self.shapes[Pool::Moments], projection.slots.iter().map(|&slot| slot as usize));
        let (lanes, starts) =
            (projection.places.len() / shape.stride, [0].into_iter().chain(sampled.clone().map(|slot| slot + 1)));
        for (first, end) in starts.zip(sampled.chain([leaves])).filter(|(first, end)| first < end) {
            self.narrow(Pool::Moments, first * lanes..end * lanes);
            let words = &self.work.view(Pool::Moments)[shape.words(first * lanes)..shape.words(end * lanes)];
            self.device.write(Pool::Moments, first * lanes, words)?;
        }
        self.series.as_ref().expect("the device keeps the leaves").project(projection, self.unit.recip())
    }

    /// Hands the steps pools that the host has changed since.
    pub(super) fn upload(&mut self, pools: &[Pool]) -> Result<()> {
        self.upload_first(pools, usize::MAX)
    }

    /// Makes singles of some of the host's vectors, if the steps take those.
    fn narrow(&self, pool: Pool, vectors: Range<usize>) {
        if self.is_single() {
            let (shape, factor) = (self.shapes[pool], (self.unit * self.gain_of(pool)).recip());
            let words = &mut self.work.edit(pool)[shape.words(vectors.start)..];
            let values = &self.host.view(pool)[shape.span(vectors)];
            let chunks = values.par_chunks(CHUNK).zip(words.par_chunks_mut(shape.precision.words(CHUNK)));
            self.machine
                .pool
                .install(|| chunks.for_each(|(values, words)| shape.precision.pack(values, factor, words)));
        }
    }

    fn upload_first(&mut self, pools: &[Pool], vectors: usize) -> Result<()> {
        pools.iter().for_each(|&pool| self.narrow(pool, 0..vectors.min(self.shapes[pool].vectors)));
        if self.is_resident() { pools.iter().try_for_each(|&pool| self.device.upload(pool)) } else { Ok(()) }
    }

    /// Brings pools that the steps have written to the host.
    pub fn download(&self, pools: &[Pool]) -> Result<()> {
        pools.iter().filter(|_| self.is_resident()).try_for_each(|&pool| self.device.download(pool))?;
        for &pool in pools.iter().filter(|_| self.is_single()) {
            let (precision, factor) = (self.shapes.precision(), self.unit * self.gain_of(pool));
            let (values, words) = (&mut self.host.edit(pool)[..], &self.work.view(pool)[..]);
            let chunks = values.par_chunks_mut(CHUNK).zip(words.par_chunks(precision.words(CHUNK)));
            self.machine.pool.install(|| chunks.for_each(|(values, words)| precision.unpack(words, factor, values)));
        }
        Ok(())
    }

    /// Whether node values are better kept beside the steps' pools, and as those are, than as callers hold them.
    pub fn has_arrays(&self) -> bool {
        self.is_resident() || self.is_single()
    }

    /// Zeros for node values, if it [`has_arrays`](Self::has_arrays).
    pub fn array(&self, shape: PoolShape) -> Result<Box<dyn DeviceArray>> {
        if self.is_resident() { self.device.array(shape) } else { Ok(Box::new(Singles::zeros(shape)?)) }
    }

    /// Starts to set the argument's pool from such an array, and returns the unit of the result over the array's.
    pub fn analyze(&mut self, nodal: &Nodal, nodes: &dyn DeviceArray, pool: Pool) -> Result<f64> {
        self.download_kept()?;
        self.unit = 1.0;
        match (nodes as &dyn Any).downcast_ref::<Singles>() {
            None => self.device.transform(nodal, nodes, pool)?,
            Some(_) if self.is_resident() => return Err(on_another_device()),
            Some(nodes) => self.machine.pool.install(|| nodes.analyze(nodal, &self.work, pool)),
        }
        Ok(self.gain)
    }

    /// Starts to set an array from the result's pool.
    pub fn synthesize(&mut self, nodal: &Nodal, pool: Pool, nodes: &mut dyn DeviceArray) -> Result<()> {
        match (nodes as &mut dyn Any).downcast_mut::<Singles>() {
            None => return self.device.transform(nodal, nodes, pool),
            Some(_) if self.is_resident() => return Err(on_another_device()),
            Some(nodes) => self.machine.pool.install(|| nodes.synthesize(nodal, &self.work, pool)),
        }
        Ok(())
    }
}

fn on_another_device() -> Error {
    Error::Input("a vector lies on another device".into())
}
