//! The volume potential of a given source, as a problem for the adaptive loop.

mod finer;
#[cfg(test)]
mod tests;

use crate::adapt::{
    Adaptive, Discretization, Extra, Forecast, Phase, Refusal, Resolver, Solution, Solver, Subject, Verdict, adapt,
};
use crate::estimate::{Focus, Solved, SourceEstimate};
use crate::machine::Machine;
use crate::operator::Operator;
use crate::problem::{Problem, Settings, TargetPoints, sample_targets};
use crate::progress::Progress;
use crate::region::Point;
use crate::source::{Source, magnitude};
use crate::{Error, Result};

/// A field that may be unbounded is measured against its size at so many of the targets, but against no less than
/// this share of its size in the box.
const GAUGED_TARGETS: usize = 256;
const LEAST_GAUGED_SHARE: f64 = 1e-3;

struct Potential<'a> {
    subject: Subject<'a>,
    targets: &'a [&'a dyn TargetPoints],
    resolver: &'a mut Resolver,
    /// Operators that were built for the first discretization already.
    ready: Vec<Operator>,
}

/// Collective. Adapts a tree to a source and its fields, and to the targets that will be asked for.
pub fn solve(
    machine: &Machine,
    problem: &Problem,
    settings: &Settings,
    source: &dyn Source,
    targets: &[&dyn TargetPoints],
) -> std::result::Result<Solution, Refusal> {
    let begun = Solver::new(machine, (problem, settings), source, targets, false);
    let (mut solver, mut discretization) = begun.map_err(|error| Refusal::before_solving(error, settings))?;
    let mut resolver = Resolver::new(&solver);
    let focus = focus(problem, settings, targets);
    let mut potential = Potential {
        subject: Subject { source, focus: focus.as_ref() },
        targets,
        resolver: &mut resolver,
        ready: Vec::new(),
    };
    let mut for_targets = Vec::new();
    let outcome = adapt(&mut potential, &mut solver, &mut discretization).and_then(|solved| {
        if solver.errors.crowded > 0 {
            for_targets = finer::for_targets(&mut solver, &discretization, &solved, targets)?;
        }
        Ok(solved)
    });
    let mut solution = Solution::conclude(solver, discretization, resolver, outcome)?;
    solution.for_targets = for_targets;
    Ok(solution)
}

fn focus<'a>(problem: &Problem, settings: &Settings, targets: &'a [&'a dyn TargetPoints]) -> Option<Focus<'a>> {
    (!settings.everywhere && !settings.is_pinned()).then(|| Focus::new(problem, targets))
}

/// Collective. Whether a solution's tree resolves its source well enough for each rank's points, which it may not have been made for.
pub fn serves(
    Solution { solver, discretization, resolver, .. }: &Solution,
    source: &dyn Source,
    points: &[Point],
) -> bool {
    if !resolver.estimate.is_focused() {
        return true;
    }
    let all = solver.machine.comm.all_gather(points);
    let targets: [&dyn TargetPoints; 1] = [&&all[..]];
    let Some(focus) = focus(&solver.problem, &solver.settings, &targets) else { return true };
    let excesses = || {
        resolver.estimate.excesses_at(&focus, &discretization.tree, discretization.order(), source, &resolver.demands)
    };
    !solver.machine.comm.any(solver.machine.pool.install(excesses).into_iter().any(|(_, excess)| excess > 1.0))
}

/// Collective. Builds the tree for the source and predicts the memory need; computes no field.
pub fn forecast(
    machine: &Machine,
    problem: &Problem,
    settings: &Settings,
    source: &dyn Source,
    targets: &[&dyn TargetPoints],
) -> Result<Forecast> {
    let (mut solver, mut discretization) = Solver::new(machine, (problem, settings), source, targets, false)?;
    let mut resolver = Resolver::new(&solver);
    let focus = focus(problem, settings, targets);
    Potential {
        subject: Subject { source, focus: focus.as_ref() },
        targets,
        resolver: &mut resolver,
        ready: Vec::new(),
    }
    .prepare(&mut solver, &mut discretization)?;
    solver.forecast(&discretization, &Extra::default())
}

/// Collective. Replaces a solution's fields by those of `source`, which is sampled on this rank's leaves
/// only, and returns their estimated error. The tables may tighten; the tree stays. After an error there
/// are no fields until the next success.
pub fn solve_again(solution: &mut Solution, source: &dyn Source) -> Result<f64> {
    let Solution { solver, discretization, resolver, solved, .. } = solution;
    resolver.estimate =
        SourceEstimate::on_leaves(&solver.machine, &discretization.tree, &discretization.schemes[0], source)?;
    solver.keeps_tree = true;
    let ready = std::mem::take(solved).into_iter().map(|solved| solved.operator).collect();
    *solved = adapt(
        &mut Potential { subject: Subject::everywhere(source), targets: &[], resolver, ready },
        solver,
        discretization,
    )?;
    resolver.estimate.forget_moments();
    Ok(solver.errors.worst() * solver.settings.tolerance)
}

impl Potential<'_> {
    /// Collective. Near a singularity a derivative may grow with every refinement, so its size is taken at the targets.
    fn gauge_at_targets(&mut self, solved: &mut Solved) {
        let (comm, dim) = (solved.operator.machine().comm.clone(), solved.operator.program.inputs.dim);
        let points = Vec::from_iter(sample_targets(self.targets, GAUGED_TARGETS));
        let may_grow =
            |demand: &crate::estimate::Demand| demand.green.smoothing() - i32::from(demand.is_gradient()) < 2;
        if points.is_empty() || !solved.demands.iter().any(may_grow) {
            return;
        }
        let values = solved.at_points(&Vec::from_iter(points.into_iter().skip(comm.rank()).step_by(comm.size())));
        let width = if solved.has_gradient() { 1 + dim } else { 1 };
        for demand in solved.demands.iter_mut().filter(|demand| may_grow(demand)) {
            let own = values
                .chunks_exact(width)
                .map(|entry| magnitude(if demand.is_gradient() { &entry[1..] } else { &entry[..1] }));
            demand.size = comm.max(own.fold(0.0, f64::max)).clamp(LEAST_GAUGED_SHARE * demand.size, demand.size);
            self.resolver
                .demands
                .iter_mut()
                .filter(|other| other.field == demand.field)
                .for_each(|other| other.size = demand.size);
        }
    }
}

impl Adaptive for Potential<'_> {
    fn prepare(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<()> {
        let excess = match solver.keeps_tree {
            true => self.resolver.resolve_first(solver, discretization, self.subject)?,
            false => self.resolver.resolve_at_best_order(solver, discretization, self.subject)?,
        };
        solver.report.background = background(solver, discretization, self.resolver, excess)?;
        Ok(())
    }

    fn solve(&mut self, solver: &mut Solver, discretization: &Discretization) -> Result<(Vec<Solved>, Verdict)> {
        let operators = match std::mem::take(&mut self.ready) {
            ready if ready.is_empty() => solver.operators(discretization, &Extra::default())?,
            ready => ready,
        };
        let (progress, mut solved) = (Progress::start("solving", None), Vec::new());
        progress.set(0, &format!("{} leaves", discretization.tree.leaf_count()));
        solver.report.seconds.first_call = 0.0;
        for mut operator in operators {
            self.resolver.estimate.apply(&mut operator, self.subject.source)?;
            solver.report.seconds.first_call += operator.executor.usage.total;
            solver.clock.lap_with(Phase::Tree, Phase::Solve, operator.executor.usage.total);
            solved.push(Solved::new(operator, &mut self.resolver.demands)?);
            solver.clock.lap(Phase::Estimates);
        }
        if self.resolver.estimate.has_singularity() {
            solved.iter_mut().for_each(|solved| self.gauge_at_targets(solved));
        }
        let verdict = Verdict::of_fields(solver, &mut solved, self.targets);
        Ok((solved, verdict))
    }

    fn resolve_data(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<f64> {
        self.resolver.resolve_again(solver, discretization, self.subject)
    }
}

/// The means of a periodic source that a uniform background cancels, where the kernel needs that.
/// The source's own errors have this `excess`.
fn background(solver: &Solver, discretization: &Discretization, resolver: &Resolver, excess: f64) -> Result<Vec<f64>> {
    let (problem, scheme) = (&solver.problem, &discretization.schemes[0]);
    if !problem.boundary().is_closed() || problem.dipole || scheme.green.is_screened() {
        return Ok(Vec::new());
    }
    let (means, size) = resolver.estimate.means(&solver.machine.comm, &discretization.tree);
    let (means, allowed) = (&means[..scheme.inputs()], solver.settings.tolerance * excess.max(1.0) * size);
    if !problem.neutralize {
        require_neutral(problem, means, allowed)?;
    }
    Ok(means.to_vec())
}

/// Refuses a periodic source with a mean that is greater than `allowed`.
pub fn require_neutral(problem: &Problem, means: &[f64], allowed: f64) -> Result<()> {
    if means.iter().any(|mean| mean.abs() > allowed) {
        let net = Vec::from_iter(means.iter().map(|mean| format!("{:.6e}", mean * problem.measure())));
        return Err(Error::Input(format!(
            "domain.boundary is periodic or neumann all round, so the source must have no net charge or force, but its integral is {}; \
             set domain.background = \"neutralize\" to cancel it with a uniform background",
            net.join(", ")
        )));
    }
    Ok(())
}
