//! What runs on the host, and what on the device.

use super::program::Stage;
use crate::engine::{Pool, PoolShape, Pools, Step};
use crate::machine::{FarField, Machine};
use crate::math::real::Precision;
use crate::tree::Tree;

/// The pools that evaluation at points and error estimates read on the host.
pub const COEFFICIENTS: [Pool; 5] =
    [Pool::Moments, Pool::ParentMoments, Pool::CompressedLocals, Pool::Locals, Pool::Totals];

/// The columns that keep a CPU thread busy.
const COLUMNS_PER_THREAD: usize = 432;

/// A GPU takes a column for so many bytes of its memory, up to a number that fills any.
const GPU_BYTES_PER_COLUMN: u64 = 4 << 20;
const MOST_GPU_COLUMNS: usize = 32768;

const SPILL_PER_THREAD: usize = 1 << 20;
const MOST_SPILL: usize = 8 << 20;

/// What a program must know of the engines that will run it.
#[derive(Clone, Copy)]
pub struct Engines {
    pub far_field: FarField,
    pub keeps_pools_on_device: bool,
    /// How many vectors receive their directional expansions at a time.
    pub near_batch: usize,
    pub far_batch: usize,
    /// The most doubles that wait at once on their way to coarser neighbours.
    pub spill: usize,
}

impl Engines {
    pub fn new(machine: &Machine) -> Self {
        let (device, host, far_field) = (&machine.device, COLUMNS_PER_THREAD * machine.threads, machine.far_field);
        let on_gpu = ((device.memory() / GPU_BYTES_PER_COLUMN) as usize).clamp(COLUMNS_PER_THREAD, MOST_GPU_COLUMNS);
        let near_batch = if device.is_cpu() { host } else { on_gpu };
        let far_batch = if far_field == FarField::Device { near_batch } else { host };
        let spill = if device.is_cpu() { (SPILL_PER_THREAD * machine.threads).min(MOST_SPILL) } else { MOST_SPILL };
        Self { far_field, keeps_pools_on_device: keeps_pools_on_device(machine), near_batch, far_batch, spill }
    }
}

/// Where a rank's steps run, and the pools that each side needs for them.
pub struct Placement<'a> {
    pub host_shapes: Pools<PoolShape>,
    pub device_shapes: Pools<PoolShape>,
    pub host_steps: Vec<&'a Step>,
    pub device_steps: Vec<&'a Step>,
}

impl<'a> Placement<'a> {
    /// A CPU device's pools are the host's.
    pub fn new(shapes: &Pools<PoolShape>, steps: &'a [(Stage, Step)], machine: &Machine) -> Self {
        let far_field = machine.far_field;
        let steps = |device: bool| steps.iter().filter(move |(stage, _)| runs_on_device(far_field, *stage) == device);
        let (host_steps, device_steps) =
            (steps(false).map(|(_, step)| step).collect(), steps(true).map(|(_, step)| step).collect());
        let (mut host_shapes, mut device_shapes) = (shapes.clone(), shapes.clone());
        for pool in Pool::ALL {
            if far_field == FarField::Device && !COEFFICIENTS.contains(&pool) {
                host_shapes[pool].vectors = 0;
            } else if far_field == FarField::Host {
                match pool {
                    Pool::NearSpill | Pool::NearDirectional => host_shapes[pool].vectors = 0,
                    Pool::Moments | Pool::Totals => {}
                    _ => device_shapes[pool].vectors = 0,
                }
            }
        }
        if machine.device.is_cpu() {
            host_shapes = shapes.clone();
        }
        Self { host_shapes, device_shapes, host_steps, device_steps }
    }
}

/// Whether all steps run in a device's own memory, so that the host has only copies of a few pools.
pub fn keeps_pools_on_device(machine: &Machine) -> bool {
    machine.far_field == FarField::Device && !machine.device.is_cpu()
}

/// Whether such a device also samples the source, estimates the errors and serves the targets. The choice does not
/// depend on the partition, so that the bits do not.
pub fn keeps_leaves_on_device(machine: &Machine, tree: &Tree, order: usize) -> bool {
    keeps_pools_on_device(machine)
        && machine.device.takes_leaves(tree.leaf_count() * order.pow(tree.lattice.dim() as u32))
}

pub fn runs_on_device(far_field: FarField, stage: Stage) -> bool {
    far_field == FarField::Device || matches!(stage, Stage::Interior | Stage::Near)
}

/// The pools in double precision that the host has beside those in single.
pub fn widened(shapes: &Pools<PoolShape>) -> Pools<PoolShape> {
    let mut shapes = shapes.clone().in_precision(Precision::Double);
    Pool::ALL.into_iter().filter(|pool| !COEFFICIENTS.contains(pool)).for_each(|pool| shapes[pool].vectors = 0);
    shapes
}
