//! Tests that run the `volx` program as users do, on real MPI ranks and PoCL.

mod accuracy;
mod clusters;
mod commands;
mod common;
mod control;
mod data;
mod devices;
mod equations;
mod exact;
mod exports;
mod faults;
mod files;
mod guides;
mod kernels;
mod library;
mod limits;
mod media;
mod precision;
mod promise;
mod regions;
mod results;
mod scattering;
mod sources;
