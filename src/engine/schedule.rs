//! The order in which a folded product meets its table.

use super::block::Strip;
use super::{Direction, PoolShape, Product};
use crate::math::layout::{PADDING, subsets};
use std::ops::Range;

/// The most columns that a CPU thread takes at a time, for each double in its vectors. Processors
/// with wider vectors have larger caches, and wait longer for the table in proportion.
const PANEL_PER_LANE: usize = 18;

/// Fewer columns than this do not pay for streaming the table.
const NARROW_PANEL: usize = 32;

/// A strip of this depth stays in a CPU's first cache.
const TILE_DEPTH: usize = 120;

/// One class of the vectors at one offset's mirror images, which a Hadamard transform mixes.
pub struct Group<'a> {
    /// Where these images lie in a column's stencil.
    pub images: Range<usize>,
    /// Where the class lies in their vectors.
    pub span: Range<usize>,
    /// For each output of the transform: a block's strips, and where its other class starts in the
    /// column's single vector.
    pub members: Vec<(&'a [Strip], usize)>,
}

impl Group<'_> {
    /// The length of its transform.
    pub fn size(&self) -> usize {
        self.images.len() * self.span.len()
    }
}

/// The groups of a product between two pools.
pub fn groups(product: &Product, from: PoolShape, to: PoolShape) -> Vec<Group<'_>> {
    let (table, gathers, mut groups) = (&product.table, product.direction == Direction::Gather, Vec::new());
    for (offset, images) in table.offsets.iter().zip(table.images()) {
        let (from, to) = (from.classes_for(offset.columns), to.classes_for(offset.rows));
        for class in 0..1 << table.dim {
            let member = |odd: usize| match gathers {
                true => (offset.strips(class ^ odd, class), to.start(class ^ odd)),
                false => (offset.strips(class, class ^ odd), from.start(class ^ odd)),
            };
            let members: Vec<_> = subsets(offset.moves).map(member).collect();
            // A gather folds only what its strips read. It keeps a little, since no launch may be empty.
            let strips = members.iter().flat_map(|(strips, _)| *strips).filter(|strip| strip.depth > 0);
            let read = strips.map(|strip| strip.column + strip.depth).fold(1, usize::max).next_multiple_of(PADDING);
            let (start, length) = match gathers {
                true => (from.start(class), read.min(offset.columns.padded(class))),
                false => (to.start(class), to.padded(class)),
            };
            groups.extend((length > 0).then(|| Group { images: images.clone(), span: start..start + length, members }));
        }
    }
    groups
}

/// Part of a strip, and the places that it reads and adds to in a column's two scratch vectors.
#[derive(Clone, Copy)]
pub struct Tile {
    pub offset: usize,
    pub height: usize,
    pub stride: usize,
    pub depth: usize,
    pub input: usize,
    pub output: usize,
}

/// A product on a CPU. A panel's scratch holds the single vectors, then one group's transforms.
pub struct Schedule<'a> {
    pub groups: Vec<(Group<'a>, Range<usize>)>,
    pub tiles: Vec<Tile>,
    /// The distance between scratch vectors: an odd number of cache lines, so that columns share no set.
    pub stride: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(product: &'a Product, from: PoolShape, to: PoolShape) -> Self {
        let (gathers, groups) = (product.direction == Direction::Gather, groups(product, from, to));
        let (single, mut tiles) = (if gathers { to.stride } else { from.stride }, Vec::new());
        let stride = groups.iter().map(Group::size).fold(single, usize::max) | PADDING;
        let with_tiles = |group: Group<'a>| {
            let first = tiles.len();
            for (image, &(strips, start)) in group.members.iter().enumerate() {
                let folded = image * group.span.len();
                let (input, output) = if gathers { (folded, start) } else { (start, folded) };
                for strip in strips.iter().filter(|strip| strip.depth > 0) {
                    let step = strip.depth.div_ceil(strip.depth.div_ceil(TILE_DEPTH));
                    tiles.extend((0..strip.depth).step_by(step).map(|k| Tile {
                        offset: strip.offset + k * strip.stride,
                        height: strip.height,
                        stride: strip.stride,
                        depth: step.min(strip.depth - k),
                        input: input + strip.column + k,
                        output: output + strip.row,
                    }));
                }
            }
            (group, first..tiles.len())
        };
        Self { groups: groups.into_iter().map(with_tiles).collect(), tiles, stride }
    }

    /// The doubles of scratch that a thread needs.
    pub fn scratch(&self, lanes: usize) -> usize {
        2 * widest_panel(lanes) * self.stride
    }
}

pub fn widest_panel(lanes: usize) -> usize {
    PANEL_PER_LANE * lanes.max(4)
}

/// Where the panels start, and where the last one ends. CPU threads take them in this order. They come in
/// rounds of one for each thread, and narrow towards the end, so that none waits long for a slower one.
pub fn panel_bounds(columns: usize, threads: usize, lanes: usize) -> Vec<usize> {
    let (mut bounds, mut taken) = (vec![0], 0);
    while taken < columns {
        let share = (columns - taken).div_ceil(threads);
        let least_rounds = if threads > 1 && share >= 2 * NARROW_PANEL { 2 } else { 1 };
        let rounds = share.div_ceil(widest_panel(lanes)).max(least_rounds);
        let width = share.div_ceil(rounds).next_multiple_of(lanes.max(4)).max(8);
        let ends = (taken..columns).step_by(width).take(threads).map(|start| columns.min(start + width));
        bounds.extend(ends);
        taken = columns.min(taken + threads * width);
    }
    bounds
}
