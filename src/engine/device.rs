//! Runs steps on the rank's OpenCL device.

use super::aligned::{Aligned, Shared};
use super::device_pool::DevicePool;
use super::{
    Direction, Flavour, HostEngine, NONE, Nodal, Operation, Pool, PoolShape, Pools, Regroup, Step, Sum, Table,
};
use crate::Result;
use crate::device::{Buffer, CacheState, Device, Launch};
use opencl3::program::Program;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::time::Instant;

/// The device's pools and tables, and the launches of each step.
pub struct DeviceEngine<'a> {
    pub(super) device: &'a Device,
    pub(super) flavour: Flavour,
    pub(super) program: Program,
    /// Whether the kernels take several buffers for each pool.
    pub(super) split: bool,
    /// The threads that a CPU device runs on.
    pub(super) threads: usize,
    pub(super) pools: Pools<DevicePool>,
    /// By the address of their values on the host.
    tables: FxHashMap<usize, Buffer<f64>>,
    pub(super) scratch: [Buffer<f64>; 2],
    /// The launches' index lists and factors.
    pub(super) indices: Vec<Buffer<u32>>,
    pub(super) factors: Vec<Buffer<f64>>,
    launches: Vec<Vec<Launch>>,
    pub compile_cache: CacheState,
    pub compile_seconds: f64,
}

/// Whether any pool has several buffers, and the program's source and build options.
fn program_for(
    device: &Device,
    flavour: Flavour,
    shapes: &Pools<PoolShape>,
    steps: &[&Step],
) -> (bool, String, String) {
    let split = Pool::ALL.iter().any(|&pool| DevicePool::buffers(device, shapes[pool]) > 1);
    let nodal = steps.iter().find_map(|step| match &step.operation {
        Operation::Nodal(nodal) => Some(&nodal.map),
        _ => None,
    });
    let (source, options) = flavour.program(split, nodal);
    (split, source, options)
}

/// On a CPU the values stay where they are, which saves a copy and keeps their huge pages.
fn buffer_of(device: &Device, values: Shared) -> Result<Buffer<f64>> {
    match device.info.is_cpu() {
        // SAFETY: shared values never move, and the engine waits for its commands before it drops.
        true => unsafe { Buffer::in_place(device, &values, values.clone()) },
        false => Buffer::from_slice(device, &values),
    }
}

impl Drop for DeviceEngine<'_> {
    fn drop(&mut self) {
        let _ = self.device.finish();
    }
}

impl<'a> DeviceEngine<'a> {
    /// Prepares `steps`, which `run` then knows by their place here. For a CPU, `host` must have the same pools.
    pub fn new(device: &'a Device, host: &HostEngine, shapes: &Pools<PoolShape>, steps: &[&Step]) -> Result<Self> {
        let (flavour, threads) = (Flavour::choose(&device.info)?, host.threads());
        let (started, (split, source, options)) = (Instant::now(), program_for(device, flavour, shapes, steps));
        let (program, compile_cache) = device.program(&source, &options)?;
        let compile_seconds = started.elapsed().as_secs_f64();

        let (mut pools, mut tables) = (Pools::<DevicePool>::default(), FxHashMap::default());
        for pool in Pool::ALL {
            pools[pool] = DevicePool::new(device, shapes[pool], host, pool)?;
        }
        for step in steps {
            let Operation::Product(product) = &step.operation else { continue };
            if let Entry::Vacant(entry) = tables.entry(product.table.values.as_ptr().addr()) {
                entry.insert(buffer_of(device, product.table.values.clone())?);
            }
        }
        let [first, second] = super::device_product::scratch_sizes(&device.info, flavour, threads, shapes, steps);
        let scratch = |len| match device.info.is_cpu() {
            true => buffer_of(device, Aligned::zeros(len).share(len)),
            false => Buffer::zeros(device, len),
        };
        let scratch = [scratch(first)?, scratch(second)?];
        let (indices, factors, launches) = Default::default();
        let mut engine = Self {
            device,
            flavour,
            program,
            split,
            threads,
            pools,
            tables,
            scratch,
            indices,
            factors,
            launches,
            compile_cache,
            compile_seconds,
        };
        engine.launches = steps.iter().map(|step| engine.prepare(step)).collect::<Result<_>>()?;
        engine.warm_up()?;
        Ok(engine)
    }

    /// The bytes of scratch memory that `new` would allocate.
    pub fn scratch_bytes(device: &Device, threads: usize, shapes: &Pools<PoolShape>, steps: &[&Step]) -> Result<usize> {
        let sizes =
            super::device_product::scratch_sizes(&device.info, Flavour::choose(&device.info)?, threads, shapes, steps);
        Ok(sizes.iter().sum::<usize>() * size_of::<f64>())
    }

    /// Whether `new` would find its program in the cache.
    pub fn is_compiled(device: &Device, shapes: &Pools<PoolShape>, steps: &[&Step]) -> Result<bool> {
        let (_, source, options) = program_for(device, Flavour::choose(&device.info)?, shapes, steps);
        Ok(device.has_compiled(&source, &options))
    }

    fn warm_up(&mut self) -> Result<()> {
        self.finish()?;
        let (started, mut seen) = (Instant::now(), FxHashSet::default());
        let mut distinct = self.launches.iter().flatten().filter(|launch| seen.insert(launch.name));
        distinct.try_for_each(|launch| launch.warm_up(self.device))?;
        self.compile_seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    fn prepare(&mut self, step: &Step) -> Result<Vec<Launch>> {
        match &step.operation {
            Operation::Product(product) => self.product(step, product),
            Operation::Ladder(_) => unreachable!("a device gets the ladder as a table"),
            Operation::Regroup(regroup) => Ok(vec![self.regroup(step, regroup)?]),
            Operation::Sum(sum) => Ok(vec![self.sum(step, sum)?]),
            Operation::Nodal(nodal) => Ok(vec![self.nodal(step, nodal)?]),
        }
    }

    /// A launch with one work-group for each item, whose next arguments are the step's pools.
    fn per_item(&self, name: &'static str, items: usize, step: &Step) -> Result<Launch> {
        let launch = Launch::new(&self.program, name, items, [items, 1], [self.flavour.group_size(), 1])?;
        self.with_pools(launch, &[step.from, step.to])
    }

    pub(super) fn with_pools(&self, launch: Launch, pools: &[Pool]) -> Result<Launch> {
        pools.iter().try_fold(launch, |launch, &pool| self.pools[pool].bind(launch, self.split))
    }

    pub(super) fn with_indices(&mut self, mut launch: Launch, lists: &[&[u32]]) -> Result<Launch> {
        for list in lists {
            let buffer = Buffer::from_slice(self.device, list)?;
            launch = launch.buffer(&buffer)?;
            self.indices.push(buffer);
        }
        Ok(launch)
    }

    pub(super) fn with_factors(&mut self, launch: Launch, factors: &[f64]) -> Result<Launch> {
        let buffer = Buffer::from_slice(self.device, factors)?;
        let launch = launch.buffer(&buffer);
        self.factors.push(buffer);
        launch
    }

    pub(super) fn values(&self, table: &Table) -> &Buffer<f64> {
        &self.tables[&table.values.as_ptr().addr()]
    }

    fn sum(&mut self, step: &Step, sum: &Sum) -> Result<Launch> {
        let launch = self.per_item("sum_vectors", sum.targets.len(), step)?;
        let (from, to) = (self.pools[step.from].shape, self.pools[step.to].shape);
        let mut places = vec![NONE; to.stride / 2];
        for [source, target, length] in from.common(&to).map(|part| part.map(|doubles| doubles / 2)) {
            places[target..][..length].iter_mut().zip(source as u32..).for_each(|(place, pair)| *place = pair);
        }
        self.with_indices(launch, &[&sum.targets, &sum.ends, &sum.sources, &places])?.number(sum.accumulate.into())
    }

    fn regroup(&mut self, step: &Step, regroup: &Regroup) -> Result<Launch> {
        let gathers = regroup.direction == Direction::Gather;
        let class_stride = self.pools[if gathers { step.to } else { step.from }].shape.classes.padded(0);
        let launch = self.per_item("regroup", regroup.families.len(), step)?;
        self.with_indices(launch, &[regroup.members.as_flattened(), &regroup.families, &regroup.children])?
            .number(regroup.members.len())?
            .number(regroup.children.len() / regroup.families.len())?
            .number(class_stride)?
            .number(gathers.into())
    }

    fn nodal(&mut self, step: &Step, nodal: &Nodal) -> Result<Launch> {
        let (map, name) = (&nodal.map, if nodal.analyze { "analyze" } else { "synthesize" });
        let groups = [nodal.vectors, nodal.slots.len() / map.size()];
        let launch = Launch::new(&self.program, name, nodal.vectors, groups, [self.flavour.group_size(), 1])?;
        self.with_indices(self.with_pools(launch, &[step.from, step.to])?, &[&nodal.slots])
    }

    /// Queues a step.
    pub fn run(&self, step: usize) -> Result<()> {
        self.launches[step].iter().try_for_each(|launch| launch.enqueue(self.device))
    }

    pub fn finish(&self) -> Result<()> {
        self.device.finish()
    }

    pub fn write(&mut self, pool: Pool, first: usize, values: &[f64]) -> Result<()> {
        self.pools[pool].write(self.device, first, values)
    }

    /// Waits for the steps that are queued.
    pub fn read(&self, pool: Pool, first: usize, values: &mut [f64]) -> Result<()> {
        self.pools[pool].read(self.device, first, values)
    }

    pub fn kernel_name(&self) -> String {
        self.flavour.name()
    }

    /// All the device memory that it holds.
    pub fn bytes(&self) -> usize {
        let values = self.tables.values().chain(&self.scratch).chain(&self.factors);
        let pools = Pool::ALL.iter().map(|&pool| self.pools[pool].bytes());
        values.map(Buffer::bytes).chain(self.indices.iter().map(Buffer::bytes)).chain(pools).sum()
    }
}
