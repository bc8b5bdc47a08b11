//! Tests that run the `volx` program as users do, on real MPI ranks and PoCL.

mod accuracy;
mod commands;
mod common;
mod data;
mod devices;
mod equations;
mod exact;
mod exports;
mod faults;
mod guides;
mod kernels;
mod library;
mod limits;
mod results;
mod scattering;
