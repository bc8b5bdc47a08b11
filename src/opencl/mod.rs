//! Everything that touches OpenCL: finding devices, and running the core's steps on one.

mod address;
mod backend;
mod basis;
mod buffer;
mod calls;
mod courier;
mod discover;
mod engine;
mod flavour;
mod formula;
mod info;
mod launch;
mod listing;
mod nodal;
mod pairs;
mod peak;
mod pocl;
mod pool;
mod product;
mod program;
mod relay;
mod select;
mod series;
mod staging;
mod tables;
mod tensor;
mod variables;
mod waves;

pub use discover::Runtime;
pub use info::DeviceInfo;
pub use listing::Listing;
pub use select::select;
pub use variables::prepare_environment;

use crate::Error;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::SubDevice;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A rank's one OpenCL device.
pub struct Device {
    relay: relay::Relay,
    series_programs: series::Programs,
    /// Runs its commands in order.
    queue: Arc<CommandQueue>,
    context: Context,
    pub info: DeviceInfo,
    /// The rank's threads, which a CPU device has as many of.
    threads: usize,
    /// Whether the tensor kernel has failed to build.
    lacks_tensor: AtomicBool,
    /// Oclgrind is not safe for calls from several threads at once, as OpenCL says a driver must be.
    turn: Mutex<()>,
    pocl_folder: Option<Arc<pocl::Folder>>,
    /// The part of a CPU that the context is on. It must outlive the context.
    _part: Option<SubDevice>,
}

/// A queue that runs its commands in order, by the OpenCL 1.2 call, which every driver has.
#[allow(deprecated)]
fn new_queue(context: &Context) -> Result<CommandQueue, ClError> {
    CommandQueue::create_default(context, 0)
}

impl Device {
    /// To be held over calls that other threads may make at the same time.
    fn take_turn(&self) -> Option<MutexGuard<'_, ()>> {
        self.info.is_simulator().then(|| self.turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Waits for the commands that are queued.
    fn finish(&self) -> crate::Result<()> {
        let _turn = self.take_turn();
        Ok(self.queue.finish()?)
    }
}

impl Drop for Device {
    /// Commands in flight may still need PoCL's folder.
    fn drop(&mut self) {
        let _ = self.queue.finish();
    }
}

impl From<ClError> for Error {
    fn from(error: ClError) -> Self {
        let message = format!("the OpenCL driver failed with {error} ({})", error.0);
        let hint = "`volx check` tells how much memory the job needs";
        match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => Self::Refused(format!("{message}; {hint}")),
            CL_OUT_OF_RESOURCES => Self::Failed(format!("{message}; in case memory ran out, {hint}")),
            _ => Self::Failed(message),
        }
    }
}

#[cfg(test)]
mod tests;
