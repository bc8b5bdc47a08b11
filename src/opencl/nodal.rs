//! Node values in the device's memory, and the transforms between them and a pool.

use super::Device;
use super::buffer::Buffer;
use super::flavour::{Flavour, pool_options};
use super::launch::{Launch, Value, Work};
use super::pool::DevicePool;
use crate::Result;
use crate::engine::{DeviceArray, Nodal, PoolShape};
use crate::math::real::Precision;
use opencl3::program::Program;
use std::sync::Arc;

/// Every OpenCL device has 32 KiB of local memory.
const LOCAL_BYTES: usize = 32_000;

pub struct NodeArray {
    pub pool: DevicePool,
    pub device: Arc<Device>,
}

impl DeviceArray for NodeArray {
    fn write(&mut self, first: usize, values: &[f64]) -> Result<()> {
        self.pool.upload(&self.device, first, values)
    }

    fn read(&self, first: usize, values: &mut [f64]) -> Result<()> {
        self.pool.download(&self.device, first, values)
    }
}

/// One transform, compiled with its matrix as constants.
pub struct Transform {
    program: Program,
    work: Work,
    split: bool,
    slots: Buffer<u32>,
}

impl Transform {
    /// For node values and a pool of these shapes.
    pub fn new(device: &Device, flavour: Flavour, nodal: &Nodal, pools: [&DevicePool; 2]) -> Result<Self> {
        let ([nodes, series], map) = (pools.map(DevicePool::shape), &nodal.map);
        assert!(holds(nodal, nodes, series), "the node values do not fit the pool");
        let (order, planes, split) =
            (map.order, map.size() / map.order.pow(2), pools.iter().any(|pool| pool.buffers.len() > 1));
        let suffix = if series.precision == Precision::Single { "f" } else { "" };
        let matrix = Vec::from_iter(map.matrix.iter().map(|entry| format!("{entry:e}{suffix}"))).join(", ");
        let source =
            format!("{}#define MATRIX {matrix}\n{}", include_str!("kernels/pool.cl"), include_str!("kernels/nodal.cl"));
        let slab = planes.div_ceil(planes.div_ceil(LOCAL_BYTES / series.precision.bytes() / (order * (order | 1))));
        let (group, analyzes) = (flavour.group_size(), u8::from(nodal.analyzes));
        let options = format!(
            "{} -DGROUP={group} -DORDER={order} -DPLANES={planes} -DSLAB={slab} -DANALYZES={analyzes}",
            pool_options(series.precision, split)
        );
        let groups = [nodes.vectors, nodal.slots.len() / map.size()];
        let lines = planes * order;
        let slots = nodal
            .slots
            .chunks_exact(map.size())
            .flat_map(|slots| (0..slots.len()).map(move |at| slots[at % lines * order + at / lines]));
        Ok(Self {
            program: device.program(&source, &options)?.0,
            work: Work { kernel: "transform", items: nodes.vectors, groups, local: [group, 1] },
            split,
            slots: Buffer::from_slice(device, &Vec::from_iter(slots))?,
        })
    }

    /// Queues it.
    ///
    /// # Safety
    /// The pools must have the shapes that it was made for, and lie in the device's own memory.
    pub unsafe fn start(&self, device: &Device, pools: [&DevicePool; 2]) -> Result<()> {
        if self.work.items == 0 {
            return Ok(());
        }
        let slots = Value::Buffer(self.slots.memory.clone());
        let values = pools.into_iter().flat_map(|pool| pool.values(self.split)).chain([slots]).collect();
        // SAFETY: `new` checked the slots against these shapes, and OpenCL keeps a queued command's buffers.
        unsafe { Launch::new(&self.program, self.work, values)?.enqueue(device) }
    }
}

fn holds(nodal: &Nodal, nodes: PoolShape, series: PoolShape) -> bool {
    let is_slot = |&slot: &u32| slot == crate::math::tensor::ABSENT || (slot as usize) < series.stride;
    nodes.precision == series.precision
        && nodes.stride >= nodal.slots.len()
        && nodes.vectors <= series.vectors
        && nodal.slots.iter().all(is_slot)
}
