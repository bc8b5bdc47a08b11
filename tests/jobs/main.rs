//! Tests that run the `volx` program as users do, on real MPI ranks and PoCL.

mod common;
