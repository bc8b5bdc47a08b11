//! One offset's matrix by parity classes, and its images under swaps of axes.

use super::swap::Swap;
use crate::engine::{Block, Offset};
use crate::math::layout::{CLASSES, Classes, swapped_mask};
use faer::{Mat, MatRef};

/// By the class of the rows, then of the columns. A block may end before its classes do, or be empty.
pub struct Blocks(Vec<Mat<f64>>);

impl Blocks {
    /// `block` gets a dense matrix's parts that an offset with these `moves` couples, and their two classes.
    pub fn new(
        dense: &Mat<f64>,
        moves: usize,
        (rows, columns): (Classes, Classes),
        mut block: impl FnMut(MatRef<f64>, usize, usize) -> Mat<f64>,
    ) -> Self {
        let part = |index: usize| match (index / CLASSES, index % CLASSES) {
            (row, column) if (row ^ column) & !moves != 0 => Mat::new(),
            (row, column) => {
                let part =
                    dense.submatrix(rows.start(row), columns.start(column), rows.size(row), columns.size(column));
                block(part, row, column)
            }
        };
        Self((0..CLASSES * CLASSES).map(part).collect())
    }

    pub fn get(&self, row_class: usize, column_class: usize) -> &Mat<f64> {
        &self.0[row_class * CLASSES + column_class]
    }

    /// The matrix of the offset that a swap turns this one into. `swaps` are those of each class of
    /// the rows and of the columns.
    pub fn swapped(&self, (axes, sign): ([usize; 3], f64), [rows, columns]: [&[Swap]; 2]) -> Self {
        let mut blocks = vec![Mat::new(); self.0.len()];
        for (row, column) in (0..CLASSES).flat_map(|row| (0..CLASSES).map(move |column| (row, column))) {
            let narrow = rows[row].rows(self.get(row, column).as_ref());
            blocks[swapped_mask(row, axes) * CLASSES + swapped_mask(column, axes)] =
                columns[column].columns(&narrow, sign);
        }
        Self(blocks)
    }

    /// In strips, without the entries up to `cut` at their ends.
    pub fn packed(&self, moves: usize, shape: (Classes, Classes), cut: f64) -> Offset<Block> {
        Offset::new(moves, shape, |row, column| Block::above(self.get(row, column).as_ref(), cut))
    }
}
