//! The library's public face. The `volx` command builds its plans here too.

mod densities;
mod plan;
mod setup;
mod value;

pub use plan::Plan;
pub use setup::Resources;
pub use value::Value;
