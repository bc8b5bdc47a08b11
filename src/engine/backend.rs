//! What the core asks of a device.

use super::{
    Aligned, Courier, DeviceBasis, DeviceSeries, DeviceWaves, Gauges, HostEngine, Induction, Nodal, PairSums, Pool,
    PoolShape, Pools, Sampling, Step, Waves,
};
use crate::math::real::Precision;
use crate::{Error, Result};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::ops::DerefMut;
use std::sync::Arc;

/// Where a device computes, which decides what must be copied and what may run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// On the rank's own cores, in the host's pools.
    Cpu,
    /// On cores and in memory of its own.
    Gpu,
    /// In pools of its own, which may take the host's memory: a simulator or an accelerator.
    Other,
}

/// Whether something had to be made, or was found in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheState {
    Cold,
    Warm,
}

/// What it took to make an engine's kernels ready.
#[derive(Clone, Copy, Debug)]
pub struct Compilation {
    pub cache: CacheState,
    pub seconds: f64,
}

/// What an engine would need beside its pools and tables.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// Its scratch and its lists of indices, in bytes.
    pub work_bytes: usize,
    /// Whether a compiler would have to run.
    pub compiles: bool,
}

/// Host memory for values on their way to or from a device.
pub type Staging = Box<dyn DerefMut<Target = [f64]> + Send + Sync>;

/// Zeros in ordinary memory.
pub fn plain_staging(len: usize) -> Result<Staging> {
    Ok(Box::new(Aligned::try_zeros(len)?))
}

/// A rank's one device. No method is collective.
pub trait Backend: Send + Sync {
    fn kind(&self) -> DeviceKind;

    fn is_cpu(&self) -> bool {
        self.kind() == DeviceKind::Cpu
    }

    fn is_gpu(&self) -> bool {
        self.kind() == DeviceKind::Gpu
    }

    /// Refuses a precision that the device lacks.
    fn require(&self, _precision: Precision) -> Result<()> {
        Ok(())
    }

    /// All of the device's memory, in bytes.
    fn memory(&self) -> u64;

    /// Prepares `steps` on pools of these shapes. A CPU works in the pools of `host`, which must be as large.
    fn engine(
        self: Arc<Self>,
        host: &Arc<HostEngine>,
        shapes: &Pools<PoolShape>,
        steps: &[&Step],
    ) -> Result<Box<dyn Engine>>;

    /// What `engine` would need, or the refusal that it would give for a buffer. Nothing large is allocated.
    fn footprint(&self, shapes: &Pools<PoolShape>, steps: &[&Step]) -> Result<Footprint>;

    /// Zeros in the host memory that the device copies from fastest.
    fn staging(self: Arc<Self>, len: usize) -> Result<Staging>;

    /// The direct sums of each task's receivers, one task after another. A CPU leaves them to the host's own vectors.
    fn sum_pairs(&self, _sums: &PairSums) -> Result<Vec<f64>> {
        Err(has_no_memory())
    }

    /// Whether it samples, estimates and interpolates on a tree of so many nodes, if it has all the pools.
    fn takes_leaves(&self, _nodes: usize) -> bool {
        false
    }

    /// The readings of a formula's coefficients on each cell, in units of its largest value there.
    fn gauge_formula(&self, _sampling: Sampling, _gauges: &Gauges) -> Result<Aligned> {
        Err(has_no_memory())
    }

    /// The most flops per second of its matrix kernel's instructions, measured on registers alone.
    fn peak(&self, precision: Precision) -> Result<f64>;
}

/// Node values where an engine works, as words of its precision.
pub trait DeviceArray: Any + Send + Sync {
    /// Copies values in, from vector `first` on.
    fn write(&mut self, first: usize, values: &[f64]) -> Result<()>;

    /// Copies values out, once the steps that have been started are done.
    fn read(&self, first: usize, values: &mut [f64]) -> Result<()>;
}

fn has_no_memory() -> Error {
    Error::Failed("this device has no memory of its own".into())
}

/// Some steps, ready to run on a device, with their pools.
///
/// A CPU's engine locks the host's pools for what it does, so the caller must hold no lock on those.
pub trait Engine: Send {
    /// Starts `step`, which had this place in the list that the engine was made for. Steps run in the
    /// order of the calls. A CPU has finished when this returns, and other devices may not have.
    fn run(&self, place: usize, step: &Step) -> Result<()>;

    /// Waits for the steps that have been started.
    fn finish(&self) -> Result<()>;

    /// Copies words into a pool, from vector `first` on.
    fn write(&mut self, pool: Pool, first: usize, values: &[f64]) -> Result<()>;

    /// Copies words out of a pool, once the steps that have been started are done.
    fn read(&self, pool: Pool, first: usize, values: &mut [f64]) -> Result<()>;

    /// Makes the device's pool equal to the host's. A CPU has nothing to do.
    fn upload(&mut self, pool: Pool) -> Result<()>;

    /// Makes the host's pool equal to the device's. A CPU has nothing to do.
    fn download(&self, pool: Pool) -> Result<()>;

    /// Zeros in the memory of a device that is no CPU.
    fn array(&self, _shape: PoolShape) -> Result<Box<dyn DeviceArray>> {
        Err(has_no_memory())
    }

    /// Starts a transform between such an array and the first vectors of a pool. An engine
    /// keeps the first transform that it is given in each direction.
    fn transform(&mut self, _nodal: &Nodal, _nodes: &dyn DeviceArray, _pool: Pool) -> Result<()> {
        Err(has_no_memory())
    }

    /// Krylov vectors beside the pools of such a device, which must hold doubles. The `threads` prepare them.
    fn basis(&self, _induction: &Induction, _threads: &ThreadPool) -> Result<Box<dyn DeviceBasis>> {
        Err(has_no_memory())
    }

    /// A Fourier series between the pools of such a device.
    fn waves(&self, _waves: &Waves) -> Result<Box<dyn DeviceWaves>> {
        Err(has_no_memory())
    }

    /// The series in the pools of such a device, in which a box is so many vectors.
    fn series(&self, _lanes: usize) -> Result<Arc<dyn DeviceSeries>> {
        Err(has_no_memory())
    }

    /// What carries ghosts from and to those pools.
    fn courier(&self) -> Result<Box<dyn Courier>> {
        Err(has_no_memory())
    }

    /// All the memory that it works in, in bytes.
    fn bytes(&self) -> usize;

    /// The name of its matrix kernel.
    fn kernel_name(&self) -> String;

    fn compilation(&self) -> Compilation;
}
