//! The operator f ↦ G ∗ f on a tree: planned once, applied many times, and evaluated at points.

mod boxes;
mod direct;
mod exterior;
mod far_steps;
mod halo;
mod levels;
mod long_range;
mod operator;
mod plan;
mod scheme;
mod spectrum;
mod steps;
#[cfg(test)]
mod tests;

pub use direct::Direct;
pub use exterior::add_exterior;
pub use long_range::LongRange;
pub use operator::{Coefficients, Operator, Phase, Placement};
pub use plan::Plan;
pub use scheme::Scheme;
