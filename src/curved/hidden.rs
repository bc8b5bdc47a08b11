//! Looks for features of a boundary's formula that fall between the nodes, such as a narrow electrode.

use super::Values;
use super::draft::Draft;
use crate::layers::series_of;
use crate::math::vector::unit;
use crate::region::{Region, sum};
use crate::surface::{Patch, WHOLE, halves, polynomials, within};
use num_complex::Complex64;
use rayon::prelude::*;
use std::collections::VecDeque;

/// The parts of a patch that are looked at, and the formula's length scales that one may span and be trusted.
const MOST_PARTS: usize = 400;
const SCALES: f64 = 4.0;

/// On a patch below this share of the box, rounded coordinates would look like features.
const LEAST_SHARE: f64 = 1e-9;

/// For each patch, whether the formula leaves its nodes' polynomial by more than the allowed error somewhere.
pub fn patches(Draft { machine, task, surface, values, .. }: &Draft) -> Vec<bool> {
    let Some((_, Values::Formula(formula))) = task.curved.condition.data() else {
        return vec![false; surface.patches.len()];
    };
    let (dim, allowed) =
        (surface.dim(), task.allowed_error() * values.iter().map(|value| value.norm()).fold(0.0, f64::max));
    let hides = |(index, patch): (usize, &Patch)| {
        let (series, mut pending) = (series_of(surface, values, index), VecDeque::from([WHOLE]));
        for _ in 0..MOST_PARTS {
            let Some(part) = pending.pop_front() else { break };
            let place = part.map(|[start, length]| start + length / 2.0);
            let point = sum(&surface.frame.origin, &patch.point(place));
            let radius = (0..dim - 1).map(|axis| patch.sides[axis] * part[axis][1] / 2.0).sum();
            if formula.finer_than(&Region::at(dim, point).widened(radius), SCALES) <= allowed {
                continue;
            }
            let [re, im] = series.each_ref().map(|own| own.at(&place.map(polynomials)));
            if (formula.at(&point, &unit(&patch.normal(place))) - Complex64::new(re, im)).norm() > allowed {
                return true;
            }
            pending.extend(halves([true, dim == 3]).iter().map(|half| within(&part, half)));
        }
        false
    };
    let counts = |patch: &Patch| patch.corner.is_none() && patch.size() > LEAST_SHARE * surface.frame.domain.size();
    machine.pool.install(|| surface.patches.par_iter().enumerate().map(|own| counts(own.1) && hides(own)).collect())
}
