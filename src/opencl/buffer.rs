//! Device memory, with blocking copies to and from the host.

use super::Device;
use super::launch::Value;
use crate::engine::Shared;
use crate::math::real::Precision;
use crate::{Error, Result};
use bytemuck::Pod;
use opencl3::command_queue::{CommandQueue, enqueue_copy_buffer, enqueue_read_buffer, enqueue_write_buffer};
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{self, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_mem, cl_mem_flags};
use std::marker::PhantomData;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

/// A buffer of any type, which lives while anything refers to it.
pub struct Memory {
    raw: memory::Buffer<u8>,
    bytes: usize,
    /// For a buffer that lies in the host's memory: the address there, and what keeps that alive.
    place: Option<(usize, Box<dyn Send + Sync>)>,
}

impl Memory {
    pub fn handle(&self) -> cl_mem {
        self.raw.get()
    }
}

/// An array on the device, which its clones share.
#[derive(Clone)]
pub struct Buffer<T> {
    pub memory: Arc<Memory>,
    items: PhantomData<T>,
}

impl Device {
    /// The bytes of a buffer of `len` items, or a refusal if the device has none so large.
    /// OpenCL has no empty buffers, so each has at least one item.
    pub(super) fn buffer_bytes<T>(&self, len: usize) -> Result<usize> {
        let (bytes, limit) = (len.max(1) * size_of::<T>(), self.info.max_allocation);
        if bytes as u64 > limit {
            return Err(Error::Refused(format!(
                "an array of {bytes} bytes exceeds the largest buffer of {}, {limit} bytes; \
                 lower solver.order, loosen solver.tolerance, or use --device host",
                self.info.name
            )));
        }
        Ok(bytes)
    }
}

impl<T: Pod> Buffer<T> {
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let mut memory = create::<T>(device, len, CL_MEM_READ_WRITE)?;
        // SAFETY: the range is the whole buffer, and OpenCL copies the pattern before it returns.
        unsafe {
            let pattern = [T::zeroed()];
            device.queue.enqueue_fill_buffer(&mut memory.raw, bytemuck::cast_slice(&pattern), 0, memory.bytes, &[])
        }?;
        Ok(Self::new(memory))
    }

    /// One that is written before it is read.
    pub fn unset(device: &Device, len: usize) -> Result<Self> {
        create::<T>(device, len, CL_MEM_READ_WRITE).map(Self::new)
    }

    pub fn from_slice(device: &Device, items: &[T]) -> Result<Self> {
        let mut buffer = Self::unset(device, items.len())?;
        buffer.write(device, 0, items)?;
        Ok(buffer)
    }

    fn new(memory: Memory) -> Self {
        Self { memory: Arc::new(memory), items: PhantomData }
    }

    /// As a kernel's argument.
    pub fn value(&self) -> Value {
        Value::Buffer(self.memory.clone())
    }

    pub fn bytes(&self) -> usize {
        self.memory.bytes
    }

    /// For a buffer in the device's own memory.
    pub fn write(&mut self, device: &Device, start: usize, items: &[T]) -> Result<()> {
        self.write_on(&device.queue, start, items)
    }

    pub fn write_on(&mut self, queue: &CommandQueue, start: usize, items: &[T]) -> Result<()> {
        assert!(self.memory.place.is_none(), "a buffer in the host's memory is written there");
        if !items.is_empty() {
            let (queue, buffer, offset) = (queue.get(), self.memory.handle(), start * size_of::<T>());
            let (bytes, from) = (size_of_val(items), items.as_ptr().cast());
            // SAFETY: the copy blocks, so `items` outlives it, and OpenCL checks the range.
            release(unsafe { enqueue_write_buffer(queue, buffer, CL_BLOCKING, offset, bytes, from, 0, null()) })?;
        }
        Ok(())
    }

    /// For a buffer in the device's own memory.
    pub fn read(&self, device: &Device, start: usize, items: &mut [T]) -> Result<()> {
        self.read_on(&device.queue, start, items)
    }

    pub fn read_on(&self, queue: &CommandQueue, start: usize, items: &mut [T]) -> Result<()> {
        assert!(self.memory.place.is_none(), "a buffer in the host's memory is read there");
        if !items.is_empty() {
            let (queue, buffer, offset) = (queue.get(), self.memory.handle(), start * size_of::<T>());
            let (bytes, to) = (size_of_val(items), items.as_mut_ptr().cast());
            // SAFETY: as in `write`.
            release(unsafe { enqueue_read_buffer(queue, buffer, CL_BLOCKING, offset, bytes, to, 0, null()) })?;
        }
        Ok(())
    }

    /// Queues a copy of all of it into another buffer, from that one's item `start` on.
    pub fn copy_to(&self, device: &Device, other: &Self, start: usize) -> Result<()> {
        assert!(self.memory.place.is_none() && other.memory.place.is_none(), "both are in the device's own memory");
        let (queue, [from, to]) = (device.queue.get(), [self, other].map(|buffer| buffer.memory.handle()));
        // SAFETY: OpenCL checks the range, and keeps a queued command's buffers.
        release(unsafe { enqueue_copy_buffer(queue, from, to, 0, start * size_of::<T>(), self.bytes(), 0, null()) })
    }
}

impl Buffer<f64> {
    /// Values that a CPU device reads where they are, which saves a copy and keeps their huge pages.
    pub fn constant_in_place(device: &Device, values: &Shared, precision: Precision) -> Result<Self> {
        // SAFETY: shared values never move or change, and kernels may only read this buffer.
        unsafe { Self::over(device, NonNull::from(values.words(precision)), CL_MEM_READ_ONLY, values.clone()) }
    }

    /// Values that a CPU device reads and writes where they are.
    ///
    /// # Safety
    /// `values` must be valid for writes while `owner` lives. While a command uses the buffer, no reference
    /// to them may live if the command writes, and no `&mut` if it reads.
    pub unsafe fn in_place(device: &Device, values: NonNull<[f64]>, owner: impl Send + Sync + 'static) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::over(device, values, CL_MEM_READ_WRITE, owner) }
    }

    unsafe fn over(
        device: &Device,
        values: NonNull<[f64]>,
        access: cl_mem_flags,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        if values.is_empty() {
            return Self::zeros(device, 0);
        }
        let (bytes, start) = (device.buffer_bytes::<f64>(values.len())?, values.cast::<u8>().as_ptr());
        // SAFETY: the owner keeps these bytes in place for as long as the buffer lives.
        let raw =
            unsafe { memory::Buffer::create(&device.context, access | CL_MEM_USE_HOST_PTR, bytes, start.cast()) }?;
        Ok(Self::new(Memory { raw, bytes, place: Some((start.expose_provenance(), Box::new(owner))) }))
    }

    /// OpenCL lets a driver keep a copy of a buffer that is in place. This queues the command that brings the
    /// device's copy, or else the host's, up to date. A driver that keeps none moves nothing.
    ///
    /// # Safety
    /// It is a command that reads the host's values, or writes them, in the sense of `in_place`.
    pub unsafe fn synchronize(&self, device: &Device, to_device: bool) -> Result<()> {
        let Some((address, _)) = self.memory.place else { return Ok(()) };
        let (queue, buffer, bytes) = (device.queue.get(), self.memory.handle(), self.bytes());
        let place = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: the range is the buffer's own place, and the caller vouches for the access.
        release(unsafe {
            match to_device {
                true => enqueue_write_buffer(queue, buffer, CL_NON_BLOCKING, 0, bytes, place, 0, null()),
                false => enqueue_read_buffer(queue, buffer, CL_NON_BLOCKING, 0, bytes, place, 0, null()),
            }
        })
    }
}

fn create<T>(device: &Device, len: usize, flags: cl_mem_flags) -> Result<Memory> {
    let bytes = device.buffer_bytes::<T>(len)?;
    // SAFETY: there is no host pointer.
    let raw = unsafe { memory::Buffer::create(&device.context, flags, bytes, null_mut()) }?;
    Ok(Memory { raw, bytes, place: None })
}

/// Lets go of a command's event.
fn release(queued: std::result::Result<opencl3::types::cl_event, i32>) -> Result<()> {
    drop(Event::new(queued.map_err(ClError)?));
    Ok(())
}
