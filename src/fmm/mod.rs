//! The operator f ↦ G ∗ f on a tree: planned once, applied many times, and evaluated at points.

mod border;
mod box_steps;
mod boxes;
mod coefficients;
mod direct;
mod exterior;
mod family_steps;
mod far_steps;
mod halo;
mod ladder_steps;
mod levels;
mod link_halo;
mod links;
mod long_range;
mod near_steps;
mod operator;
mod placement;
mod plan;
mod profile;
mod scheme;
mod spectrum;
mod steps;
#[cfg(test)]
mod tests;
mod worth;

pub use coefficients::Coefficients;
pub use direct::Direct;
pub use exterior::add_exterior;
pub use long_range::LongRange;
pub use operator::Operator;
pub use placement::Placement;
pub use plan::Plan;
pub use profile::Phase;
pub use scheme::Scheme;
