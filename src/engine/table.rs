//! Operators between boxes, folded by mirror symmetry.
//!
//! Let T take a source at an offset with no negative component to its target, and let S be the
//! signs of a mirror. The source at the mirrored offset then acts as S T S. So for an output of
//! class c and an input of class a = c ⊕ m, all the mirror images together give
//! T[c, a] · Σₛ sign(s & m) xₛ[a]: a Hadamard transform of the inputs, then one product. Along an
//! axis without offset, m must be even. The 27 neighbours so cost as much as 27/8 plain products.

use crate::math::layout::{Classes, subsets};
use serde::{Deserialize, Serialize};

/// One block T[`row_class`, `column_class`] for the offset that moves along the axes of `moves`.
#[derive(Clone, Copy, Debug)]
pub struct BlockId {
    pub moves: usize,
    pub row_class: usize,
    pub column_class: usize,
}

/// The blocks of one operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub dim: usize,
    /// The offsets, each as the mask of the axes along which it moves.
    pub offsets: Vec<usize>,
    pub rows: Classes,
    pub columns: Classes,
    /// The blocks in the order of `ids`, each by columns.
    pub blocks: Vec<Vec<f64>>,
}

impl Table {
    /// `dense(moves)` gives a function from a row's and a column's slot to T's entry.
    pub fn build<Entry: Fn(usize, usize) -> f64>(
        dim: usize,
        offsets: Vec<usize>,
        (rows, columns): (Classes, Classes),
        dense: impl Fn(usize) -> Entry + Sync,
    ) -> Self {
        use rayon::prelude::*;
        let blocks_at = |&moves: &usize| -> Vec<Vec<f64>> {
            let entry = dense(moves);
            let block = |id: BlockId| {
                let (top, left) = (rows.start(id.row_class), columns.start(id.column_class));
                let (height, width) = (rows.size(id.row_class), columns.size(id.column_class));
                let mut block = Vec::with_capacity(height * width);
                for column in left..left + width {
                    block.extend((top..top + height).map(|row| entry(row, column)));
                }
                block
            };
            block_ids(dim, moves).map(block).collect()
        };
        let blocks = offsets.par_iter().flat_map_iter(blocks_at).collect();
        Self { dim, offsets, rows, columns, blocks }
    }

    pub fn ids(&self) -> impl Iterator<Item = BlockId> {
        self.offsets.iter().flat_map(|&moves| block_ids(self.dim, moves))
    }

    /// How many boxes the offsets and their mirror images reach.
    pub fn stencil_size(&self) -> usize {
        self.offsets.iter().map(|moves| 1 << moves.count_ones()).sum()
    }

    /// The entries up to each row's last that is not zero.
    pub fn useful_entries(&self) -> usize {
        let of_block = |(id, block): (BlockId, &Vec<f64>)| -> usize {
            let height = self.rows.size(id.row_class);
            (0..height).map(|row| depth(block, height, row..row + 1)).sum()
        };
        self.ids().zip(&self.blocks).map(of_block).sum()
    }
}

/// How many leading columns hold all the entries of these rows that are not zero.
pub fn depth(block: &[f64], height: usize, rows: std::ops::Range<usize>) -> usize {
    let in_use = |column: &[f64]| column[rows.clone()].iter().any(|&entry| entry != 0.0);
    block.chunks_exact(height).rposition(in_use).map_or(0, |last| last + 1)
}

fn block_ids(dim: usize, moves: usize) -> impl Iterator<Item = BlockId> {
    (0..1 << dim).flat_map(move |row_class| {
        subsets(moves).map(move |odd| BlockId { moves, row_class, column_class: row_class ^ odd })
    })
}
