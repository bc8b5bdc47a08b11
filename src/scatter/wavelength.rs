//! Refines the tree for the local wavelength, before any field is known.

use super::Task;
use super::medium::{at_nodes, peak};
use crate::Result;
use crate::adapt::{Discretization, Solver};
use crate::math::legendre::GaussRule;
use crate::tree::{Key, Tree};
use rayon::prelude::*;
use std::sync::Arc;

/// Before a solve, a plane wave may lose this many tolerances to a leaf's polynomial. The true
/// field is weaker in most leaves, and has the last word.
const WAVE_TOLERANCES: f64 = 10.0;

/// The root mean square of the total degrees from `order` up, for a unit wave that turns by
/// `phase` over a side's length along a leaf's diagonal. Degree n has √(2n + 1) jₙ along an axis.
fn plane_wave_tail(dim: usize, order: usize, phase: f64) -> f64 {
    let x = phase / 2.0 / (dim as f64).sqrt();
    let bessel = |n: usize| (1..=n).map(|m| x / (2 * m + 1) as f64).product::<f64>();
    let along: Vec<f64> = (0..=order).map(|n| (2 * n + 1) as f64 * bessel(n).powi(2)).collect();
    let widen = |squares: Vec<f64>, _| (0..=order).map(|n| (0..=n).map(|m| squares[m] * along[n - m]).sum()).collect();
    (1..dim).fold(along.clone(), widen)[order].sqrt().min(1.0)
}

/// Splits leaves until they resolve the local wavelength 2π/Re(k√(1 + q)), where that matters.
pub fn resolve_wavelength(solver: &mut Solver, discretization: &mut Discretization, task: &Task) -> Result<()> {
    let (machine, rule) = (solver.machine.clone(), GaussRule::new(discretization.order()));
    let (wavenumber, mut seen, mut strongest) = (task.wavenumber(), None::<Arc<Tree>>, f64::MIN_POSITIVE);
    loop {
        let (tree, order) = (discretization.tree.clone(), rule.order());
        let (before, mut due) = (seen.replace(tree.clone()), tree.leaves(tree.own()));
        // A leaf that has come from another rank is looked at again, and passes again.
        due.retain(|&leaf| {
            tree.lattice.is_inner(leaf) && before.as_ref().is_none_or(|before| !before.is_among(leaf, &before.own()))
        });
        // The largest |q| and the largest local wavenumber.
        let look = |leaf: &Key| -> Result<[f64; 2]> {
            let contrast = at_nodes(task.contrast, &tree.lattice.cell(*leaf), &rule)?;
            let index = contrast.iter().fold(1.0, |most, q| q.re.max(most - 1.0) + 1.0).sqrt();
            Ok([peak(&contrast), wavenumber.re * index])
        };
        let found: Vec<_> = machine.pool.install(|| due.par_iter().map(look).collect());
        let found = machine.comm.agree(found.into_iter().collect::<Result<Vec<_>>>())?;
        strongest = machine.comm.max(found.iter().fold(strongest, |most, [contrast, _]| contrast.max(most)));
        let is_coarse = |(leaf, [contrast, local]): &(Key, [f64; 2])| {
            let phase = local * tree.lattice.size(leaf.depth);
            // Seen from targets alone, what a leaf's source lacks acts over the node spacing.
            let weight = if task.problem.volume { 1.0 } else { contrast / strongest * (phase / order as f64).powi(2) };
            weight * plane_wave_tail(tree.lattice.dim(), order, phase) > WAVE_TOLERANCES * task.settings.tolerance
        };
        if !solver
            .split(discretization, due.into_iter().zip(found).filter(is_coarse).map(|(leaf, _)| leaf).collect())?
        {
            return Ok(());
        }
    }
}
