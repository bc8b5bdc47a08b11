//! What one rank computes with: its communicator, device and threads.

mod bind;
mod census;
mod choice;
mod host;
mod listing;
mod record;
mod request;
mod select;
mod threads;

pub use choice::Selector;
pub use host::{parse_ranges, release_freed_memory, resident_bytes};
pub use listing::Listing;
pub use record::RankRecord;
pub use request::{Backend, DeviceKeys, FarField, Group, Request};

use crate::comm::Comm;
use crate::device::Device;
use crate::{Error, Result};
use bind::Seat;
use census::Census;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// One rank's communicator, OpenCL device and threads.
pub struct Machine {
    pub(crate) comm: Comm,
    pub(crate) device: Device,
    /// Runs all of the rank's work on the host.
    pub(crate) pool: ThreadPool,
    pub(crate) threads: usize,
    pub(crate) far_field: FarField,
    /// The rank's share of the work, or `None` on every rank if that is to be measured.
    pub(crate) weight: Option<f64>,
    /// Whether any rank's device was left to `auto`.
    pub(crate) is_auto: bool,
    /// Every rank's provenance.
    pub(crate) records: Vec<RankRecord>,
    /// The whole job's warnings, which have been logged.
    pub(crate) warnings: Vec<String>,
    /// The rank's even share of its node's memory, in bytes.
    pub(crate) host_memory: u64,
    /// The rank's even share of its device's memory, in bytes.
    pub(crate) device_memory: u64,
}

impl Machine {
    /// Gives each rank its device and threads, and logs them. Collective: all ranks get any error.
    pub(crate) fn bind(comm: Comm, request: &Request) -> Result<Self> {
        let node = comm.node();
        let pyopencl_ctx = std::env::var("PYOPENCL_CTX").ok();
        let wish = comm.agree(request.wish(node.rank(), pyopencl_ctx.as_deref()))?;
        let (device, binding) = comm.agree(Seat::find(comm.rank(), &node, &wish).bind(&wish))?;
        let bindings = comm.all_gather_value(&binding);
        let Census { records, warnings } = Census::take(&bindings)?;
        if comm.rank() == 0 {
            record::summary(&records).iter().for_each(|line| log::info!("{line}"));
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
        }
        let own = &records[comm.rank()];
        let on_device = records.iter().filter(|other| other.device_identity == own.device_identity);
        comm.agree(crate::cache::capacity())?;
        Ok(Self {
            pool: comm.agree(start_pool(own.threads))?,
            threads: own.threads,
            far_field: wish.far_field,
            weight: wish.weight,
            is_auto: bindings.iter().any(|binding| binding.is_auto),
            host_memory: comm.agree(host::memory_share(node.size()))?,
            device_memory: device.info.global_memory / on_device.count() as u64,
            comm,
            device,
            records,
            warnings,
        })
    }
}

fn start_pool(threads: usize) -> Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("host-{n}"));
    builder.build().map_err(|error| Error::Failed(format!("cannot start {threads} threads: {error}")))
}

#[cfg(test)]
mod tests;
