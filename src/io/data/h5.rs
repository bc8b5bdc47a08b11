//! Datasets and trees in HDF5 files.

use super::file::{self, fault};
use crate::math::legendre::GaussRule;
use crate::region::Region;
use crate::source::{Array, ArrayHeader};
use crate::{Error, Result};
use hdf5::dataset::Layout;
use hdf5::types::TypeDescriptor;
use hdf5::{Hyperslab, SliceOrIndex};
use ndarray::{ArrayD, Axis};
use num_complex::Complex64;
use std::ops::Range;
use std::path::{Path, PathBuf};

const MOST_LEAVES: usize = 1 << 24;
const MOST_ORDER: usize = 64;
/// The datasets that a message lists, and the depth to which it looks for them.
const MOST_LISTED: usize = 12;
/// gzip packs at most about 1000 bytes into one, so past this most chunks were never written.
const MOST_VALUES_PER_STORED_BYTE: u64 = 4096;
/// A dataset with fewer values is quick to read however sparse it is.
const FEW_VALUES: u64 = 1 << 24;

/// An HDF5 file, open for reading.
pub struct H5 {
    file: hdf5::File,
    path: PathBuf,
}

/// A dataset of real or complex numbers. The library converts its type and undoes its filters.
pub struct Dataset {
    header: ArrayHeader,
    dataset: hdf5::Dataset,
}

impl H5 {
    pub fn open(path: &Path) -> Result<Self> {
        file::open(path)?;
        let file = hdf5::File::open(path).map_err(|error| fault(path, format!("cannot be read as HDF5: {error}")))?;
        Ok(Self { file, path: path.into() })
    }

    /// The first few datasets, nearest the root first.
    fn listing(&self) -> Vec<String> {
        let (mut names, mut groups) = (Vec::new(), vec![(*self.file).clone()]);
        for _ in 0..MOST_LISTED {
            let datasets = groups.iter().flat_map(|group| group.datasets().unwrap_or_default());
            names.extend(datasets.map(|dataset| dataset.name()).take(MOST_LISTED - names.len()));
            let deeper = groups.iter().flat_map(|group| group.groups().unwrap_or_default());
            groups = deeper.take(MOST_LISTED * MOST_LISTED).collect();
        }
        names
    }

    /// The named dataset, or the file's only one.
    pub fn dataset(&self, name: Option<&str>) -> Result<Dataset> {
        let choices = |cause: &str| fault(&self.path, format!("{cause}; it holds {:?}", self.listing()));
        let unreadable = |error| {
            let (major, minor, _) = hdf5::library_version();
            fault(&self.path, format!("HDF5 {major}.{minor} finds a dataset damaged, or in a newer format: {error}"))
        };
        let name = match name {
            Some(name) => name.to_owned(),
            None => match <[String; 1]>::try_from(self.listing()) {
                Ok([only]) => only,
                Err(_) => {
                    return Err(self
                        .file
                        .datasets()
                        .map_or_else(unreadable, |_| choices("set `dataset` to choose one")));
                }
            },
        };
        let dataset = self.file.dataset(&name).map_err(|error| {
            match self.file.link_exists(&name) && self.file.group(&name).is_err() {
                true => unreadable(error),
                false => choices(&format!("there is no dataset {name}")),
            }
        })?;
        let label = format!("{}, dataset {name}", self.path.display());
        let unusable = |cause: &str| Err(Error::Input(format!("{label}: {cause}")));
        let complex = match dataset.dtype().and_then(|dtype| dtype.to_descriptor()) {
            Ok(TypeDescriptor::Compound(compound)) => {
                if !compound.fields.iter().map(|field| field.name.as_str()).eq(["r", "i"]) {
                    return unusable("a compound type must be a complex number with the fields r and i");
                }
                true
            }
            _ => false,
        };
        let mut header = file::array_header(label.clone(), dataset.shape(), complex)?;
        let (values, stored) = (dataset.size() as u64, dataset.storage_size());
        let is_hollow = stored == 0 || values > stored.saturating_mul(MOST_VALUES_PER_STORED_BYTE).max(FEW_VALUES);
        if is_hollow && dataset.layout() != Layout::Virtual {
            return unusable(&format!(
                "its {values} values were never written in full; the file holds {stored} bytes of them"
            ));
        }
        header.grain = dataset.chunk().unwrap_or(header.grain);
        Ok(Dataset { header, dataset })
    }

    /// Whether the file has a tree, and `values` one entry for each of its leaves.
    pub fn has_tree_for(&self, values: &ArrayHeader) -> bool {
        let shape = self.file.dataset("/tree/lower").map(|lower| lower.shape()).unwrap_or_default();
        matches!(shape[..], [leaves, dim] if values.shape.len() > dim && values.shape[0] == leaves)
    }

    /// The leaves and the order of a tree as a result file holds it.
    pub fn tree(&self) -> Result<(Vec<Region>, usize)> {
        let [lower, upper, nodes] = ["/tree/lower", "/tree/upper", "/tree/nodes"].map(|name| self.dataset(Some(name)));
        let (lower, upper, nodes) = (lower?, upper?, nodes?);
        let (&[leaves @ ..=MOST_LEAVES, dim @ 2..=3], &[order @ ..=MOST_ORDER], true) =
            (&lower.header.shape[..], &nodes.header.shape[..], lower.header.shape == upper.header.shape)
        else {
            return Err(fault(
                &self.path,
                format!(
                    "/tree/lower and /tree/upper must both be shaped (leaves, 2 or 3) and /tree/nodes \
                 (order), within the limits of {MOST_LEAVES} leaves and order {MOST_ORDER}"
                ),
            ));
        };
        let given = nodes.read_finite(std::slice::from_ref(&(0..order)))?;
        if GaussRule::new(order).nodes.iter().zip(&given).any(|(a, b)| (a - b).abs() > 1e-12) {
            return Err(fault(&self.path, "/tree/nodes is not the Gauss–Legendre rule on [0, 1]"));
        }
        let (lower, upper) = (lower.read_finite(&[0..leaves, 0..dim])?, upper.read_finite(&[0..leaves, 0..dim])?);
        let corner = |all: &ArrayD<f64>, leaf| [0, 1, 2].map(|a| *all.get([0, leaf, a]).unwrap_or(&0.0));
        let region = |leaf| Region { dim, lower: corner(&lower, leaf), upper: corner(&upper, leaf) };
        Ok(((0..leaves).map(region).collect(), order))
    }
}

impl Array for Dataset {
    fn header(&self) -> &ArrayHeader {
        &self.header
    }

    fn read(&self, block: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let slab = Hyperslab::from(block.iter().cloned().map(SliceOrIndex::from).collect::<Vec<_>>());
        let failed = |error: hdf5::Error| {
            let hint = "; if it is compressed by a plugin, set HDF5_PLUGIN_PATH or rewrite it with gzip";
            let hint = if self.dataset.is_chunked() { hint } else { "" };
            Error::Input(format!("{}: cannot be read as numbers: {error}{hint}", self.header.name))
        };
        if !self.header.complex {
            let values: ArrayD<f64> = self.dataset.read_slice(slab).map_err(failed)?;
            return Ok(values.insert_axis(Axis(0)));
        }
        let values: ArrayD<Complex64> = self.dataset.read_slice(slab).map_err(failed)?;
        let parts = values.view().split_complex();
        Ok(ndarray::stack![Axis(0), parts.re, parts.im])
    }
}
