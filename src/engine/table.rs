//! Operators between boxes, folded by mirror symmetry.
//!
//! Let T take a source at an offset with no negative component to its target, and let S be the
//! signs of a mirror. The source at the mirrored offset then acts as S T S. So for an output of
//! class c and an input of class a = c ⊕ m, all the mirror images together give
//! T[c, a] · Σₛ sign(s & m) xₛ[a]: a Hadamard transform of the inputs, then one product. Along an
//! axis without offset, m must be even. The 27 neighbours so cost as much as 27/8 plain products.

use super::aligned::{Aligned, Shared};
use super::block::{Block, Strip};
use crate::math::layout::{Classes, PADDING, subsets};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// One block T[`row_class`, `column_class`] for the offset that moves along the axes of `moves`.
#[derive(Clone, Copy, Debug)]
pub struct BlockId {
    pub moves: usize,
    pub row_class: usize,
    pub column_class: usize,
}

/// The blocks of one operator, in the one layout that every matrix kernel reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub dim: usize,
    /// The offsets, each as the mask of the axes along which it moves.
    pub offsets: Vec<usize>,
    pub rows: Classes,
    pub columns: Classes,
    /// The strips of each block, in the order of `ids`.
    pub blocks: Vec<Vec<Strip>>,
    /// Shared with the tables that are cut from this one. They are large, so they travel apart.
    #[serde(skip)]
    pub values: Shared,
}

impl Table {
    /// `blocks` are in the order of `ids`.
    pub fn new(dim: usize, offsets: Vec<usize>, (rows, columns): (Classes, Classes), blocks: Vec<Block>) -> Self {
        let (ids, mut length) = (offsets.iter().flat_map(|&moves| block_ids(dim, moves)), 0);
        let strips: Vec<_> =
            ids.zip(&blocks).map(|(id, block)| block.strips(rows.size(id.row_class), &mut length)).collect();
        let mut values = Aligned::zeros(length);
        for (block, strips) in blocks.into_iter().zip(&strips) {
            block.pack(strips, &mut values);
        }
        Self { dim, offsets, rows, columns, blocks: strips, values: values.share(length) }
    }

    /// `dense(moves)` gives a function from a row's and a column's slot to T's entry.
    pub fn build<Entry: Fn(usize, usize) -> f64 + Sync>(
        dim: usize,
        offsets: Vec<usize>,
        (rows, columns): (Classes, Classes),
        dense: impl Fn(usize) -> Entry + Sync,
    ) -> Self {
        let blocks_at = |&moves: &usize| -> Vec<Block> {
            let entry = dense(moves);
            let block = |id: BlockId| {
                let (top, left) = (rows.start(id.row_class), columns.start(id.column_class));
                let mut block = Block::default();
                for column in left..left + columns.size(id.column_class) {
                    block.push((top..top + rows.size(id.row_class)).map(|row| entry(row, column)));
                }
                block
            };
            Vec::from_iter(block_ids(dim, moves)).into_par_iter().map(block).collect()
        };
        let blocks = offsets.par_iter().flat_map_iter(blocks_at).collect();
        Self::new(dim, offsets, (rows, columns), blocks)
    }

    pub fn ids(&self) -> impl Iterator<Item = BlockId> {
        self.offsets.iter().flat_map(|&moves| block_ids(self.dim, moves))
    }

    /// Each offset, and where its mirror images lie in a stencil.
    pub fn images(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.offsets.iter().scan(0, |first, &moves| {
            let start = std::mem::replace(first, *first + (1 << moves.count_ones()));
            Some((moves, start..*first))
        })
    }

    /// How many boxes the offsets and their mirror images reach.
    pub fn stencil_size(&self) -> usize {
        self.offsets.iter().map(|moves| 1 << moves.count_ones()).sum()
    }

    /// The entries that a product multiplies by.
    pub fn useful_entries(&self) -> usize {
        self.blocks.iter().flatten().map(|strip| strip.height * strip.depth).sum()
    }

    /// The same operator on vectors that end after `columns` in each class.
    pub fn narrowed(&self, columns: Classes) -> Self {
        let columns = Classes(std::array::from_fn(|class| columns.size(class).min(self.columns.size(class))));
        let mut table = Self { columns, ..self.clone() };
        for (id, strips) in self.ids().zip(&mut table.blocks) {
            for strip in strips {
                strip.depth = strip.depth.min(columns.size(id.column_class).saturating_sub(strip.column));
            }
        }
        table
    }

    /// The same operator where only the first `rows` of each class matter; others may be left zero.
    pub fn shortened(&self, rows: Classes) -> Self {
        let mut table = self.clone();
        for (id, strips) in self.ids().zip(&mut table.blocks) {
            strips.iter_mut().filter(|strip| strip.row >= rows.size(id.row_class)).for_each(|strip| strip.depth = 0);
        }
        table
    }

    /// The part for one offset and its mirror images.
    pub fn only(&self, moves: usize) -> Self {
        let blocks = self.ids().zip(&self.blocks).filter(|(id, _)| id.moves == moves);
        let blocks = blocks.map(|(_, strips)| strips.clone()).collect();
        Self { offsets: vec![moves], blocks, values: self.values.clone(), ..*self }
    }

    /// Without each strip's last columns, as far as their entries times the `weights` of their
    /// slots are below `cut` in the mean square. Also returns the norm of those products.
    pub fn trimmed(&self, weights: &[f64], cut: f64) -> (Self, f64) {
        let (mut table, mut lost) = (self.clone(), 0.0);
        for (id, strips) in self.ids().zip(&mut table.blocks) {
            for strip in strips {
                let (weights, stride) =
                    (&weights[self.columns.start(id.column_class) + strip.column..], strip.stride());
                while strip.depth > 0 {
                    let last = (strip.depth - 1) / PADDING * PADDING..strip.depth;
                    let squares = |k: usize| -> f64 {
                        let line = &self.values[strip.offset + k * stride..][..strip.height];
                        weights[k].powi(2) * line.iter().map(|entry| entry * entry).sum::<f64>()
                    };
                    let squares: f64 = last.clone().map(squares).sum();
                    if squares >= cut * cut * (last.len() * strip.height) as f64 {
                        break;
                    }
                    (strip.depth, lost) = (last.start, lost + squares);
                }
            }
        }
        (table, lost.sqrt())
    }

    /// One entry of the block with this place in `ids`.
    #[cfg(test)]
    pub fn entry(&self, block: usize, row: usize, column: usize) -> f64 {
        let strip = &self.blocks[block][row / super::block::STRIP_ROWS];
        let k = column.checked_sub(strip.column).filter(|&k| k < strip.depth);
        k.map_or(0.0, |k| self.values[strip.offset + k * strip.stride() + row - strip.row])
    }
}

fn block_ids(dim: usize, moves: usize) -> impl Iterator<Item = BlockId> {
    (0..1 << dim).flat_map(move |row_class| {
        subsets(moves).map(move |odd| BlockId { moves, row_class, column_class: row_class ^ odd })
    })
}
