//! Case files, data files and results.

pub mod data;
