//! The tables between a box and those that its parent's neighbours hold, but that do not touch it.
//!
//! Their Galerkin matrices are compressed in bases of singular vectors, each of one parity class.
//! Siblings are then taken together, so that a family meets its 26 neighbours through a folded table.

use super::assemble::{Factors, layouts};
use super::store::{Built, Certificate};
use crate::engine::Table;
use crate::kernel::{Green, Mixture, Span};
use crate::math::layout::{CLASSES, Classes, Layout, hadamard, sign, subsets};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The places of the tables in a far bundle.
pub const COMPRESS: usize = 0;
pub const TRANSLATE: usize = 1;
pub const EXPAND: usize = 2;

/// No far field needs more: it reaches rounding first.
const MOST_ORDER: usize = 28;

/// Rows are cut off in groups of this many, a whole tile's worth, the same on every device.
const STAIR_ROWS: usize = 12;

fn tune(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// `accuracy` is the size, as a share of the kernel's response over the box, of what may be dropped.
pub fn build(green: &Green, sides: [f64; 3], accuracy: f64) -> Built {
    let (dim, size) = (green.dim, sides.into_iter().fold(0.0, f64::max));
    let nearest = sides[..dim].iter().copied().fold(size, f64::min);
    let farthest = 4.0 * sides.iter().map(|side| side * side).sum::<f64>().sqrt();
    let span = Span { nearest, detail: size, farthest, accuracy: (0.01 * accuracy).max(1e-17), at_jumps: false };
    let factors = Factors::new(Mixture::new(green, span), dim, sides, MOST_ORDER, 3);
    let (shells, largest) = shell_norms(green, &factors);
    let cut = (accuracy * green.response(size)).max(2e-16 * largest);
    let order = shells.iter().rposition(|&norm| norm > tune("T_ORDER", 1.0) * cut).map_or(0, |last| last + 1);
    let mut certificate = Certificate {
        route: "Galerkin integrals of a sum of Gaussians, compressed by singular vectors".into(),
        gaussians: factors.mixture.rates.len(),
        order,
        rank: Some(0),
        error_bound: 2.0 * shells[order.min(MOST_ORDER - 1)..].iter().sum::<f64>() / green.response(size),
    };
    if order == 0 {
        return Built { tables: Vec::new(), members: Vec::new(), certificate };
    }

    let (rows, columns) = layouts(green, order);
    let dense = |offset| factors.dense(&rows, &columns, offset);
    let cut = tune("T_BASIS", 1.0) * cut;
    let targets = Basis::new(&rows, cut, dense);
    let sources =
        (!green.is_symmetric()).then(|| Basis::new(&columns, cut, |offset| dense(offset).transpose().to_owned()));
    let sources = sources.as_ref().unwrap_or(&targets);
    if targets.members.is_empty() || sources.members.is_empty() {
        certificate.error_bound += targets.dropped.max(sources.dropped) / green.response(size);
        return Built { tables: Vec::new(), members: Vec::new(), certificate };
    }
    let compressed =
        offsets(dim, 3).into_par_iter().map(|offset| (offset, compress(&dense(offset), &targets, sources)));
    let (translate, dropped) = family_table(dim, &compressed.collect(), &targets, sources, tune("T_STAIR", 1.0) * cut);
    certificate.rank = Some(targets.members.len().max(sources.members.len()));
    certificate.error_bound += (targets.dropped + sources.dropped + dropped) / green.response(size);
    let tables = vec![sources.table(dim, true), translate, targets.table(dim, false)];
    Built { tables, members: vec![sources.members.clone(), targets.members.clone()], certificate }
}

/// The offsets with no negative component whose longest is from 2 to `reach`.
fn offsets(dim: usize, reach: usize) -> Vec<[usize; 3]> {
    let all = (0..1 << (2 * dim)).map(|code: usize| [code & 3, code >> 2 & 3, code >> 4]);
    all.filter(|offset| offset.iter().max().is_some_and(|longest| (2..=reach).contains(longest))).collect()
}

/// For each total degree, the norm of its rows in the nearest tables; and their largest entry.
fn shell_norms(green: &Green, factors: &Factors) -> (Vec<f64>, f64) {
    let (rows, columns) = (layouts(green, MOST_ORDER).0, layouts(green, 5).1);
    let (mut norms, mut largest) = (vec![0.0f64; MOST_ORDER], 0.0f64);
    for axis in 0..green.dim {
        let dense = factors.dense(&rows, &columns, std::array::from_fn(|other| 2 * usize::from(other == axis)));
        let mut squares = [0.0; MOST_ORDER];
        rows.modes.iter().for_each(|mode| squares[mode.degree()] += dense.row(mode.slot).squared_norm_l2());
        norms.iter_mut().zip(squares).for_each(|(norm, square)| *norm = norm.max(square.sqrt()));
        largest = largest.max(dense.norm_max());
    }
    // Where the norms stop falling they are rounding.
    let noise =
        (1..MOST_ORDER - 1).find(|&degree| norms[degree] < 1e-14 * largest && norms[degree + 1] > 0.7 * norms[degree]);
    norms[noise.unwrap_or(MOST_ORDER)..].fill(0.0);
    (norms, largest)
}

/// Orthonormal vectors that span the rows of the far tables.
struct Basis {
    legendre: Classes,
    classes: Classes,
    /// For each class, its vectors as columns.
    vectors: Vec<Mat<f64>>,
    /// Each vector's slot and class, by falling singular value.
    members: Vec<[u32; 2]>,
    /// The norm of what the basis misses.
    dropped: f64,
}

impl Basis {
    /// The nearest offsets surround the box, so their span holds that of the others.
    fn new(layout: &Layout, cut: f64, dense: impl Fn([usize; 3]) -> Mat<f64> + Sync) -> Self {
        let legendre = layout.classes;
        let triangles = |offset| -> Vec<Mat<f64>> {
            let dense = dense(offset);
            (0..CLASSES)
                .map(|class| triangle(dense.subrows(legendre.start(class), legendre.size(class)), cut))
                .collect()
        };
        let triangles: Vec<_> = offsets(layout.dim, 2).into_par_iter().map(triangles).collect();
        let singular = |class: usize| -> (Mat<f64>, Vec<f64>) {
            let columns: Vec<_> = triangles.iter().flat_map(|triangles| triangles[class].col_iter()).collect();
            let joined = Mat::from_fn(legendre.size(class), columns.len(), |row, column| columns[column][row]);
            let reduced = triangle(joined.as_ref(), 0.0);
            match (reduced.ncols() > 0).then(|| reduced.thin_svd().expect("the tables are finite")) {
                Some(svd) => (svd.U().to_owned(), svd.S().column_vector().iter().copied().collect()),
                None => (reduced, Vec::new()),
            }
        };
        let (vectors, values): (Vec<_>, Vec<_>) = (0..CLASSES).into_par_iter().map(singular).unzip();
        let classes = Classes(std::array::from_fn(|class| values[class].partition_point(|&value| value > cut)));
        let mut members: Vec<(usize, usize)> =
            (0..CLASSES).flat_map(|class| (0..classes.size(class)).map(move |index| (class, index))).collect();
        members.sort_by(|a, b| values[b.0][b.1].total_cmp(&values[a.0][a.1]));
        Self {
            legendre,
            classes,
            vectors: (0..CLASSES).map(|class| vectors[class].subcols(0, classes.size(class)).to_owned()).collect(),
            members: members
                .iter()
                .map(|&(class, index)| [(classes.start(class) + index) as u32, class as u32])
                .collect(),
            dropped: values
                .iter()
                .flatten()
                .filter(|&&value| value <= cut)
                .map(|value| value * value)
                .sum::<f64>()
                .sqrt(),
        }
    }

    /// The map from Legendre coefficients to the basis, or back.
    fn table(&self, dim: usize, compresses: bool) -> Table {
        let block = |vectors: &Mat<f64>| -> Vec<f64> {
            let matrix = if compresses { vectors.transpose() } else { vectors.as_ref() };
            matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
        };
        let (rows, columns) = if compresses { (self.classes, self.legendre) } else { (self.legendre, self.classes) };
        Table { dim, offsets: vec![0], rows, columns, blocks: self.vectors[..1 << dim].iter().map(block).collect() }
    }
}

/// A narrow matrix with the same left singular vectors and values, but for columns far below `cut`.
fn triangle(wide: MatRef<f64>, cut: f64) -> Mat<f64> {
    let kept: Vec<_> = wide.col_iter().filter(|column| column.norm_max() > 0.01 * cut).collect();
    let tall = Mat::from_fn(kept.len(), wide.nrows(), |row, column| kept[row][column]);
    if tall.nrows() <= tall.ncols() { tall.transpose().to_owned() } else { tall.qr().thin_R().transpose().to_owned() }
}

/// Uᵀ T V, between the slots of the two bases.
fn compress(dense: &Mat<f64>, targets: &Basis, sources: &Basis) -> Mat<f64> {
    let reduce = |basis: &Basis, matrix: MatRef<f64>| {
        let mut reduced = Mat::zeros(basis.classes.stride(), matrix.ncols());
        for (class, vectors) in basis.vectors.iter().enumerate() {
            let part = matrix.subrows(basis.legendre.start(class), vectors.nrows());
            let result = reduced.subrows_mut(basis.classes.start(class), vectors.ncols());
            matmul(result, Accum::Replace, vectors.transpose(), part, 1.0, Par::Seq);
        }
        reduced
    };
    reduce(targets, reduce(sources, dense.transpose()).transpose())
}

/// The folded table between families, and the norm of the entries below `cut` that it leaves out.
fn family_table(
    dim: usize,
    children: &FxHashMap<[usize; 3], Mat<f64>>,
    targets: &Basis,
    sources: &Basis,
    cut: f64,
) -> (Table, f64) {
    let (siblings, height) = (1 << dim, targets.members.len());
    let blocks_at = |moves: usize| -> Vec<Vec<f64>> {
        // For each pair of a target and a source child: their table, and the axes that mirror it.
        let pair = |index: usize| {
            let (target, source) = (index % siblings, index / siblings);
            let offset =
                |axis: usize| (2 * (moves >> axis & 1) + (target >> axis & 1)) as i64 - (source >> axis & 1) as i64;
            let mirrors: usize = (0..dim).map(|axis| usize::from(offset(axis) < 0) << axis).sum();
            children
                .get(&std::array::from_fn(|axis| offset(axis).unsigned_abs() as usize))
                .map(|table| (table, mirrors))
        };
        let (pairs, odds): (Vec<_>, Vec<_>) = ((0..siblings * siblings).map(pair).collect(), subsets(moves).collect());
        let mut blocks = vec![Vec::with_capacity(height * sources.members.len()); siblings * odds.len()];
        let mut values = vec![0.0; pairs.len()];
        for &[column, column_class] in &sources.members {
            for &[row, row_class] in &targets.members {
                let flips = (row_class ^ column_class) as usize;
                for (value, pair) in values.iter_mut().zip(&pairs) {
                    *value = pair
                        .map_or(0.0, |(table, mirrors)| sign(mirrors & flips) * table[(row as usize, column as usize)]);
                }
                hadamard(&mut values, |a, b| (a + b, a - b));
                for (class, blocks) in blocks.chunks_exact_mut(odds.len()).enumerate() {
                    for (block, odd) in blocks.iter_mut().zip(&odds) {
                        let index = (class ^ row_class as usize) + siblings * (class ^ odd ^ column_class as usize);
                        block.push(values[index] / pairs.len() as f64);
                    }
                }
            }
        }
        blocks
    };
    let mut blocks: Vec<Vec<f64>> = (1..siblings).into_par_iter().flat_map_iter(blocks_at).collect();
    // Regrouping multiplies norms by √siblings at each end.
    let squares: f64 = blocks.iter_mut().map(|block| trim_to_stairs(block, height, cut / siblings as f64)).sum();
    let family = |count: usize| Classes(std::array::from_fn(|class| if class < siblings { count } else { 0 }));
    let table = Table {
        dim,
        offsets: (1..siblings).collect(),
        rows: family(height),
        columns: family(sources.members.len()),
        blocks,
    };
    (table, (squares * siblings as f64).sqrt())
}

/// Zeroes each group of rows past its last entry above `cut`; returns the sum of the squares lost.
fn trim_to_stairs(block: &mut [f64], height: usize, cut: f64) -> f64 {
    let mut lost = 0.0;
    for first in (0..height).step_by(STAIR_ROWS) {
        let stairs =
            block.chunks_exact_mut(height).rev().map(|column| &mut column[first..height.min(first + STAIR_ROWS)]);
        for rows in stairs.take_while(|rows| rows.iter().all(|entry| entry.abs() <= cut)) {
            lost += rows.iter().map(|entry| entry * entry).sum::<f64>();
            rows.fill(0.0);
        }
    }
    lost
}
