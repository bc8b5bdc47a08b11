//! The precomputed operators between boxes, and their cache.

mod assemble;
mod basis;
mod family;
pub mod far;
pub mod ladder;
pub mod near;
mod orbit;
mod store;
#[cfg(test)]
mod tests;

pub use store::{Bundle, LEAF_DECAY, Recipe, Store};
