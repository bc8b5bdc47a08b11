//! Everything that touches OpenCL.

mod buffer;
mod discover;
mod info;
mod launch;
mod pocl;
mod program;
mod staging;

pub use buffer::Buffer;
pub use discover::Runtime;
pub use info::{DeviceInfo, DeviceType, PlatformInfo};
pub use launch::Launch;
pub use program::CacheState;
pub use staging::Staging;

use crate::Error;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError};
use std::sync::Arc;

/// A rank's one OpenCL device.
pub struct Device {
    /// Runs its commands in order.
    pub(crate) queue: CommandQueue,
    pub(crate) context: Context,
    pub(crate) info: DeviceInfo,
    workshop: Arc<pocl::Workshop>,
}

impl Device {
    /// Waits for the commands that are queued.
    pub fn finish(&self) -> crate::Result<()> {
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
        let hint = match error.0 {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY => {
                "; if memory ran out, `volx check` tells how much the job needs"
            }
            _ => "",
        };
        Self::Failed(format!("the OpenCL driver failed with {error} ({}){hint}", error.0))
    }
}

#[cfg(test)]
mod tests;
