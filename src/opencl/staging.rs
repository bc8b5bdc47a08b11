//! Host memory that the driver has pinned, from which a GPU copies several times faster.

use super::Device;
use crate::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::memory::{self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};
use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;
use std::sync::Arc;

pub struct Pinned {
    memory: memory::Buffer<f64>,
    values: *mut [f64],
    queue: Arc<CommandQueue>,
}

// SAFETY: it owns the mapped values as a `Vec` owns its own, and any thread may unmap them.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// An array of zeros, which must not be empty.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let (mut start, access): (cl_mem, _) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: there is no host pointer, and the map blocks until all of the buffer may be written.
        let memory = unsafe {
            let memory = memory::Buffer::create(&device.context, CL_MEM_ALLOC_HOST_PTR, len, null_mut())?;
            device.queue.enqueue_map_buffer(
                &memory,
                CL_BLOCKING,
                access,
                0,
                len * size_of::<f64>(),
                &mut start,
                &[],
            )?;
            start.cast::<f64>().write_bytes(0, len);
            memory
        };
        Ok(Self { memory, values: std::ptr::slice_from_raw_parts_mut(start.cast(), len), queue: device.queue.clone() })
    }
}

impl Deref for Pinned {
    type Target = [f64];
    fn deref(&self) -> &[f64] {
        // SAFETY: the buffer stays mapped until it is dropped, and no kernel is given it.
        unsafe { &*self.values }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [f64] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.values }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: this is the pointer that the map gave, and nothing borrows it any more.
        let _ = unsafe { self.queue.enqueue_unmap_mem_object(self.memory.get(), self.values.cast(), &[]) };
    }
}
