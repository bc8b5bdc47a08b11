//! A kernel with its arguments and sizes, set once and queued many times.

use super::Device;
use super::buffer::Memory;
use crate::{Error, Result};
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use std::sync::Arc;

/// What a kernel is given.
pub enum Value {
    Number(usize),
    Real(f64),
    Buffer(Arc<Memory>),
}

/// Every kernel's first argument is its number of items of work, and none does anything for zero.
#[derive(Clone, Copy)]
pub struct Work {
    pub kernel: &'static str,
    pub items: usize,
    /// So many work-groups, of `local` work-items each.
    pub groups: [usize; 2],
    pub local: [usize; 2],
}

pub struct Launch {
    kernel: Kernel,
    pub work: Work,
    /// A kernel does not keep its buffers alive, so this does.
    _values: Vec<Value>,
}

impl Launch {
    /// `values` are the arguments after the first. OpenCL checks their number and their sizes.
    ///
    /// # Safety
    /// Given these values, the kernel must stay within its buffers.
    pub unsafe fn new(program: &Program, work: Work, values: Vec<Value>) -> Result<Self> {
        let kernel = Kernel::create(program, work.kernel)?;
        set_number(&kernel, 0, work.items)?;
        for (index, value) in (1..).zip(&values) {
            match value {
                Value::Number(number) => set_number(&kernel, index, *number)?,
                // SAFETY: OpenCL copies the value.
                Value::Real(real) => unsafe { kernel.set_arg(index, real) }?,
                // SAFETY: the handle is that of a buffer which this launch keeps.
                Value::Buffer(memory) => unsafe { kernel.set_arg(index, &memory.handle()) }?,
            }
        }
        Ok(Self { kernel, work, _values: values })
    }

    /// # Safety
    /// For buffers in the host's memory this is a command in the sense of `Buffer::in_place`, and the launch
    /// must live until it is done.
    pub unsafe fn enqueue(&self, device: &Device) -> Result<()> {
        log::trace!("kernel {} starts on {} items", self.work.kernel, self.work.items);
        // SAFETY: the caller's promise.
        unsafe { self.submit(device) }
    }

    unsafe fn submit(&self, device: &Device) -> Result<()> {
        let Work { groups, local, .. } = self.work;
        let (kernel, global) = (self.kernel.get(), [groups[0] * local[0], groups[1] * local[1]]);
        // SAFETY: both size arrays have two entries, and the callers of `new` and of this vouch for the rest.
        unsafe {
            device.queue.enqueue_nd_range_kernel(kernel, 2, std::ptr::null(), global.as_ptr(), local.as_ptr(), &[])
        }?;
        Ok(())
    }

    /// Launches with no work, since PoCL compiles a kernel only when it first runs.
    pub fn warm_up(&self, device: &Device) -> Result<()> {
        set_number(&self.kernel, 0, 0)?;
        // SAFETY: with no items the kernel touches no pool, and it is done when this returns.
        let queued = unsafe { self.submit(device) };
        device.finish().and(queued).and(set_number(&self.kernel, 0, self.work.items))
    }
}

fn set_number(kernel: &Kernel, index: u32, number: usize) -> Result<()> {
    let too_large = |_| Error::Refused(format!("a kernel cannot count to {number}; use more ranks"));
    // SAFETY: OpenCL copies the value, and refuses four bytes where the kernel takes a buffer.
    Ok(unsafe { kernel.set_arg(index, &u32::try_from(number).map_err(too_large)?) }?)
}
