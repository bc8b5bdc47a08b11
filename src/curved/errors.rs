//! What the unknowns' series say of the fields' errors, and which patches to split for that.

use super::formulation::{Formulation, Role, Unknowns};
use crate::layers::series_of;
use crate::machine::Machine;
use crate::math::vector::distance;
use crate::region::Point;
use crate::surface::{Patch, Series, Split, Surface};
use rayon::prelude::*;

/// The accuracy of the layers allows for an equation that magnifies errors this much.
pub const USUAL_AMPLIFICATION: f64 = 10.0;

/// A curve's patch is split down to so many gaps between numbers, and at a corner, from which it is measured, to these.
const LEAST_GRAINS: f64 = 200.0;
const LEAST_CORNER_GRAINS: f64 = 1e-5;

/// A density at a corner is at worst r^½ or r^(−½), and mostly r^⅔ or r^(−⅓).
const CORNER_POWER: f64 = 0.6;

/// A curve's patch below this share of its piece is near a corner or a flaw, where a gradient may be unbounded.
const GRADED_SHARE: f64 = 0.01;

/// A tail below this share of a bound on the noise is noise. A gap between patches adds this many times its share of one.
const NOISE_SHARE: f64 = 0.3;
const GAP_NOISE: f64 = 10.0;

/// What rounding leaves of a unit double layer's normal derivative on a unit patch.
const CANCELLED_ROUNDING: f64 = 3e-10;

/// A double layer's error e on a patch of length h gives its gradient this times e·order²/h, in 2D and at a corner in 3D.
const SLOPE_SHARES: [f64; 2] = [0.5, 2.0];

/// What the errors of the potential and of its gradient are measured against.
pub type Sizes = [f64; 2];

pub struct Judge<'a> {
    pub surface: &'a Surface,
    pub formulation: &'a Formulation,
    pub sizes: Sizes,
    pub amplification: f64,
    /// For the potential and the gradient; infinite if that is not wanted.
    pub allowed: [f64; 2],
    /// What the source's field leaves uncertain in each unknown, by piece.
    pub noise: Vec<[f64; 2]>,
}

/// A patch's errors, as shares of what is allowed.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// Along u and along v: what a split would lessen.
    pub excesses: [f64; 2],
    /// With what it would not.
    pub estimate: f64,
    /// That of the potential on the patch itself.
    error: f64,
}

/// A corner, or another place on a curve where no patch resolves the density.
#[derive(Clone, Copy)]
pub struct Spot {
    pub patch: usize,
    pub point: Point,
    size: f64,
    error: f64,
}

impl Judge<'_> {
    /// The errors of the potential and of the gradient, from that of an unknown on a patch of this length.
    pub fn effects(&self, role: Role, error: f64, length: f64) -> [f64; 2] {
        let (order, error) = (self.surface.basis.order as f64, role.gain * error);
        if role.is_single {
            [error * length / order, 3.0 * error]
        } else {
            [error, SLOPE_SHARES[self.surface.dim() - 2] * error * order * order / length]
        }
    }

    pub fn is_graded(&self, patch: &Patch) -> bool {
        self.surface.dim() == 2 && patch.size() < GRADED_SHARE * self.surface.pieces[patch.piece].hull.size()
    }

    /// The greatest share of what is allowed.
    pub fn excess(&self, errors: [f64; 2]) -> f64 {
        (0..2)
            .filter(|&field| errors[field] > 0.0)
            .map(|field| errors[field] / (self.allowed[field] * self.sizes[field]))
            .fold(0.0, f64::max)
    }

    pub fn verdicts(&self, machine: &Machine, x: &[Unknowns]) -> Vec<Verdict> {
        let (surface, unknowns) = (self.surface, [0, 1].map(|unknown| Vec::from_iter(x.iter().map(|x| x[unknown]))));
        let total = |value: &dyn Fn(usize) -> f64| surface.integrals(value).into_iter().sum::<f64>();
        let means = unknowns.each_ref().map(|own| total(&|node| own[node].norm()) / total(&|_| 1.0));
        let verdict = |(index, patch): (usize, &Patch)| {
            let (mut verdict, accuracy) =
                (Verdict::default(), surface.accuracy.max(GAP_NOISE * patch.gap / patch.size()));
            for (unknown, role) in self.formulation.roles(patch.piece).into_iter().enumerate() {
                let series = series_of(surface, &unknowns[unknown], index);
                // Hypersingular terms cancel in the second unknown, and leave their rounding.
                let screened = self.formulation.materials().filter(|materials| materials.is_screened());
                let cancelled = screened.map_or(0.0, |materials| {
                    CANCELLED_ROUNDING * means[0]
                        / patch.size()
                        / materials.at(patch.piece).iter().map(|own| own.permittivity).sum::<f64>()
                });
                let noise = self.noise[patch.piece][unknown] + accuracy * norm(&series, 0).max(means[unknown]);
                self.add_series(&mut verdict, patch, role, &series, noise + unknown as f64 * cancelled);
            }
            verdict
        };
        machine.pool.install(|| surface.patches.par_iter().enumerate().map(verdict).collect())
    }

    fn add_series(&self, verdict: &mut Verdict, patch: &Patch, role: Role, series: &[Series; 2], noise: f64) {
        let order = self.surface.basis.order;
        let tails = |order| [0, 1].map(|axis| series[0].tails(order)[axis].hypot(series[1].tails(order)[axis]));
        let slope =
            2.0 * role.gain * if role.is_single { norm(series, 0) } else { 3.0 * norm(series, 1) / patch.size() };
        for (axis, (last, before)) in
            tails(order).into_iter().zip(tails(order - 2)).enumerate().filter(|(_, (last, _))| *last > 0.0)
        {
            // The next two degrees, at the rim, where the polynomials are largest. Noise is as large as it looks.
            let (is_noise, next) =
                (last <= NOISE_SHARE * noise, (last / before).clamp(0.05, 1.0) * 2.0 * (2.0 * order as f64).sqrt());
            // Only at a corner has the error low moments, and so a field that the equation could magnify.
            let gain =
                if role.is_single && patch.corner.is_some() { self.amplification.clamp(4.0, 100.0) } else { 1.0 };
            let errors =
                self.effects(role, gain * last * if is_noise { next.min(2.0) } else { next }, patch.sides[axis]);
            let of_potential = self.excess([errors[0], 0.0]);
            let excess = match patch.corner {
                // The gradient at a distance r from a corner has the potential's error there, over r.
                Some(_) if self.allowed[1].is_finite() => {
                    of_potential * self.allowed[0] / (30.0 * self.surface.accuracy)
                }
                Some(_) => of_potential,
                None if self.is_graded(patch) => self.excess([errors[0], errors[1] * (self.sizes[1] / slope).min(1.0)]),
                None => self.excess(errors),
            };
            let estimate = match self.is_graded(patch) {
                // What is left there counts for each target, by its distance from the spot.
                true if is_noise || (self.room(patch) < 1.0 && !role.is_single) => 0.0,
                true => of_potential,
                false => excess,
            };
            verdict.excesses[axis] = verdict.excesses[axis].max(if is_noise { 0.0 } else { excess });
            (verdict.estimate, verdict.error) = (verdict.estimate.max(estimate), verdict.error.max(errors[0]));
        }
    }

    /// How often a patch may still be halved.
    fn room(&self, patch: &Patch) -> f64 {
        let grains = if patch.corner.is_some() { LEAST_CORNER_GRAINS } else { LEAST_GRAINS };
        if self.surface.dim() == 2 {
            (patch.size() / (grains * self.surface.frame.grain())).log2().floor()
        } else {
            f64::MAX
        }
    }

    /// The split that should bring a patch's excess to `goal`.
    pub fn split(&self, patch: &Patch, verdict: &Verdict, goal: f64) -> Split {
        let levels = ((verdict.excesses[0] / goal).log2() / CORNER_POWER).ceil().min(self.room(patch) - 1.0);
        Split {
            along: verdict.excesses.map(|excess| excess > goal && self.room(patch) >= 1.0),
            gradings: levels as u32,
        }
    }

    pub fn spots(&self, verdicts: &[Verdict], goal: f64) -> Vec<Spot> {
        let spot = |(index, (patch, verdict)): (usize, (&Patch, &Verdict))| {
            let point = patch.corner.map_or(patch.point([0.5; 2]), |_| patch.anchor);
            let is_rough = patch.corner.is_some() || (verdict.excesses[0] > goal && self.room(patch) < 1.0);
            is_rough.then(|| Spot { patch: index, point, size: patch.size(), error: verdict.error })
        };
        self.surface.patches.iter().zip(verdicts).enumerate().filter_map(spot).collect()
    }
}

impl Spot {
    /// What it adds to the errors at a point, where the potential is uncertain by `noise`.
    pub fn errors(&self, point: &Point, noise: f64) -> [f64; 2] {
        let distance = distance(point, &self.point).max(self.size);
        let error = self.error * self.size / distance;
        [error, (error + noise) / distance]
    }
}

/// Of the coefficients from the one numbered `first` on.
fn norm(series: &[Series; 2], first: usize) -> f64 {
    series.iter().flat_map(|own| own.0.iter().flat_map(|row| &row.0).skip(first)).fold(0.0, |norm, x| x.hypot(norm))
}
