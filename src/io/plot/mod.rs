//! Pictures of a slice through a field.

mod canvas;
mod figure;
mod scale;
mod slice;

pub use figure::draw;
pub use scale::ColourScale;
pub use slice::{Plane, Slice, View};
