//! Targets that are so close to the boundary that its polynomials may put them on the wrong side, or in a gap between
//! two patches. Their fields are extrapolated from a few points farther in.

use super::near::{Vicinity, finder};
use super::{Density, Field, Kernel, Target, Wanted, evaluate};
use crate::Result;
use crate::machine::Machine;
use crate::math::vector::{moved, unit};
use crate::region::{Point, sum};
use crate::surface::{Patch, Surface};
use rayon::prelude::*;

/// The points' spacing, as a share of the patch, and at least so many gaps between numbers.
const SPACINGS: [f64; 2] = [1e-7, 2e-3];
const LEAST_GRAINS: f64 = 100.0;

/// A gap between patches may cause this share of the accuracy.
const GAP_SHARE: f64 = 0.1;

/// A field varies over no less than this share of a patch.
const LEAST_SCALE: f64 = 0.125;

#[derive(Clone, Copy)]
pub struct Close {
    pub patch: usize,
    pub distance: f64,
    /// The sum of the normals of the patches that it is close to, so that it halves a corner.
    normal: Point,
    spacing: f64,
}

impl Close {
    pub fn normal(&self) -> Point {
        unit(&self.normal)
    }
}

fn spacing(surface: &Surface, patch: &Patch) -> f64 {
    let share = (patch.gap / patch.size() / (GAP_SHARE * surface.accuracy)).clamp(SPACINGS[0], SPACINGS[1]);
    (share * patch.size()).max(LEAST_GRAINS * surface.frame.grain())
}

/// Call it in a thread pool.
pub fn close_to(surface: &Surface, points: &[Point]) -> Vec<Option<Close>> {
    let targets = Vec::from_iter(points.iter().copied().map(Target::at));
    let finder = finder(&targets, surface.dim());
    let of_patch = |(index, patch): (usize, &Patch)| {
        let spacing = spacing(surface, patch);
        let near = finder.meeting(&patch.surroundings(spacing));
        let vicinity = (!near.is_empty()).then(|| Vicinity::new(surface, index));
        let close = |target: usize| {
            let foot =
                vicinity.as_ref()?.foot(&targets[target], spacing).ok().filter(|foot| foot.distance < spacing)?;
            Some((
                target,
                Close { patch: index, distance: foot.distance, normal: unit(&patch.normal(foot.place)), spacing },
            ))
        };
        Vec::from_iter(near.into_iter().filter_map(close))
    };
    let (found, mut all): (Vec<_>, _) =
        (surface.patches.par_iter().enumerate().flat_map_iter(of_patch).collect(), vec![None; points.len()]);
    for (target, own) in found {
        let known: &mut Close = all[target].get_or_insert(Close { normal: [0.0; 3], ..own });
        let is_beside = surface.patches[known.patch].piece == surface.patches[own.patch].piece;
        let joined = is_beside.then(|| (sum(&known.normal, &own.normal), known.spacing.max(own.spacing)));
        let nearest = if own.distance < known.distance { own } else { *known };
        *known = joined.map_or(nearest, |(normal, spacing)| Close { normal, spacing, ..nearest });
    }
    all
}

/// The fields at any points. Each comes with the label of the side that it counts to, and how close it is.
pub fn limits(
    machine: &Machine,
    kernel: &Kernel,
    surface: &Surface,
    density: &Density,
    points: &[(Point, f64, Option<Close>)],
    wanted: Wanted,
) -> Result<Vec<Field>> {
    // Each target with its point and its weight.
    let (mut targets, mut shares) = (Vec::new(), Vec::new());
    for (index, &(point, label, close)) in points.iter().enumerate() {
        let Some(Close { patch, normal, mut spacing, .. }) = close else {
            targets.push(Target::at(point));
            shares.push((index, 1.0));
            continue;
        };
        let patch = &surface.patches[patch];
        let direction = unit(&normal).map(|x| if label == surface.pieces[patch.piece].labels[0] { -x } else { x });
        let gain = (spacing / (LEAST_SCALE * patch.size())).min(SPACINGS[1] / LEAST_SCALE);
        let count = surface.accuracy.log(gain).ceil().clamp(2.0, 6.0);
        // Another sheet may be nearer than the last point.
        while surface.label(&moved(&point, (count + 1.0) * spacing, &direction)) != label
            && spacing > LEAST_GRAINS * surface.frame.grain()
        {
            spacing /= 2.0;
        }
        let mut weight = -1.0;
        for step in (1..=count as u32).map(f64::from) {
            weight *= -(count - step + 1.0) / step;
            targets.push(Target::beside(point, direction.map(|x| x * step * spacing)));
            shares.push((index, weight));
        }
    }
    let mut fields = vec![Field::default(); points.len()];
    for ((index, weight), field) in
        shares.into_iter().zip(evaluate(machine, kernel, surface, density, &targets, wanted)?)
    {
        fields[index].iter_mut().zip(field).for_each(|(sum, term)| *sum += term * weight);
    }
    Ok(fields)
}
