//! An OpenCL device as the core's back end.

use super::calls::{Argument, Target};
use super::engine::DeviceEngine;
use super::flavour::Flavour;
use super::pool::DevicePool;
use super::staging::Pinned;
use super::{Device, peak};
use crate::engine::{
    Aligned, Backend, DeviceKind, Engine, Footprint, Gauges, HostEngine, Pool, PoolShape, Pools, Sampling, Staging,
    Step, plain_staging,
};
use crate::math::real::Precision;
use crate::{Error, Result};
use std::sync::Arc;

/// With fewer nodes for each of a device's compute units, the host is done before the kernels are loaded.
const LEAST_NODES_PER_UNIT: usize = 1 << 15;

impl Device {
    /// Whether any pool needs several buffers. Refuses pools that need too many.
    pub(super) fn splits(&self, shapes: &Pools<PoolShape>) -> Result<bool> {
        Pool::ALL.iter().try_fold(false, |split, &pool| Ok(split | (DevicePool::spans(self, shapes[pool])?.len() > 1)))
    }

    pub(super) fn target<'a>(&'a self, flavour: Flavour, shapes: &'a Pools<PoolShape>) -> Target<'a> {
        Target { info: &self.info, flavour, threads: self.threads, shapes }
    }
}

impl Backend for Device {
    fn kind(&self) -> DeviceKind {
        match &self.info {
            info if info.is_cpu() => DeviceKind::Cpu,
            info if info.is_gpu() => DeviceKind::Gpu,
            _ => DeviceKind::Other,
        }
    }

    fn require(&self, precision: Precision) -> Result<()> {
        if self.info.has_fp64 || precision == Precision::Single {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{:?} has no double precision (fp64); choose another device, or set solver.precision = \"single\"",
            self.info.name
        )))
    }

    fn memory(&self) -> u64 {
        self.info.global_memory
    }

    fn engine(
        self: Arc<Self>,
        host: &Arc<HostEngine>,
        shapes: &Pools<PoolShape>,
        steps: &[&Step],
    ) -> Result<Box<dyn Engine>> {
        Ok(Box::new(DeviceEngine::new(self, host, shapes, steps)?))
    }

    /// It goes through every buffer that the engine would make.
    fn footprint(&self, shapes: &Pools<PoolShape>, steps: &[&Step]) -> Result<Footprint> {
        let (split, target) = (self.splits(shapes)?, self.target(self.flavour(shapes.precision())?, shapes));
        let [first, second] = target.scratch_sizes(steps);
        let mut work_bytes = self.buffer_bytes::<f64>(first)? + self.buffer_bytes::<f64>(second)?;
        for argument in steps.iter().flat_map(|step| target.unchecked_calls(step)).flat_map(|call| call.arguments) {
            work_bytes += match argument {
                Argument::Indices(list) => self.buffer_bytes::<u32>(list.len())?,
                Argument::Factors(list) => self.buffer_bytes::<f64>(list.len())?,
                Argument::Table(table) => self.buffer_bytes::<f64>(table.len()).map(|_| 0)?,
                Argument::Number(_) | Argument::Pool(_) | Argument::Scratch(_) => 0,
            };
        }
        let (source, options) = target.flavour.program(shapes.precision(), split);
        Ok(Footprint { work_bytes, compiles: !self.has_compiled(&source, &options) })
    }

    fn staging(self: Arc<Self>, len: usize) -> Result<Staging> {
        match self.info.is_gpu() && len > 0 && self.buffer_bytes::<f64>(len).is_ok() {
            true => Ok(Box::new(Pinned::new(&self, len)?)),
            false => plain_staging(len),
        }
    }

    fn sum_pairs(&self, sums: &crate::engine::PairSums) -> Result<Vec<f64>> {
        self.require(Precision::Double)?;
        super::pairs::sum(self, sums)
    }

    fn takes_leaves(&self, nodes: usize) -> bool {
        // A simulator is there to check the kernels, however slowly.
        self.info.has_fp64
            && (nodes >= LEAST_NODES_PER_UNIT * self.info.compute_units as usize || self.info.is_simulator())
    }

    fn gauge_formula(&self, sampling: Sampling, gauges: &Gauges) -> Result<Aligned> {
        super::formula::gauge(self, sampling, gauges)
    }

    fn peak(&self, precision: Precision) -> Result<f64> {
        peak::measure(self, precision)
    }
}
