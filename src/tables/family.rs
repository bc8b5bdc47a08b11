//! The folded table between families of siblings, from the compressed tables between single boxes.

use crate::engine::{Aligned, STRIP_ROWS, Strip, Table};
use crate::math::layout::{Classes, PADDING, hadamard, sign, subsets};
use crate::math::simd::prefetch;
use faer::Mat;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// One column of a strip.
type Line = [f64; STRIP_ROWS];

/// The table, and the norm of the entries, below `cut` in the mean square, that it leaves out.
/// `children` holds the table of each offset, between the members of the two bases.
pub fn family_table(
    dim: usize,
    children: &FxHashMap<[usize; 3], Mat<f64>>,
    targets: &[[u32; 2]],
    sources: &[[u32; 2]],
    cut: f64,
) -> (Table, f64) {
    let siblings = 1usize << dim;
    let family = |count: usize| Classes(std::array::from_fn(|class| if class < siblings { count } else { 0 }));
    let (rows, columns) = (family(targets.len()), family(sources.len()));
    // Only the pages that the staircases reach are ever mapped.
    let mut values = Aligned::zeros(3usize.pow(dim as u32) * siblings * rows.padded(0) * columns.padded(0));
    let (mut blocks, mut offset, mut lost) = (Vec::new(), 0, 0.0);
    let mut bands: Vec<Vec<Vec<Line>>> = vec![Vec::new(); rayon::current_num_threads()];
    for moves in 1..siblings {
        // Regrouping multiplies norms by √siblings at each end.
        let direction =
            Direction { cut: cut / siblings as f64, ..Direction::new(dim, moves, children, targets, sources) };
        let first = blocks.len();
        blocks.resize(first + (siblings << moves.count_ones()), Vec::new());
        for rows in Vec::from_iter((0..targets.len()).step_by(STRIP_ROWS)).chunks(bands.len()) {
            let fill = |(lines, &row)| Arch::new().dispatch(Band { direction: &direction, row, lines });
            lost += bands.par_iter_mut().zip(rows).map(fill).collect::<Vec<f64>>().iter().sum::<f64>();
            for (band, &row) in bands.iter().zip(rows) {
                for (strips, lines) in blocks[first..].iter_mut().zip(band) {
                    let strip = Strip {
                        row,
                        height: STRIP_ROWS.min(targets.len() - row),
                        column: 0,
                        depth: lines.len(),
                        offset,
                    };
                    let places = values[offset..].chunks_exact_mut(strip.stride());
                    lines
                        .iter()
                        .rev()
                        .zip(places)
                        .for_each(|(line, place)| place.copy_from_slice(&line[..strip.stride()]));
                    offset += strip.stride() * strip.depth.next_multiple_of(PADDING);
                    strips.push(strip);
                }
            }
        }
    }
    let table = Table { dim, offsets: (1..siblings).collect(), rows, columns, blocks, values: values.share(offset) };
    (table, (lost * siblings as f64).sqrt())
}

/// Two families that are neighbours along some axes.
struct Direction<'a> {
    siblings: usize,
    moves: usize,
    targets: &'a [[u32; 2]],
    sources: &'a [[u32; 2]],
    /// For each pair of a target and a source child: their table, and the axes that mirror it.
    pairs: Vec<Option<(&'a Mat<f64>, usize)>>,
    cut: f64,
}

impl<'a> Direction<'a> {
    fn new(
        dim: usize,
        moves: usize,
        children: &'a FxHashMap<[usize; 3], Mat<f64>>,
        targets: &'a [[u32; 2]],
        sources: &'a [[u32; 2]],
    ) -> Self {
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
        Self { siblings, moves, targets, sources, pairs: (0..siblings * siblings).map(pair).collect(), cut: 0.0 }
    }
}

/// One strip of each of a direction's blocks: a Hadamard transform over both children.
struct Band<'a> {
    direction: &'a Direction<'a>,
    row: usize,
    /// For each block, its lines from the last that matters to the first.
    lines: &'a mut Vec<Vec<Line>>,
}

impl WithSimd for Band<'_> {
    /// The sum of the squares that are left out.
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> f64 {
        let Direction { siblings, moves, targets, sources, ref pairs, cut } = *self.direction;
        let (targets, odds) =
            (&targets[self.row..targets.len().min(self.row + STRIP_ROWS)], Vec::from_iter(subsets(moves)));
        let class = |row: usize| targets.get(row).map_or(0, |&[_, class]| class as usize);
        let classes: [usize; STRIP_ROWS] = std::array::from_fn(class);
        let signs: Vec<Line> = (0..siblings).map(|mirrors| classes.map(|class| sign(mirrors & class))).collect();
        let (least, mut lost) = (cut * cut * targets.len() as f64, 0.0);
        let mut values = vec![[0.0; STRIP_ROWS]; pairs.len()];
        self.lines.resize(siblings * odds.len(), Vec::new());
        self.lines.iter_mut().for_each(Vec::clear);
        let mut any_kept = false;
        for (column, &[_, column_class]) in sources.iter().enumerate().rev() {
            let mut total = 0.0;
            for (line, pair) in values.iter_mut().zip(pairs) {
                *line = [0.0; STRIP_ROWS];
                let Some((table, mirrors)) = *pair else { continue };
                let part = |column: usize| &table.col_as_slice(column)[self.row..][..targets.len()];
                prefetch(part(column.saturating_sub(2)));
                match part(column).first_chunk() {
                    Some(whole) => *line = *whole,
                    None => line[..targets.len()].copy_from_slice(part(column)),
                }
                let factor = sign(mirrors & column_class as usize) / pairs.len() as f64;
                *line = combine(line, &signs[mirrors], |entry, sign| factor * sign * entry);
                total += squares(line) * pairs.len() as f64;
            }
            // The transform keeps the sum of squares, so then no block needs this column.
            if !any_kept && total <= least {
                lost += total;
                continue;
            }
            hadamard(
                &mut values,
                #[inline(always)]
                |a, b| (combine(&a, &b, |a, b| a + b), combine(&a, &b, |a, b| a - b)),
            );
            for (block, lines) in self.lines.iter_mut().enumerate() {
                let (class, odd, mut line) = (block / odds.len(), odds[block % odds.len()], [0.0; STRIP_ROWS]);
                let values = &values[siblings * (class ^ odd ^ column_class as usize)..];
                for row in 0..STRIP_ROWS {
                    line[row] = values[class ^ classes[row]][row];
                }
                if lines.is_empty() && squares(&line) <= least {
                    lost += squares(&line);
                } else {
                    lines.push(line);
                    any_kept = true;
                }
            }
        }
        lost
    }
}

#[inline(always)]
fn combine(a: &Line, b: &Line, operation: impl Fn(f64, f64) -> f64) -> Line {
    let mut line = [0.0; STRIP_ROWS];
    for row in 0..STRIP_ROWS {
        line[row] = operation(a[row], b[row]);
    }
    line
}

#[inline(always)]
fn squares(line: &Line) -> f64 {
    let mut sums = [0.0; 4];
    for row in 0..STRIP_ROWS {
        sums[row % 4] += line[row] * line[row];
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
