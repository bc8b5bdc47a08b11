//! Dense Galerkin matrices between boxes, as sums of Kronecker products of 1D matrices.

use crate::kernel::{Entry, Green, Mixture, Part};
use crate::math::gaussian::Correlation;
use crate::math::layout::{Layout, PADDING};
use crate::math::simd::{Shape, multiply, tile_width};
use aligned_vec::{AVec, avec};
use faer::{Mat, Scale};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

/// The layouts of u and of f at one order.
pub fn layouts(green: &Green, order: usize) -> (Layout, Layout) {
    let layout = |parities: &[usize]| Layout::new(green.dim, order, parities);
    (layout(&green.outputs), layout(&green.inputs))
}

/// The 1D matrices of a mixture's Gaussians between boxes of one size.
pub struct Factors {
    pub mixture: Mixture,
    order: usize,
    /// For each axis, the first of its length.
    twin: [usize; 3],
    /// By (axis, derivative, offset). Row a · order + b holds entry (a, b) of every Gaussian.
    matrices: FxHashMap<[usize; 3], Mat<f64>>,
    /// Dense matrices to write over, since fresh pages take longer to map than to fill.
    spare: Mutex<Vec<Mat<f64>>>,
}

/// A matrix whose memory goes back to its [`Factors`].
pub struct Dense<'a> {
    pub matrix: Mat<f64>,
    factors: &'a Factors,
}

impl Drop for Dense<'_> {
    fn drop(&mut self) {
        let matrix = std::mem::replace(&mut self.matrix, Mat::new());
        self.factors.spare.lock().unwrap_or_else(PoisonError::into_inner).push(matrix);
    }
}

impl Factors {
    /// For offsets of up to `reach` boxes.
    pub fn new(mixture: Mixture, dim: usize, sides: [f64; 3], order: usize, reach: usize) -> Self {
        // Axes of one length share their matrices.
        let (mut wanted, twin) =
            (Vec::new(), sides.map(|side| sides.iter().position(|&other| other == side).unwrap_or_default()));
        for (entry, axis) in mixture.entries.iter().flat_map(|entry| (0..dim).map(move |axis| (entry, axis))) {
            wanted.extend((0..=reach).map(|offset| [twin[axis], entry.derivative[axis], offset]));
        }
        wanted.sort_unstable();
        wanted.dedup();
        let correlation = Correlation::new(order);
        let matrix = |[axis, derivative, offset]: [usize; 3]| {
            let rates = Vec::from_iter(mixture.rates.iter().map(|rate| rate * sides[axis]));
            correlation.matrices(&rates, derivative, offset as f64) * Scale(sides[axis].powi(1 - derivative as i32))
        };
        let matrices = wanted.into_par_iter().map(|key| (key, matrix(key))).collect();
        Self { mixture, order, twin, matrices, spare: Mutex::default() }
    }

    /// One part of the operator from a source `offset` boxes away, between the layouts' slots.
    pub fn dense(&self, rows: &Layout, columns: &Layout, offset: [usize; 3], part: Part) -> Dense<'_> {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let (mut dense, mut entries) = (spare.unwrap_or_else(Mat::new), Vec::from_iter(&self.mixture.entries));
        dense.truncate(0, 0);
        dense.resize_with(rows.stride(), columns.stride(), |_, _| 0.0);
        // A kernel that has died away leaves no Gaussian.
        entries.retain(|entry| !entry.weights.is_empty());
        while let Some(&entry) = entries.first() {
            // Entries that differ only in sign and place are computed once.
            let sign = |other: &Entry| {
                let matches = |sign: &f64| other.weights.iter().zip(&entry.weights).all(|(&a, &b)| a == sign * b);
                [1.0, -1.0].into_iter().find(matches).filter(|_| other.derivative == entry.derivative)
            };
            let copies: Vec<_> =
                entries.iter().filter_map(|other| Some((other.output, other.input, sign(other)?))).collect();
            entries.remove(0);
            entries.retain(|other| sign(other).is_none());
            let matrices: Vec<_> = (0..rows.dim)
                .map(|axis| &self.matrices[&[self.twin[axis], entry.derivative[axis], offset[axis]]])
                .collect();
            let weights = Vec::from_iter(entry.weights.iter().map(|&weight| part.of(weight)));
            let term = Kronecker::new(&matrices, self.order, &weights, rows, columns);
            Arch::new().dispatch(AddTo { term: &term, copies: &copies, dense: &mut dense });
        }
        Dense { matrix: dense, factors: self }
    }
}

/// Σ_g weights[g] · X_g ⊗ Y_g ⊗ Z_g. For each column, the sum over g is a matrix product of X's
/// entries with the products of Y's and Z's.
struct Kronecker<'a> {
    rows: &'a Layout,
    columns: &'a Layout,
    gaussians: usize,
    /// The rows' order, padded.
    width: usize,
    /// `[column power][g][row power]`, with the weights.
    x: AVec<f64>,
    /// `[column power][row power][g]`.
    y: Vec<f64>,
    z: Vec<f64>,
    /// The rows' powers of y and z, by rising sum.
    lines: Vec<[usize; 2]>,
}

impl<'a> Kronecker<'a> {
    /// `matrices` are those of [`Factors`] with this order, one for each axis.
    fn new(matrices: &[&Mat<f64>], order: usize, weights: &[f64], rows: &'a Layout, columns: &'a Layout) -> Self {
        let (gaussians, width) = (weights.len(), rows.order.next_multiple_of(PADDING));
        let mut x = avec![0.0; columns.order * gaussians * width];
        let [mut y, mut z] = [(); 2].map(|()| Vec::with_capacity(columns.order * rows.order * gaussians));
        for (b, a) in (0..columns.order).flat_map(|b| (0..rows.order).map(move |a| (b, a))) {
            for (g, weight) in weights.iter().enumerate() {
                x[(b * gaussians + g) * width + a] = weight * matrices[0][(a * order + b, g)];
                y.push(matrices[1][(a * order + b, g)]);
                z.push(matrices.get(2).map_or(1.0, |z| z[(a * order + b, g)]));
            }
        }
        let lines = (0..rows.order).flat_map(|sum| (0..rows.depth().min(sum + 1)).map(move |z| [sum - z, z])).collect();
        Self { rows, columns, gaussians, width, x, y, z, lines }
    }
}

/// Adds a term between some pairs of an output and an input component, each with a sign.
struct AddTo<'a> {
    term: &'a Kronecker<'a>,
    copies: &'a [(usize, usize, f64)],
    dense: &'a mut Mat<f64>,
}

impl WithSimd for AddTo<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Kronecker { rows, columns, gaussians, width, ref x, ref y, ref z, ref lines } = *self.term;
        let (mut products, mut sums) = (vec![0.0; lines.len() * gaussians], avec![0.0; lines.len() * width]);
        let (at_once, mut coupled) = (tile_width::<S>(), Vec::new());
        for (column_y, column_z) in (0..columns.depth()).flat_map(|z| (0..columns.order - z).map(move |y| (y, z))) {
            coupled.clear();
            for &[row_y, row_z] in lines {
                let y = &y[(column_y * rows.order + row_y) * gaussians..][..gaussians];
                let z = &z[(column_z * rows.order + row_z) * gaussians..][..gaussians];
                let products = &mut products[coupled.len() * gaussians..][..gaussians];
                for (g, product) in products.iter_mut().enumerate() {
                    *product = y[g] * z[g];
                }
                // Along an axis without offset, only every other power couples.
                coupled.extend(products.iter().any(|&product| product != 0.0).then_some([row_y, row_z]));
            }
            // For each copy and row: its slot, and its place among the sums.
            let places = |&(output, ..): &(usize, usize, f64)| -> Vec<(usize, usize)> {
                let line = |(index, &[y, z]): (usize, &[usize; 2])| {
                    rows.line(output, y, z).iter().copied().zip(index * width..)
                };
                coupled.iter().enumerate().flat_map(line).collect()
            };
            let places: Vec<_> = self.copies.iter().map(places).collect();
            for column_x in 0..columns.order - column_y - column_z {
                for first in (0..coupled.len()).step_by(at_once) {
                    let shape = Shape {
                        rows: (rows.order - coupled[first][0] - coupled[first][1]).next_multiple_of(S::F64_LANES),
                        columns: at_once.min(coupled.len() - first),
                        depth: gaussians,
                        a_stride: width,
                        b_stride: gaussians,
                        c_stride: width,
                        accumulate: false,
                    };
                    let x = &x[column_x * gaussians * width..];
                    multiply(simd, shape, x, &products[first * gaussians..], &mut sums[first * width..]);
                }
                for (&(_, input, sign), places) in self.copies.iter().zip(&places) {
                    let column = self.dense.col_as_slice_mut(columns.slot(input, [column_x, column_y, column_z]));
                    places.iter().for_each(|&(slot, place)| column[slot] += sign * sums[place]);
                }
            }
        }
    }
}
