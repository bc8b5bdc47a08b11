//! A kernel with its arguments and sizes, set once and queued many times.

use super::{Buffer, Device};
use crate::Result;
use bytemuck::Pod;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

/// Every kernel's first argument is its number of items of work, and none does anything for zero.
/// Whoever holds a launch must keep its buffers alive.
pub struct Launch {
    kernel: Kernel,
    pub name: &'static str,
    items: u32,
    arguments: u32,
    global: [usize; 2],
    local: [usize; 2],
}

impl Launch {
    /// `groups` work-groups of `local` work-items.
    pub fn new(
        program: &Program,
        name: &'static str,
        items: usize,
        groups: [usize; 2],
        local: [usize; 2],
    ) -> Result<Self> {
        let global = [groups[0] * local[0], groups[1] * local[1]];
        let kernel = Kernel::create(program, name)?;
        Self { kernel, name, items: items as u32, arguments: 0, global, local }.number(items)
    }

    pub fn number(self, value: usize) -> Result<Self> {
        self.argument(&(value as u32))
    }

    pub fn buffer<T: Pod>(self, buffer: &Buffer<T>) -> Result<Self> {
        self.argument(&buffer.handle())
    }

    fn argument<T>(mut self, value: &T) -> Result<Self> {
        // SAFETY: OpenCL copies the value, and checks its size against the kernel's signature.
        unsafe { self.kernel.set_arg(self.arguments, value) }?;
        self.arguments += 1;
        Ok(self)
    }

    pub fn enqueue(&self, device: &Device) -> Result<()> {
        let (kernel, offset) = (self.kernel.get(), std::ptr::null());
        let (global, local) = (self.global.as_ptr(), self.local.as_ptr());
        // SAFETY: both size arrays have two entries, and the suite checks the kernels' accesses.
        unsafe { device.queue.enqueue_nd_range_kernel(kernel, 2, offset, global, local, &[]) }?;
        Ok(())
    }

    /// Launches with no work, since PoCL compiles a kernel only when it first runs.
    pub fn warm_up(&self, device: &Device) -> Result<()> {
        // SAFETY: the first argument is a uint.
        unsafe { self.kernel.set_arg(0, &0u32) }?;
        self.enqueue(device)?;
        // SAFETY: as above.
        unsafe { self.kernel.set_arg(0, &self.items) }?;
        device.finish()
    }
}
