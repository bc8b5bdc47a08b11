//! Runs steps on the rank's OpenCL device.

use super::basis::Vectors;
use super::buffer::Buffer;
use super::calls::{Argument, Call};
use super::courier::Bus;
use super::flavour::Flavour;
use super::launch::{Launch, Value};
use super::nodal::{NodeArray, Transform};
use super::pool::DevicePool;
use super::series::Resident;
use super::waves::Series;
use super::{Device, tables};
use crate::engine::{
    Aligned, Compilation, Courier, DeviceArray, DeviceBasis, DeviceSeries, DeviceWaves, Engine, HostEngine, Induction,
    Nodal, Pool, PoolShape, Pools, Step, Waves,
};
use crate::math::real::Precision;
use crate::{Error, Result};
use opencl3::program::Program;
use rayon::ThreadPool;
use rustc_hash::{FxHashMap, FxHashSet};
use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

/// The device's pools and tables, and the launches of each step.
pub struct DeviceEngine {
    /// For each step, the pools that it reads and writes, and its launches.
    steps: Vec<([Pool; 2], Vec<Launch>)>,
    pools: Pools<DevicePool>,
    /// By the address of their values on the host.
    tables: FxHashMap<usize, Buffer<f64>>,
    scratch: [Buffer<f64>; 2],
    /// To node values and from them, each with the shapes that it was made for.
    transforms: [Option<(Transform, [PoolShape; 2])>; 2],
    /// The bytes of the launches' index lists and factors.
    list_bytes: usize,
    flavour: Flavour,
    precision: Precision,
    compilation: Compilation,
    host: Arc<HostEngine>,
    /// Last, so that it outlives all that was made on it.
    device: Arc<Device>,
}

impl DeviceEngine {
    pub fn new(
        device: Arc<Device>,
        host: &Arc<HostEngine>,
        shapes: &Pools<PoolShape>,
        steps: &[&Step],
    ) -> Result<Self> {
        let (split, precision, started) = (device.splits(shapes)?, shapes.precision(), Instant::now());
        let (flavour, program, cache) = device.build(precision, |flavour| flavour.program(precision, split))?;
        let compilation = Compilation { cache, seconds: started.elapsed().as_secs_f64() };

        let mut pools = Pools::<DevicePool>::default();
        for pool in Pool::ALL {
            pools[pool] = DevicePool::new(&device, shapes[pool], host, pool)?;
        }
        let scratch = |len| match device.info.is_cpu() {
            // SAFETY: the buffer owns these values, and nothing else refers to them.
            true => Aligned::try_zeros(len).and_then(|zeros| unsafe { Buffer::in_place(&device, zeros.raw(), zeros) }),
            false => Buffer::zeros(&device, len),
        };
        let target = device.target(flavour, shapes);
        let [first, second] = target.scratch_sizes(steps);
        let mut engine = Self {
            steps: Vec::new(),
            pools,
            tables: tables::upload(&device, flavour, precision, steps)?,
            scratch: [scratch(first)?, scratch(second)?],
            transforms: [None, None],
            list_bytes: 0,
            flavour,
            precision,
            compilation,
            host: host.clone(),
            device: device.clone(),
        };
        for step in steps {
            let launches = target.calls(step).into_iter().map(|call| engine.prepare(&program, split, call));
            let launches = launches.collect::<Result<_>>()?;
            engine.steps.push(([step.from, step.to], launches));
        }
        engine.warm_up()?;
        Ok(engine)
    }

    /// Puts a call's lists and table on the device. `split` says whether the kernels take several buffers for a pool.
    fn prepare(&mut self, program: &Program, split: bool, call: Call) -> Result<Launch> {
        let (device, mut values) = (&*self.device, Vec::new());
        for argument in call.arguments {
            let mut list = |bytes: usize, memory| {
                self.list_bytes += bytes;
                Value::Buffer(memory)
            };
            match argument {
                Argument::Number(number) => values.push(Value::Number(number)),
                Argument::Pool(pool) => values.extend(self.pools[pool].values(split)),
                Argument::Scratch(index) => values.push(Value::Buffer(self.scratch[index].memory.clone())),
                Argument::Indices(items) => {
                    values.push(Buffer::from_slice(device, &items).map(|b| list(b.bytes(), b.memory))?)
                }
                Argument::Factors(items) => values.push(
                    Buffer::from_slice(device, &self.precision.packed(items)).map(|b| list(b.bytes(), b.memory))?,
                ),
                Argument::Table(table) => {
                    values.push(Value::Buffer(self.tables[&table.as_ptr().addr()].memory.clone()))
                }
            }
        }
        // SAFETY: the call's vectors were checked against the shapes that sized the pools, and its places in
        // the table and the scratch come from the schedule that sized those. The tests check each kernel's bounds.
        unsafe { Launch::new(program, call.work, values) }
    }

    fn warm_up(&mut self) -> Result<()> {
        self.finish()?;
        let (started, mut seen) = (Instant::now(), FxHashSet::default());
        let launches = self.steps.iter().flat_map(|(_, launches)| launches);
        launches
            .filter(|launch| seen.insert(launch.work.kernel))
            .try_for_each(|launch| launch.warm_up(&self.device))?;
        self.compilation.seconds += started.elapsed().as_secs_f64();
        Ok(())
    }

    fn is_split(&self) -> bool {
        Pool::ALL.iter().any(|&pool| self.pools[pool].buffers.len() > 1)
    }

    fn is_in_place(&self) -> bool {
        self.device.info.is_cpu()
    }
}

impl Engine for DeviceEngine {
    fn run(&self, place: usize, _: &Step) -> Result<()> {
        let (&([from, to], ref launches), device) = (&self.steps[place], &*self.device);
        if !self.is_in_place() {
            let _turn = device.take_turn();
            // SAFETY: no buffer lies in the host's memory.
            return launches.iter().try_for_each(|launch| unsafe { launch.enqueue(device) });
        }
        let _locks = ((from != to).then(|| self.host.view(from)), self.host.edit(to));
        let buffers = |pool: Pool| self.pools[pool].buffers.iter();
        // SAFETY: the locks keep every reference from the pool that is written and every `&mut` from the one
        // that is read, and are held until the commands are done, even if one fails.
        let queued = unsafe {
            let mut touched = buffers(to).chain(buffers(from).filter(|_| from != to));
            touched
                .try_for_each(|buffer| buffer.synchronize(device, true))
                .and_then(|()| launches.iter().try_for_each(|launch| launch.enqueue(device)))
                .and_then(|()| buffers(to).try_for_each(|buffer| buffer.synchronize(device, false)))
        };
        device.finish().and(queued)
    }

    fn finish(&self) -> Result<()> {
        self.device.finish()
    }

    fn write(&mut self, pool: Pool, first: usize, values: &[f64]) -> Result<()> {
        if !self.is_in_place() {
            return self.pools[pool].write(&self.device, first, values);
        }
        self.host.copy_in(pool, first, values);
        Ok(())
    }

    fn read(&self, pool: Pool, first: usize, values: &mut [f64]) -> Result<()> {
        if !self.is_in_place() {
            return self.pools[pool].read(&self.device, first, values);
        }
        self.host.copy_out(pool, first, values);
        Ok(())
    }

    fn upload(&mut self, pool: Pool) -> Result<()> {
        if self.is_in_place() { Ok(()) } else { self.pools[pool].upload(&self.device, 0, &self.host.view(pool)) }
    }

    fn download(&self, pool: Pool) -> Result<()> {
        if self.is_in_place() { Ok(()) } else { self.pools[pool].download(&self.device, 0, &mut self.host.edit(pool)) }
    }

    fn array(&self, shape: PoolShape) -> Result<Box<dyn DeviceArray>> {
        Ok(Box::new(NodeArray { pool: DevicePool::zeros(&self.device, shape)?, device: self.device.clone() }))
    }

    fn transform(&mut self, nodal: &Nodal, nodes: &dyn DeviceArray, pool: Pool) -> Result<()> {
        let is_own = |nodes: &&NodeArray| Arc::ptr_eq(&nodes.device, &self.device) && !self.is_in_place();
        let nodes = (nodes as &dyn Any).downcast_ref().filter(is_own);
        let pools =
            [&nodes.ok_or_else(|| Error::Input("a vector lies on another device".into()))?.pool, &self.pools[pool]];
        let (transform, shapes) = match &mut self.transforms[usize::from(nodal.analyzes)] {
            Some(known) => known,
            new => {
                new.insert((Transform::new(&self.device, self.flavour, nodal, pools)?, pools.map(DevicePool::shape)))
            }
        };
        assert_eq!(*shapes, pools.map(DevicePool::shape));
        // SAFETY: the shapes are equal, and the device is no CPU.
        unsafe { transform.start(&self.device, pools) }
    }

    fn basis(&self, induction: &Induction, threads: &ThreadPool) -> Result<Box<dyn DeviceBasis>> {
        assert!(!self.is_in_place(), "a CPU works in the host's vectors");
        let pools = [Pool::Moments, Pool::Totals].map(|pool| self.pools[pool].clone());
        Ok(Box::new(Vectors::new(&self.device, self.flavour, pools, induction, threads)?))
    }

    fn waves(&self, waves: &Waves) -> Result<Box<dyn DeviceWaves>> {
        assert!(!self.is_in_place() && self.precision == Precision::Double, "the series is the host's");
        Ok(Box::new(Series::new(&self.device, &self.pools, self.is_split(), waves)?))
    }

    fn series(&self, lanes: usize) -> Result<Arc<dyn DeviceSeries>> {
        assert!(!self.is_in_place(), "a CPU's series are the host's");
        Ok(Arc::new(Resident { pools: self.pools.clone(), split: self.is_split(), lanes, device: self.device.clone() }))
    }

    fn courier(&self) -> Result<Box<dyn Courier>> {
        assert!(!self.is_in_place(), "a CPU's ghosts are the host's");
        Ok(Box::new(Bus::new(&self.device, &self.pools)?))
    }

    fn bytes(&self) -> usize {
        let pools = Pool::ALL.iter().map(|&pool| self.pools[pool].bytes());
        self.list_bytes + self.tables.values().chain(&self.scratch).map(Buffer::bytes).chain(pools).sum::<usize>()
    }

    fn kernel_name(&self) -> String {
        self.flavour.name(self.precision)
    }

    fn compilation(&self) -> Compilation {
        self.compilation
    }
}

impl Drop for DeviceEngine {
    fn drop(&mut self) {
        let _ = self.device.finish();
    }
}
