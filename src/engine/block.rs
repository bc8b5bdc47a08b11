//! One dense block of a table, and the strips in which it is stored.

use crate::math::layout::PADDING;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Whole register tiles on every device: 2 × 3 vectors of AVX2, 3 of AVX-512, or 3 tensor tiles.
pub const STRIP_ROWS: usize = 24;

/// Some rows of a block, stored as `[depth][stride]` without the columns of zeros at either end.
/// `column` is a multiple of `PADDING`, and zeros pad both the rows and the depth to one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Strip {
    pub row: usize,
    pub height: usize,
    pub column: usize,
    pub depth: usize,
    pub offset: usize,
}

impl Strip {
    pub fn stride(&self) -> usize {
        self.height.next_multiple_of(PADDING)
    }
}

/// A matrix by columns, each without the zeros at its end.
#[derive(Clone, Default)]
pub struct Block {
    columns: Vec<Range<usize>>,
    values: Vec<f64>,
}

impl Block {
    /// Appends a column.
    pub fn push(&mut self, column: impl IntoIterator<Item = f64>) {
        let start = self.values.len();
        self.values.extend(column);
        let height = self.values[start..].iter().rposition(|&entry| entry != 0.0).map_or(0, |last| last + 1);
        self.values.truncate(start + height);
        self.columns.push(start..start + height);
    }

    fn part(&self, column: usize, rows: Range<usize>) -> &[f64] {
        let column = &self.values[self.columns[column].clone()];
        &column[rows.start.min(column.len())..rows.end.min(column.len())]
    }

    /// Lays out its strips from `offset` on, and moves that past them.
    pub(super) fn strips(&self, rows: usize, offset: &mut usize) -> Vec<Strip> {
        let strip = |row: usize| {
            let height = STRIP_ROWS.min(rows - row);
            let in_use = |&column: &usize| self.part(column, row..row + height).iter().any(|&entry| entry != 0.0);
            let end = (0..self.columns.len()).rfind(in_use).map_or(0, |last| last + 1);
            let column = (0..end).find(in_use).unwrap_or_default() / PADDING * PADDING;
            let strip = Strip { row, height, column, depth: end - column, offset: *offset };
            *offset += strip.stride() * strip.depth.next_multiple_of(PADDING);
            strip
        };
        (0..rows).step_by(STRIP_ROWS).map(strip).collect()
    }

    pub(super) fn pack(self, strips: &[Strip], values: &mut [f64]) {
        for strip in strips {
            for (k, line) in values[strip.offset..].chunks_exact_mut(strip.stride()).take(strip.depth).enumerate() {
                let part = self.part(strip.column + k, strip.row..strip.row + strip.height);
                line[..part.len()].copy_from_slice(part);
            }
        }
    }
}
