//! Dense Galerkin matrices between boxes, as sums of Kronecker products of 1D matrices.

use crate::kernel::{Green, Mixture};
use crate::math::gaussian::Correlation;
use crate::math::layout::Layout;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// The layouts of u and of f at one order.
pub fn layouts(green: &Green, order: usize) -> (Layout, Layout) {
    let layout = |parities| Layout::new(green.dim, order, &green.real_parities(parities));
    (layout(&green.outputs), layout(&green.inputs))
}

/// The 1D matrices of a mixture's Gaussians between boxes of one size.
pub struct Factors {
    pub mixture: Mixture,
    order: usize,
    /// By (axis, derivative, offset). Row a · order + b holds entry (a, b) of every Gaussian.
    matrices: FxHashMap<[usize; 3], Mat<f64>>,
}

impl Factors {
    /// For offsets of up to `reach` boxes.
    pub fn new(mixture: Mixture, dim: usize, sides: [f64; 3], order: usize, reach: usize) -> Self {
        let mut wanted = Vec::new();
        for (entry, axis) in mixture.entries.iter().flat_map(|entry| (0..dim).map(move |axis| (entry, axis))) {
            wanted.extend((0..=reach).map(|offset| [axis, entry.derivative[axis], offset]));
        }
        wanted.sort_unstable();
        wanted.dedup();
        let correlation = Correlation::new(order);
        let matrix = |[axis, derivative, offset]: [usize; 3]| {
            let (side, rates) = (sides[axis], mixture.rates.iter());
            let columns: Vec<_> =
                rates.map(|rate| correlation.matrix(rate * side, derivative, offset as f64)).collect();
            let scale = side.powi(1 - derivative as i32);
            Mat::from_fn(order * order, columns.len(), |pair, gaussian| scale * columns[gaussian][pair])
        };
        let matrices = wanted.into_par_iter().map(|key| (key, matrix(key))).collect();
        Self { mixture, order, matrices }
    }

    /// The operator from a source `offset` boxes away, between the layouts' slots.
    pub fn dense(&self, rows: &Layout, columns: &Layout, offset: [usize; 3]) -> Mat<f64> {
        let mut dense = Mat::zeros(rows.stride(), columns.stride());
        for entry in &self.mixture.entries {
            let factor = |axis: usize| self.matrices[&[axis, entry.derivative[axis], offset[axis]]].as_ref();
            let factors: Vec<_> = (0..rows.dim).map(factor).collect();
            let term = Kronecker { factors: &factors, order: self.order, weights: &entry.weights };
            term.add_to(dense.as_mut(), (rows, entry.output), (columns, entry.input));
        }
        dense
    }
}

/// Σ_g weights[g] · X_g ⊗ Y_g ⊗ Z_g, with the factors stored as in [`Factors`].
pub struct Kronecker<'a> {
    pub factors: &'a [MatRef<'a, f64>],
    pub order: usize,
    pub weights: &'a [f64],
}

impl Kronecker<'_> {
    /// Adds it between one component of each layout. For each pair of z powers, the sum over g is
    /// one matrix product of the x factors with the y factors.
    pub fn add_to(&self, mut dense: MatMut<f64>, (rows, output): (&Layout, usize), (columns, input): (&Layout, usize)) {
        let count = self.weights.len();
        for (row_z, column_z) in (0..rows.depth()).flat_map(|row| (0..columns.depth()).map(move |column| (row, column)))
        {
            let (height, width) = (rows.order - row_z, columns.order - column_z);
            let along_z = |g: usize| self.factors.get(2).map_or(1.0, |z| z[(row_z * self.order + column_z, g)]);
            let pairs: Vec<usize> =
                (0..height * width).map(|index| index % height * self.order + index / height).collect();
            let weights: Vec<f64> = (0..count).map(|g| self.weights[g] * along_z(g)).collect();
            let x = Mat::from_fn(pairs.len(), count, |pair, g| self.factors[0][(pairs[pair], g)]);
            let y = Mat::from_fn(pairs.len(), count, |pair, g| self.factors[1][(pairs[pair], g)] * weights[g]);
            let mut sums = Mat::zeros(height * width, height);
            for column_y in 0..width {
                let line = columns.line(input, column_y, column_z);
                let mut sums = sums.subrows_mut(0, height * line.len());
                let (x, y) = (x.subrows(0, sums.nrows()), y.subrows(column_y * height, height));
                matmul(sums.as_mut(), Accum::Replace, x, y.transpose(), 1.0, Par::Seq);
                for (column_x, &column) in line.iter().enumerate() {
                    for row_y in 0..height {
                        for (row_x, &row) in rows.line(output, row_y, row_z).iter().enumerate() {
                            dense[(row, column)] += sums[(column_x * height + row_x, row_y)];
                        }
                    }
                }
            }
        }
    }
}
