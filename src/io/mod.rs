//! Case files, data files and results.

pub mod backend;
pub mod data;
