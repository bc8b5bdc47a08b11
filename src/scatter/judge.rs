//! How good one incident field's answer is.

use super::medium::peak;
use super::system::{Induced, Scatterer, Wave};
use super::{Task, WaveField};
use crate::adapt::{Discretization, Errors, Shortfall, Solver, Verdict};
use crate::estimate::{Demand, Solved, SourceEstimate};
use crate::krylov::Convergence;
use crate::machine::Machine;
use crate::operator::Operator;
use crate::tree::worst_leaf;
use crate::{Error, Result};
use num_complex::Complex64;
use rayon::prelude::*;

/// The induced source's error, as a share of the tolerance, that calls for another pass; and that
/// for which a leaf is then split, so that no further pass is needed.
const DENSITY_SHARES: [f64; 2] = [0.6, 0.2];

/// The operator gets the allowed error over the amplification, or over this if that is more.
const LEAST_MARGIN: f64 = 10.0;

/// Rounding keeps the operator from doing better.
const LEAST_TOLERANCE: f64 = 1e-13;

/// What the tolerance asks for one incident field, and how its answer fares.
pub struct Judgement {
    /// Of the operator. Its size is that of the smaller of the fields that are asked for.
    pub demand: Demand,
    /// The size against which errors in the contrast alone are weighed.
    pub size_for_contrast: f64,
    /// The estimated error over the demand's size.
    pub error: f64,
    pub caution: f64,
}

/// Judges the total field `wave`, whose source the operator has just been applied to.
pub fn judge(
    (solver, discretization): (&mut Solver, &Discretization),
    task: &Task,
    (scatterer, wave): (&Scatterer, Wave),
    record: &Convergence,
    operator: Operator,
) -> Result<(Solved, Verdict, Judgement)> {
    let (machine, tree, tolerance) = (solver.machine.clone(), &discretization.tree, operator_tolerance(task, record)?);
    let mut demands = Demand::all(&solver.problem, &solver.settings);
    demands[0].tolerance = tolerance;
    let mut solved = Solved::new(operator, &mut demands)?;
    let [total, contrast, density] = peaks(&machine, scatterer, wave)?;
    if task.scattering.fields.contains(&WaveField::Total) {
        solved.demands[0].size = demands[0].size.min(total);
    }
    let mut verdict = Verdict::of_fields(solver, std::slice::from_mut(&mut solved), task.targets);

    let induced = Induced(scatterer, wave);
    let estimate = SourceEstimate::on_leaves(&machine, tree, &discretization.schemes[0], &induced)?;
    let excesses = estimate.excesses(tree, discretization.order(), &induced, &solved.demands);
    let leaves = || excesses.iter().copied();
    let (leaf, excess) = worst_leaf(&machine.comm, leaves());
    if excess > DENSITY_SHARES[0] || verdict.would_change(solver, &solved.operator) {
        verdict.marked.extend(leaves().filter(|(_, excess)| *excess > DENSITY_SHARES[1]).map(|(leaf, _)| leaf));
    }
    if excess > 1.0 && leaf.depth >= solver.deepest(&tree.lattice) && solver.answers_for_tree() {
        return Err(
            solver.refuse(discretization, Shortfall::Unresolved { what: "contrast times the field", leaf, excess })
        );
    }
    verdict.errors = Errors { tolerance, source: excess, ..verdict.errors };

    let (Errors { source, tables, volume, .. }, demand) = (verdict.errors, solved.demands[0].clone());
    let amplified = (tolerance * source.max(tables)).max(record.residual / record.field_over_born);
    let judgement = Judgement {
        size_for_contrast: if density > 0.0 { 2.0 * demand.size * (contrast / density) } else { f64::INFINITY },
        error: (tolerance * volume).max(record.amplification * amplified),
        caution: solved.caution,
        demand,
    };
    Ok((solved, verdict, judgement))
}

/// The medium magnifies the operator's errors.
fn operator_tolerance(task: &Task, record: &Convergence) -> Result<f64> {
    match task.allowed_error() / record.amplification.max(LEAST_MARGIN) {
        ..LEAST_TOLERANCE => Err(Error::Refused(format!(
            "the medium resonates, and magnifies rounding errors {:.0e} times; loosen solver.tolerance to {:.0e}, or move kernel.wavenumber",
            record.amplification,
            LEAST_TOLERANCE * record.amplification
        ))),
        tolerance => Ok(tolerance),
    }
}

/// The largest magnitudes of the total field, the contrast and the induced source.
fn peaks(machine: &Machine, scatterer: &Scatterer, wave: Wave) -> Result<[f64; 3]> {
    let of_leaf = |(leaf, contrast): (usize, &Vec<Complex64>)| {
        Ok([peak(&scatterer.at_nodes(wave, leaf)?), peak(contrast), peak(&scatterer.density(wave, leaf)?)])
    };
    let own: Result<Vec<_>> = machine.pool.install(|| scatterer.contrast.par_iter().enumerate().map(of_leaf).collect());
    let own = machine.comm.agree(own)?;
    Ok([0, 1, 2].map(|which| machine.comm.max(own.iter().fold(0.0, |most, peaks| peaks[which].max(most)))))
}
