//! From a problem and a source to fields that keep the tolerance.

mod problem;
mod report;
mod solution;

pub use problem::{Problem, Settings};
pub use report::{Forecast, Report, Timings, WarmCalls};
pub use solution::{FieldShape, Leaf, Refusal, Solution, TargetPoints, forecast};
