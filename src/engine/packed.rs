//! A table cut into tiles in the order that a matrix kernel reads them, and a product's schedule.

use super::table::{BlockId, Table, depth};
use super::{Direction, Product};
use crate::math::layout::{Classes, subsets};
use crate::math::simd::TILE_VECTORS;
use aligned_vec::AVec;
use std::ops::Range;

/// The tile that a matrix kernel works on.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// Heights are multiples of this.
    pub unit: usize,
    pub most_units: usize,
    /// Depths are multiples of this.
    pub depth_unit: usize,
}

impl Tiling {
    pub fn simd(lanes: usize) -> Self {
        Self { unit: lanes, most_units: TILE_VECTORS, depth_unit: 1 }
    }
}

/// Some rows of a block, stored as `[depth][height]`. Trailing zero columns are left out.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub row: usize,
    pub height: usize,
    pub depth: usize,
    pub offset: usize,
}

pub struct Packed {
    pub values: AVec<f64>,
    pub tiles: Vec<Tile>,
    /// For each of the table's blocks, its tiles.
    pub blocks: Vec<Range<usize>>,
}

impl Packed {
    pub fn new(table: &Table, tiling: Tiling) -> Self {
        let (mut tiles, mut blocks, mut offset) = (Vec::new(), Vec::new(), 0);
        for (id, block) in table.ids().zip(&table.blocks) {
            let (first, rows, mut row) = (tiles.len(), table.rows.size(id.row_class), 0);
            while row < rows {
                let height = tiling.unit * (rows - row).div_ceil(tiling.unit).min(tiling.most_units);
                let depth = depth(block, rows, row..rows.min(row + height)).next_multiple_of(tiling.depth_unit);
                tiles.extend((depth > 0).then_some(Tile { row, height, depth, offset }));
                (row, offset) = (row + height, offset + height * depth);
            }
            blocks.push(first..tiles.len());
        }
        let mut values = aligned_vec::avec![0.0; offset];
        for ((id, block), range) in table.ids().zip(&table.blocks).zip(&blocks) {
            let rows = table.rows.size(id.row_class);
            for tile in &tiles[range.clone()] {
                let lines = values[tile.offset..][..tile.height * tile.depth].chunks_exact_mut(tile.height);
                for (line, column) in lines.zip(block.chunks_exact(rows)) {
                    let part = &column[tile.row..rows.min(tile.row + tile.height)];
                    line[..part.len()].copy_from_slice(part);
                }
            }
        }
        Self { values, tiles, blocks }
    }
}

/// One class of the vectors at one offset's mirror images, which a Hadamard transform mixes.
pub struct Group {
    /// Where these images lie in a column's stencil.
    pub images: Range<usize>,
    /// Where the class lies in their vectors.
    pub span: Range<usize>,
    /// For each output of the transform: the block, and where its other class starts in the
    /// column's single vector.
    pub members: Vec<(usize, usize)>,
}

/// The groups of a product between vectors with the classes `from` and `to`.
pub fn schedule(product: &Product, from: Classes, to: Classes) -> Vec<Group> {
    let table = &product.table;
    let ids: Vec<BlockId> = table.ids().collect();
    let block = |wanted: [usize; 3]| ids.iter().position(|id| [id.moves, id.row_class, id.column_class] == wanted);
    let (mut groups, mut first) = (Vec::new(), 0);
    for &moves in &table.offsets {
        let images = first..first + (1 << moves.count_ones());
        first = images.end;
        for class in 0..1 << table.dim {
            let member = |odd: usize| match product.direction {
                Direction::Gather => Some((block([moves, class ^ odd, class])?, to.start(class ^ odd))),
                Direction::Scatter => Some((block([moves, class, class ^ odd])?, from.start(class ^ odd))),
            };
            let (start, length) = match product.direction {
                Direction::Gather => (from.start(class), table.columns.padded(class)),
                Direction::Scatter => (to.start(class), to.padded(class)),
            };
            let members = subsets(moves).filter_map(member).collect();
            groups.extend((length > 0).then(|| Group { images: images.clone(), span: start..start + length, members }));
        }
    }
    groups
}

/// How many columns a CPU thread takes at a time: enough to pay for streaming the table, and few
/// enough to keep every thread busy to the end.
pub fn panel_width(columns: usize, threads: usize) -> usize {
    let panels = columns.div_ceil(WIDEST_PANEL).next_multiple_of(threads);
    columns.div_ceil(panels.max(1)).next_multiple_of(8).clamp(8, WIDEST_PANEL)
}

pub const WIDEST_PANEL: usize = 32;

/// The doubles that one column of a panel needs: its single vector, then a group's transform.
pub fn panel_scratch(groups: &[Group], single_stride: usize) -> usize {
    single_stride + groups.iter().map(|group| group.images.len() * group.span.len()).max().unwrap_or_default()
}
