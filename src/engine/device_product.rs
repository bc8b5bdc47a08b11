//! The launches of a folded product: one fused kernel on a CPU; fold, multiply and unfold on a GPU.

use super::flavour::GPU_ROWS;
use super::packed::{self, Group, Packed, WIDEST_PANEL};
use super::{DeviceEngine, Direction, Flavour, Operation, PoolShape, Pools, Product, Step};
use crate::Result;
use crate::device::{DeviceInfo, Launch};
use crate::math::layout::{CLASSES, Classes, PADDING};
use std::ops::Range;
use std::sync::Arc;

/// The columns of a GPU work-group.
const GPU_COLUMNS: usize = 64;

/// Larger batches of columns no longer fill a GPU any better.
const MOST_SCRATCH_BYTES: u64 = 2 << 30;

/// The doubles in a column's single vector and in its folded stencil.
fn column_sizes(step: &Step, product: &Product, shapes: &Pools<PoolShape>) -> (Vec<Group>, [usize; 2]) {
    let groups = packed::schedule(product, shapes[step.from].classes, shapes[step.to].classes);
    let single = if product.direction == Direction::Gather { step.to } else { step.from };
    let folded = groups.iter().map(|group| group.images.len() * group.span.len()).sum();
    (groups, [shapes[single].stride, folded])
}

/// How many columns a GPU takes at a time.
fn batch_width(info: &DeviceInfo, columns: usize, [single, folded]: [usize; 2]) -> usize {
    let budget = MOST_SCRATCH_BYTES.min(info.global_memory / 16).min(info.max_allocation) as usize;
    let most = (budget / size_of::<f64>() / single.max(folded) / GPU_COLUMNS).max(1) * GPU_COLUMNS;
    columns.div_ceil(columns.div_ceil(most)).next_multiple_of(GPU_COLUMNS)
}

/// The lengths of the two scratch buffers.
pub fn scratch_sizes(
    info: &DeviceInfo,
    flavour: Flavour,
    threads: usize,
    shapes: &Pools<PoolShape>,
    steps: &[&Step],
) -> [usize; 2] {
    let needs = steps.iter().filter_map(|step| {
        let Operation::Product(product) = &step.operation else { return None };
        let (groups, sizes) = column_sizes(step, product, shapes);
        Some(match flavour {
            Flavour::Vector(_) => [workers(threads) * WIDEST_PANEL * packed::panel_scratch(&groups, sizes[0]), 0],
            _ => sizes.map(|size| size * batch_width(info, product.singles.len(), sizes)),
        })
    });
    needs.fold([0, 0], |most, need| [most[0].max(need[0]), most[1].max(need[1])])
}

/// PoCL may hand one thread two work-groups, so there are spare ones; they share panels by a counter.
fn workers(threads: usize) -> usize {
    2 * threads - 1
}

fn words<const N: usize>(values: [usize; N]) -> [u32; N] {
    values.map(|value| value as u32)
}

impl DeviceEngine<'_> {
    pub(super) fn product(&mut self, step: &Step, product: &Product) -> Result<Vec<Launch>> {
        let mut shapes = Pools::<PoolShape>::default();
        (shapes[step.from], shapes[step.to]) = (self.pools[step.from].shape, self.pools[step.to].shape);
        let (groups, sizes) = column_sizes(step, product, &shapes);
        if matches!(self.flavour, Flavour::Vector(_)) {
            return Ok(vec![self.fused(step, product, &groups, sizes[0])?]);
        }
        let (count, mut launches) = (product.singles.len(), Vec::new());
        let width = batch_width(&self.device.info, count, sizes);
        for first in (0..count).step_by(width) {
            launches.extend(self.batch(step, product, &groups, sizes, first..count.min(first + width))?);
        }
        Ok(launches)
    }

    fn fused(&mut self, step: &Step, product: &Product, groups: &[Group], single_stride: usize) -> Result<Launch> {
        let (count, workers) = (product.singles.len(), workers(self.threads));
        let (packed, values) = &self.tables[&Arc::as_ptr(&product.table).addr()];
        let (mut group_words, mut member_words) = (Vec::new(), Vec::new());
        for Group { images, span, members } in groups {
            group_words.extend(words([images.start, images.len(), span.start, span.len()]));
            for &(block, start) in members {
                member_words.extend(words([packed.blocks[block].start, packed.blocks[block].end, start, 0]));
            }
        }
        let tiles = packed.tiles.iter().flat_map(|tile| words([tile.row, tile.height, tile.depth, tile.offset]));
        let tiles: Vec<u32> = tiles.collect();
        let launch = Launch::new(&self.program, "product", count, [workers, 1], [1, 1])?;
        let launch = self.with_pools(launch, &[step.from, step.to])?.buffer(values)?.buffer(&self.scratch[0])?;
        let lists: [&[u32]; 6] = [&[0, 0], &group_words, &member_words, &tiles, &product.singles, &product.stencils];
        let launch = self.with_indices(launch, &lists)?;
        self.with_factors(launch, &product.scales)?
            .number(groups.len())?
            .number(product.table.stencil_size())?
            .number(packed::panel_width(count, self.threads))?
            .number(WIDEST_PANEL * packed::panel_scratch(groups, single_stride))?
            .number((product.direction == Direction::Gather).into())?
            .number(product.accumulate.into())
    }

    /// Scratch 0 holds the batch's single vectors and scratch 1 its folded stencils.
    fn batch(
        &mut self,
        step: &Step,
        product: &Product,
        groups: &[Group],
        sizes: [usize; 2],
        columns: Range<usize>,
    ) -> Result<[Launch; 3]> {
        let gathers = product.direction == Direction::Gather;
        let (input, output) = (usize::from(gathers), usize::from(!gathers));
        let single_classes = self.pools[if gathers { step.to } else { step.from }].shape.classes;
        let (packed, values) = &self.tables[&Arc::as_ptr(&product.table).addr()];
        let (tasks, runs) = tasks(packed, groups, gathers, single_classes);
        let group_counts = [tasks.len() / 4, columns.len().div_ceil(GPU_COLUMNS)];
        let local = if self.flavour == Flavour::Tiled { 128 } else { 32 };
        let multiply = Launch::new(&self.program, "product", columns.len(), group_counts, [local, 1])?
            .buffer(values)?
            .buffer(&self.scratch[input])?
            .number(sizes[input])?
            .buffer(&self.scratch[output])?
            .number(sizes[output])?;
        let multiply = self.with_indices(multiply, &[&tasks, &runs])?;

        let whole = [Group { images: 0..1, span: 0..sizes[0], members: Vec::new() }];
        let sides = [(&whole[..], &product.singles), (groups, &product.stencils)];
        let mut side_launch = |name: &'static str, pool, side: usize| -> Result<Launch> {
            let ((groups, indices), size) = (sides[side], self.flavour.group_size());
            let (reach, pieces) = (indices.len() / product.singles.len(), pieces(groups));
            let group_counts = [columns.len(), (pieces.len() / 4 * PIECE_ITEMS).div_ceil(size)];
            let launch = Launch::new(&self.program, name, pieces.len() / 4, group_counts, [size, 1])?;
            let launch = self.with_pools(launch, &[pool])?.buffer(&self.scratch[side])?.number(sizes[side])?;
            let launch = self
                .with_indices(launch, &[&pieces, &indices[columns.start * reach..columns.end * reach]])?
                .number(reach)?;
            match name {
                "unfold" => {
                    self.with_factors(launch, &product.scales[columns.clone()])?.number(product.accumulate.into())
                }
                _ => Ok(launch),
            }
        };
        Ok([side_launch("fold", step.from, input)?, multiply, side_launch("unfold", step.to, output)?])
    }
}

/// The work-items that share a piece.
const PIECE_ITEMS: usize = PADDING / 2;

/// Cuts the groups into pieces of `PADDING` entries: the images, where the piece lies in their
/// vectors, where in the folded stencil, and the distance between its images there.
fn pieces(groups: &[Group]) -> Vec<u32> {
    let (mut pieces, mut folded) = (Vec::new(), 0);
    for Group { images, span, .. } in groups {
        for entry in (0..span.len()).step_by(PADDING) {
            pieces.extend(words([images.start << 8 | images.len(), span.start + entry, folded + entry, span.len()]));
        }
        folded += images.len() * span.len();
    }
    pieces
}

/// A task makes some rows of the output from a range of runs: (first run, end, output, rows).
/// A run is one tile: (its offset, input, depth, unused).
fn tasks(packed: &Packed, groups: &[Group], gathers: bool, single: Classes) -> (Vec<u32>, Vec<u32>) {
    let mut outputs: Vec<(Range<usize>, Vec<(usize, usize)>)> = Vec::new();
    if gathers {
        let classes = (0..CLASSES).filter(|&class| single.size(class) > 0);
        outputs.extend(classes.map(|class| (single.start(class)..single.start(class + 1), Vec::new())));
    }
    let mut folded = 0;
    for group in groups {
        for &(block, start) in &group.members {
            if !gathers {
                outputs.push((folded..folded + group.span.len(), vec![(block, start)]));
            } else if let Some((_, inputs)) = outputs.iter_mut().find(|(rows, _)| rows.start == start) {
                inputs.push((block, folded));
            }
            folded += group.span.len();
        }
    }
    let (mut tasks, mut runs) = (Vec::new(), Vec::new());
    for (rows, inputs) in outputs {
        for row in (0..rows.len()).step_by(GPU_ROWS) {
            let first = runs.len() / 4;
            for &(block, input) in &inputs {
                let tile = packed.tiles[packed.blocks[block].clone()].iter().find(|tile| tile.row == row);
                runs.extend(tile.into_iter().flat_map(|tile| words([tile.offset, input, tile.depth, 0])));
            }
            tasks.extend(words([first, runs.len() / 4, rows.start + row, GPU_ROWS.min(rows.len() - row)]));
        }
    }
    (tasks, runs)
}
