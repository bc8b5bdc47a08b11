//! Writing a result file, on one rank.

use super::{Array, FORMAT_VERSION, PIECE, cause, pieces, width};
use crate::adapt::Leaf;
use crate::curved::BoundaryArray;
use crate::io::data::{CubeHeader, TargetSet};
use crate::io::staged::Staged;
use crate::math::legendre::GaussRule;
use crate::operator::FieldShape;
use crate::region::Region;
use crate::{Error, Result};
use hdf5::types::VarLenUnicode;
use hdf5::{Group, H5Type};
use ndarray::{Array2, ArrayView2, s};
use serde_json::Value;
use std::path::Path;

/// The leaves whose corners are written at a time.
const LEAVES_AT_ONCE: usize = 1 << 16;

/// An HDF5 file that takes its name only when it is whole.
pub struct Hdf5Output {
    // Dropped in this order: the file closes before its temporary name is removed.
    file: hdf5::File,
    staged: Staged,
}

impl Hdf5Output {
    pub fn create(path: &Path) -> Result<Self> {
        let staged = Staged::beside(path)?;
        // A sieve buffer would put off small writes until a dataset closes, where errors are lost.
        let mut options = hdf5::File::with_options();
        let file = options.with_fapl(|access| access.sieve_buf_size(0)).create(staged.path());
        Ok(Self { file: file.map_err(|error| staged.failure(cause(&error)))?, staged })
    }

    /// Does some writing, and words its failure.
    pub fn write<T>(&self, step: impl FnOnce(&hdf5::File) -> hdf5::Result<T>) -> Result<T> {
        step(&self.file).map_err(|error| self.staged.failure(cause(&error)))
    }

    /// Closes the file and gives it its name. Every dataset must have been dropped.
    pub fn commit(self) -> Result<()> {
        let closed = self.file.flush().and_then(|()| self.file.close());
        closed.map_err(|error| self.staged.failure(cause(&error)))?;
        self.staged.commit()
    }
}

/// A result in the making.
pub struct ResultWriter(Hdf5Output);

impl ResultWriter {
    pub fn create(path: &Path) -> Result<Self> {
        Hdf5Output::create(path).map(Self)
    }

    /// The name that the file has until it is whole.
    pub fn temporary_path(&self) -> &Path {
        self.0.staged.path()
    }

    /// Writes `/tree`, which has `count` leaves.
    pub fn tree(&self, mut leaves: impl Iterator<Item = Leaf>, count: usize, dim: usize, order: usize) -> Result<()> {
        self.0.write(|file| {
            let tree = file.create_group("tree")?;
            let corners = |name: &str| tree.new_dataset::<f64>().shape([count, dim]).create(name);
            let numbers = |name: &str| tree.new_dataset::<i32>().shape([count]).create(name);
            let (lower, upper, level, rank) =
                (corners("lower")?, corners("upper")?, numbers("level")?, numbers("rank")?);
            for piece in pieces(0..count, LEAVES_AT_ONCE) {
                let some = Vec::from_iter(leaves.by_ref().take(piece.len()));
                let rows = |corner: fn(&Region) -> &[f64; 3]| {
                    Array2::from_shape_fn((some.len(), dim), |(leaf, axis)| corner(&some[leaf].region)[axis])
                };
                lower.write_slice(&rows(|region| &region.lower), s![piece.clone(), ..])?;
                upper.write_slice(&rows(|region| &region.upper), s![piece.clone(), ..])?;
                level.write_slice(&Vec::from_iter(some.iter().map(|leaf| leaf.level as i32)), piece.clone())?;
                rank.write_slice(&Vec::from_iter(some.iter().map(|leaf| leaf.rank as i32)), piece)?;
            }
            let rule = GaussRule::new(order);
            vector(&tree, "nodes", rule.nodes)?;
            vector(&tree, "weights", rule.weights)
        })
    }

    /// Writes the coordinates of every node, as `/tree/points`.
    pub fn node_points(
        &self,
        mut leaves: impl Iterator<Item = Leaf>,
        count: usize,
        dim: usize,
        order: usize,
    ) -> Result<()> {
        let axes = [vec![order; dim], vec![dim]].concat();
        let array = self.array("tree/points", &[count], FieldShape { axes, complex: false })?;
        let nodes = GaussRule::new(order).nodes;
        pieces(0..count, PIECE / array.width()).try_for_each(|piece| {
            let points = leaves.by_ref().take(piece.len()).flat_map(|l| tensor_points(l.region, &nodes));
            self.fill(&array, piece.start, &points.collect::<Vec<_>>())
        })
    }

    /// Writes the atoms of a cube file, so that an export can carry them.
    pub fn atoms(&self, CubeHeader { atoms, in_angstrom, .. }: &CubeHeader) -> Result<()> {
        self.0.write(|file| {
            let group = file.create_group("atoms")?;
            if *in_angstrom {
                group.new_attr::<bool>().create("angstrom")?.write_scalar(&true)?;
            }
            vector(&group, "number", atoms.iter().map(|atom| atom.number))?;
            vector(&group, "charge", atoms.iter().map(|atom| atom.charge))?;
            matrix(&group, "position", atoms.iter().flat_map(|atom| &atom.position), 3)
        })
    }

    /// Writes `/boundary`, if there is one.
    pub fn boundary(&self, arrays: Vec<BoundaryArray>) -> Result<()> {
        arrays.into_iter().try_for_each(|(name, item, values)| match name {
            "piece" => self.0.write(|file| vector(file, "boundary/piece", values.iter().map(|&piece| piece as i32))),
            _ => self.fill(&self.array(&format!("boundary/{name}"), &[values.len() / width(&item)], item)?, 0, &values),
        })
    }

    /// Makes the group of a set of targets; a grid's has its first and last points, and any skewed steps, as attributes.
    pub fn target_group(&self, set: &TargetSet) -> Result<()> {
        self.0.write(|file| {
            let group = file.create_group(&format!("targets/{}", set.name))?;
            let Some(grid) = &set.grid else { return Ok(()) };
            if let Some(steps) = &grid.steps {
                group
                    .new_attr_builder()
                    .with_data(ndarray::aview2(steps).slice(s![..grid.dim, ..grid.dim]).to_owned().view())
                    .create("steps")?;
            }
            group.new_attr_builder().with_data(&grid.lower[..grid.dim]).create("lower")?;
            group.new_attr_builder().with_data(&grid.upper[..grid.dim]).create("upper").map(drop)
        })
    }

    /// Makes a dataset, and the groups on its path.
    pub fn array(&self, path: &str, items: &[usize], item: FieldShape) -> Result<Array> {
        self.0.write(|file| Array::create(file, path, items, item))
    }

    /// Writes items of a dataset, from the one numbered `first`.
    pub fn fill(&self, array: &Array, first: usize, values: &[f64]) -> Result<()> {
        self.0.write(|_| array.write(first, values)).inspect(|()| self.0.staged.write_behind())
    }

    /// Adds the provenance and its status, and puts the file in its place.
    pub fn finish(self, record: &Value) -> Result<()> {
        let text = |text: &str| text.parse::<VarLenUnicode>().map_err(|error| Error::Failed(error.to_string()));
        let status = text(record["status"].as_str().unwrap_or_default())?;
        let provenance = text(&format!("{record:#}"))?;
        self.0.write(|file| {
            file.new_attr::<i32>().create("format-version")?.write_scalar(&FORMAT_VERSION)?;
            file.new_attr::<VarLenUnicode>().create("status")?.write_scalar(&status)?;
            file.new_dataset::<VarLenUnicode>().create("provenance")?.write_scalar(&provenance)
        })?;
        self.0.commit()
    }
}

/// The coordinates of a leaf's nodes, as `[x][y][z][axis]`.
fn tensor_points(leaf: Region, nodes: &[f64]) -> impl Iterator<Item = f64> {
    let (dim, order) = (leaf.dim, nodes.len());
    (0..order.pow(dim as u32)).flat_map(move |node| {
        (0..dim).map(move |axis| {
            let index = node / order.pow((dim - 1 - axis) as u32) % order;
            leaf.lower[axis] + leaf.side(axis) * nodes[index]
        })
    })
}

fn vector<T: H5Type>(group: &Group, name: &str, values: impl IntoIterator<Item = T>) -> hdf5::Result<()> {
    let values: Vec<T> = values.into_iter().collect();
    group.new_dataset_builder().with_data(&values).create(name).map(drop)
}

fn matrix<'a>(group: &Group, name: &str, values: impl Iterator<Item = &'a f64>, columns: usize) -> hdf5::Result<()> {
    let values: Vec<f64> = values.copied().collect();
    let rows = ArrayView2::from_shape((values.len() / columns, columns), &values)?;
    group.new_dataset_builder().with_data(rows).create(name).map(drop)
}
