//! ∫ G(x − y) f(y) dy over a box by plain quadrature, for a smooth f that the box cuts off.

use super::{Domain, Formula, Kernel};
use num_complex::Complex64;
use std::f64::consts::PI;

/// The step of the difference quotients, as a share of the first side.
const STEP: f64 = 1e-3;

/// The Gauss–Legendre rule on [0, 1], by Newton's method.
fn gauss(order: usize) -> Vec<(f64, f64)> {
    let node = |index: usize| {
        let (mut t, mut slope) = ((PI * (index as f64 + 0.75) / (order as f64 + 0.5)).cos(), 0.0);
        for _ in 0..7 {
            let step = |(before, p): (f64, f64), n: f64| (p, ((2.0 * n + 1.0) * t * p - n * before) / (n + 1.0));
            let (before, p) = (0..order).map(|n| n as f64).fold((0.0, 1.0), step);
            slope = order as f64 * (t * p - before) / (t * t - 1.0);
            t -= p / slope;
        }
        ((1.0 + t) / 2.0, 1.0 / ((1.0 - t * t) * slope * slope))
    };
    (0..order).map(node).collect()
}

pub struct Integral<'a> {
    pub kernel: Kernel,
    pub domain: &'a Domain,
    pub source: &'a [Formula],
}

impl Integral<'_> {
    /// The box is a signed sum of pyramids from x to each face, whose Jacobian cancels the
    /// singularity. x must be on a face or well away from it.
    pub fn at(&self, x: &[f64]) -> Vec<Complex64> {
        let (Domain { lower, upper }, dim) = (self.domain, x.len());
        let rule = gauss(if dim == 2 { 24 } else { 14 });
        // t = s⁴ smooths t ln t.
        let radial =
            if dim == 2 { rule.iter().map(|(s, w)| (s.powi(4), 4.0 * s.powi(3) * w)).collect() } else { rule.clone() };
        // Two panels, which meet at the foot of x.
        let across = |axis: usize| -> Vec<(f64, f64)> {
            let foot = x[axis].clamp(lower[axis], upper[axis]);
            let panels = [(lower[axis], foot), (foot, upper[axis])].into_iter().filter(|(start, end)| start < end);
            panels
                .flat_map(|(start, end)| rule.iter().map(move |(s, w)| (start + (end - start) * s, (end - start) * w)))
                .collect()
        };
        let mut sums = vec![Complex64::ZERO; dim + 1];
        let mut add = |y: &[f64], offset: &[f64], weight: f64| {
            let f: Vec<_> = self.source.iter().map(|component| component.at(y)).collect();
            let values = self.kernel.apply(offset, &f);
            sums.truncate(values.len());
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        };
        if (0..dim).any(|axis| (lower[axis] - x[axis]).max(x[axis] - upper[axis]) > self.domain.side(0) / 2.0) {
            for (y, weight) in tensor((0..dim).map(across)) {
                add(&y, &Vec::from_iter((0..dim).map(|axis| x[axis] - y[axis])), weight);
            }
            return sums;
        }
        for normal in 0..dim {
            let faces = [(lower[normal], x[normal] - lower[normal]), (upper[normal], upper[normal] - x[normal])];
            let faces: Vec<_> = faces.into_iter().filter(|(_, height)| *height != 0.0).collect();
            for (base, weight) in tensor((0..dim).map(|axis| if axis == normal { faces.clone() } else { across(axis) }))
            {
                for &(t, along) in &radial {
                    let offset: Vec<f64> = (0..dim).map(|axis| t * (x[axis] - base[axis])).collect();
                    let y: Vec<f64> = (0..dim).map(|axis| x[axis] - offset[axis]).collect();
                    add(&y, &offset, weight * along * t.powi(dim as i32 - 1));
                }
            }
        }
        sums
    }

    /// The derivative of `at`, by a difference quotient of the fourth order.
    pub fn slope(&self, x: &[f64], axis: usize) -> Vec<Complex64> {
        let step = STEP * self.domain.side(0);
        let moved = |steps: f64| {
            let mut x = x.to_vec();
            x[axis] += steps * step;
            self.at(&x)
        };
        let [a, b, c, d] = [-2.0, -1.0, 1.0, 2.0].map(moved);
        (0..a.len()).map(|n| (a[n] - d[n] + 8.0 * (c[n] - b[n])) / (12.0 * step)).collect()
    }
}

/// The product of one rule for each axis.
fn tensor(rules: impl Iterator<Item = Vec<(f64, f64)>>) -> Vec<(Vec<f64>, f64)> {
    rules.fold(vec![(Vec::new(), 1.0)], |points, rule| {
        let pairs = points.iter().flat_map(|point| rule.iter().map(move |node| (point, node)));
        pairs.map(|((point, weight), (node, along))| ([&point[..], &[*node]].concat(), weight * along)).collect()
    })
}
