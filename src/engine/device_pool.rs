//! A pool on the device, split into buffers no larger than the device allows.

use super::{HostEngine, Pool, PoolShape};
use crate::device::{Buffer, Device, Launch};
use crate::{Error, Result};
use std::ops::Range;

/// The buffers that a kernel takes for one pool. OpenCL lets a buffer hold at least a quarter of
/// the memory, and each of ours is at least half full.
pub const MOST_BUFFERS: usize = 8;

#[derive(Default)]
pub struct DevicePool {
    pub shape: PoolShape,
    /// Each buffer holds 2^`shift` vectors.
    shift: u32,
    buffers: Vec<Buffer<f64>>,
}

impl DevicePool {
    /// The base-2 logarithm of the vectors in one buffer.
    fn shift(device: &Device, shape: PoolShape) -> u32 {
        let fitting = device.info.max_allocation as usize / (shape.stride.max(1) * size_of::<f64>());
        if fitting >= shape.vectors { 31 } else { fitting.max(1).ilog2() }
    }

    /// How many buffers a pool needs.
    pub fn buffers(device: &Device, shape: PoolShape) -> usize {
        shape.vectors.div_ceil(1 << Self::shift(device, shape)).max(1)
    }

    /// A CPU device works in the host's pool.
    pub fn new(device: &Device, shape: PoolShape, host: &HostEngine, pool: Pool) -> Result<Self> {
        let (shift, count) = (Self::shift(device, shape), Self::buffers(device, shape));
        if count > MOST_BUFFERS {
            return Err(Error::Refused(format!(
                "an array of {} bytes does not fit in {MOST_BUFFERS} of the largest buffers of {}; use {} times the ranks",
                shape.len() * size_of::<f64>(),
                device.info.name,
                count.div_ceil(MOST_BUFFERS)
            )));
        }
        let buffer = |index: usize| {
            let span = shape.span(index << shift..shape.vectors.min((index + 1) << shift));
            match device.info.is_cpu() {
                // SAFETY: a pool is never resized, and the engine waits for its commands before it drops.
                true => unsafe { Buffer::in_place(device, &host.view(pool)[span], host.pools[pool].clone()) },
                false => Buffer::zeros(device, span.len()),
            }
        };
        Ok(Self { shape, shift, buffers: (0..count).map(buffer).collect::<Result<_>>()? })
    }

    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(Buffer::bytes).sum()
    }

    /// Appends the arguments of the kernels' `POOL` macro.
    pub fn bind(&self, mut launch: Launch, split: bool) -> Result<Launch> {
        for buffer in self.buffers.iter().cycle().take(if split { MOST_BUFFERS } else { 1 }) {
            launch = launch.buffer(buffer)?;
        }
        launch.number(self.shift as usize)?.number(self.shape.stride)
    }

    /// For `len` doubles from vector `first` on: each buffer, the start in it, and the part it holds.
    fn pieces(&self, first: usize, len: usize) -> Vec<(usize, usize, Range<usize>)> {
        let (capacity, start) = (self.shape.stride << self.shift, first * self.shape.stride);
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < len {
            let (buffer, offset) = ((start + done) / capacity, (start + done) % capacity);
            let end = len.min(done + capacity - offset);
            pieces.push((buffer, offset, done..end));
            done = end;
        }
        pieces
    }

    pub fn write(&mut self, device: &Device, first: usize, values: &[f64]) -> Result<()> {
        let mut pieces = self.pieces(first, values.len()).into_iter();
        pieces.try_for_each(|(buffer, offset, part)| self.buffers[buffer].write(device, offset, &values[part]))
    }

    pub fn read(&self, device: &Device, first: usize, values: &mut [f64]) -> Result<()> {
        let mut pieces = self.pieces(first, values.len()).into_iter();
        pieces.try_for_each(|(buffer, offset, part)| self.buffers[buffer].read(device, offset, &mut values[part]))
    }
}
