//! `volx nodes`: a tree whose source values another program will fill in.

use super::console;
use super::job::{CaseArguments, Job};
use crate::Result;
use crate::adapt::Forecast;
use crate::comm::Comm;
use crate::io::case::{Case, OpenCase};
use crate::io::provenance::Provenance;
use crate::io::result::{ResultWriter, store_tree};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
The tree resolves the case's [source], which need only resemble the true one; without a source it
is uniform, at solver.min-level. /tree/points holds the nodes' coordinates. Add a dataset with a
value for each node, and name that file and dataset in [source]. If the source is already values
on a tree, volx solves the case and splits the leaves that do not resolve them.")]
pub struct Arguments {
    #[command(flatten)]
    case: CaseArguments,
    /// The file to write [default: <stem>.nodes.h5, beside the case's result]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn execute(comm: &Comm, arguments: &Arguments) -> Result<()> {
    let mut job = Job::start(comm, &arguments.case)?;
    job.case.settings.everywhere = true;
    let path = arguments.output.clone().unwrap_or_else(|| job.case.output.with_extension("nodes.h5"));
    let mut provenance = job.provenance();
    let open = job.open(Case::open_for_tree, Some(&path), &mut provenance)?;
    let Forecast { leaves, order, .. } = match open.source.source.tabulated() {
        Some(_) => finer_tree(&job, &open)?,
        None => job.forecast(&open, &mut provenance)?,
    };
    (provenance.scattering, provenance.medium) = (None, None);
    let (dim, report) = (open.problem.domain.dim, &mut provenance.report);
    (report.leaves, report.order) = (leaves.count(), order);
    report.nodes = leaves.count() * order.pow(dim as u32);
    report.estimated_error = f64::NAN;
    let writer = job.on_first_rank(|| ResultWriter::create(&path))?;
    store_tree(comm, writer.as_ref(), &leaves, (dim, order), true)?;
    comm.agree(writer.map_or(Ok(()), |writer| writer.finish(&provenance.record(None))))?;
    log::info!("{} leaves of order {order}, {} nodes", leaves.count(), provenance.report.nodes);
    console::announce(&path);
    Ok(())
}

/// Whether values on a tree are resolved depends on the size of their fields, so this takes a solve.
fn finer_tree(job: &Job, open: &OpenCase) -> Result<Forecast> {
    let solution = job.solve_on_tree(open, &mut Provenance::default())?;
    let leaves = solution.finer_tabulation().unwrap_or_else(|| solution.leaves());
    Ok(Forecast::new(leaves, solution.report().order, &[]))
}
