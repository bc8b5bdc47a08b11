//! Volume potentials u = G ∗ f by an adaptive, high-order fast multipole method.
//!
#![doc = include_str!("../docs/library.md")]
// Some of the core serves only the command line or a device.
#![cfg_attr(not(all(feature = "cli", feature = "mpi", feature = "opencl")), allow(dead_code, unused_imports))]

// The numerical core, which needs nothing but Rust.
mod adapt;
mod allocation;
mod answer;
mod boundary;
mod cache;
mod cell;
mod comm;
mod crystal;
mod curved;
mod engine;
mod environment;
mod error;
mod estimate;
mod fmm;
mod gridded;
mod iterate;
mod kernel;
mod krylov;
mod layers;
mod machine;
mod math;
mod media;
mod operator;
mod potential;
mod problem;
mod progress;
mod region;
mod scatter;
mod shutdown;
mod source;
mod staged;
mod sums;
mod surface;
mod tables;
mod thin;
mod tree;
mod walls;

// What stands behind the core's two traits, and the choice among it.
mod bind;
mod cluster;
#[cfg(feature = "opencl")]
mod opencl;

// What users meet.
mod api;
#[cfg(feature = "case")]
#[doc(hidden)]
pub mod bindings;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "case")]
mod io;

#[doc(hidden)]
pub use {allocation::Refusing, bind::prepare_environment};

pub use api::{Plan, Resources};
pub use boundary::End;
pub use cell::Cell;
pub use crystal::CellOperator;
pub use error::{Error, Result};
pub use gridded::{Grid, GridOperator};
pub use iterate::Limits;
pub use kernel::{Equation, Field};
pub use machine::{FarField, Machine};
pub use math::real::Precision;
#[cfg(feature = "mpi")]
pub use mpi;
pub use num_complex::Complex64;
pub use operator::{FieldShape, LinearMap, Operator, Value, Vector};
pub use problem::{Problem, Settings};
pub use region::{Point, Region};
pub use scatter::{Scattered, WaveField};
pub use source::{Interpolation, Sampling, Shapes};
pub use sums::BodyOperator;
