//! The most flops per second that a device can do, with the instructions of its matrix kernel or, in single
//! precision, with plain multiply-adds.

use super::Device;
use super::buffer::Buffer;
use super::flavour::{Flavour, pool_options};
use super::launch::{Launch, Value, Work};
use crate::Result;
use crate::engine::peak::{CHAINS, best_rate};
use crate::math::real::Precision;

pub fn measure(device: &Device, precision: Precision) -> Result<f64> {
    let units = device.info.compute_units as usize;
    let sizes = |flavour| match flavour {
        _ if device.info.is_simulator() => (2, 0, 1, 16),
        Flavour::Vector(_) => (flavour.register_lanes(precision), 0, 16 * device.threads, 1 << 18),
        Flavour::Tensor(rows @ 1..) if precision == Precision::Double => (4, rows, 16 * units, 1 << 11),
        _ => (2, 0, 16 * units, 1 << 12),
    };
    let (flavour, program, _) = device.build(precision, |flavour| {
        let (lanes, rows, ..) = sizes(flavour);
        let source = [include_str!("kernels/pool.cl"), include_str!("kernels/peak.cl")].concat();
        (source, format!("{} -DLANES={lanes} -DMMA_ROWS={rows}", pool_options(precision, false)))
    })?;
    let (lanes, rows, groups, steps) = sizes(flavour);
    let work = Work { kernel: "peak", items: steps, groups: [groups, 1], local: [flavour.group_size(), 1] };
    let items = groups * flavour.group_size();
    let output = Value::Buffer(Buffer::<f64>::zeros(device, items * lanes)?.memory);
    // SAFETY: each work-item touches its own vector of the output.
    let launch = unsafe { Launch::new(&program, work, vec![output]) }?;
    // A warp's 32 lanes share an instruction of rows × 8 × 4 multiply-adds.
    let per_chain = if rows > 0 { rows } else { lanes };
    // SAFETY: the buffer is in the device's own memory.
    let run = || unsafe { launch.enqueue(device) }.and_then(|()| device.finish());
    best_rate((2 * items * steps * CHAINS * per_chain) as f64, run)
}
