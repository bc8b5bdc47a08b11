//! Galerkin integrals of a kernel in closed form, by Duffy's transformation. It uses no Gaussians.
//!
//! ∫∫ Pₐ(x) G(x − y − offset) P_b(y) dy dx = ∫ G(z − offset) Πᵢ Cᵢ(zᵢ) dz over [−1, 1]ᵈ, where
//! C(z) = ∫ Pₐ(y + z) P_b(y) dy is a polynomial on either side of zero. In each orthant G is smooth,
//! or singular at one corner.

use crate::math::legendre::{self, GaussRule};
use num_complex::Complex64;
use rustc_hash::FxHashMap;

pub type Powers = [usize; 3];

pub struct Quadrature {
    dim: usize,
    sides: [f64; 3],
    /// The pairs of a target's and a source's powers.
    pub pairs: Vec<[Powers; 2]>,
    rule: GaussRule,
    overlap_rule: GaussRule,
}

impl Quadrature {
    pub fn new(dim: usize, sides: [f64; 3], pairs: Vec<[Powers; 2]>, nodes: usize) -> Self {
        let order = 1 + pairs.iter().flatten().flatten().max().unwrap();
        Self { dim, sides, pairs, rule: GaussRule::new(nodes), overlap_rule: GaussRule::new(order) }
    }

    /// For each pair, with a kernel that is a function of x − y.
    pub fn entries(&self, offset: [usize; 3], kernel: impl Fn(&[f64]) -> Complex64) -> Vec<Complex64> {
        let (dim, mut sums) = (self.dim, vec![Complex64::ZERO; self.pairs.len()]);
        for orthant in 0..1 << dim {
            let low = |axis: usize| -f64::from(orthant >> axis & 1) - offset[axis] as f64;
            // Measured from the corner nearest the singularity, so that small distances keep their digits.
            let corner = |axis: usize| if low(axis) < 0.0 { (low(axis) + 1.0, -1.0) } else { (0.0, 1.0) };
            let is_singular = (0..dim).all(|axis| corner(axis).0 == 0.0);
            for points in if is_singular { self.pyramids() } else { vec![self.cube(dim)] } {
                let (mut part, mut known) = (vec![Complex64::ZERO; sums.len()], FxHashMap::default());
                for chunk in points.chunks(self.rule.order()) {
                    let mut line = vec![Complex64::ZERO; sums.len()];
                    for (point, weight) in chunk {
                        let gap = |axis: usize| corner(axis).0 + corner(axis).1 * point[axis];
                        let value = weight * kernel(&Vec::from_iter((0..dim).map(|axis| gap(axis) * self.sides[axis])));
                        let place = |axis: usize| (axis, (gap(axis) + offset[axis] as f64).to_bits());
                        for (axis, z) in (0..dim).map(place) {
                            known.entry((axis, z)).or_insert_with(|| self.overlaps(f64::from_bits(z), axis));
                        }
                        let overlaps: Vec<_> = (0..dim).map(|axis| &known[&place(axis)]).collect();
                        for (pair, sum) in line.iter_mut().enumerate() {
                            *sum += value * overlaps.iter().map(|overlaps| overlaps[pair]).product::<f64>();
                        }
                    }
                    part.iter_mut().zip(line).for_each(|(sum, line)| *sum += line);
                }
                sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
            }
        }
        sums
    }

    /// C(z) times the side, for each pair.
    fn overlaps(&self, z: f64, axis: usize) -> Vec<f64> {
        let (order, length) = (self.overlap_rule.order(), 1.0 - z.abs());
        let (mut left, mut right, mut sums) = (vec![0.0; order], vec![0.0; order], vec![0.0; self.pairs.len()]);
        for (node, weight) in self.overlap_rule.nodes.iter().zip(&self.overlap_rule.weights) {
            legendre::evaluate(z.max(0.0) + length * node, &mut left);
            legendre::evaluate((-z).max(0.0) + length * node, &mut right);
            for (sum, [target, source]) in sums.iter_mut().zip(&self.pairs) {
                *sum += self.sides[axis] * weight * length * left[target[axis]] * right[source[axis]];
            }
        }
        sums
    }

    /// The tensor rule on the unit cube of `dim` dimensions.
    fn cube(&self, dim: usize) -> Vec<(Vec<f64>, f64)> {
        let order = self.rule.order();
        let point = |index: usize| {
            let digits = (0..dim as u32).map(|axis| index / order.pow(axis) % order);
            (digits.clone().map(|n| self.rule.nodes[n]).collect(), digits.map(|n| self.rule.weights[n]).product())
        };
        (0..order.pow(dim as u32)).map(point).collect()
    }

    /// The unit cube as pyramids with their apex at zero. Their Jacobian cancels 1/r and 1/r², and
    /// panels that shrink towards the apex deal with ln r.
    fn pyramids(&self) -> Vec<Vec<(Vec<f64>, f64)>> {
        let (panels, cube) = (if self.dim == 2 { 11 } else { 1 }, self.cube(self.dim));
        let layer = |(axis, panel): (usize, i32)| {
            let top = 0.25f64.powi(panel);
            let thickness = if panel + 1 == panels { top } else { 0.75 * top };
            let map = |(point, weight): &(Vec<f64>, f64)| {
                let height = top - thickness * (1.0 - point[axis]);
                let scaled = (0..self.dim).map(|other| if other == axis { height } else { height * point[other] });
                (scaled.collect(), weight * thickness * height.powi(self.dim as i32 - 1))
            };
            cube.iter().map(map).collect()
        };
        (0..self.dim).flat_map(|axis| (0..panels).rev().map(move |panel| (axis, panel))).map(layer).collect()
    }
}
