//! A medium as a problem for the adaptive loop. Each pass goes on from the answer of the one before.

use super::gauge::gauge;
use super::judge::{Flaw, flaws, require_linear_outside, stiff_excess};
use super::resolve::Sampled;
use super::setup::Setup;
use super::system::System;
use super::{InMedium, Record, Task, energy};
use crate::adapt::{
    Adaptive, Discretization, Errors, Extra, Forecast, Phase, Refusal, Resolver, Shortfall, Solution, Solver, Subject,
    Verdict, adapt,
};
use crate::engine::Factors;
use crate::estimate::{Focus, Solved};
use crate::iterate::{Checkpoint, Equation, Goal, Inputs, Mesh, Solve, Space, State};
use crate::krylov::{Convergence, Vector};
use crate::machine::Machine;
use crate::operator::Operator;
use crate::problem::{Settings, TargetPoints};
use crate::region::Point;
use crate::tables::Store;
use crate::tree::worst_leaf;
use crate::{Error, Result};
use std::sync::Arc;

/// The induced density's error, as a share of the tolerance, that calls for another pass; and that for which a
/// leaf is then split, so that no further pass is needed.
const DENSITY_SHARES: [f64; 2] = [0.6, 0.2];

/// The operator gets the allowed error over the amplification, or over this if that is more.
const LEAST_MARGIN: f64 = 3.0;

/// Rounding keeps the operator from doing better.
const LEAST_TOLERANCE: f64 = 1e-13;

/// The residual may cause this share of the allowed error where the screening is strong.
const STIFF_SHARE: f64 = 0.4;

/// Each of Newton's steps brings its residual down to this share.
const NEWTON_REDUCTION: f64 = 0.02;
const MOST_NEWTON_STEPS: usize = 100;

/// A tree that has served other sources is given up when it has this many times the leaves that it had for the first.
const MOST_GROWTH: usize = 4;

/// What a solve leaves for the next one in the same medium.
pub struct Start {
    pub(super) discretization: Discretization,
    pub(super) sampled: Sampled,
    pub(super) space: Space,
    pub(super) field: Vector,
    pub(super) tables: Store,
    pub(super) first_leaves: usize,
}

struct Passes<'a> {
    setup: &'a Setup,
    targets: &'a [&'a dyn TargetPoints],
    /// Where errors count: at the targets, and for the energy at the point charges.
    focus: &'a Focus<'a>,
    charges: &'a Focus<'a>,
    checkpoint: Option<&'a mut Checkpoint>,
    record: &'a mut Record,
    /// For the forcing.
    resolver: Resolver,
    sampled: Sampled,
    state: State,
    /// Where the state's field lies, unless a checkpoint has yet to give it.
    space: Option<Space>,
    is_resuming: bool,
    /// The size that errors are measured against, over that of the tree's part of the field; and how many times less
    /// strong screening lets the residual be.
    share: f64,
    strictness: f64,
    /// Those of the last pass.
    system: Option<System>,
    flaws: Vec<Flaw>,
}

fn begin(machine: &Machine, setup: &Setup, targets: &[&dyn TargetPoints]) -> Result<(Solver, Discretization)> {
    let settings = Settings { reused: true, ..setup.task.settings.clone() };
    let (mut solver, mut discretization) =
        Solver::new(machine, (&setup.problem, &settings), &setup.forcing, targets, false)?;
    let medium = &setup.task.medium;
    std::iter::once(&medium.permittivity)
        .chain(&medium.screening)
        .try_for_each(|own| solver.follow_data(&mut discretization, &**own))?;
    Ok((solver, discretization))
}

fn make_room(record: &mut Record, discretization: &Discretization, setup: &Setup) -> Result<Extra> {
    let (medium, parts) = (&setup.task.medium, discretization.schemes[0].parts());
    let of_screening = 2 * usize::from(medium.screening.is_some()) + 2 * usize::from(medium.thermal_voltage.is_some());
    let planes = setup.problem.domain.dim + of_screening.max(1) + 3 * parts * usize::from(setup.incident.is_some());
    record.gmres.make_room(discretization, ("medium", medium.limits), [1, planes])
}

/// Builds the tree for the medium and the source, and predicts the memory need; computes no field.
pub fn forecast(
    machine: &Machine,
    task: &Task,
    targets: &[&dyn TargetPoints],
    record: &mut Record,
) -> Result<Forecast> {
    let setup = Setup::new(machine, task, targets, false)?;
    let ((mut solver, mut discretization), focus) =
        (begin(machine, &setup, targets)?, Focus::new(&setup.problem, targets));
    Passes::new(&solver, &setup, (targets, &focus, &focus), None, record).prepare(&mut solver, &mut discretization)?;
    solver.forecast(&discretization, &make_room(record, &discretization, &setup)?)
}

/// Solves the problem: from the checkpoint if that has been opened, or from the `start` that a solve in this medium has left.
pub fn solve(
    machine: &Machine,
    (task, targets): (&Task, &[&dyn TargetPoints]),
    mut checkpoint: Option<&mut Checkpoint>,
    start: Option<&Start>,
    record: &mut Record,
) -> std::result::Result<InMedium, Refusal> {
    let early = |error| Refusal::before_solving(error, &task.settings);
    let setup = Setup::new(machine, task, targets, true).map_err(early)?;
    let (mut solver, mut discretization) = begin(machine, &setup, targets).map_err(early)?;
    let charges: &[Point] =
        setup.incident.as_ref().filter(|_| energy::is_finite(&setup)).map_or(&[], |own| &own.places);
    let charges = [&charges as &dyn TargetPoints];
    let [focus, charges] = [targets, &charges].map(|points| Focus::new(&setup.problem, points));
    let mut passes = Passes::new(&solver, &setup, (targets, &focus, &charges), checkpoint.as_deref_mut(), record);
    let start = start.filter(|start| passes.go_on_from(start, &mut solver, &mut discretization));
    let outcome = adapt(&mut passes, &mut solver, &mut discretization);
    let Passes { resolver, mut state, system, flaws, .. } = passes;
    checkpoint.into_iter().for_each(|checkpoint| checkpoint.defer_signals(false));
    (record.gmres.allowed_error, record.kernel_lambda) = (task.allowed_error(), setup.uniform.sqrt());
    record.convergence = state.head.waves.remove(0);
    solver.report.background.clone_from(&setup.forcing.background);
    let first_leaves = start.map_or(discretization.tree.leaf_count(), |start| start.first_leaves);
    let solution = Solution::conclude(solver, discretization, resolver, outcome)?;
    let has_targets = targets.iter().any(|set| set.count() > 0);
    let (system, field) = (system.expect("there was a pass"), state.fields.remove(0));
    let mut answer = InMedium { solution, setup, system, field, flaws, first_leaves, has_targets, finer: None };
    let energies = energy::record(&mut answer, record);
    energies.map_err(|error| Refusal { error, report: Box::new(answer.solution.report().clone()) })?;
    Ok(answer)
}

impl<'a> Passes<'a> {
    fn new(
        solver: &Solver,
        setup: &'a Setup,
        (targets, focus, charges): (&'a [&'a dyn TargetPoints], &'a Focus<'a>, &'a Focus<'a>),
        checkpoint: Option<&'a mut Checkpoint>,
        record: &'a mut Record,
    ) -> Self {
        let mut state = State::default();
        state.head.waves = vec![Convergence::default()];
        Self {
            setup,
            targets,
            focus,
            charges,
            checkpoint,
            record,
            resolver: Resolver::new(solver),
            sampled: Sampled::default(),
            state,
            space: None,
            is_resuming: false,
            share: 1.0,
            strictness: 1.0,
            system: None,
            flaws: Vec::new(),
        }
    }

    /// Takes over the tables, and the tree and the field if they suit this source. Says whether they do.
    fn go_on_from(&mut self, start: &Start, solver: &mut Solver, discretization: &mut Discretization) -> bool {
        solver.adopt(start.tables.clone());
        let (earlier, tree) = (&start.discretization, &discretization.tree);
        let kind = |own: &Discretization| (own.order(), own.schemes[0].parts());
        if earlier.tree.lattice != tree.lattice
            || kind(earlier) != kind(discretization)
            || earlier.tree.leaf_count() > MOST_GROWTH * start.first_leaves
        {
            return false;
        }
        discretization.tree = Arc::new(solver.with_parents(&earlier.tree, &tree.own_parents()));
        discretization.set_accuracies(&earlier.accuracies());
        (self.sampled, self.space, self.state.fields) =
            (start.sampled.clone(), Some(start.space.clone()), vec![start.field.clone()]);
        true
    }

    fn subject(&self) -> Subject<'a> {
        let settings = &self.setup.task.settings;
        Subject {
            source: &self.setup.forcing,
            focus: (!settings.everywhere && !settings.is_pinned()).then_some(self.focus),
        }
    }

    /// Brings the medium and the answer so far onto an operator's tree.
    fn move_to(&mut self, operator: &Operator) -> Result<System> {
        let (comm, state) = (&operator.machine().comm, &mut self.state);
        let incident = self.system.take().map(|system| system.incident).unwrap_or_default();
        let system = System::new(operator, self.setup, &self.sampled, incident)?;
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| std::mem::take(&mut self.is_resuming)) {
            checkpoint.read_vectors(comm, &system.space, state, 0, self.record.gmres.restart)?;
            // A cycle belongs to one of Newton's steps, which is not saved.
            state.cycle.take_if(|_| self.setup.thermal_voltage().is_some());
        }
        if let Some(coarser) = self.space.replace(system.space.clone()) {
            state.fields[0] = coarser.transfer(comm, &state.fields[0], &system.space);
        }
        state.fields.resize_with(1, || system.space.zeros());
        Ok(system)
    }

    fn iterations(&self) -> usize {
        self.state.head.waves[0].history.len()
    }

    /// Newton's method, which a linear equation needs one step of. It ends when a step finds nothing to improve.
    fn converge(&mut self, solver: &mut Solver, system: &mut System, operator: &mut Operator) -> Result<()> {
        let (setup, is_linear) = (self.setup, self.setup.thermal_voltage().is_none());
        for step in 0..MOST_NEWTON_STEPS {
            let (before, is_trusted) = (self.iterations(), step == 0 && !self.record.iterations.is_empty());
            let is_whole = system.linearise(&solver.machine, setup, &self.state.fields[0], is_trusted);
            let (system, estimate) = (&*system, &self.resolver.estimate);
            let apply = |operator: &mut Operator, field: Option<&[_]>, is_driven: bool| {
                system.apply(operator, field, is_driven.then_some((estimate, setup)))
            };
            let of_leaf = &|leaf, planes: &mut [f64]| system.write_factors(leaf, planes);
            let equation = Equation::new(
                operator,
                &system.space,
                &apply,
                Factors { has_imaginary: false, has_slopes: true, of_leaf },
            )?;
            let goal = Goal {
                table: "medium",
                name: "the source".into(),
                label: if is_linear { String::new() } else { format!("Newton step {}, ", step + 1) },
                limits: setup.task.medium.limits,
                allowed_error: self.share * setup.task.allowed_error() / self.strictness,
                reduction: if is_linear { 0.0 } else { NEWTON_REDUCTION },
            };
            let (state, checkpoint) = (&mut self.state, self.checkpoint.as_deref_mut());
            Solve { goal, index: 0, state, checkpoint }.run(solver, equation, &mut self.record.gmres)?;
            if is_linear || (is_whole && self.iterations() == before) {
                return Ok(());
            }
            *self.record.newton_steps.get_or_insert(0) += 1;
        }
        Err(Error::Refused(format!(
            "Newton's method has not converged in {MOST_NEWTON_STEPS} steps; the source is too strong where there is screening, \
             for this medium.thermal-voltage"
        )))
    }

    /// Collective. How many times the medium magnifies the operator's errors, and the tolerance that this leaves the operator.
    fn margin(&self, machine: &Machine) -> Result<[f64; 2]> {
        let amplification = self.state.head.waves[0].amplification.max(self.sampled.leverage(&machine.comm) / 2.0);
        match self.setup.task.allowed_error() / amplification.max(LEAST_MARGIN) {
            ..LEAST_TOLERANCE => Err(Error::Refused(format!(
                "the medium's contrast magnifies rounding errors {amplification:.0e} times; loosen solver.tolerance to {:.0e}",
                LEAST_TOLERANCE * amplification
            ))),
            tolerance => Ok([amplification, tolerance]),
        }
    }

    /// Adds the induced density's errors to a verdict on the fields.
    fn judge(
        &mut self,
        (solver, discretization): (&mut Solver, &Discretization),
        system: &System,
        solved: &mut Solved,
    ) -> Result<Verdict> {
        let mut verdict = Verdict::of_fields(solver, std::slice::from_mut(solved), self.targets);
        self.flaws = flaws(self.setup, system, &self.state.fields[0], solved)?;
        let (lattice, order) = (&discretization.tree.lattice, discretization.order());
        let excess = |flaw: &Flaw| {
            let [at_targets, at_charges] = [(&solved.demands[..], self.focus), (&solved.demands[..1], self.charges)]
                .map(|(demands, focus)| flaw.excess(lattice, order, demands, focus));
            (flaw.leaf, at_targets.max(at_charges))
        };
        let excesses = Vec::from_iter(self.flaws.iter().map(excess));
        self.flaws.retain(|flaw| flaw.is_singular);
        let (leaf, excess) = worst_leaf(&solver.machine.comm, excesses.iter().copied());
        if excess > DENSITY_SHARES[0] || verdict.would_change(solver, &solved.operator) {
            verdict
                .marked
                .extend(excesses.iter().filter(|(_, excess)| *excess > DENSITY_SHARES[1]).map(|(leaf, _)| leaf));
        }
        verdict.errors = Errors { tolerance: solved.demands[0].tolerance, source: excess, ..verdict.errors };
        if excess > 1.0 && leaf.depth >= solver.deepest(lattice) && solver.answers_for_tree() {
            return Err(solver.refuse(discretization, Shortfall::Unresolved { what: "medium's charge", leaf, excess }));
        }
        Ok(verdict)
    }
}

impl Adaptive for Passes<'_> {
    fn prepare(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<()> {
        let Setup { problem, task, forcing, .. } = self.setup;
        let inputs = Inputs { problem, settings: &task.settings, contrast: forcing, targets: self.targets };
        let read = |checkpoint: &&mut Checkpoint| checkpoint.read_head(&solver.machine.comm, &inputs);
        if let Some((head, _)) = self.checkpoint.as_ref().map_or(Ok(None), read)? {
            head.mesh.restore(solver, discretization);
            discretization.set_accuracies(&[head.table_accuracy]);
            (solver.passes, solver.keeps_tree) = (head.passes, true);
            (self.state.head, self.is_resuming, self.record.gmres.resumed) = (head, true, true);
        }
        self.sampled.resolve(solver, discretization, self.setup)?;
        let [_, tolerance] = self.margin(&solver.machine)?;
        self.resolver.demands.iter_mut().for_each(|demand| demand.tolerance = tolerance);
        self.resolver.resolve_first(solver, discretization, self.subject())?;
        solver.keeps_tree = false;
        Ok(())
    }

    fn solve(&mut self, solver: &mut Solver, discretization: &Discretization) -> Result<(Vec<Solved>, Verdict)> {
        let head = &mut self.state.head;
        (head.mesh, head.table_accuracy, head.passes) =
            (Mesh::new(discretization), discretization.accuracies()[0], solver.passes - 1);
        let mut operator =
            solver.operators(discretization, &make_room(self.record, discretization, self.setup)?)?.remove(0);
        self.sampled.update(solver, discretization, self.setup)?;
        self.sampled.check(&solver.machine.comm, &discretization.tree, self.setup)?;
        let (mut system, before) = (self.move_to(&operator)?, self.iterations());
        solver.clock.lap(Phase::Tree);
        let (mut solved, [amplification, tolerance], stiff) = loop {
            self.converge(solver, &mut system, &mut operator)?;
            let margin = self.margin(&solver.machine)?;
            self.resolver.demands.iter_mut().for_each(|demand| demand.tolerance = margin[1]);
            let mut solved = Solved::new(operator, &mut self.resolver.demands)?;
            let share = gauge(self.setup, self.targets, &system, &mut solved)?;
            self.resolver.demands.clone_from(&solved.demands);
            let stiff = stiff_excess(self.setup, &system, &self.state.fields[0], &solved);
            if share >= 0.5 * self.share && stiff <= STIFF_SHARE {
                break (solved, margin, stiff);
            }
            self.strictness *= if stiff > STIFF_SHARE { 2.0 * stiff / STIFF_SHARE } else { 1.0 };
            (self.share, operator) = (share.min(self.share), solved.operator);
        };
        self.record.iterations.push(self.iterations() - before);
        require_linear_outside(self.setup, &system, &solved)?;
        let verdict = self.judge((solver, discretization), &system, &mut solved)?;
        let (Errors { source, tables, volume, .. }, record) = (verdict.errors, &self.state.head.waves[0]);
        let of_residual = record.amplification * record.residual / record.field_over_born / self.share;
        let of_residual = of_residual.max(stiff * self.setup.task.allowed_error());
        solver.report.estimated_error = (tolerance * volume.max(amplification * source.max(tables))).max(of_residual);
        solver.clock.lap(Phase::Estimates);
        self.system = Some(system);
        Ok((vec![solved], verdict))
    }

    fn resolve_data(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<f64> {
        self.resolver.resolve_again(solver, discretization, self.subject())
    }
}
