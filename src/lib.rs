//! Volume potentials u = G ∗ f by an adaptive, high-order fast multipole method.

mod error;

mod math;

mod region;

mod progress;

mod environment;

mod shutdown;

mod cache;

mod comm;

mod device;

mod machine;

mod kernel;

mod source;

mod tree;

mod engine;

mod tables;

mod fmm;

mod solve;

mod io;

#[doc(hidden)]
pub mod cli;

pub use error::{Error, Result};
