//! The HDF5 result file.

mod array;
mod quantity;
mod queue;
mod read;
mod resample;
mod stream;
mod write;

use super::provenance::FORMAT_VERSION;
pub use array::{Array, pieces, width};
pub use quantity::{Quantity, column_names};
pub use read::{ResultFile, StoredTargets, StoredTree};
pub use resample::resample;
pub use stream::{store_pattern, store_targets, store_tree, store_volume};
pub use write::{Hdf5Output, ResultWriter};

/// The group that holds a scattering problem's far-field pattern.
const FAR_FIELD: &str = "far-field";

/// The most doubles that one rank holds of a field that is passing to or from a file.
pub const PIECE: usize = 1 << 19;

/// The system's own words if HDF5 quotes them among its descriptors and addresses, else HDF5's.
fn cause(error: &hdf5::Error) -> String {
    let text = error.to_string();
    let quoted = text.split_once("error message = '").and_then(|(_, rest)| rest.split_once('\''));
    quoted.map_or(text.as_str(), |(words, _)| words).to_owned()
}
