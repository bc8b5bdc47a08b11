//! The precomputed operators between boxes, and their cache.

mod assemble;
pub mod far;
mod ladder;
pub mod near;
mod store;
#[cfg(test)]
mod tests;

pub use ladder::Ladder;
pub use store::{Bundle, Recipe, Store};
