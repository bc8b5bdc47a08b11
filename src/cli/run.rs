//! `volx run`: the main job.

use super::job::{CaseArguments, Job, log_remarks};
use super::{console, refusal};
use crate::comm::Comm;
use crate::io::case::{Case, OpenCase};
use crate::io::computed::Computed;
use crate::io::provenance::{Provenance, text};
use crate::io::result::{store_pattern, store_targets, store_tree, store_volume};
use crate::{Error, Result};
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    case: CaseArguments,
    /// Go on from the <stem>.checkpoint of a case with [scattering] or [medium], if there is one
    #[arg(long)]
    resume: bool,
}

pub fn execute(comm: &Comm, arguments: &Arguments) -> Result<()> {
    let job = Job::start(comm, &arguments.case)?;
    run(&job, job.provenance(), arguments.resume, |_| Ok(()))
}

/// Solves a job and writes its result or its refusal. Before the solve, `approve` sees on rank 0
/// the record of the inputs.
pub fn run(
    job: &Job,
    mut provenance: Provenance,
    resume: bool,
    approve: impl FnOnce(&mut Provenance) -> Result<()>,
) -> Result<()> {
    let outcome = job.open(Case::open, Some(&job.case.output), &mut provenance).and_then(|open| {
        job.on_first_rank(|| approve(&mut provenance))?;
        solve_and_write(job, &open, resume, &mut provenance)
    });
    match outcome {
        Ok(()) => {
            log_remarks(&provenance);
            text::summary(&provenance.record(None)).iter().for_each(|line| log::info!("{line}"));
            console::announce(&job.case.output);
            refusal::remove_outdated(job);
            Ok(())
        }
        Err(Error::Refused(reason)) => Err(refusal::record(job, &provenance, &reason)),
        Err(error) => Err(error),
    }
}

fn solve_and_write(job: &Job, open: &OpenCase, resume: bool, provenance: &mut Provenance) -> Result<()> {
    if !open.source.members.bodies.is_empty()
        && open.targets.is_empty()
        && open.medium.is_none()
        && open.curved.is_none()
    {
        return Err(job
            .case
            .document
            .error("source", "the fields of points and prisms are computed at [[targets]], and there are none"));
    }
    let Some(limits) = open.limits() else {
        if resume {
            return Err(Error::Input(
                "--resume is for a case with [scattering] or a smooth [medium]; no other writes a checkpoint".into(),
            ));
        }
        return write(job, open, &mut *job.compute(open, provenance)?, provenance);
    };
    let mut checkpoint = job.checkpoint(open, limits, resume, provenance)?;
    match &open.scattering {
        Some(scattering) => {
            write(job, open, &mut job.scatter(open, scattering, Some(&mut checkpoint), provenance)?, provenance)?
        }
        None => write(job, open, &mut job.in_medium(open, Some(&mut checkpoint), None, provenance)?, provenance)?,
    }
    checkpoint.remove(&job.machine.comm);
    Ok(())
}

fn write(job: &Job, open: &OpenCase, computed: &mut dyn Computed, provenance: &mut Provenance) -> Result<()> {
    let (comm, dim, started) = (&job.machine.comm, open.problem.domain.dim, Instant::now());
    let (writer, _guard) = job.begin_result(&job.case.output)?;
    store_tree(comm, writer.as_ref(), &computed.leaves().0, (dim, computed.report().order), false)?;
    comm.agree(writer.as_ref().map_or(Ok(()), |writer| {
        writer.boundary(computed.boundary())?;
        let cube = open.source.cube.as_ref().filter(|cube| cube.in_angstrom || !cube.atoms.is_empty());
        cube.map_or(Ok(()), |cube| writer.atoms(cube))
    }))?;
    let mut evaluating = 0.0;
    for set in &open.targets {
        evaluating += store_targets(comm, writer.as_ref(), computed, set, dim)?;
    }
    store_pattern(comm, writer.as_ref(), computed, dim)?;
    if open.problem.volume {
        store_volume(comm, writer.as_ref(), computed, dim, job.case.stores_source)?;
    }
    provenance.report = computed.report().clone();
    provenance.target_seconds = (!open.targets.is_empty()).then_some(evaluating);
    provenance.write_seconds = Some(started.elapsed().as_secs_f64() - evaluating);
    comm.agree(writer.map_or(Ok(()), |writer| writer.finish(&provenance.record(None))))?;
    // The file cannot hold the time that closing it took, but the summary can.
    provenance.write_seconds = Some(started.elapsed().as_secs_f64() - evaluating);
    Ok(())
}
