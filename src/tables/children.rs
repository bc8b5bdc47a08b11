//! The far tables between single boxes, in the bases of their sources and targets.

use super::assemble::Dense;
use super::basis::Basis;
use super::blocks::Blocks;
use super::orbit::{Orbit, moves};
use crate::math::layout::Classes;
use faer::MatRef;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// For each offset, what `keep` makes of its table. Also returns the sum of the squares in the blocks'
/// last rows and columns, which are left out as far as their norms are below `cut`.
pub fn compress<'a, T: Send>(
    orbits: &[Orbit],
    [targets, sources]: [&Basis; 2],
    cut: f64,
    dense: impl Fn(&Orbit) -> (Dense<'a>, (Classes, Classes)) + Sync,
    keep: impl Fn([usize; 3], Blocks) -> T + Sync,
) -> (FxHashMap<[usize; 3], T>, f64) {
    let mut swaps = FxHashMap::default();
    for &(axes, _) in orbits.iter().flat_map(|orbit| &orbit.swaps) {
        swaps.entry(axes).or_insert_with(|| [targets.swaps(axes), sources.swaps(axes)]);
    }
    let images_of = |orbit: &Orbit| -> Vec<(([usize; 3], T), f64)> {
        let ((dense, shape), mut lost) = (dense(orbit), 0.0);
        let blocks = Blocks::new(&dense.matrix, moves(orbit.offset), shape, |part, row, column| {
            let half = part * sources.vectors(column, part.ncols());
            let whole = targets.vectors(row, part.nrows()).transpose() * leading(half.as_ref(), cut, &mut lost);
            leading(whole.transpose(), cut, &mut lost).transpose().to_owned()
        });
        let image = |&swap: &([usize; 3], f64)| {
            let ([rows, columns], offset) = (&swaps[&swap.0], orbit.image(swap.0));
            ((offset, keep(offset, blocks.swapped(swap, [rows, columns]))), lost)
        };
        orbit.swaps.iter().map(image).collect()
    };
    let (tables, lost): (_, Vec<f64>) = orbits.par_iter().flat_map_iter(images_of).unzip();
    (tables, lost.iter().sum())
}

/// The columns up to the last whose norm exceeds `cut`. The squares of the others are added to `lost`.
fn leading<'a>(matrix: MatRef<'a, f64>, cut: f64, lost: &mut f64) -> MatRef<'a, f64> {
    let kept = (0..matrix.ncols()).rfind(|&column| matrix.col(column).norm_l2() > cut).map_or(0, |last| last + 1);
    *lost += matrix.get(.., kept..).squared_norm_l2();
    matrix.get(.., ..kept)
}
