//! The factored tables between families of siblings, from the compressed tables between single boxes.

use super::basis::{Basis, Member};
use super::blocks::Blocks;
use super::factored::{Factored, expansion_classes};
use super::orbit::Orbit;
use super::split::{Patchwork, Split};
use super::staircase::Staircase;
use crate::math::layout::{CLASSES, Classes, hadamard, moves, sign, subsets};
use faer::Mat;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The classes of a family whose children have this basis.
pub fn classes(dim: usize, basis: &Basis) -> Classes {
    Classes(std::array::from_fn(|class| if class < 1 << dim { basis.members.len() } else { 0 }))
}

pub struct Families<'a> {
    pub dim: usize,
    pub children: &'a FxHashMap<[usize; 3], Blocks>,
    pub targets: &'a Basis,
    pub sources: &'a Basis,
    /// How large each member of the sources usually is.
    pub weights: &'a [f64],
}

impl Families<'_> {
    /// Without singular values up to `cut`. Also returns the norm of what is missed, as an operator between children.
    pub fn factored(&self, orbits: &[Orbit], cut: f64) -> (Factored, f64) {
        let splits = |orbit: &Orbit| {
            let (moves, classes) =
                (moves(orbit.offset), Vec::from_iter(expansion_classes(self.dim, moves(orbit.offset))));
            classes.into_par_iter().map(|expansion_class| self.split(moves, expansion_class, cut)).collect()
        };
        let all_axes = Orbit::distinct_swaps(orbits).into_iter().map(|(axes, _)| axes);
        let swaps: Vec<_> = all_axes
            .map(|axes| (axes, [self.targets, self.sources].map(|basis| basis.swap_of_members(axes))))
            .collect();
        let swaps_for = |_, axes| swaps.iter().find(|(own, _)| *own == axes).expect("it is an orbit's").1.clone();
        let shape = (classes(self.dim, self.targets), classes(self.dim, self.sources));
        Factored::new(self.dim, orbits, shape, splits, swaps_for)
    }

    /// Along the axes that do not move, the children are regrouped first, and one class is taken.
    /// Along the others they are regrouped last, since most of their pairs have small tables.
    fn split(&self, moves: usize, expansion_class: usize, cut: f64) -> Split {
        let (sides, images) = ([self.targets, self.sources].map(|basis| basis.members.len()), 1 << moves.count_ones());
        // Child s is the lower one along the axes of s, and the source family lies above.
        let offset = |target: usize, source: usize| -> [usize; 3] {
            std::array::from_fn(|axis| 2 * (moves >> axis & 1) + (target >> axis & 1) - (source >> axis & 1))
        };
        let places = |side: usize| subsets(moves).zip((0..).step_by(sides[side]));
        let pairs = places(0)
            .flat_map(|(target, top)| places(1).map(move |(source, left)| ([top, left], offset(target, source))));
        let (pairs, mut tables) = (Vec::from_iter(pairs), FxHashMap::default());
        for &(_, offset) in &pairs {
            tables.entry(offset).or_insert_with(|| Staircase::new(&self.folded(moves, expansion_class, offset), cut));
        }
        let parts = pairs.iter().flat_map(|(corner, offset)| tables[offset].parts(*corner)).collect();
        let matrix = Patchwork { shape: sides.map(|side| images * side), parts };
        let mut split = Split::new(&matrix, &self.weights.repeat(images), cut);
        split.lost = pairs.iter().map(|(_, offset)| tables[offset].lost).fold(split.lost, f64::hypot);
        // The left factor stays orthonormal. A family's vector is √siblings times as long as its children's.
        let unit = (images as f64).sqrt().recip();
        regroup(&mut split.left, moves, &self.targets.members, unit);
        regroup(&mut split.right, moves, &self.sources.members, unit / f64::from(1 << self.dim));
        split
    }

    /// Σₛ sign(s & (`expansion_class` ⊕ class of the row)) T(`offset` + s), over the axes that do not move.
    fn folded(&self, moves: usize, expansion_class: usize, offset: [usize; 3]) -> Mat<f64> {
        let table =
            |s: usize| Some((s, self.children.get(&std::array::from_fn(|axis| offset[axis] + (s >> axis & 1)))?));
        let tables: Vec<_> = expansion_classes(self.dim, moves).filter_map(table).collect();
        let classes = (0..CLASSES).flat_map(|row| (0..CLASSES).map(move |column| (row, column)));
        let blocks = tables.iter().flat_map(|&(s, table)| {
            classes.clone().map(move |(row, column)| {
                let block = table.get(row, column);
                let places =
                    [&self.targets.places[row][..block.nrows()], &self.sources.places[column][..block.ncols()]];
                (block, places, sign(s & (expansion_class ^ row)))
            })
        });
        let end = |side: usize| {
            blocks.clone().filter_map(|(_, places, _)| places[side].last()).max().map_or(0, |last| last + 1)
        };
        let mut sum = Mat::zeros(end(0), end(1));
        for (block, [rows, columns], sign) in blocks {
            for (index, &column) in columns.iter().enumerate() {
                let sums = sum.col_as_slice_mut(column);
                rows.iter().zip(block.col_as_slice(index)).for_each(|(&row, entry)| sums[row] += sign * entry);
            }
        }
        sum
    }
}

/// From stacked children to stacked classes: x[c][j] becomes `factor` · Σₛ sign(s & (c ⊕ class(j))) x[s][j].
fn regroup(stacked: &mut Mat<f64>, moves: usize, members: &[Member], factor: f64) {
    let children = Vec::from_iter(subsets(moves));
    let mut values = vec![0.0; children.len()];
    for column in 0..stacked.ncols() {
        let column = stacked.col_as_slice_mut(column);
        for (j, member) in members.iter().enumerate() {
            for (index, (value, child)) in values.iter_mut().zip(&children).enumerate() {
                *value = factor * sign(child & member.class) * column[index * members.len() + j];
            }
            hadamard(&mut values, |a, b| (a + b, a - b));
            values.iter().enumerate().for_each(|(index, &value)| column[index * members.len() + j] = value);
        }
    }
}
