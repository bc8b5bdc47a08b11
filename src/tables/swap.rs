//! What a swap of axes does to the rows or columns of a table.

use crate::math::layout::{CLASSES, Layout, swapped_component, swapped_mask};
use faer::{Mat, MatRef};

/// A sparse orthogonal matrix, as (row, column, entry) by rising column.
#[derive(Clone)]
pub struct Swap(pub Vec<(usize, usize, f64)>);

impl Swap {
    /// From one class of a layout to the class `swapped_mask(class, axes)`.
    pub fn of_modes(layout: &Layout, class: usize, axes: [usize; 3]) -> Self {
        let component = |own| swapped_component(&layout.parities, own, axes).expect("the swap is a symmetry");
        let components: Vec<usize> = (0..layout.components).map(component).collect();
        let (modes, start) = (layout.class(class).iter(), layout.classes.start(swapped_mask(class, axes)));
        let slots = modes.map(|mode| layout.slot(components[mode.component], axes.map(|axis| mode.powers[axis])));
        Self(slots.enumerate().map(|(index, slot)| (slot - start, index, 1.0)).collect())
    }

    /// Those of all classes.
    pub fn of_layout(layout: &Layout, axes: [usize; 3]) -> Vec<Self> {
        (0..CLASSES).map(|class| Self::of_modes(layout, class, axes)).collect()
    }

    /// The entries that meet a vector of this length, and the length of the result.
    fn within(&self, length: usize) -> (&[(usize, usize, f64)], usize) {
        let entries = &self.0[..self.0.partition_point(|&(_, column, _)| column < length)];
        (entries, entries.iter().map(|(row, ..)| row + 1).max().unwrap_or_default())
    }

    /// S M. Rows that M lacks count as zero.
    pub fn rows(&self, matrix: MatRef<f64>) -> Mat<f64> {
        let (entries, height) = self.within(matrix.nrows());
        let mut swapped = Mat::zeros(height, matrix.ncols());
        for (index, column) in matrix.col_iter().enumerate() {
            let sums = swapped.col_as_slice_mut(index);
            entries.iter().for_each(|&(to, from, factor)| sums[to] += factor * column[from]);
        }
        swapped
    }

    /// `sign` · M Sᵀ.
    pub fn columns(&self, matrix: &Mat<f64>, sign: f64) -> Mat<f64> {
        let (entries, width) = self.within(matrix.ncols());
        let mut swapped = Mat::zeros(matrix.nrows(), width);
        for &(to, from, factor) in entries {
            let sums = swapped.col_as_slice_mut(to).iter_mut();
            sums.zip(matrix.col_as_slice(from)).for_each(|(sum, entry)| *sum += sign * factor * entry);
        }
        swapped
    }
}
