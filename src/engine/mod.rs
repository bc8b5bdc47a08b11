//! Runs the operator's steps, nearly all of them batched matrix products, on the host or the device.

mod aligned;
mod block;
mod device;
mod device_pool;
mod device_product;
mod flavour;
mod host;
mod host_product;
mod ladder;
pub mod peak;
mod schedule;
mod step;
mod table;
#[cfg(test)]
pub mod tests;

pub use aligned::Aligned;
pub use block::Block;
pub use device::DeviceEngine;
pub use flavour::Flavour;
pub use host::HostEngine;
pub use ladder::{Ladder, Pass};
pub use step::{Direction, NONE, Nodal, Operation, Pool, PoolShape, Pools, Product, Regroup, Step, Sum};
pub use table::{Offset, Table};
