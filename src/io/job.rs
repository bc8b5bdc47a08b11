//! From a case to its solution, for the commands and the bindings alike. Every function is collective.

use super::case::{Case, Document, OpenCase};
use super::computed::Computed;
use super::provenance::Provenance;
use crate::adapt::{Refusal, Report, Solution};
use crate::answer::{self, Answer};
use crate::comm::Comm;
use crate::iterate::{self, Checkpoint};
use crate::machine::Machine;
use crate::media::{self, InMedium, Start};
use crate::scatter::{self, Record, Scattered, Scattering, Task};
use crate::{Error, Result, curved, potential};
use sha2::{Digest, Sha256};
use std::time::Instant;

/// A case, and the devices and threads that it has been given.
pub struct Job {
    pub case: Case,
    pub machine: Machine,
}

impl Job {
    /// For a case that has been read, or that some rank has failed to read. `device` beats the case's own choice.
    pub fn new(comm: &Comm, document: Result<Document>, device: Option<&str>) -> Result<Self> {
        let mut case = Self::case(comm, document)?;
        case.request.device = device.map(Into::into);
        let machine = Machine::bind(comm.clone(), &case.request);
        Ok(Self { machine: machine.map_err(|error| case.document.locate(error))?, case })
    }

    /// Its case, on which all ranks agree.
    pub fn case(comm: &Comm, document: Result<Document>) -> Result<Case> {
        let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        let case = comm.agree(document.and_then(|document| Case::new(document, &variable)))?;
        let digests = comm.all_gather(&[<[u8; 32]>::from(Sha256::digest(&case.shared))]);
        if let Some(rank) = digests.iter().position(|digest| *digest != digests[0]) {
            let cause = format!(
                "ranks 0 and {rank} have different cases; variables and --set may vary between \
                 ranks only in [backend-opencl], solver.threads and solver.far-field"
            );
            return Err(case.document.error("", &cause));
        }
        Ok(case)
    }

    /// Does something on rank 0 alone, and shares its failure.
    pub fn on_first_rank<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let comm = &self.machine.comm;
        comm.agree((comm.rank() == 0).then(step).transpose())
    }

    /// Reads the case's data in the given way. Rank 0 may `approve` of them before it takes their checksums.
    pub fn read(
        &self,
        read: fn(&Case) -> Result<OpenCase>,
        provenance: &mut Provenance,
        approve: impl FnOnce(&OpenCase) -> Result<()>,
    ) -> Result<OpenCase> {
        let case = &self.case;
        let started = Instant::now();
        let open = self.machine.comm.agree(read(case))?;
        self.on_first_rank(|| {
            approve(&open)?;
            provenance.add_problem(case, &open)?;
            open.source.cube.iter().flat_map(|cube| cube.warning.clone()).for_each(|warning| provenance.warn(warning));
            provenance.notes.clone_from(&open.source.notes);
            // A formula or a function is not meant to hold outside a region.
            if open.curved.as_ref().is_none_or(|own| own.table.0 == "medium") || open.source.grid.is_some() {
                provenance
                    .notes
                    .extend(open.source.assess(case.settings.tolerance).map_err(|error| self.locate(error))?);
            }
            let of_medium = open.medium.as_ref().map(|medium| medium.assess(case.settings.tolerance)).transpose()?;
            provenance.notes.extend(of_medium.unwrap_or_default());
            Ok(())
        })?;
        provenance.input_seconds = started.elapsed().as_secs_f64();
        Ok(open)
    }

    /// Solves the problem, and keeps its report whether or not it is refused.
    pub fn solve(&self, open: &OpenCase, provenance: &mut Provenance) -> Result<Answer> {
        let targets = open.target_points();
        let outcome = answer::solve(&self.machine, &open.problem, &self.case.settings, &open.source.members, &targets);
        let answer = self.keep_report(outcome, |answer| &answer.report, provenance)?;
        if answer.tree().is_none() && !self.machine.is_host() {
            provenance.notes.extend(
                answer
                    .on_the_host()
                    .map(|what| format!("{what} is computed on the host's threads, and not on the device")),
            );
        }
        Ok(answer)
    }

    /// The same on a tree of cubes, whatever the problem.
    pub fn solve_on_tree(&self, open: &OpenCase, provenance: &mut Provenance) -> Result<Solution> {
        if let Some(scattering) = &open.scattering {
            return Ok(self.scatter(open, scattering, None, provenance)?.solution);
        } else if open.medium.is_some() {
            return Ok(self.in_medium(open, None, None, provenance)?.solution);
        }
        let (source, targets) = (&*open.source.source, open.target_points());
        let outcome = potential::solve(&self.machine, &open.problem, &self.case.settings, source, &targets);
        self.keep_report(outcome, Solution::report, provenance)
    }

    /// Puts the report of a solution or of a refusal into the provenance.
    pub fn keep_report<T>(
        &self,
        outcome: std::result::Result<T, Refusal>,
        report: fn(&T) -> &Report,
        provenance: &mut Provenance,
    ) -> Result<T> {
        provenance.report = outcome.as_ref().map_or_else(|refusal| &*refusal.report, report).clone();
        outcome.map_err(|refusal| self.locate(refusal.error))
    }

    /// The same for a scattering problem.
    pub fn scatter(
        &self,
        open: &OpenCase,
        scattering: &Scattering,
        checkpoint: Option<&mut Checkpoint>,
        provenance: &mut Provenance,
    ) -> Result<Scattered> {
        let solve = |task: &Task, record: &mut Record| scatter::solve(&self.machine, task, checkpoint, record);
        let outcome = self.with_task(open, scattering, provenance, solve);
        self.keep_report(outcome, |scattered| scattered.solution.report(), provenance)
    }

    /// The same for a case with a medium, which may go on from the `start` that an earlier one has left.
    pub fn in_medium(
        &self,
        open: &OpenCase,
        checkpoint: Option<&mut Checkpoint>,
        start: Option<&Start>,
        provenance: &mut Provenance,
    ) -> Result<InMedium> {
        let (task, record) = (self.medium_task(open), provenance.medium.insert(Default::default()));
        let outcome = media::solve(&self.machine, (&task, &open.target_points()), checkpoint, start, record);
        self.keep_report(outcome, |answer| answer.solution.report(), provenance)
    }

    /// The same for a region, or for sharp interfaces.
    pub fn with_boundary(&self, open: &OpenCase, provenance: &mut Provenance) -> Result<curved::Solution> {
        let (task, record) = (self.curved_task(open), provenance.boundary.insert(Default::default()));
        let outcome = curved::solve(&self.machine, &task, &open.target_points(), record);
        if let curved::Condition::Interfaces { .. } = task.curved.condition {
            provenance.medium = Some(media::Record {
                gmres: iterate::Record { allowed_error: record.allowed_error, ..Default::default() },
                convergence: record.convergence.clone(),
                iterations: record.iterations.clone(),
                reaction_field_energy: record.reaction_field_energy,
                ..Default::default()
            });
        }
        self.keep_report(outcome, |solution| &solution.report, provenance)
    }

    /// The jumps of a case's source, if layers could serve targets on them.
    pub fn jumps(&self, open: &OpenCase) -> Option<curved::Jumps> {
        let is_plain = open.scattering.is_none() && open.medium.is_none() && open.curved.is_none();
        curved::Jumps::new(&open.problem, &self.case.settings, &open.source.members).filter(|_| is_plain)
    }

    /// Solves a case that has no checkpoint, in the way that suits it.
    pub fn compute(&self, open: &OpenCase, provenance: &mut Provenance) -> Result<Box<dyn Computed>> {
        if open.curved.is_some() {
            return Ok(Box::new(self.with_boundary(open, provenance)?));
        }
        let targets = open.target_points();
        let jumps = self.jumps(open).filter(|jumps| !open.problem.volume && jumps.are_near(&targets));
        if let Some(solution) = jumps.map_or(Ok(None), |jumps| jumps.solve(&self.machine, &targets))? {
            provenance.report = solution.report.clone();
            return Ok(Box::new(solution));
        }
        Ok(Box::new(self.solve(open, provenance)?))
    }

    pub fn curved_task(&self, open: &OpenCase) -> curved::Task {
        curved::Task {
            problem: open.problem.clone(),
            settings: self.case.settings.clone(),
            members: open.source.members.clone(),
            curved: open.curved.as_ref().expect("the case has a curved boundary").curved.clone(),
        }
    }

    pub fn medium_task(&self, open: &OpenCase) -> media::Task {
        media::Task {
            problem: open.problem.clone(),
            settings: self.case.settings.clone(),
            members: open.source.members.clone(),
            medium: open.medium.as_ref().expect("the case has a medium").medium.clone(),
        }
    }

    pub fn with_task<T>(
        &self,
        open: &OpenCase,
        scattering: &Scattering,
        provenance: &mut Provenance,
        work: impl FnOnce(&Task, &mut Record) -> T,
    ) -> T {
        let targets = open.target_points();
        let (problem, settings, contrast) = (&open.problem, &self.case.settings, &*open.source.source);
        let task = Task { problem, settings, contrast, scattering, targets: &targets };
        scatter::incident_warnings(&task).into_iter().for_each(|warning| provenance.warn(warning));
        work(&task, provenance.scattering.insert(Record::default()))
    }

    pub fn locate(&self, error: Error) -> Error {
        self.case.document.locate(error)
    }
}

/// Logs what the solver and the data had to say. The machine has logged its own warnings.
pub fn log_remarks(provenance: &Provenance) {
    provenance.report.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    provenance.notes.iter().for_each(|note| log::info!("note: {note}"));
}
