//! A pool on the device, split into buffers no larger than the device allows.

use super::Device;
use super::buffer::Buffer;
use super::launch::Value;
use crate::engine::{HostEngine, Pool, PoolShape};
use crate::{Error, Result};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

/// The buffers that a kernel takes for one pool. OpenCL lets a buffer hold at least a quarter of
/// the memory, and each of ours is at least half full.
pub const MOST_BUFFERS: usize = 8;

#[derive(Clone, Default)]
pub struct DevicePool {
    shape: PoolShape,
    /// Each buffer holds 2^`shift` vectors.
    shift: u32,
    pub buffers: Vec<Buffer<f64>>,
}

impl DevicePool {
    /// The base-2 logarithm of the vectors in one buffer.
    fn shift(device: &Device, shape: PoolShape) -> u32 {
        let fitting = device.info.max_allocation as usize / (shape.stride.max(1) * shape.precision.bytes());
        if fitting >= shape.vectors { 31 } else { fitting.max(1).ilog2() }
    }

    /// The words of the pool in each buffer, or a refusal if it does not fit in them.
    pub fn spans(device: &Device, shape: PoolShape) -> Result<Vec<Range<usize>>> {
        let shift = Self::shift(device, shape);
        let count = shape.vectors.div_ceil(1 << shift).max(1);
        let span = |index: usize| shape.words(index << shift)..shape.words(shape.vectors.min((index + 1) << shift));
        device.buffer_bytes::<f64>(span(0).len())?;
        if count > MOST_BUFFERS {
            return Err(Error::Refused(format!(
                "an array of {} bytes does not fit in {MOST_BUFFERS} of the largest buffers of {}; use {} times the ranks",
                shape.len() * shape.precision.bytes(),
                device.info.name,
                count.div_ceil(MOST_BUFFERS)
            )));
        }
        Ok((0..count).map(span).collect())
    }

    /// A CPU device works in the host's pool.
    pub fn new(device: &Device, shape: PoolShape, host: &Arc<HostEngine>, pool: Pool) -> Result<Self> {
        if !device.info.is_cpu() {
            return Self::zeros(device, shape);
        }
        Self::of_buffers(device, shape, |span| {
            let whole = host.view(pool).raw();
            assert!(span.end <= whole.len(), "the host's pool is smaller than the device's");
            // SAFETY: the span is within the pool, which is never resized, and the engine holds the pool's
            // lock while a command uses it.
            unsafe {
                let part = NonNull::slice_from_raw_parts(whole.cast::<f64>().add(span.start), span.len());
                Buffer::in_place(device, part, host.clone())
            }
        })
    }

    /// In the device's own memory.
    pub fn zeros(device: &Device, shape: PoolShape) -> Result<Self> {
        Self::of_buffers(device, shape, |span| Buffer::zeros(device, span.len()))
    }

    fn of_buffers(
        device: &Device,
        shape: PoolShape,
        buffer: impl Fn(Range<usize>) -> Result<Buffer<f64>>,
    ) -> Result<Self> {
        let buffers = Self::spans(device, shape)?.into_iter().map(buffer).collect::<Result<_>>()?;
        Ok(Self { shape, shift: Self::shift(device, shape), buffers })
    }

    pub fn shape(&self) -> PoolShape {
        self.shape
    }

    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(Buffer::bytes).sum()
    }

    /// The arguments of the kernels' `POOL` macro.
    pub fn values(&self, split: bool) -> impl Iterator<Item = Value> {
        let buffers = self.buffers.iter().cycle().take(if split { MOST_BUFFERS } else { 1 });
        let numbers = [self.shift as usize, self.shape.stride].map(Value::Number);
        buffers.map(|buffer| Value::Buffer(buffer.memory.clone())).chain(numbers)
    }

    /// Whether each run of so many vectors lies in one buffer.
    pub fn keeps_together(&self, vectors: usize) -> bool {
        (1usize << self.shift).is_multiple_of(vectors)
    }

    /// For `len` words from word `start` on: each buffer, the start in it, and the part it holds.
    pub fn pieces(&self, start: usize, len: usize) -> Vec<(usize, usize, Range<usize>)> {
        let (capacity, mut pieces, mut done) = (self.shape.words(1) << self.shift, Vec::new(), 0);
        while done < len {
            let (buffer, offset) = ((start + done) / capacity, (start + done) % capacity);
            let end = len.min(done + capacity - offset);
            pieces.push((buffer, offset, done..end));
            done = end;
        }
        pieces
    }

    pub fn write(&mut self, device: &Device, first: usize, values: &[f64]) -> Result<()> {
        let mut pieces = self.pieces(self.shape.words(first), values.len()).into_iter();
        pieces.try_for_each(|(buffer, offset, part)| self.buffers[buffer].write(device, offset, &values[part]))
    }

    pub fn read(&self, device: &Device, first: usize, values: &mut [f64]) -> Result<()> {
        let mut pieces = self.pieces(self.shape.words(first), values.len()).into_iter();
        pieces.try_for_each(|(buffer, offset, part)| self.buffers[buffer].read(device, offset, &mut values[part]))
    }
}
