//! The calls of a folded product on tensor cores, which write straight to the targets.

use super::calls::Argument::{Factors, Number, Pool, Scratch, Table};
use super::calls::{Call, Target, indices};
use super::launch::Work;
use super::product::{Batches, tasks, words};
use crate::engine::schedule::Group;
use crate::engine::{Direction, NONE, Product, STRIP_ROWS, Step};
use crate::math::layout::{CLASSES, PADDING};
use std::ops::Range;

/// The warps of a work-group that gathers, and the squares of 8 columns that each takes.
const WARPS: usize = 4;
pub const SQUARES: usize = 4;

/// Whether the kernel reads its inputs where they are. Those that are folded go through the scratch.
pub fn reads_pool(product: &Product) -> bool {
    match product.direction {
        Direction::Gather => product.table.stencil_size() == 1 && !product.stencils.contains(&NONE),
        Direction::Scatter => true,
    }
}

impl Target<'_> {
    pub(super) fn on_tensor_cores<'a>(
        &self,
        step: &Step,
        product: &'a Product,
        batches: &Batches,
        columns: Range<usize>,
    ) -> Vec<Call<'a>> {
        let (gathers, in_pool) = (product.direction == Direction::Gather, reads_pool(product));
        let (side, reach) = (usize::from(gathers), product.table.stencil_size());
        let (kernel, warps, (tasks, runs)) = match gathers {
            true => (
                if in_pool { "product_in_pool" } else { "product" },
                WARPS,
                self.gathers(step, product, &batches.groups, in_pool),
            ),
            false => ("scatter", CLASSES, scatters(&batches.groups)),
        };
        let stencils = &product.stencils[columns.start * reach..columns.end * reach];
        let (sources, targets) = product.direction.sides(&product.singles[columns.clone()], stencils);
        let groups = [tasks.len() / warps, columns.len().div_ceil(PADDING * SQUARES)];
        let run_count = runs.len() / tasks.len();
        let arguments = vec![
            Pool(step.from),
            Pool(step.to),
            Table(&product.table.values),
            Scratch(0),
            Number(batches.sizes[side]),
            indices(tasks.into_flattened()),
            indices(runs.into_flattened()),
            Number(run_count),
            indices(if in_pool { sources } else { &[] }),
            indices(targets),
            Number(reach),
            Factors(&product.scales[columns.clone()]),
            Number(product.accumulate.into()),
        ];
        let multiply = Call { work: Work { kernel, items: columns.len(), groups, local: [32 * warps, 1] }, arguments };
        let fold = (!in_pool).then(|| self.side_call("fold", (step.from, 0), product, batches, side, columns));
        fold.into_iter().chain([multiply]).collect()
    }

    /// The tasks of the tiled kernel, whose inputs may be in the pool.
    fn gathers(
        &self,
        step: &Step,
        product: &Product,
        groups: &[Group],
        in_pool: bool,
    ) -> (Vec<[u32; 4]>, Vec<[u32; 4]>) {
        let (tasks, mut runs) = tasks(product, groups, self.shapes[step.to].classes, WARPS);
        let places = Vec::from_iter(groups.iter().flat_map(|group| group.span.clone().step_by(PADDING)));
        for [_, input, depth, _] in runs.iter_mut().filter(|_| in_pool) {
            *input = if *depth > 0 { places[*input as usize / PADDING] as u32 } else { 0 };
        }
        (tasks.into_iter().map(|[output, rows]| [1, output, rows, 0]).collect(), runs)
    }
}

/// A task for each strip of each image, and its one run. The images of a strip lie in one work-group.
fn scatters(groups: &[Group]) -> (Vec<[u32; 4]>, Vec<[u32; 4]>) {
    let (mut sorted, mut all) = (Vec::from_iter(groups), Vec::new());
    sorted.sort_by_key(|group| std::cmp::Reverse(group.images.len()));
    for Group { images, span, members } in sorted {
        for (index, row) in span.clone().step_by(STRIP_ROWS).enumerate() {
            let task = words([images.start << 8 | images.len(), row, STRIP_ROWS.min(span.end - row), 0]);
            all.extend(members.iter().map(|(strips, input)| {
                let run =
                    strips.get(index).map(|strip| [strip.offset, input + strip.column, strip.depth, strip.stride]);
                (task, words(run.unwrap_or_default()))
            }));
        }
    }
    all.resize(all.len().next_multiple_of(CLASSES), Default::default());
    all.into_iter().unzip()
}
