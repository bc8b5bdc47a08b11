//! GMRES for one right-hand side: its goal, its checkpoints, and the words for its failures.

use super::{Checkpoint, Equation, Limits, Record, State};
use crate::adapt::{Phase, Solver};
use crate::engine::Basis;
use crate::krylov::{Convergence, Cycle, Driver, Gmres, Outcome, Vector};
use crate::machine::Machine;
use crate::progress::Progress;
use crate::{Error, Result};
use std::time::Instant;

/// The residual may cause this share of the allowed error.
const RESIDUAL_SHARE: f64 = 0.3;

/// What is solved for, and how well.
pub struct Goal {
    /// The case's table that has the limits, the name of the right-hand side, and the start of a line of progress.
    pub table: &'static str,
    pub name: String,
    pub label: String,
    pub limits: Limits,
    /// The error that the field may have, over its size.
    pub allowed_error: f64,
    /// It is enough to bring the first residual down to this share.
    pub reduction: f64,
}

/// The solve for field number `index` of a state.
pub struct Solve<'a> {
    pub goal: Goal,
    pub index: usize,
    pub state: &'a mut State,
    pub checkpoint: Option<&'a mut Checkpoint>,
}

struct Running<'a> {
    solve: Solve<'a>,
    machine: &'a Machine,
    tolerance: f64,
    first_residual: Option<f64>,
    progress: Progress,
}

impl Driver for Running<'_> {
    fn state(&mut self) -> (&mut Vector, &mut Convergence) {
        let Solve { state, index, .. } = &mut self.solve;
        (&mut state.fields[*index], &mut state.head.waves[*index])
    }

    /// The tolerance, or less near a resonance.
    fn goal(&mut self, record: &Convergence) -> f64 {
        let Goal { allowed_error, reduction, .. } = self.solve.goal;
        let allowed = RESIDUAL_SHARE * allowed_error * record.field_over_born / record.amplification;
        self.tolerance.min(allowed).max(reduction * *self.first_residual.get_or_insert(record.residual))
    }

    fn begin_cycle(&mut self) -> Option<(Cycle, Vec<Vector>)> {
        let Solve { state, index, checkpoint, .. } = &mut self.solve;
        checkpoint.iter_mut().for_each(|checkpoint| checkpoint.begin_cycle());
        state.cycle.take_if(|(own, _)| own == index).map(|(_, saved)| saved)
    }

    fn watch(&mut self, cycle: &Cycle, basis: &dyn Basis, iteration: usize, is_last: bool) -> Result<()> {
        let Solve { goal: Goal { label, limits, .. }, index, state, checkpoint } = &mut self.solve;
        self.progress.set(0, &format!("{label}iteration {iteration}, residual {:.1e}", cycle.residual()));
        log::debug!("{label}iteration {iteration}, residual {:.3e}", cycle.residual());
        let Some(checkpoint) = checkpoint else { return Ok(()) };
        checkpoint.attend(
            &self.machine.comm,
            state,
            (*index, cycle, basis),
            is_last && iteration >= limits.max_iterations,
        )
    }
}

impl Solve<'_> {
    /// Improves the field until its true residual is small enough. The operator is left with that field's application.
    pub fn run(self, solver: &mut Solver, equation: Equation, record: &mut Record) -> Result<()> {
        self.attempt(solver, equation, record, None).map(drop)
    }

    /// The same, and says whether it is done. With a `patience` it is not if it stalls, or needs more iterations than that.
    pub fn attempt(
        mut self,
        solver: &mut Solver,
        mut equation: Equation,
        record: &mut Record,
        patience: Option<usize>,
    ) -> Result<bool> {
        let (done, most) = (self.state.head.waves[self.index].history.len(), self.goal.limits.max_iterations);
        let last = patience.map_or(most, |patience| most.min(done + patience));
        let (started, machine, tolerance) = (Instant::now(), &solver.machine, solver.settings.tolerance);
        self.checkpoint.iter_mut().for_each(|checkpoint| checkpoint.defer_signals(true));
        let gmres = Gmres {
            machine,
            tolerance: if self.goal.reduction > 0.0 { f64::INFINITY } else { tolerance },
            restart: record.restart,
            max_iterations: last,
        };
        let mut running =
            Running { solve: self, machine, tolerance, first_residual: None, progress: Progress::start("GMRES", None) };
        let outcome = gmres.solve(&mut equation, &mut running).and_then(|outcome| match outcome {
            Outcome::Converged => Ok(true),
            Outcome::Stalled if patience.is_some() => Ok(false),
            Outcome::OutOfIterations if last < most => Ok(false),
            Outcome::Stalled => Err(running.no_convergence("has stalled", record.restart)),
            Outcome::OutOfIterations => Err(running.no_convergence("has not converged", record.restart)),
            Outcome::NotFinite => Err(Error::Refused(format!(
                "the field overflows or underflows; bring {} nearer to one",
                running.solve.goal.name
            ))),
        });
        record.seconds += started.elapsed().as_secs_f64();
        record.on_device = machine.comm.any(equation.is_on_device());
        if let Some((first, warm)) = equation.calls.split_first() {
            (solver.report.seconds.first_call, record.warm_calls) = (*first, warm.to_vec());
        }
        solver.clock.lap(Phase::Solve);
        outcome
    }
}

impl Running<'_> {
    fn no_convergence(&mut self, what: &str, restart: usize) -> Error {
        let record = self.state().1.clone();
        let wanted = if record.residual > self.tolerance { self.tolerance } else { self.goal(&record) };
        let (iterations, Goal { table, name, limits, .. }) = (record.history.len(), &self.solve.goal);
        let mut cures = Vec::new();
        if iterations >= limits.max_iterations {
            let saved = self.solve.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_current());
            cures.push(format!("raise {table}.max-iterations{}", if saved { " and go on with --resume" } else { "" }));
        }
        if iterations >= restart {
            let key = if restart < limits.restart { "memory" } else { "restart" };
            cures.push(format!("raise {table}.{key}, as it restarts every {restart} iterations"));
        }
        cures.push("loosen solver.tolerance".into());
        Error::Refused(format!(
            "GMRES {what} for {name}: after {iterations} iterations the residual is {:.1e}, and must reach {wanted:.1e}; {}",
            record.residual,
            cures.join(", or ")
        ))
    }
}
