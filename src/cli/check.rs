//! `volx check`: all of a run that comes before the first field.

use super::console;
use super::job::{CaseArguments, Job, log_remarks};
use crate::Result;
use crate::adapt::Forecast;
use crate::comm::Comm;
use crate::io::case::{Case, OpenCase};
use crate::io::provenance::Provenance;
use crate::io::word;
use crate::machine::sizing::{Growth, bytes_to_request};
use crate::machine::{Machine, ranks_by_value};
use crate::problem::TargetPoints;
use indicatif::DecimalBytes;

pub fn execute(comm: &Comm, arguments: &CaseArguments) -> Result<()> {
    let job = Job::start(comm, arguments)?;
    let mut provenance = job.provenance();
    let open = job.open(Case::open, Some(&job.case.output), &mut provenance)?;
    let forecast = job.forecast(&open, &mut provenance)?;
    log_remarks(&provenance);
    let mut lines = plan(comm, &job.case, &open, &forecast, &provenance);
    lines.push(request(&job.machine, &job.case, &open, &forecast));
    job.on_first_rank(|| console::print(lines.join("\n"))).map(drop)
}

/// Collective. What a batch job should ask for; with a warning if this one has less.
fn request(machine: &Machine, case: &Case, open: &OpenCase, forecast: &Forecast) -> String {
    let (rank, source) = (machine.comm.rank(), &open.source.source);
    let numbers = source.components() * if source.is_complex() { 2 } else { 1 };
    let growth = (!case.settings.is_pinned()).then(|| Growth {
        values_per_leaf: numbers * forecast.order.pow(open.problem.domain.dim as u32),
        // A tree of few leaves says little about the shares.
        share: f64::max(
            forecast.leaves.own(&machine.comm).count() as f64 / forecast.leaves.count() as f64,
            1.0 / machine.comm.size() as f64,
        ),
    });
    let all = machine.comm.all_gather(&[[bytes_to_request(forecast.host_bytes[rank], growth), machine.host_memory]]);
    let nodes = ranks_by_value(machine.records.iter().map(|record| (record.rank, &record.node)));
    let total = |ranks: &[usize], column: usize| ranks.iter().map(|&r| all[r][column]).fold(0, u64::saturating_add);
    if let Some((node, ranks)) = nodes.iter().find(|(_, ranks)| total(ranks, 0) > total(ranks, 1)) {
        log::warn!("{node} has {}, so a run may be refused after its first pass", DecimalBytes(total(ranks, 1)));
    }
    let most = nodes.iter().map(|(_, ranks)| total(ranks, 0)).max().unwrap_or_default();
    format!(
        "To leave room for that and for building tables, ask for {} on each node (--mem={}M).",
        DecimalBytes(most),
        most.div_ceil(1 << 20)
    )
}

/// Collective.
fn plan(comm: &Comm, case: &Case, open: &OpenCase, forecast: &Forecast, provenance: &Provenance) -> Vec<String> {
    let (problem, Forecast { leaves, order, .. }) = (&open.problem, forecast);
    let (dim, tolerance) = (problem.domain.dim, case.settings.tolerance);
    let equation = serde_json::json!(problem.equation);
    let boundary = match problem.boundary().keys(dim) {
        _ if problem.boundary().is_free() => "free space".into(),
        keys => keys.to_string().replace('"', "").replace(',', ", "),
    };
    let fields = open.field_names();
    let levels = || leaves.own(comm).map(|leaf| leaf.level);
    let ends = comm.all_gather(&Vec::from_iter(levels().min().into_iter().chain(levels().max())));
    let targets: usize = open.targets.iter().map(TargetPoints::count).sum();
    let mut lines = vec![
        format!("{}, {dim}D, {boundary}, tolerance {tolerance:e}", word(&equation["name"])),
        format!("box: {:?} to {:?}", &problem.domain.lower[..dim], &problem.domain.upper[..dim]),
        format!(
            "tree: {} leaves of order {order} on levels {} to {}, {} nodes",
            leaves.count(),
            ends.iter().min().unwrap_or(&0),
            ends.iter().max().unwrap_or(&0),
            leaves.count() * order.pow(dim as u32)
        ),
        format!(
            "output: {} at {}{targets} targets, in {}",
            fields.join(", "),
            if problem.volume { "the nodes and " } else { "" },
            case.output.display()
        ),
    ];
    lines.extend(forecast.apart.iter().map(|part| format!("{part} go straight to the targets, and not on that tree")));
    if let Some(record) = provenance.gmres() {
        let fields = open.scattering.as_ref().map(|own| format!("{} incident field(s), ", own.incident.len()));
        lines.push(format!(
            "GMRES: {}restarted every {} iterations, in {} of Krylov vectors on all ranks together",
            fields.unwrap_or_default(),
            record.restart,
            DecimalBytes(record.krylov_bytes)
        ));
    }
    for (rank, count) in comm.all_gather(&[leaves.own(comm).count()]).into_iter().enumerate() {
        let [host, device] = [&forecast.host_bytes, &forecast.device_bytes].map(|b| DecimalBytes(b[rank]));
        lines.push(format!("rank {rank}: {count} leaves, memory {host} on the host and {device} on the device"));
    }
    if let Some(boundary) = &provenance.boundary {
        lines.push(format!(
            "boundary: {} patches of order {}, with {} corners. A run splits them where the data and the solution need that.",
            boundary.patches, boundary.order, boundary.corners
        ));
        return lines;
    }
    let resolved = match &open.scattering {
        Some(_) => "contrast and the wavelength",
        None if open.medium.is_some() => "source and the medium",
        None => "source",
    };
    lines.push(format!("The tree resolves the {resolved}; a run refines it further if the field needs that."));
    lines
}
