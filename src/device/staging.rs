//! Host memory for values on their way to or from the device.

use super::Device;
use crate::Result;
use opencl3::memory::{self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;

/// A GPU copies several times faster from memory that its driver has pinned.
pub struct Staging<'a>(Kind<'a>);

enum Kind<'a> {
    Plain(Vec<f64>),
    Pinned { device: &'a Device, memory: memory::Buffer<f64>, values: *mut [f64] },
}

impl<'a> Staging<'a> {
    /// An array of zeros.
    pub fn new(device: &'a Device, len: usize) -> Result<Self> {
        let bytes = len * size_of::<f64>();
        if !device.info.is_gpu() || !(1..=device.info.max_allocation).contains(&(bytes as u64)) {
            return Ok(Self(Kind::Plain(vec![0.0; len])));
        }
        let (mut start, access): (cl_mem, _) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: there is no host pointer, and the map blocks until all of the buffer may be written.
        let memory = unsafe {
            let memory = memory::Buffer::create(&device.context, CL_MEM_ALLOC_HOST_PTR, len, null_mut())?;
            device.queue.enqueue_map_buffer(&memory, CL_BLOCKING, access, 0, bytes, &mut start, &[])?;
            start.cast::<f64>().write_bytes(0, len);
            memory
        };
        Ok(Self(Kind::Pinned { device, memory, values: std::ptr::slice_from_raw_parts_mut(start.cast(), len) }))
    }
}

impl Deref for Staging<'_> {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        match &self.0 {
            Kind::Plain(values) => values,
            // SAFETY: the buffer stays mapped until it is dropped, and no kernel is given it.
            Kind::Pinned { values, .. } => unsafe { &**values },
        }
    }
}

impl DerefMut for Staging<'_> {
    fn deref_mut(&mut self) -> &mut [f64] {
        match &mut self.0 {
            Kind::Plain(values) => values,
            // SAFETY: as in `deref`.
            Kind::Pinned { values, .. } => unsafe { &mut **values },
        }
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Kind::Pinned { device, memory, values } = &self.0 {
            // SAFETY: this is the pointer that the map gave, and nothing borrows it any more.
            let _ = unsafe { device.queue.enqueue_unmap_mem_object(memory.get(), values.cast(), &[]) };
        }
    }
}
