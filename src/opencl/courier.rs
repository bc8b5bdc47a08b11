//! Ghosts cross the bus on queues of their own, one each way, while the device computes.
//!
//! OpenCL does not let one queue write a buffer while another uses it, so what comes in waits in buffers of its own.

use super::Device;
use super::buffer::Buffer;
use super::pool::DevicePool;
use crate::Result;
use crate::engine::{Courier, Pool, Pools};
use opencl3::command_queue::CommandQueue;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

/// A pool, one of its buffers, and a word of that.
type Place = (Pool, usize, usize);

pub struct Bus {
    outward: CommandQueue,
    inward: CommandQueue,
    inbox: Mutex<FxHashMap<Place, Buffer<f64>>>,
    pools: Pools<DevicePool>,
    device: Arc<Device>,
}

impl Bus {
    /// The pools must lie in the device's own memory.
    pub fn new(device: &Arc<Device>, pools: &Pools<DevicePool>) -> Result<Self> {
        let queue = || super::new_queue(&device.context);
        Ok(Self {
            outward: queue()?,
            inward: queue()?,
            inbox: Mutex::default(),
            pools: pools.clone(),
            device: device.clone(),
        })
    }
}

impl Courier for Bus {
    fn fetch(&self, pool: Pool, start: usize, words: &mut [f64]) -> Result<()> {
        let _turn = self.device.take_turn();
        let mut pieces = self.pools[pool].pieces(start, words.len()).into_iter();
        pieces.try_for_each(|(buffer, offset, part)| {
            self.pools[pool].buffers[buffer].read_on(&self.outward, offset, &mut words[part])
        })
    }

    fn hold(&self, pool: Pool, start: usize, words: &[f64]) -> Result<()> {
        let _turn = self.device.take_turn();
        let mut inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        for (buffer, offset, part) in self.pools[pool].pieces(start, words.len()) {
            let waiting = match inbox.entry((pool, buffer, offset)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Buffer::unset(&self.device, part.len())?),
            };
            waiting.write_on(&self.inward, 0, &words[part])?;
        }
        Ok(())
    }

    fn deliver(&self) -> Result<()> {
        self.inward.finish()?;
        let inbox = self.inbox.lock().unwrap_or_else(PoisonError::into_inner);
        inbox.iter().try_for_each(|(&(pool, buffer, offset), waiting)| {
            waiting.copy_to(&self.device, &self.pools[pool].buffers[buffer], offset)
        })
    }
}
