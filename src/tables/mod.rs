//! The precomputed operators between boxes, and their cache.

mod assemble;
mod basis;
mod blocks;
mod bundle;
mod children;
mod coarse;
mod factored;
mod family;
pub mod far;
pub mod level_transfer;
pub mod near;
mod orbit;
mod permutation;
mod recipe;
mod split;
mod staircase;
mod store;
mod swap;
#[cfg(test)]
mod tests;

pub use bundle::{Bases, Bundle, Coupling, LEAF_DECAY};
pub use coarse::Coarse;
pub use factored::Factored;
pub use permutation::Permutation;
pub use recipe::{Interaction, Recipe, simplest_near, tolerance_class};
pub use store::Store;
