//! Marking: from the estimates of a pass to what the next one must do better.

use super::{Accuracy, Phase, Shortfall, Solver};
use crate::comm::Comm;
use crate::estimate::{CROWD, Demand, Probes, Solved};
use crate::fmm::{Program, Scheme};
use crate::math::real::Precision;
use crate::operator::Operator;
use crate::problem::TargetPoints;
use crate::tables::far::ENTRY_SHARE;
use crate::tree::{Key, worst_leaf};

/// The tables, and a stored field's tail, may use these shares of the tolerance.
const TABLE_SHARE: f64 = 0.7;
const VOLUME_SHARE: f64 = 0.5;

/// After a miss, the worst error is taken to be this many times the worst that the probes saw.
const MISS_MARGIN: f64 = 10.0;

/// Far tables are no better for being asked for more.
const LEAST_ACCURACY: f64 = 1e-16;
const LEAST_SINGLE_ACCURACY: f64 = 1e-9;

/// A pass's errors, as excesses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Errors {
    /// The relative error whose excess is one.
    pub tolerance: f64,
    pub source: f64,
    pub tables: f64,
    /// Of the stored fields, in L2.
    pub volume: f64,
    /// Of the polynomials that targets take their values from.
    pub targets: f64,
    /// Not an estimate: what so many probes measured.
    pub probes: f64,
    pub probe_count: usize,
    /// How many leaves are too coarse for their many targets.
    pub crowded: usize,
}

impl Errors {
    pub fn worst(&self) -> f64 {
        [self.source, self.tables, self.volume, self.targets, self.probes].into_iter().fold(0.0, f64::max)
    }

    fn join(self, other: Self) -> Self {
        Self {
            tolerance: self.tolerance.max(other.tolerance),
            source: self.source.max(other.source),
            tables: self.tables.max(other.tables),
            volume: self.volume.max(other.volume),
            targets: self.targets.max(other.targets),
            probes: self.probes.max(other.probes),
            probe_count: self.probe_count + other.probe_count,
            crowded: self.crowded.max(other.crowded),
        }
    }
}

#[derive(Default)]
pub struct Verdict {
    pub errors: Errors,
    /// The own leaves to split, and each scheme's next accuracy.
    pub marked: Vec<Key>,
    pub accuracies: Vec<Accuracy>,
    /// Why to refuse, if none of that can be done.
    pub shortfalls: Vec<Shortfall>,
}

impl Verdict {
    /// Judges the fields of each scheme. Those that pass the estimates are probed.
    pub fn of_fields(solver: &mut Solver, solved: &mut [Solved], targets: &[&dyn TargetPoints]) -> Self {
        let mut whole = Self::default();
        for solved in solved {
            let (mut verdict, caution) = (Self::of_scheme(solver, solved, targets, &Probes::default()), solved.caution);
            solver.clock.lap(Phase::Estimates);
            if !verdict.would_change(solver, &solved.operator) {
                let probes = solved.probe(solver.problem.volume);
                if probes.worst() > 1.0 || solved.caution > caution {
                    verdict = Self::of_scheme(solver, solved, targets, &probes);
                }
                (verdict.errors.probes, verdict.errors.probe_count) = (probes.worst(), probes.count);
                solver.clock.lap(Phase::Probes);
            }
            whole.accuracies.append(&mut verdict.accuracies);
            whole.join(verdict);
        }
        whole
    }

    /// For a verdict on one operator: whether following it would lead to another pass.
    pub fn would_change(&self, solver: &Solver, operator: &Operator) -> bool {
        let Program { tree, scheme, .. } = &operator.program;
        let deepest = solver.deepest(&tree.lattice);
        solver.machine.comm.any(self.marked.iter().any(|leaf| leaf.depth < deepest))
            || self.accuracies != [[scheme.accuracy, scheme.leaf_accuracy]]
    }

    /// Meets both this verdict and another on the same schemes.
    pub fn merge(&mut self, mut other: Self) {
        std::mem::swap(&mut self.accuracies, &mut other.accuracies);
        let pairs = self.accuracies.iter_mut().zip(&other.accuracies);
        pairs.for_each(|(least, other)| *least = [0, 1].map(|at| least[at].min(other[at])));
        self.join(other);
    }

    fn join(&mut self, other: Self) {
        self.errors = self.errors.join(other.errors);
        self.marked.extend(other.marked);
        self.shortfalls.extend(other.shortfalls);
    }

    fn of_scheme(solver: &Solver, solved: &Solved, targets: &[&dyn TargetPoints], probes: &Probes) -> Self {
        let (mut verdict, comm) = (Self::default(), &solver.machine.comm);
        let (program, estimate, crowded) =
            (&solved.operator.program, &solved.estimate, solved.crowded_leaves(targets, CROWD));
        let excesses = |demand: &Demand| estimate.table_errors(program, demand).map(|error| demand.excess(error));
        let [whole, leaves, rounding] =
            solved.demands.iter().map(excesses).fold([0.0f64; 3], |a, b| [0, 1, 2].map(|at| a[at].max(b[at])));
        let mut errors = Errors {
            tolerance: solver.settings.tolerance,
            tables: whole.hypot(leaves).hypot(rounding),
            // A library's caller may ask for any point later.
            targets: if targets.is_empty() && !solver.settings.reused { 0.0 } else { solved.target_excess() },
            crowded: comm.total(crowded.len() as f64) as usize,
            ..Errors::default()
        };
        verdict.marked.extend(crowded);
        // The probes cannot tell which of the tables is at fault.
        let missed = if probes.at_targets > 1.0 { probes.at_targets } else { 0.0 };
        verdict.accuracies.push(tightened(
            &program.scheme,
            whole.max(MISS_MARGIN * missed),
            leaves.max(MISS_MARGIN * missed),
        ));
        verdict.shortfalls.extend((errors.tables > 1.0).then_some(Shortfall::Tables { excess: errors.tables }));
        verdict.shortfalls.extend((missed > 0.0).then_some(Shortfall::Probes { excess: missed }));
        let stored = Vec::from_iter(solved.demands.iter().filter(|_| solver.problem.volume).map(|demand| {
            let terms = Vec::from_iter(
                estimate.volume_errors(program, demand).into_iter().map(|term| term / demand.tolerance.powi(2)),
            );
            (demand, comm.total(terms.iter().sum()).sqrt(), terms)
        }));
        errors.volume = stored.iter().map(|(_, excess, _)| *excess).fold(0.0, f64::max);
        // After a miss, the estimates still say where the error is, but not how large.
        let understated = if probes.in_volume > 1.0 && errors.volume > 0.0 {
            (probes.in_volume / errors.volume).max(1.0)
        } else {
            1.0
        };
        for (demand, excess, terms) in stored.into_iter().filter(|(_, excess, _)| excess * understated > VOLUME_SHARE) {
            let least = least_to_drop(comm, &terms, (VOLUME_SHARE / 2.0 / understated).powi(2));
            let leaves = || program.own_leaves().iter().copied().zip(terms.iter().copied());
            if excess * understated > 1.0 && solver.answers_for_tree() {
                let what = ["field", "stored gradient", "stored hessian"][demand.field.derivatives()];
                verdict.shortfalls.push(Shortfall::Unresolved {
                    what,
                    leaf: worst_leaf(comm, leaves()).0,
                    excess: excess * understated,
                });
            }
            // Terms as good as equal to the least go too, so that rounding cannot choose among mirror images.
            verdict.marked.extend(leaves().filter(|(_, term)| *term >= 0.99 * least).map(|(leaf, _)| leaf));
        }
        Self { errors, ..verdict }
    }
}

/// Rounds down to a power of √10, so that nearby requests share their tables.
fn round_down(accuracy: f64) -> f64 {
    10f64.powf((2.0 * accuracy.log10() + 1e-9).floor() / 2.0)
}

/// The accuracy that a scheme needs if its tables' excesses are these, `whole` and cut down for `leaves`.
fn tightened(scheme: &Scheme, whole: f64, leaves: f64) -> Accuracy {
    if whole.hypot(leaves) <= TABLE_SHARE {
        return [scheme.accuracy, scheme.leaf_accuracy];
    }
    // Cutting down less is cheap; new tables are not.
    let best = if scheme.precision == Precision::Single { LEAST_SINGLE_ACCURACY } else { LEAST_ACCURACY };
    let needs_new = whole > 0.9 * TABLE_SHARE && scheme.accuracy > best;
    let accuracy =
        if needs_new { round_down(scheme.accuracy * 0.7 * TABLE_SHARE / whole).max(best) } else { scheme.accuracy };
    let factor = if leaves > 0.4 * TABLE_SHARE { 0.3 * TABLE_SHARE / leaves } else { 1.0 };
    let least = LEAST_LEAF_ACCURACY.min(scheme.leaf_accuracy);
    [accuracy, (ENTRY_SHARE * accuracy).min(factor * scheme.leaf_accuracy).max(least)]
}

/// Below this, nothing that matters is cut from a table for its leaves, even at the highest degree.
const LEAST_LEAF_ACCURACY: f64 = 1e-26;

/// The least of the fewest terms of all ranks without which the sum is at most `rest`, to a thousandth.
fn least_to_drop(comm: &Comm, terms: &[f64], rest: f64) -> f64 {
    // The bits of positive numbers are in the numbers' order, so they can be chosen one by one.
    let raise = |least: u64, bit: u32| {
        let bound = f64::from_bits(least | 1 << bit);
        let below = comm.total(terms.iter().filter(|&&term| term < bound).sum());
        if below <= rest && bound.is_finite() { bound.to_bits() } else { least }
    };
    f64::from_bits((42..63).rev().fold(0, raise))
}
