//! `volx run`: the main job.

use super::console;
use super::job::{CaseArguments, Job, log_remarks};
use crate::comm::Comm;
use crate::io::case::{Case, OpenCase};
use crate::io::provenance::{Provenance, text};
use crate::io::result::{Computed, ResultWriter, store_targets, store_volume};
use crate::{Error, Result};
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    case: CaseArguments,
    /// Go on from a scattering case's <stem>.checkpoint, if there is one
    #[arg(long)]
    resume: bool,
}

pub fn execute(comm: &Comm, arguments: &Arguments) -> Result<()> {
    let job = Job::start(comm, &arguments.case)?;
    let mut provenance = Provenance::new(&job.case, &job.machine);
    match solve_and_write(&job, arguments.resume, &mut provenance) {
        Ok(()) => {
            log_remarks(&provenance);
            text::summary(&provenance.record(None)).iter().for_each(|line| log::info!("{line}"));
            console::announce(&job.case.output);
            Ok(())
        }
        Err(Error::Refused(reason)) => Err(record_refusal(&job, &provenance, &reason)),
        Err(error) => Err(error),
    }
}

fn solve_and_write(job: &Job, resume: bool, provenance: &mut Provenance) -> Result<()> {
    let open = job.open(Case::open, Some(&job.case.output), provenance)?;
    let Some(scattering) = &open.scattering else {
        if resume {
            return Err(Error::Input("--resume is for a case with [scattering]; no other writes a checkpoint".into()));
        }
        return write(job, &open, &mut job.solve(&open, provenance)?, provenance);
    };
    let mut checkpoint = job.checkpoint(&open, scattering, resume, provenance)?;
    write(job, &open, &mut job.scatter(&open, scattering, Some(&mut checkpoint), provenance)?, provenance)?;
    checkpoint.remove(&job.machine.comm);
    Ok(())
}

fn write(job: &Job, open: &OpenCase, computed: &mut dyn Computed, provenance: &mut Provenance) -> Result<()> {
    let (comm, dim, started) = (&job.machine.comm, open.problem.domain.dim, Instant::now());
    let (writer, _guard) = job.begin_result(&job.case.output)?;
    let leaves = computed.leaves();
    comm.agree(writer.as_ref().map_or(Ok(()), |writer| {
        writer.tree(&leaves, dim, computed.order())?;
        let cube = open.source.cube.as_ref().filter(|cube| !cube.atoms.is_empty());
        cube.map_or(Ok(()), |cube| writer.atoms(&cube.atoms))
    }))?;
    let mut evaluating = 0.0;
    for set in &open.targets {
        evaluating += store_targets(comm, writer.as_ref(), computed, set, dim)?;
    }
    computed.store_more(comm, writer.as_ref(), dim)?;
    if open.problem.volume {
        store_volume(comm, writer.as_ref(), computed, dim)?;
    }
    provenance.target_seconds = (!open.targets.is_empty()).then_some(evaluating);
    provenance.write_seconds = Some(started.elapsed().as_secs_f64() - evaluating);
    comm.agree(writer.map_or(Ok(()), |writer| writer.finish(&provenance.record(None))))
}

/// Writes `<stem>.refused.h5`, and returns the refusal with a word on where its record went.
fn record_refusal(job: &Job, provenance: &Provenance, reason: &str) -> Error {
    let path = job.case.output.with_extension("refused.h5");
    let record = || ResultWriter::create(&path)?.finish(&provenance.record(Some(reason)));
    Error::Refused(match job.on_first_rank(record) {
        Ok(_) => format!("{reason}\nThe diagnostics are in {}", path.display()),
        Err(error) => format!("{reason}\nThe diagnostics are lost: {error}"),
    })
}
