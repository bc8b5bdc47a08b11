//! How large the errors of a solve are. Nothing here changes a tree or a table.
//!
//! An *excess* is an error over the error that the tolerance allows, so that one is just acceptable.

mod demand;
mod field;
mod focus;
mod held;
mod leaf_field;
mod leaf_source;
mod on_device;
mod probes;
mod sampler;
mod sampling;
mod solved;
mod source;
mod targets;

pub use demand::Demand;
pub use field::FieldEstimate;
pub use focus::{Focus, reaching};
pub use leaf_source::{Allowance, LeafSource, Sensitivity};
pub use probes::Probes;
pub use sampler::Sampler;
pub use solved::Solved;
pub use source::{SOURCE_SHARE, SourceEstimate};
pub use targets::{CROWD, TARGETS_AT_ONCE};
