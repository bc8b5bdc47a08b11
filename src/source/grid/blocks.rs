//! A grid's samples, read a block at a time as they are needed.

use super::AxisOrder;
use crate::source::Array;
use crate::source::recent::Recent;
use crate::{Error, Result};
use ndarray::{Array4, Axis, s};
use std::ops::Range;

const CACHE_BYTES: usize = 512 << 20;
const LEAST_BLOCK_SIDE: usize = 16;

/// An array seen as `[component][re, im][x][y][z]`, whatever its order in the file.
pub struct Blocks {
    pub array: Box<dyn Array>,
    /// The samples along x, y and z.
    pub shape: [usize; 3],
    pub components: usize,
    /// The file's axis for each of the domain's.
    file_axes: Vec<usize>,
    block_shape: [usize; 3],
    /// Each block has its components and their parts along its first axis.
    cache: Recent<[usize; 3], Array4<f64>>,
}

/// Samples along one axis that lie in one block.
struct Run {
    block: usize,
    inside: Range<usize>,
    /// Where they go in the window.
    to: Range<usize>,
}

impl Blocks {
    pub fn new(array: Box<dyn Array>, dim: usize, order: AxisOrder) -> Result<Self> {
        let header = array.header();
        let components = match header.shape.get(dim..) {
            Some([]) => 1,
            Some(&[components @ 1..=3]) => components,
            _ => {
                return Err(Error::Input(format!(
                    "{}: the shape is {:?}, but a {dim}D domain needs {dim} axes, \
                     and after them at most one of up to 3 components",
                    header.name, header.shape
                )));
            }
        };
        let file_axes: Vec<_> = match order {
            AxisOrder::Xyz => (0..dim).collect(),
            AxisOrder::Zyx => (0..dim).rev().collect(),
        };
        let spatial = |sizes: &[usize]| [0, 1, 2].map(|a| file_axes.get(a).map_or(1, |&a| sizes[a]));
        let (shape, grain) = (spatial(&header.shape), spatial(&header.grain));
        let block_shape = [0, 1, 2].map(|a| LEAST_BLOCK_SIDE.next_multiple_of(grain[a]).min(shape[a]));
        let sample_bytes = components * if header.complex { 16 } else { 8 };
        let cache = Recent::new(CACHE_BYTES, block_shape.iter().product::<usize>() * sample_bytes);
        Ok(Self { array, shape, components, file_axes, block_shape, cache })
    }

    /// The real arrays that make up the grid.
    pub fn planes(&self) -> usize {
        self.components * (1 + usize::from(self.array.header().complex))
    }

    fn load(&self, block: [usize; 3]) -> Result<Array4<f64>> {
        let (dim, mut shape) = (self.file_axes.len(), [self.planes(), 1, 1, 1]);
        let mut ranges: Vec<_> = self.array.header().shape.iter().map(|&n| 0..n).collect();
        for (axis, &file_axis) in self.file_axes.iter().enumerate() {
            let start = block[axis] * self.block_shape[axis];
            ranges[file_axis] = start..self.shape[axis].min(start + self.block_shape[axis]);
            shape[axis + 1] = ranges[file_axis].len();
        }
        let mut values = self.array.read_finite(&ranges)?;
        if ranges.len() == dim {
            values.insert_axis_inplace(Axis(dim + 1));
        }
        let axes = [dim + 1, 0].into_iter().chain(self.file_axes.iter().map(|axis| axis + 1));
        let values = values.permuted_axes(axes.collect::<Vec<_>>());
        let values = values.as_standard_layout().into_owned().into_shape_with_order(shape);
        values.map_err(|error| Error::Failed(format!("{}: {error}", self.array.header().name)))
    }

    /// Cuts a range of samples, which wraps round the ends, at the edges of blocks.
    fn runs(&self, axis: usize, samples: &Range<isize>) -> Vec<Run> {
        let (count, side) = (self.shape[axis], self.block_shape[axis]);
        let (mut runs, mut done) = (Vec::new(), 0);
        while done < samples.len() {
            let index = (samples.start + done as isize).rem_euclid(count as isize) as usize;
            let start = index % side;
            let length = (samples.len() - done).min(side - start).min(count - index);
            runs.push(Run { block: index / side, inside: start..start + length, to: done..done + length });
            done += length;
        }
        runs
    }

    /// A window of samples, as `[component][re, im][x][y][z]`.
    pub fn gather(&self, window: [&Range<isize>; 3]) -> Result<Vec<f64>> {
        let mut values = Array4::zeros((self.planes(), window[0].len(), window[1].len(), window[2].len()));
        let runs = [0, 1, 2].map(|axis| self.runs(axis, window[axis]));
        for [x, y, z] in super::triples(runs.each_ref().map(Vec::as_slice)) {
            let key = [x.block, y.block, z.block];
            let block = self.cache.get(key, || self.load(key))?;
            let part = block.slice(s![.., x.inside.clone(), y.inside.clone(), z.inside.clone()]);
            values.slice_mut(s![.., x.to.clone(), y.to.clone(), z.to.clone()]).assign(&part);
        }
        Ok(values.into_raw_vec_and_offset().0)
    }
}
