//! Tests that run the `volx` program as users do, on real MPI ranks and PoCL.

mod commands;
mod common;
mod data;
mod exports;
mod guides;
mod library;
mod results;
mod scattering;
