//! The `random` key of a source: seeded Gaussian bumps.

use super::{Integer, Number, coordinates};
use crate::math::legendre::GaussRule;
use crate::region::Region;
use crate::source::{Gaussian, Gaussians, Source};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;
use twox_hash::XxHash3_64;

const MOST_BUMPS: i64 = 100_000;

/// The mean square is integrated on cells of this many σ a side, with this many nodes.
const CELL_SIGMAS: f64 = 4.0;
const CELL_ORDER: usize = 16;
const MOST_CELLS: f64 = 32_768.0;

/// Gaussians of one width, with uniform centres in a box and normal amplitudes that sum to zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RandomTable {
    count: Integer,
    seed: Integer,
    sigma: Number,
    /// The root mean square of the sum over the box.
    rms: Number,
    lower: Vec<Number>,
    upper: Vec<Number>,
}

impl RandomTable {
    pub fn open(&self, dim: usize) -> Result<Gaussians> {
        let (lower, upper) = (coordinates(&self.lower, dim, "`lower`")?, coordinates(&self.upper, dim, "`upper`")?);
        let (core, sigma) = (Region { dim, lower, upper }, self.sigma.0);
        let cells = [0, 1, 2].map(|axis| (core.side(axis) / (CELL_SIGMAS * sigma)).ceil().max(1.0));
        let cause = if !(2..=MOST_BUMPS).contains(&self.count.0) {
            format!("`count` must be from 2 to {MOST_BUMPS}")
        } else if sigma <= 0.0 || self.rms.0 < 0.0 {
            "`sigma` must be positive, and `rms` not negative".into()
        } else if (0..dim).any(|axis| core.side(axis) <= 0.0) {
            "`upper` must exceed `lower`".into()
        } else if cells.iter().product::<f64>() > MOST_CELLS {
            format!("the box may hold at most {MOST_CELLS} cells of {CELL_SIGMAS} sigma a side; raise `sigma`")
        } else {
            let mut bumps = self.bumps(&core);
            let factor = self.rms.0 / root_mean_square(&Gaussians::new(bumps.clone(), dim), &core, cells)?;
            bumps.iter_mut().for_each(|bump| bump.amplitude *= factor);
            if factor.is_finite() {
                return Ok(Gaussians::new(bumps, dim));
            }
            "the bumps cancel; lower `sigma`".into()
        };
        Err(Error::Input(cause))
    }

    fn bumps(&self, core: &Region) -> Vec<Gaussian> {
        // A hash of a counter, since no generator promises the same stream in every version.
        let uniform = |draw: u64| {
            let bits = XxHash3_64::oneshot_with_seed(self.seed.0 as u64, &draw.to_le_bytes());
            (bits >> 11) as f64 / (1u64 << 53) as f64
        };
        let bump = |index: u64| {
            let [x, y, z, radius, turn] = [0, 1, 2, 3, 4].map(|draw| uniform(5 * index + draw));
            let centre = [0, 1, 2].map(|axis| core.lower[axis] + core.side(axis) * [x, y, z][axis]);
            Gaussian {
                centre,
                amplitude: (-2.0 * (1.0 - radius).ln()).sqrt() * (TAU * turn).cos(),
                sigma: self.sigma.0,
            }
        };
        let mut bumps: Vec<Gaussian> = (0..self.count.0 as u64).map(bump).collect();
        let mean = bumps.iter().map(|bump| bump.amplitude).sum::<f64>() / bumps.len() as f64;
        bumps.iter_mut().for_each(|bump| bump.amplitude -= mean);
        bumps
    }
}

fn root_mean_square(field: &Gaussians, core: &Region, cells: [f64; 3]) -> Result<f64> {
    let (rule, [nx, ny, nz]) = (GaussRule::new(CELL_ORDER), cells.map(|count| count as usize));
    let widen = |weights: Vec<f64>, _| weights.iter().flat_map(|a| rule.weights.iter().map(move |b| a * b)).collect();
    let weights = (0..core.dim).fold(vec![1.0], widen);
    let (mut values, mut sum) = (weights.clone(), 0.0);
    for at in (0..nx * ny * nz).map(|index| [index / nz / ny, index / nz % ny, index % nz]) {
        let corner =
            |step| [0, 1, 2].map(|axis| core.lower[axis] + core.side(axis) * (at[axis] + step) as f64 / cells[axis]);
        field.sample(&Region { dim: core.dim, lower: corner(0), upper: corner(1) }, &rule, &mut values)?;
        sum += values.iter().zip(&weights).map(|(value, weight)| weight * value * value).sum::<f64>();
    }
    Ok((sum / (nx * ny * nz) as f64).sqrt())
}
