//! Arrays of numbers that stay in a file until a part of them is needed.

use crate::{Error, Result};
use ndarray::{ArrayD, Dimension};
use std::ops::Range;

/// What a file's header says of an array.
#[derive(Clone, Debug)]
pub struct ArrayHeader {
    /// What messages call it.
    pub name: String,
    pub shape: Vec<usize>,
    pub complex: bool,
    /// The shape of the least block that is worth reading.
    pub grain: Vec<usize>,
}

/// An array in a file.
pub trait Array: Send + Sync {
    fn header(&self) -> &ArrayHeader;

    /// A block, with one more axis in front for the real and any imaginary part.
    fn read(&self, block: &[Range<usize>]) -> Result<ArrayD<f64>>;

    /// The same, but a value that is not finite is bad input.
    fn read_finite(&self, block: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let values = self.read(block)?;
        let finite = values.fold(true, |finite, value| finite & value.is_finite());
        let mut suspects = values.indexed_iter().take(if finite { 0 } else { usize::MAX });
        if let Some((place, value)) = suspects.find(|(_, value)| !value.is_finite()) {
            let index = block.iter().zip(&place.slice()[1..]).map(|(range, i)| range.start + i);
            return Err(Error::Input(format!(
                "{}: the value at index {:?}, counted from 0, is {value}; all must be finite",
                self.header().name,
                index.collect::<Vec<_>>()
            )));
        }
        Ok(values)
    }
}

/// An array in memory, with a count of the values that were read.
#[cfg(test)]
pub struct Stored(ArrayHeader, ArrayD<f64>, pub std::sync::Arc<std::sync::atomic::AtomicUsize>);

#[cfg(test)]
impl Stored {
    pub fn new(shape: &[usize], mut value: impl FnMut(&[usize]) -> f64) -> Self {
        let grain = vec![1; shape.len()];
        let header = ArrayHeader { name: "data".into(), shape: shape.into(), complex: false, grain };
        Self(header, ArrayD::from_shape_fn(shape, |index| value(index.slice())), Default::default())
    }
}

#[cfg(test)]
impl Array for Stored {
    fn header(&self) -> &ArrayHeader {
        &self.0
    }

    fn read(&self, block: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let part = self.1.slice_each_axis(|axis| block[axis.axis.0].clone().into());
        self.2.fetch_add(part.len(), std::sync::atomic::Ordering::Relaxed);
        Ok(part.insert_axis(ndarray::Axis(0)).to_owned())
    }
}
