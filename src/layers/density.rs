//! The sources of a field that solves the homogeneous equation away from a boundary.

use crate::math::lanes::{LANES, Lanes};
use crate::region::Point;
use crate::surface::{Basis, Series, Surface, polynomials};
use num_complex::Complex64;

/// S[`single`] + D[`double`], with the field of some point charges and a constant. A layer that is absent has no values.
#[derive(Clone, Default)]
pub struct Density {
    pub single: Vec<Complex64>,
    pub double: Vec<Complex64>,
    pub charges: Vec<(Point, Complex64)>,
    pub constant: Complex64,
    /// The patches of a curve that do not resolve the double layer, as at a corner.
    pub rough: Vec<usize>,
}

/// The real and the imaginary part of some values at a patch's nodes.
pub fn series_of(surface: &Surface, values: &[Complex64], patch: usize) -> [Series; 2] {
    let own = &values[patch * surface.nodes_per_patch()..][..surface.nodes_per_patch()];
    [|z: &Complex64| z.re, |z: &Complex64| z.im].map(|part| surface.basis.series(&Vec::from_iter(own.iter().map(part))))
}

impl Density {
    pub fn is_complex(&self) -> bool {
        self.single.iter().chain(&self.double).chain(self.charges.iter().map(|(_, own)| own)).any(|own| own.im != 0.0)
    }

    /// For the real and the imaginary part on a patch: σ, μ, and the current n × ∇μ times the area element.
    pub(super) fn channels(&self, surface: &Surface, patch: usize, with_current: bool) -> [[Series; 5]; 2] {
        let [single, double] = [&self.single, &self.double]
            .map(|values| if values.is_empty() { Default::default() } else { series_of(surface, values, patch) });
        [0, 1].map(|part| {
            let [x, y, z] = match with_current && !self.double.is_empty() {
                true => self.current(surface, patch, &double[part], part),
                false => Default::default(),
            };
            [single[part].clone(), double[part].clone(), x, y, z]
        })
    }

    /// μᵤ·yᵥ − μᵥ·yᵤ. It leaves out the steps between patches, which are errors, unless a patch is rough.
    fn current(&self, surface: &Surface, patch: usize, double: &Series, part: usize) -> [Series; 3] {
        if surface.dim() == 2 {
            let mut slope = double.derivative(0);
            if self.rough.contains(&patch) {
                slope.0[0].0[0] += self.steps(surface, patch, part);
            }
            return [Series::default(), Series::default(), slope];
        }
        let (fine, tangents) = (Basis::of(LANES), surface.patches[patch].tangents());
        let at_nodes = |series: &Series| series.map(&fine.synthesis).0;
        let [by_u, by_v] = [0, 1].map(|axis| at_nodes(&double.derivative(axis)));
        [0, 1, 2].map(|axis| {
            let [along, across] = [0, 1].map(|parameter| at_nodes(&tangents[parameter][axis]));
            let rows = (0..LANES).map(|row| -> Lanes { by_u[row] * across[row] - by_v[row] * along[row] });
            Series(rows.collect()).map(&fine.analysis)
        })
    }

    /// A rough patch's share of the steps of μ at its two ends.
    fn steps(&self, surface: &Surface, patch: usize, part: usize) -> f64 {
        let std::ops::Range { start: first, end } = surface.patches_of(surface.patches[patch].piece);
        let at = |patch: usize, u: f64| series_of(surface, &self.double, patch)[part].at(&[u, 0.0].map(polynomials));
        let [before, after] = [end - first - 1, 1].map(|step| first + (patch - first + step) % (end - first));
        let share = |other: usize| if self.rough.contains(&other) { 0.5 } else { 1.0 };
        share(before) * (at(patch, 0.0) - at(before, 1.0)) + share(after) * (at(after, 0.0) - at(patch, 1.0))
    }
}
