//! Sums of many Gaussians.

use super::Source;
use super::boxes::BoxTree;
use super::polynomial::{CellPolynomial, lagrange, node_coordinates};
use crate::Result;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

/// Beyond this many standard deviations a Gaussian is below rounding, and is left out.
const REACH: f64 = 9.0;
/// The Gaussians in one matrix product.
const BATCH: usize = 128;

/// amplitude · exp(−|x − centre|² / 2σ²).
#[derive(Clone, Copy, Debug)]
pub struct Gaussian {
    pub centre: Point,
    pub amplitude: f64,
    pub sigma: f64,
}

impl Gaussian {
    fn factor(&self, axis: usize, x: f64) -> f64 {
        let distance = (x - self.centre[axis]) / self.sigma;
        if distance.abs() > REACH { 0.0 } else { (-0.5 * distance * distance).exp() }
    }

    /// How far it is from its own polynomial where it peaks in the cell. One that is narrower
    /// than the node spacing counts in proportion to its width.
    fn departure(&self, cell: &Region, rule: &GaussRule, nodes: &[Vec<f64>; 3]) -> f64 {
        let (mut exact, mut interpolated, mut weight) = (1.0, 1.0, 1.0f64);
        for (axis, nodes) in nodes[..cell.dim].iter().enumerate() {
            let peak = self.centre[axis].clamp(cell.lower[axis], cell.upper[axis]);
            let basis = lagrange(rule, (peak - cell.lower[axis]) / cell.side(axis));
            let terms = basis.iter().zip(nodes).map(|(b, &x)| b * self.factor(axis, x));
            interpolated *= terms.sum::<f64>();
            exact *= self.factor(axis, peak);
            weight = weight.min(4.0 * self.sigma * nodes.len() as f64 / cell.side(axis));
        }
        weight * (self.amplitude * (exact - interpolated)).abs()
    }
}

/// A real scalar density. A cell pays for the Gaussians that reach it and no others.
pub struct Gaussians {
    terms: Vec<Gaussian>,
    supports: BoxTree,
}

impl Gaussians {
    pub fn new(terms: Vec<Gaussian>, dim: usize) -> Self {
        let support = |term: &Gaussian| Region {
            dim,
            lower: term.centre.map(|x| x - REACH * term.sigma),
            upper: term.centre.map(|x| x + REACH * term.sigma),
        };
        Self { supports: BoxTree::new(terms.iter().map(support)), terms }
    }
}

impl Source for Gaussians {
    fn components(&self) -> usize {
        1
    }

    fn is_complex(&self) -> bool {
        false
    }

    /// f[x][y][z] = Σₖ (aₖ Xₖ[x]) (Yₖ[y] Zₖ[z]) is a matrix product.
    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        let [xs, ys, zs] = node_coordinates(cell, rule);
        let (nx, rest) = (xs.len(), ys.len() * zs.len());
        values.fill(0.0);
        for batch in self.supports.meeting(cell).chunks(BATCH) {
            let (mut lines, mut planes) = (Vec::new(), Vec::with_capacity(rest * batch.len()));
            for term in batch.iter().map(|&index| &self.terms[index]) {
                lines.extend(xs.iter().map(|&x| term.amplitude * term.factor(0, x)));
                let along_z: Vec<_> = zs.iter().map(|&z| term.factor(2, z)).collect();
                for along_y in ys.iter().map(|&y| term.factor(1, y)) {
                    planes.extend(along_z.iter().map(|factor| along_y * factor));
                }
            }
            let sums = MatMut::from_column_major_slice_mut(values, rest, nx);
            let planes = MatRef::from_column_major_slice(&planes, rest, batch.len());
            let lines = MatRef::from_row_major_slice(&lines, batch.len(), nx);
            matmul(sums, Accum::Add, planes, lines, 1.0, Par::Seq);
        }
        Ok(())
    }

    fn unseen(&self, cell: &Region, rule: &GaussRule, values: &[f64], negligible: f64) -> f64 {
        let longest = (0..cell.dim).map(|axis| cell.side(axis)).fold(0.0, f64::max);
        let nodes = node_coordinates(cell, rule);
        let near = self.supports.meeting(cell).into_iter().map(|index| &self.terms[index]);
        let narrow = near.filter(|term| term.sigma < longest / rule.order() as f64);
        let missed: f64 = narrow.map(|term| term.departure(cell, rule, &nodes)).sum();
        let is_news = missed > negligible && missed > CellPolynomial { cell, rule, values }.visible_error();
        if is_news { missed } else { 0.0 }
    }
}
