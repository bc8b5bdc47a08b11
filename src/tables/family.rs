//! The folded table between families of siblings, from the compressed tables between single boxes.

use crate::engine::{Block, STRIP_ROWS, Table};
use crate::math::layout::{Classes, hadamard, sign, subsets};
use faer::Mat;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

type Stair = [f64; STRIP_ROWS];

/// The table, and the norm of the entries, below `cut` in the mean square, that it leaves out. `children` holds the
/// table of each offset, between the members of the two bases.
pub fn family_table(
    dim: usize,
    children: &FxHashMap<[usize; 3], Mat<f64>>,
    targets: &[[u32; 2]],
    sources: &[[u32; 2]],
    cut: f64,
) -> (Table, f64) {
    let siblings = 1 << dim;
    // Regrouping multiplies norms by √siblings at each end.
    let blocks_at = |moves: usize| {
        let direction = Direction::new(dim, moves, children, targets);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || direction.blocks(sources, cut / siblings as f64),
        )
    };
    let (blocks, lost): (Vec<Vec<Block>>, Vec<f64>) = (1..siblings).into_par_iter().map(blocks_at).unzip();
    let family = |count: usize| Classes(std::array::from_fn(|class| if class < siblings { count } else { 0 }));
    let (rows, columns, blocks) = (family(targets.len()), family(sources.len()), blocks.into_iter().flatten());
    let table = Table::new(dim, (1..siblings).collect(), (rows, columns), blocks.collect());
    (table, (lost.iter().sum::<f64>() * siblings as f64).sqrt())
}

#[inline(always)]
fn squares(entries: &[f64]) -> f64 {
    let (whole, rest) = entries.as_chunks::<4>();
    let sums = whole.iter().fold([0.0; 4], |sums, entries| std::array::from_fn(|i| sums[i] + entries[i] * entries[i]));
    sums.iter().sum::<f64>() + rest.iter().map(|entry| entry * entry).sum::<f64>()
}

/// Two families that are neighbours along some axes.
struct Direction<'a> {
    siblings: usize,
    moves: usize,
    targets: &'a [[u32; 2]],
    /// For each pair of a target and a source child: their table, and the axes that mirror it.
    pairs: Vec<Option<(&'a Mat<f64>, usize)>>,
    /// For each set of mirrors, the sign of each target member.
    signs: Vec<Vec<f64>>,
}

impl<'a> Direction<'a> {
    fn new(dim: usize, moves: usize, children: &'a FxHashMap<[usize; 3], Mat<f64>>, targets: &'a [[u32; 2]]) -> Self {
        let siblings = 1 << dim;
        let pair = |index: usize| {
            let (target, source) = (index % siblings, index / siblings);
            let offset =
                |axis: usize| (2 * (moves >> axis & 1) + (target >> axis & 1)) as i64 - (source >> axis & 1) as i64;
            let mirrors: usize = (0..dim).map(|axis| usize::from(offset(axis) < 0) << axis).sum();
            children
                .get(&std::array::from_fn(|axis| offset(axis).unsigned_abs() as usize))
                .map(|table| (table, mirrors))
        };
        let signs = |mirrors: usize| targets.iter().map(|&[_, class]| sign(mirrors & class as usize)).collect();
        let (pairs, signs) = ((0..siblings * siblings).map(pair).collect(), (0..siblings).map(signs).collect());
        Self { siblings, moves, targets, pairs, signs }
    }

    /// The blocks as staircases, and the sum of the squares that they leave out. Columns are made
    /// from the last to the first, so that each can be as tall as those after it.
    #[inline(always)]
    fn blocks(&self, sources: &[[u32; 2]], cut: f64) -> (Vec<Block>, f64) {
        let (count, rows) = (self.siblings << self.moves.count_ones(), self.targets.len());
        let (mut blocks, mut heights, mut lost) = (vec![Block::default(); count], vec![0; count], 0.0);
        let mut entries = vec![0.0; count * rows];
        for (column, &[_, class]) in sources.iter().enumerate().rev() {
            self.column(column, class as usize, &mut entries);
            for ((block, height), entries) in blocks.iter_mut().zip(&mut heights).zip(entries.chunks_exact(rows)) {
                let matters = |stair: &[f64]| squares(stair) > cut * cut * stair.len() as f64;
                let more = entries[*height..].chunks(STRIP_ROWS).rposition(matters).map_or(0, |last| last + 1);
                *height = rows.min(*height + more * STRIP_ROWS);
                lost += squares(&entries[*height..]);
                block.push(entries[..*height].iter().copied());
            }
        }
        blocks.iter_mut().for_each(Block::reverse);
        (blocks, lost)
    }

    /// One column of every block: a Hadamard transform over both children.
    #[inline(always)]
    fn column(&self, column: usize, column_class: usize, entries: &mut [f64]) {
        let (siblings, rows, odds) = (self.siblings, self.targets.len(), Vec::from_iter(subsets(self.moves)));
        let mut values = [[0.0; STRIP_ROWS]; 64];
        let values = &mut values[..self.pairs.len()];
        for (first, targets) in (0..).step_by(STRIP_ROWS).zip(self.targets.chunks(STRIP_ROWS)) {
            for (stair, pair) in values.iter_mut().zip(&self.pairs) {
                *stair = [0.0; STRIP_ROWS];
                let Some((table, mirrors)) = *pair else { continue };
                let factor = sign(mirrors & column_class) / self.pairs.len() as f64;
                let terms = table.col_as_slice(column)[first..].iter().zip(&self.signs[mirrors][first..]);
                stair.iter_mut().zip(terms).for_each(|(value, (entry, sign))| *value = factor * sign * entry);
            }
            hadamard(
                values,
                #[inline(always)]
                |a: Stair, b: Stair| (std::array::from_fn(|i| a[i] + b[i]), std::array::from_fn(|i| a[i] - b[i])),
            );
            for (class, blocks) in entries.chunks_exact_mut(odds.len() * rows).enumerate() {
                for (block, odd) in blocks.chunks_exact_mut(rows).zip(&odds) {
                    let values = &values[siblings * (class ^ odd ^ column_class)..];
                    for (row, (entry, &[_, row_class])) in block[first..].iter_mut().zip(targets).enumerate() {
                        *entry = values[class ^ row_class as usize][row];
                    }
                }
            }
        }
    }
}
