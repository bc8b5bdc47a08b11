//! Tests that run the `volx` program as users do, on real MPI ranks and PoCL.

mod commands;
mod common;
mod data;
mod devices;
mod exports;
mod faults;
mod guides;
mod kernels;
mod library;
mod limits;
mod results;
mod scattering;
