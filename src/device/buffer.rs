//! Device memory, with blocking copies to and from the host.

use super::Device;
use crate::{Error, Result};
use bytemuck::Pod;
use opencl3::memory::{self, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};
use std::ptr::null_mut;

/// An array on the device.
pub struct Buffer<T> {
    memory: memory::Buffer<T>,
    len: usize,
    /// What keeps the host's memory alive, for a buffer that lies in it.
    owner: Option<Box<dyn Send + Sync>>,
}

impl<T: Pod> Buffer<T> {
    /// An array of zeros. OpenCL has no empty buffers, so it has at least one item.
    pub fn zeros(device: &Device, len: usize) -> Result<Self> {
        let mut buffer = Self::allocate(device, len, null_mut())?;
        buffer.clear(device)?;
        Ok(buffer)
    }

    pub fn from_slice(device: &Device, items: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(device, items.len(), null_mut())?;
        buffer.write(device, 0, items)?;
        Ok(buffer)
    }

    /// An array that a CPU device uses where it is. `write` and `read` of the same items then copy nothing.
    ///
    /// # Safety
    /// The items must stay in place while `owner` lives, and the buffer must outlive the commands that use it.
    pub unsafe fn in_place(device: &Device, items: &[T], owner: impl Send + Sync + 'static) -> Result<Self> {
        let place = if items.is_empty() { null_mut() } else { items.as_ptr().cast_mut() };
        let mut buffer = Self::allocate(device, items.len(), place)?;
        buffer.owner = Some(Box::new(owner));
        Ok(buffer)
    }

    fn allocate(device: &Device, len: usize, place: *mut T) -> Result<Self> {
        let (len, limit) = (len.max(1), device.info.max_allocation);
        let bytes = len * size_of::<T>();
        if bytes as u64 > limit {
            return Err(Error::Refused(format!(
                "a table of {bytes} bytes exceeds the largest buffer of {}, {limit} bytes; \
                 lower solver.order or loosen solver.tolerance",
                device.info.name
            )));
        }
        let flags = CL_MEM_READ_WRITE | if place.is_null() { 0 } else { CL_MEM_USE_HOST_PTR };
        // SAFETY: only `in_place` gives a place, and its caller vouches for it.
        let memory = unsafe { memory::Buffer::create(&device.context, flags, len, place.cast()) }?;
        Ok(Self { memory, len, owner: None })
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Queues the zeroing of every item.
    pub fn clear(&mut self, device: &Device) -> Result<()> {
        let bytes = self.bytes();
        // SAFETY: the range is the whole buffer, and OpenCL copies the pattern before it returns.
        unsafe { device.queue.enqueue_fill_buffer(&mut self.memory, &[T::zeroed()], 0, bytes, &[]) }?;
        Ok(())
    }

    pub fn write(&mut self, device: &Device, start: usize, items: &[T]) -> Result<()> {
        if !items.is_empty() {
            let offset = start * size_of::<T>();
            // SAFETY: the copy blocks, so `items` outlives it, and OpenCL checks the range.
            unsafe { device.queue.enqueue_write_buffer(&mut self.memory, CL_BLOCKING, offset, items, &[]) }?;
        }
        Ok(())
    }

    pub fn read(&self, device: &Device, start: usize, items: &mut [T]) -> Result<()> {
        if !items.is_empty() {
            let offset = start * size_of::<T>();
            // SAFETY: as in `write`.
            unsafe { device.queue.enqueue_read_buffer(&self.memory, CL_BLOCKING, offset, items, &[]) }?;
        }
        Ok(())
    }

    pub(super) fn handle(&self) -> cl_mem {
        self.memory.get()
    }
}
