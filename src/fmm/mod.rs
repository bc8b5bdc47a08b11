//! The fast multipole method on a tree: listed once as steps, run many times, and evaluated at points.
//!
//! `docs/method.md` has the formulas and a glossary. A [`Program`] is the list of steps, and an [`Executor`] runs it.

mod adjoint;
mod border;
mod box_steps;
mod boxes;
mod coefficients;
mod columns;
mod direct;
mod directional;
mod executor;
mod exterior;
mod family_steps;
mod far_steps;
mod halo;
mod levels;
mod long_range;
mod mirror_steps;
mod near_steps;
mod placement;
mod profile;
mod program;
mod reference;
mod scheme;
mod slots;
mod smooth_steps;
mod spectrum;
mod spread;
mod steps;
#[cfg(test)]
mod tests;
mod transfer_steps;
mod wave_axis;
mod worth;

pub use adjoint::transposed_stages;
pub use coefficients::Coefficients;
pub use direct::Direct;
pub use executor::{Executor, Mirror, unit_for};
pub use exterior::add_exterior;
pub use long_range::LongRange;
pub use placement::{COEFFICIENTS, Placement, keeps_leaves_on_device, keeps_pools_on_device, widened};
pub use profile::{Phase, Profile};
pub use program::{Program, Stage};
pub use reference::Reference;
pub use scheme::Scheme;
pub use spread::INTEGRATED;
