//! What to change after a pass, so that the next one keeps the tolerance.

use super::TargetPoints;
use super::demand::Demand;
use super::points::Applied;
use super::solver::Solver;
use crate::fmm::Scheme;
use crate::tree::Lattice;
use crate::{Error, Result};
use std::time::Instant;

/// The tables, and the volume field's tail, may use these shares of the tolerance.
const TABLE_SHARE: f64 = 0.7;
const VOLUME_SHARE: f64 = 0.5;

/// Far tables are no better for being asked for more.
const LEAST_ACCURACY: f64 = 1e-16;

/// Rounds down to a power of √10, so that nearby requests share their tables.
fn rung(accuracy: f64) -> f64 {
    10f64.powf((2.0 * accuracy.log10() + 1e-9).floor() / 2.0).max(LEAST_ACCURACY)
}

/// Asks more of the tables if their errors, `whole` and cut down for `leaves`, take too much of
/// the tolerance. Says whether it did.
fn tighten(scheme: &mut Scheme, lattice: &Lattice, whole: f64, leaves: f64) -> bool {
    let before = (scheme.accuracy, scheme.leaf_accuracy);
    if whole.hypot(leaves) <= TABLE_SHARE {
        return false;
    }
    // Cutting down less is cheap; new tables are not.
    if whole > 0.9 * TABLE_SHARE && scheme.accuracy > LEAST_ACCURACY {
        let accuracy = rung(scheme.accuracy * 0.7 * TABLE_SHARE / whole);
        *scheme = Scheme::new(scheme.green.clone(), lattice, scheme.order, accuracy, scheme.complex, scheme.reused);
    }
    let factor = if leaves > 0.4 * TABLE_SHARE { 0.3 * TABLE_SHARE / leaves } else { 1.0 };
    scheme.leaf_accuracy = scheme.leaf_accuracy.min(factor * before.1);
    before != (scheme.accuracy, scheme.leaf_accuracy)
}

impl Solver<'_> {
    /// Collective. Tightens the tables and splits leaves as the fields ask; says whether it did.
    pub fn improve(&mut self, applied: &[Applied], targets: &[&dyn TargetPoints]) -> Result<bool> {
        let (mut marked, mut tightened, mut worst_leaf) = (Vec::new(), false, 0);
        self.excesses[1..].fill(0.0);
        self.crowded = 0;
        for (applied, scheme) in applied.iter().zip(&mut self.schemes) {
            let (plan, assessment) = (&applied.operator.plan, &applied.assessment);
            let excesses = |demand: &Demand| assessment.table_errors(plan, demand).map(|error| demand.excess(error));
            let worst = |worst: [f64; 2], next: [f64; 2]| [worst[0].max(next[0]), worst[1].max(next[1])];
            let [whole, leaves] = applied.demands.iter().map(excesses).fold([0.0; 2], worst);
            self.excesses[1] = self.excesses[1].max(whole.hypot(leaves));
            log::debug!("pass {}: the tables take {whole:.2} and {leaves:.2} of the tolerance", self.passes);
            tightened |= tighten(scheme, &plan.tree.lattice, whole, leaves);
            if scheme.accuracy != plan.scheme.accuracy {
                self.store.forget_far();
            }
            let crowded = applied.crowded_leaves(&self.machine.comm, targets);
            self.crowded = self.crowded.max(crowded.len());
            marked.extend(crowded);
            for demand in applied
                .demands
                .iter()
                .filter(|demand| self.problem.volume && demand.field == self.problem.equation.field())
            {
                let errors = assessment.volume_errors(plan, demand.size);
                self.excesses[2] = errors.iter().sum::<f64>().sqrt() / demand.tolerance;
                if self.excesses[2] > VOLUME_SHARE {
                    let worst = largest_terms(&errors, (VOLUME_SHARE * demand.tolerance / 2.0).powi(2));
                    worst_leaf = worst[0];
                    marked.extend(worst);
                }
            }
        }
        let (tree, started) = (self.tree.clone(), Instant::now());
        let improved = self.split(marked.into_iter().map(|leaf| tree.leaves[leaf]).collect())? || tightened;
        self.report.seconds.tree += started.elapsed().as_secs_f64();
        if !improved && self.excesses[1] > 1.0 {
            let error = self.excesses[1] * self.settings.tolerance;
            return Err(Error::Refused(format!(
                "the tables' error bounds allow an error of {error:.1e}, since the field is far smaller than its source's parts; \
                 loosen solver.tolerance to at least that"
            )));
        }
        if !improved && self.excesses[2] > 1.0 && !self.settings.is_pinned() {
            return Err(self.too_shallow("field", tree.leaves[worst_leaf], self.excesses[2]));
        }
        Ok(improved)
    }
}

/// The indices of the fewest terms, largest first, without which the sum is at most `rest`. Terms
/// as good as equal to the last are taken too, so that rounding cannot choose among mirror images.
fn largest_terms(terms: &[f64], rest: f64) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..terms.len()).collect();
    indices.sort_by(|&a, &b| terms[a].total_cmp(&terms[b]));
    let mut sum = 0.0;
    let least = indices.iter().map(|&index| terms[index]).find(|term| {
        sum += term;
        sum > rest
    });
    indices.into_iter().rev().take_while(|&index| terms[index] >= 0.99 * least.unwrap_or_default()).collect()
}
