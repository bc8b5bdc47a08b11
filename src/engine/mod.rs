//! The operator's steps, nearly all of them batched matrix products, and what runs them: the host's
//! threads, or a device behind the `Backend` trait.

mod aligned;
mod axis_pass;
mod backend;
mod basis;
mod block;
mod formula;
mod gauges;
mod host;
mod host_backend;
mod host_product;
mod level_transfer;
mod nodal;
mod pairs;
pub mod peak;
mod resident;
pub mod schedule;
mod singles;
mod step;
mod table;
#[cfg(test)]
pub mod tests;
mod transpose;
mod waves;

pub use aligned::{Aligned, Shared};
pub use axis_pass::Pass;
pub use backend::{
    Backend, CacheState, Compilation, DeviceArray, DeviceKind, Engine, Footprint, Staging, plain_staging,
};
pub use basis::{Basis, DeviceBasis, Factors, Induction};
pub use block::{Block, STRIP_ROWS};
pub use formula::{Extent, Formula, Projection, REGISTERS, Sampling, extent};
pub use gauges::Gauges;
pub use host::HostEngine;
pub use host_backend::HostBackend;
pub use level_transfer::LevelTransfer;
pub use nodal::{Nodal, NodalScratch};
pub use pairs::{Functions, PairSums, PairTerm, Places, Run, TASK_ITEMS};
pub use resident::{Courier, DeviceSeries, Interpolation};
pub use singles::Singles;
pub use step::{
    Direction, Flip, NONE, Operation, Pool, PoolShape, Pools, Product, Regroup, Step, Sum, pool_bytes, table_bytes,
};
pub use table::{Offset, Table};
pub use transpose::Transposer;
pub use waves::{DeviceWaves, Placing, WaveTerm, Waves};
