//! The tables between a box and those that its parent's neighbours hold, but that do not touch it.
//!
//! Their Galerkin matrices are compressed in bases of singular vectors, each of one parity class.
//! Siblings are then taken together, so that a family meets its 26 neighbours through a folded table.

use super::assemble::{Factors, layouts};
use super::basis::Basis;
use super::family::family_table;
use super::orbit::Orbit;
use super::store::{Built, Certificate, LEAF_DECAY};
use crate::kernel::{Green, Mixture, Span};
use crate::math::layout::Layout;
use faer::Mat;
use rayon::prelude::*;

/// The places of the tables in a far bundle.
pub const COMPRESS: usize = 0;
pub const TRANSLATE: usize = 1;
pub const EXPAND: usize = 2;

/// No far field needs more: it reaches rounding first.
const MOST_ORDER: usize = 28;

/// The lowest degrees on one side of a table show how fast it decays on the other.
const PROBE_ORDER: usize = 3;

/// The errors of the many entries that a staircase leaves out add up, so each must be this much
/// smaller than a singular value that a basis leaves out.
pub const ENTRY_SHARE: f64 = 0.06;

/// What rounding leaves in a table, as a share of its largest entry.
const ROUNDING: f64 = 2e-16;

/// `accuracy` is the size, as a share of the kernel's response over the box, of what may be dropped.
pub fn build(green: &Green, sides: [f64; 3], accuracy: f64) -> Built {
    let (dim, size) = (green.dim, sides.into_iter().fold(0.0, f64::max));
    let nearest = sides[..dim].iter().copied().fold(size, f64::min);
    let farthest = 4.0 * sides.iter().map(|side| side * side).sum::<f64>().sqrt();
    let span = Span { nearest, detail: size, farthest, accuracy: (0.01 * accuracy).max(1e-17), at_jumps: false };
    let factors = Factors::new(Mixture::new(green, span), dim, sides, MOST_ORDER, 3);
    let mut orbits = Orbit::all(green, sides);
    let probe = (layouts(green, MOST_ORDER).0, layouts(green, PROBE_ORDER).1);
    let shells: Vec<_> = orbits.par_iter().map(|orbit| shell_norms(&factors, &probe, orbit.offset)).collect();
    let largest = shells.iter().flatten().copied().fold(0.0, f64::max);
    let cut = (accuracy * green.response(size)).max(ROUNDING * largest);
    let mut beyond_order = 0.0f64;
    for (orbit, shells) in orbits.iter_mut().zip(&shells) {
        orbit.order = shells.iter().rposition(|&norm| norm > cut).map_or(0, |last| last + 1);
        beyond_order = beyond_order.max(shells[orbit.order.min(MOST_ORDER - 1)..].iter().sum());
    }
    orbits.retain(|orbit| orbit.order > 0);
    let order = orbits.iter().map(|orbit| orbit.order).max().unwrap_or_default();
    let mut certificate = Certificate {
        route: "Galerkin integrals of a sum of Gaussians, compressed by singular vectors".into(),
        gaussians: factors.mixture.rates.len(),
        order,
        rank: Some(0),
        error_bound: 2.0 * beyond_order / green.response(size),
    };
    if order == 0 {
        return Built { tables: Vec::new(), members: Vec::new(), weights: Vec::new(), certificate };
    }

    let (rows, columns) = layouts(green, order);
    let dense = |orbit: &Orbit| {
        let (rows, columns) = layouts(green, orbit.order);
        (factors.dense(&rows, &columns, orbit.offset), rows.classes, columns.classes)
    };
    let targets = Basis::new(rows, &orbits, cut, |orbit| {
        let (dense, rows, _) = dense(orbit);
        (dense, rows)
    });
    let sources = (!green.is_symmetric()).then(|| {
        Basis::new(columns, &orbits, cut, |orbit| {
            let (dense, _, columns) = dense(orbit);
            (dense.transpose().to_owned(), columns)
        })
    });
    let sources = sources.as_ref().unwrap_or(&targets);
    certificate.error_bound += (targets.dropped + sources.dropped) / green.response(size);
    if targets.members.is_empty() || sources.members.is_empty() {
        return Built { tables: Vec::new(), members: Vec::new(), weights: Vec::new(), certificate };
    }
    let compress = |orbit: &Orbit| -> Vec<([usize; 3], Mat<f64>)> {
        let (dense, rows, columns) = dense(orbit);
        let image = |&(axes, sign): &([usize; 3], f64)| {
            let half = targets.reduce(dense.as_ref(), rows, axes);
            (orbit.image(axes), sources.reduce(half.transpose(), columns, axes).transpose() * sign)
        };
        orbit.swaps.iter().map(image).collect()
    };
    let compressed = orbits.par_iter().flat_map_iter(compress).collect();
    let (translate, dropped) = family_table(dim, &compressed, &targets.members, &sources.members, ENTRY_SHARE * cut);
    certificate.rank = Some(targets.members.len().max(sources.members.len()));
    certificate.error_bound += dropped / green.response(size);
    let mut norms = sources.weighted_norms(LEAF_DECAY);
    norms.resize(translate.columns.padded(0), 0.0);
    // Regrouping multiplies norms by √siblings at each end.
    let weights = norms.iter().map(|norm| norm * f64::from(1 << dim)).collect::<Vec<_>>().repeat(1 << dim);
    let tables = vec![sources.table(true), translate, targets.table(false)];
    Built { tables, members: vec![sources.members.clone(), targets.members.clone()], weights, certificate }
}

/// For each total degree, the norm of its rows in one offset's table.
fn shell_norms(factors: &Factors, (rows, columns): &(Layout, Layout), offset: [usize; 3]) -> [f64; MOST_ORDER] {
    let (dense, mut norms) = (factors.dense(rows, columns, offset), [0.0f64; MOST_ORDER]);
    for mode in &rows.modes {
        let entries = columns.modes.iter().map(|column| dense[(mode.slot, column.slot)]);
        norms[mode.degree()] += entries.map(|entry| entry * entry).sum::<f64>();
    }
    norms = norms.map(f64::sqrt);
    // Where the norms stop falling they are rounding.
    let largest = norms.into_iter().fold(0.0, f64::max);
    let is_noise = |&degree: &usize| norms[degree] < 1e-14 * largest && norms[degree + 1] > 0.7 * norms[degree];
    let noise = (1..MOST_ORDER - 1).find(is_noise);
    norms[noise.unwrap_or(MOST_ORDER)..].fill(0.0);
    norms
}
