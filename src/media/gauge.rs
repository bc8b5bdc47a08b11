//! The size that errors are measured against, where an incident field adds to the tree's part or cancels it.

use super::setup::Setup;
use super::system::System;
use crate::Result;
use crate::estimate::Solved;
use crate::problem::{TargetPoints, sample_targets};
use crate::source::magnitude;

/// The field of point charges is measured against its size at so many of a set's targets, but against no less than this
/// share of the tree's part.
const GAUGED_TARGETS: usize = 256;
const LEAST_SHARE: f64 = 1e-3;

/// Gives each field the size of the whole, and returns the least of those over the size of the tree's part, up to one.
pub fn gauge(setup: &Setup, targets: &[&dyn TargetPoints], system: &System, solved: &mut Solved) -> Result<f64> {
    let Some(incident) = &setup.incident else { return Ok(1.0) };
    let (comm, problem) = (solved.operator.machine().comm.clone(), &setup.problem);
    let all = Vec::from_iter(sample_targets(if incident.places.is_empty() { &[] } else { targets }, GAUGED_TARGETS));
    let points = &all[comm.share(all.len())];
    let (given, own) = (incident.at_points(&problem.fields, points)?, solved.at_points(points));
    let (width, parts) = (if solved.has_gradient() { 1 + problem.domain.dim } else { 1 }, system.space.parts);
    let mut share = 1.0f64;
    for (demand, given) in solved.demands.iter_mut().zip(given) {
        let slopes = if demand.is_gradient() { 1..width } else { 0..1 };
        let places = Vec::from_iter(slopes.flat_map(|slope| (0..parts).map(move |part| part * width + slope)));
        let wholes =
            own.chunks_exact(parts * width).flat_map(|entry| places.iter().map(|&place| entry[place])).zip(given);
        let at_targets = comm.max(wholes.fold(0.0, |most, (own, given)| (own + given / problem.scale).abs().max(most)));
        let on_leaves = system
            .incident
            .values()
            .map(|own| if demand.is_gradient() { own.steepest } else { magnitude(&own.values) });
        let size = match incident.places.is_empty() {
            true => demand.size.max(comm.max(on_leaves.fold(0.0, f64::max))),
            false if all.is_empty() => demand.size,
            false if demand.is_gradient() => at_targets.max(LEAST_SHARE * demand.size),
            // The reaction field's energy needs the tree's own part.
            false => at_targets.clamp(LEAST_SHARE * demand.size, demand.size),
        };
        share = share.min(size / std::mem::replace(&mut demand.size, size));
    }
    Ok(share)
}
