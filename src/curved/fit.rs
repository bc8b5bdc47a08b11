//! A polynomial on a box that matches a function on a part of it, and stays small on the rest.

use crate::math::dense::{qr, with_faer};
use crate::math::lanes::Lanes;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};
use crate::source::separable::apply;
use crate::surface::polynomials;
use faer::Mat;
use faer::linalg::solvers::SolveLstsq;

pub struct Fit {
    cell: Region,
    order: usize,
    /// `[number][x][y][z]`, of which those from the total degree `order` on are zero.
    coefficients: Vec<f64>,
}

impl Fit {
    /// By least squares, from `[point][number]`. The coefficients count as residuals too, times `damping`.
    pub fn new(cell: Region, order: usize, points: &[Point], values: &[f64], damping: f64) -> Self {
        let mut fit = Self { cell, order, coefficients: Vec::new() };
        let (numbers, size) = (values.len() / points.len(), order.pow(cell.dim as u32));
        let kept = Vec::from_iter((0..size).filter(|&index| fit.degrees(index).iter().sum::<usize>() < order));
        let (degrees, factors) = (
            Vec::from_iter(kept.iter().map(|&index| fit.degrees(index))),
            Vec::from_iter(points.iter().map(|point| fit.factors(point))),
        );
        let entry = |row: usize, column: usize| match factors.get(row) {
            Some(factors) => (0..3).map(|axis| factors[axis].0[degrees[column][axis]]).product(),
            None => damping * (points.len() as f64).sqrt() * f64::from(row - points.len() == column),
        };
        let rows = points.len() + kept.len();
        let right =
            Mat::from_fn(rows, numbers, |row, number| values.get(row * numbers + number).copied().unwrap_or_default());
        let factored = qr(Mat::from_fn(rows, kept.len(), entry).as_ref());
        let solution = with_faer(|| factored.solve_lstsq(&right));
        fit.coefficients = vec![0.0; numbers * size];
        for (number, coefficients) in fit.coefficients.chunks_mut(size).enumerate() {
            kept.iter().enumerate().for_each(|(row, &index)| coefficients[index] = solution[(row, number)]);
        }
        fit
    }

    fn degrees(&self, index: usize) -> [usize; 3] {
        let (dim, order) = (self.cell.dim, self.order);
        [0, 1, 2].map(|axis| if axis < dim { index / order.pow((dim - 1 - axis) as u32) % order } else { 0 })
    }

    fn factor(&self, axis: usize, x: f64) -> Lanes {
        polynomials(if axis < self.cell.dim { (x - self.cell.lower[axis]) / self.cell.side(axis) } else { 0.0 })
    }

    fn factors(&self, point: &Point) -> [Lanes; 3] {
        [0, 1, 2].map(|axis| self.factor(axis, point[axis]))
    }

    /// About its greatest magnitude.
    pub fn size(&self) -> f64 {
        faer::ColRef::from_slice(&self.coefficients).norm_l2()
    }

    /// Each number at a point.
    pub fn at(&self, point: &Point) -> impl Iterator<Item = f64> {
        let (dim, factors) = (self.cell.dim, self.factors(point));
        let contract = move |series: &[f64]| {
            (0..dim).rev().fold(series.to_vec(), |series, axis| {
                series
                    .chunks(self.order)
                    .map(|line| line.iter().zip(&factors[axis].0).map(|(a, b)| a * b).sum())
                    .collect()
            })[0]
        };
        self.coefficients.chunks(self.order.pow(dim as u32)).map(contract)
    }

    /// As a source does.
    pub fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) {
        let matrices = [0, 1, 2].map(|axis| {
            if axis == cell.dim {
                return Mat::ones(1, 1);
            }
            let rows = Vec::from_iter(
                rule.nodes.iter().map(|node| self.factor(axis, cell.lower[axis] + node * cell.side(axis))),
            );
            Mat::from_fn(rows.len(), self.order, |node, degree| rows[node].0[degree])
        });
        let planes = values.chunks_mut(rule.order().pow(cell.dim as u32));
        for (plane, series) in planes.zip(self.coefficients.chunks(self.order.pow(cell.dim as u32))) {
            plane.copy_from_slice(&apply(matrices.each_ref().map(Mat::as_ref), series));
        }
    }
}
