//! Scattering as a problem for the adaptive loop. Each pass solves for every incident field with one
//! operator, from the answers of the pass before.

use super::judge::{Judgement, judge};
use super::preconditioner::{self, Elements, Preconditioner};
use super::system::{Scatterer, Wave};
use super::wavelength::resolve_wavelength;
use super::{Record, Scattered, Task, incident};
use crate::Result;
use crate::adapt::{
    Adaptive, Discretization, Extra, Forecast, Phase, Refusal, Resolver, Solution, Solver, Subject, Verdict, adapt,
};
use crate::engine::Factors;
use crate::estimate::Solved;
use crate::iterate::{Checkpoint, Equation, Goal, Grid, Inputs, Limits, Mesh, Solve, State};
use crate::krylov::Convergence;
use crate::machine::Machine;
use crate::operator::Operator;
use crate::problem::Settings;

/// A preconditioner may take this share of the Krylov vectors' memory.
const PRECONDITIONER_SHARE: f64 = 0.75;

/// So many iterations cost a GPU less than factoring a preconditioner costs its host.
const DEVICE_PATIENCE: usize = 100;

struct Passes<'a> {
    task: Task<'a>,
    checkpoint: Option<&'a mut Checkpoint>,
    record: &'a mut Record,
    /// For the contrast.
    resolver: Resolver,
    state: State,
    /// The incident field at which a checkpoint was written, until its vectors have been read.
    resumed: Option<usize>,
    /// The preconditioner for a GPU that does not converge soon without one.
    spare: Option<Grid>,
    /// The preconditioner's, once they are factored.
    elements: Option<Elements>,
    /// Those of the last pass.
    scatterer: Option<Scatterer>,
    judgements: Vec<Judgement>,
}

/// Builds the tree for the medium and predicts the memory need; computes no field.
pub fn forecast(machine: &Machine, task: &Task, record: &mut Record) -> Result<Forecast> {
    let (mut solver, mut discretization) = begin(machine, task)?;
    let mut passes = Passes::new(&solver, task, None, record);
    passes.prepare(&mut solver, &mut discretization)?;
    solver.forecast(&discretization, &passes.make_room(&discretization)?)
}

/// Solves the problem, from the checkpoint if that has been opened.
pub fn solve(
    machine: &Machine,
    task: &Task,
    checkpoint: Option<&mut Checkpoint>,
    record: &mut Record,
) -> std::result::Result<Scattered, Refusal> {
    let (mut solver, mut discretization) =
        begin(machine, task).map_err(|error| Refusal::before_solving(error, task.settings))?;
    let mut passes = Passes::new(&solver, task, checkpoint, record);
    let outcome = adapt(&mut passes, &mut solver, &mut discretization);
    let Passes { checkpoint, record, resolver, state, scatterer, judgements, .. } = passes;
    checkpoint.into_iter().for_each(|checkpoint| checkpoint.defer_signals(false));
    (record.gmres.allowed_error, record.incident_fields) = (task.allowed_error(), state.head.waves);
    let solution = Solution::conclude(solver, discretization, resolver, outcome)?;
    let iterations = record.incident_fields.iter().map(|wave| wave.history.len()).collect();
    Ok(Scattered::new(task, solution, scatterer.expect("there was a pass"), (state.fields, judgements, iterations)))
}

fn begin(machine: &Machine, task: &Task) -> Result<(Solver, Discretization)> {
    let settings = Settings { reused: true, ..task.settings.clone() };
    let begun = Solver::new(machine, (task.problem, &settings), task.contrast, task.targets, true)?;
    incident::check_noise(task)?;
    incident::check_targets(machine, task)?;
    Ok(begun)
}

impl<'a> Passes<'a> {
    fn new(solver: &Solver, task: &Task<'a>, checkpoint: Option<&'a mut Checkpoint>, record: &'a mut Record) -> Self {
        let (mut state, resolver) = (State::default(), Resolver::new(solver));
        state.head.waves = vec![Convergence::default(); task.scattering.incident.len()];
        Self {
            task: *task,
            checkpoint,
            record,
            resolver,
            state,
            resumed: None,
            spare: None,
            elements: None,
            scatterer: None,
            judgements: Vec::new(),
        }
    }

    /// Collective. One that pays, and fits.
    fn choose_preconditioner(&self, machine: &Machine, discretization: &Discretization) -> Option<Grid> {
        let (tree, room) = (&discretization.tree, self.task.scattering.limits.room(discretization));
        let fits = |&grid: &_| preconditioner::bytes(&tree.lattice, grid) as f64 <= PRECONDITIONER_SHARE * room;
        preconditioner::choose(machine, &self.task, tree, discretization.order()).filter(fits)
    }

    /// The preconditioner takes its memory from the Krylov vectors', as far as it may.
    fn make_room(&mut self, discretization: &Discretization) -> Result<Extra> {
        let (scattering, record, grid) = (self.task.scattering, &mut self.record.gmres, self.state.head.preconditioner);
        let bytes = grid.map_or(0, |grid| preconditioner::bytes(&discretization.tree.lattice, grid));
        let room = scattering.limits.room(discretization);
        let limits =
            Limits { memory: Some(room - (bytes as f64).min(PRECONDITIONER_SHARE * room)), ..scattering.limits };
        record.preconditioner = grid;
        let extra = record.make_room(discretization, ("scattering", limits), [scattering.incident.len(), 2])?;
        Ok(Extra { first_rank_bytes: if self.elements.is_none() { bytes } else { 0 }, ..extra })
    }

    /// Samples the medium on an operator's tree, and brings the answers so far onto it.
    fn move_to(&mut self, operator: &Operator) -> Result<Scatterer> {
        let (comm, state) = (&operator.machine().comm, &mut self.state);
        let scatterer = match self.scatterer.take() {
            Some(same) if same.space.tree == operator.program.tree => same,
            Some(Scatterer { space: coarser, .. }) => {
                let finer = Scatterer::new(operator, &self.task)?;
                state.fields.iter_mut().for_each(|field| *field = coarser.transfer(comm, field, &finer.space));
                finer
            }
            None => Scatterer::new(operator, &self.task)?,
        };
        if let Some((wave, checkpoint)) = self.resumed.take().zip(self.checkpoint.as_mut()) {
            checkpoint.read_vectors(comm, &scatterer.space, state, wave, self.record.gmres.restart)?;
        }
        state.fields.resize_with(state.head.waves.len(), || scatterer.space.zeros());
        Ok(scatterer)
    }

    /// s = Ks + K incident, for one incident field. False if it gives up for the spare preconditioner.
    fn solve_wave(
        &mut self,
        solver: &mut Solver,
        index: usize,
        (scatterer, inverse): (&Scatterer, Option<&Preconditioner>),
        operator: &mut Operator,
    ) -> Result<bool> {
        let (task, incident) = (&self.task, &*self.task.scattering.incident[index]);
        let apply = |operator: &mut Operator, scattered: Option<&[_]>, is_driven: bool| {
            scatterer.apply(operator, Wave { incident: is_driven.then_some(incident), scattered })
        };
        let of_leaf = &|leaf, planes: &mut [f64]| scatterer.write_factors(leaf, planes);
        let (space, factors) = (&scatterer.space, Factors { has_imaginary: true, has_slopes: false, of_leaf });
        let equation = match inverse {
            Some(inverse) => Equation::preconditioned(operator, space, &apply, inverse),
            None => Equation::new(operator, space, &apply, factors)?,
        };
        let goal = Goal {
            table: "scattering",
            name: incident::key(task, index),
            label: if task.scattering.listed { format!("incident field {index}, ") } else { String::new() },
            limits: task.scattering.limits,
            allowed_error: task.allowed_error(),
            reduction: 0.0,
        };
        let (state, checkpoint) = (&mut self.state, self.checkpoint.as_deref_mut());
        let patience = self.spare.map(|_| DEVICE_PATIENCE);
        Solve { goal, index, state, checkpoint }.attempt(solver, equation, &mut self.record.gmres, patience)
    }
}

impl Adaptive for Passes<'_> {
    fn prepare(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<()> {
        let Task { problem, settings, contrast, targets, .. } = self.task;
        let inputs = Inputs { problem, settings, contrast, targets };
        let read = |checkpoint: &&mut Checkpoint| checkpoint.read_head(&solver.machine.comm, &inputs);
        let on_device = solver.machine.comm.any(Equation::stays_on_device(&solver.machine, settings.precision));
        let Some((head, wave)) = self.checkpoint.as_ref().map_or(Ok(None), read)? else {
            self.resolver.resolve_first(solver, discretization, Subject::everywhere(self.task.contrast))?;
            self.resolver.guess_leaf_accuracy(solver, discretization);
            self.resolver.estimate.forget_moments();
            resolve_wavelength(solver, discretization, &self.task)?;
            let grid = self.choose_preconditioner(&solver.machine, discretization);
            (self.spare, self.state.head.preconditioner) = if on_device { (grid, None) } else { (None, grid) };
            return Ok(());
        };
        head.mesh.restore(solver, discretization);
        discretization.set_accuracies(&[head.table_accuracy]);
        solver.passes = head.passes;
        if on_device && head.preconditioner.is_none() {
            self.spare = self.choose_preconditioner(&solver.machine, discretization);
        }
        (self.state.head, self.resumed, self.record.gmres.resumed) = (head, Some(wave), true);
        Ok(())
    }

    fn solve(&mut self, solver: &mut Solver, discretization: &Discretization) -> Result<(Vec<Solved>, Verdict)> {
        let (task, head) = (self.task, &mut self.state.head);
        (head.mesh, head.table_accuracy, head.passes) =
            (Mesh::new(discretization), discretization.accuracies()[0], solver.passes - 1);
        let extra = self.make_room(discretization)?;
        let mut operator = solver.operators(discretization, &extra)?.remove(0);
        let (scatterer, mut verdict) = (self.move_to(&operator)?, Verdict::default());
        solver.clock.lap(Phase::Tree);
        let factor = |grid| Elements::new(&solver.machine, &task, &discretization.tree.lattice, grid);
        let elements = self.elements.take().or_else(|| self.state.head.preconditioner.map(factor));
        let inverse = elements.as_ref().map(|elements| Preconditioner::new(&solver.machine, elements, &scatterer));
        self.judgements.clear();
        let solved = loop {
            let wave = self.judgements.len();
            let incident = &*task.scattering.incident[wave];
            if !self.solve_wave(solver, wave, (&scatterer, inverse.as_ref()), &mut operator)? {
                log::info!("GMRES converges slowly on the GPU, and goes on with a preconditioner on the host");
                drop((operator, inverse));
                (self.state.head.preconditioner, self.state.cycle) = (self.spare.take(), None);
                self.scatterer = Some(scatterer);
                return self.solve(solver, discretization);
            }
            let (total, record) = (Wave::total(incident, &self.state.fields[wave]), &self.state.head.waves[wave]);
            let (solved, own, judgement) =
                judge((solver, discretization), &task, (&scatterer, total), record, operator)?;
            solver.clock.lap(Phase::Estimates);
            verdict.merge(own);
            self.judgements.push(judgement);
            if self.judgements.len() == self.state.fields.len() {
                break solved;
            }
            operator = solved.operator;
        };
        solver.report.estimated_error = self.judgements.iter().fold(0.0, |most, judgement| judgement.error.max(most));
        (self.scatterer, self.elements) = (Some(scatterer), elements);
        Ok((vec![solved], verdict))
    }

    /// The contrast alone can be followed down many levels at once, and between the nodes. What is
    /// left of its error is part of the induced source's.
    fn resolve_data(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<f64> {
        let allowed = |judgement: &&Judgement| judgement.demand.tolerance * judgement.size_for_contrast;
        let strictest = self.judgements.iter().min_by(|a, b| allowed(a).total_cmp(&allowed(b)));
        if let Some(Judgement { demand, size_for_contrast, .. }) =
            strictest.filter(|strictest| allowed(strictest).is_finite())
        {
            self.resolver.demands[0] = demand.clone();
            self.resolver.demands[0].size = *size_for_contrast;
            self.resolver.resolve_again(solver, discretization, Subject::everywhere(self.task.contrast))?;
            self.resolver.estimate.forget_moments();
        }
        Ok(0.0)
    }
}
