//! The order in which a folded product meets its table.

use super::table::BlockId;
use super::{Direction, PoolShape, Product};
use crate::math::layout::{PADDING, subsets};
use std::ops::Range;

/// The most columns that a CPU thread takes at a time, for each double in its vectors. Processors
/// with wider vectors have larger caches, and wait longer for the table in proportion.
const PANEL_PER_LANE: usize = 18;

/// A strip of this depth stays in a CPU's first cache.
const TILE_DEPTH: usize = 120;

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

impl Group {
    /// The length of its transform.
    pub fn size(&self) -> usize {
        self.images.len() * self.span.len()
    }
}

/// The groups of a product between two pools.
pub fn groups(product: &Product, from: PoolShape, to: PoolShape) -> Vec<Group> {
    let (table, from, to) = (&product.table, from.classes, to.classes);
    let ids: Vec<BlockId> = table.ids().collect();
    let block = |wanted: [usize; 3]| ids.iter().position(|id| [id.moves, id.row_class, id.column_class] == wanted);
    let mut groups = Vec::new();
    for (moves, images) in table.images() {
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

/// Part of a strip, and the places that it reads and adds to in a column's two scratch vectors.
#[derive(Clone, Copy)]
pub struct Tile {
    pub offset: usize,
    pub height: usize,
    pub depth: usize,
    pub input: usize,
    pub output: usize,
}

/// A product on a CPU. A panel's scratch holds the single vectors, then one group's transforms.
pub struct Schedule {
    pub groups: Vec<(Group, Range<usize>)>,
    pub tiles: Vec<Tile>,
    /// The distance between scratch vectors: an odd number of cache lines, so that columns share no set.
    pub stride: usize,
}

impl Schedule {
    pub fn new(product: &Product, from: PoolShape, to: PoolShape) -> Self {
        let (gathers, groups) = (product.direction == Direction::Gather, groups(product, from, to));
        let (single, mut tiles) = (if gathers { to.stride } else { from.stride }, Vec::new());
        let stride = groups.iter().map(Group::size).fold(single, usize::max) | PADDING;
        let with_tiles = |group: Group| {
            let first = tiles.len();
            for (image, &(block, start)) in group.members.iter().enumerate() {
                let folded = image * group.span.len();
                let (input, output) = if gathers { (folded, start) } else { (start, folded) };
                for strip in product.table.blocks[block].iter().filter(|strip| strip.depth > 0) {
                    let step = strip.depth.div_ceil(strip.depth.div_ceil(TILE_DEPTH));
                    tiles.extend((0..strip.depth).step_by(step).map(|k| Tile {
                        offset: strip.offset + k * strip.stride(),
                        height: strip.height,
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

fn widest_panel(lanes: usize) -> usize {
    PANEL_PER_LANE * lanes.max(4)
}

/// How many columns a CPU thread takes at a time: enough to pay for streaming the table, and few
/// enough to keep every thread busy to the end.
pub fn panel_width(columns: usize, threads: usize, lanes: usize) -> usize {
    let panels = columns.div_ceil(widest_panel(lanes)).next_multiple_of(threads);
    columns.div_ceil(panels.max(1)).next_multiple_of(lanes.max(4)).clamp(8, widest_panel(lanes))
}
