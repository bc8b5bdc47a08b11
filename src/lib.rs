//! Volume potentials u = G ∗ f by an adaptive, high-order fast multipole method.
//!
#![doc = include_str!("../docs/library.md")]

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

mod scatter;

mod api;

mod io;

#[doc(hidden)]
pub mod cli;

pub use api::{Plan, Resources, Value};
pub use error::{Error, Result};
pub use kernel::{Equation, Field};
pub use machine::{FarField, Machine};
pub use mpi;
pub use num_complex::Complex64;
pub use region::{Point, Region};
pub use solve::{Problem, Settings};
