//! The fields of given bodies within the tolerance: some targets are summed directly too, and a miss tightens the sums.

use super::{Request, Sums};
use crate::kernel::Field;
use crate::machine::Machine;
use crate::problem::Problem;
use crate::region::Point;
use crate::source::{Bodies, Shapes, magnitude};
use crate::{Error, Result};

/// The probes may take this many nanoseconds, within bounds on their number.
const PROBE_TIME: f64 = 1e8;
const PROBES: [f64; 2] = [2.0, 64.0];

/// The worst error is taken to be this many times the worst that the probes saw.
const MISS_MARGIN: f64 = 4.0;

/// No probe checks a kernel with a Fourier series, so it gets this share of the accuracy.
const UNCHECKED_SHARE: f64 = 0.1;

/// The field of many bodies is far larger than that of any one leaf's, so the first try's far field is this much looser.
const USUAL_LEEWAY: f64 = 20.0;

/// The tables are no better for being asked for more.
const LEAST_ACCURACY: f64 = 1e-14;

/// A bounded field is measured against its size at the targets, and at the centres of so many of the strongest bodies.
const GAUGES: usize = 8;

/// The fields at some targets.
#[derive(Default)]
pub struct Summed {
    /// For each field, `[target][entry][re, im]`.
    pub values: Vec<Vec<f64>>,
    /// For each field, the magnitude that its error is measured against.
    pub sizes: Vec<f64>,
    /// The estimated error, and the one that so many probes measured, as shares of what the tolerance allows.
    pub excess: f64,
    pub probed: f64,
    pub probes: usize,
    pub leaves: usize,
}

/// The accuracy of the sums at which a field of any one body has its allowed error. A derivative loses more at a leaf's corners.
pub fn accuracy_for(field: Field, tolerance: f64) -> f64 {
    field.allowed_error(tolerance) * super::DERIVATIVE_SHARES[field.derivatives()]
}

/// Collective. Every rank passes all targets, and gets all values. `blurs` are as in a [`Request`].
pub fn sum(
    machine: &Machine,
    problem: &Problem,
    tolerance: f64,
    bodies: &Bodies,
    targets: &[Point],
    blurs: Option<&[f64]>,
) -> Result<Summed> {
    let mut whole = Summed {
        values: vec![Vec::new(); problem.fields.len()],
        sizes: vec![0.0; problem.fields.len()],
        ..Summed::default()
    };
    for is_pressure in [false, true] {
        let places = Vec::from_iter(
            (0..problem.fields.len()).filter(|&at| (problem.fields[at] == Field::Pressure) == is_pressure),
        );
        if places.is_empty() || targets.is_empty() {
            continue;
        }
        let own = Problem { fields: places.iter().map(|&at| problem.fields[at]).collect(), ..problem.clone() };
        let part = sum_alike(machine, &own, tolerance, bodies, targets, blurs)?;
        for ((place, values), size) in places.into_iter().zip(part.values).zip(part.sizes) {
            (whole.values[place], whole.sizes[place]) = (values, size);
        }
        (whole.excess, whole.probed) = (whole.excess.max(part.excess), whole.probed.max(part.probed));
        (whole.probes, whole.leaves) = (whole.probes + part.probes, whole.leaves.max(part.leaves));
    }
    Ok(whole)
}

/// For fields that share their Green's function.
fn sum_alike(
    machine: &Machine,
    problem: &Problem,
    tolerance: f64,
    bodies: &Bodies,
    targets: &[Point],
    blurs: Option<&[f64]>,
) -> Result<Summed> {
    let needed = problem.fields.iter().map(|&field| accuracy_for(field, tolerance)).fold(1.0, f64::min);
    let (Bodies { shapes, voxel, complex, .. }, count) = (bodies, targets.len());
    let mut request = Request {
        problem,
        shapes,
        voxel: *voxel,
        targets,
        blurs,
        probes: 0,
        complex: *complex,
        accuracy: needed / 2.0,
        leeway: 1.0,
        reused: false,
        iterated: false,
    };
    let (green, is_prisms) = (request.green(), matches!(shapes, Shapes::Prisms(_)));
    let probes = match !problem.boundary().is_free() || (is_prisms && green.cut.is_some()) {
        true => Vec::new(),
        false => {
            let each =
                shapes.count() as f64 * request.pair_cost() * if is_prisms || green.cut.is_some() { 16.0 } else { 1.0 };
            let probes = ((PROBE_TIME / each).clamp(PROBES[0], PROBES[1]) as usize).min(count);
            Vec::from_iter((0..probes).map(|probe| ((probe as f64 + 0.618) / probes as f64 * count as f64) as usize))
        }
    };
    let gauges = if blurs.is_some() || matches!(shapes, Shapes::Points(_)) { Vec::new() } else { strongest(bodies) };
    let all = Vec::from_iter(targets.iter().copied().chain(gauges).chain(probes.iter().map(|&probe| targets[probe])));
    let blurs =
        blurs.map(|blurs| Vec::from_iter(blurs.iter().copied().chain(probes.iter().map(|&probe| blurs[probe]))));
    (request.targets, request.blurs, request.probes) = (&all, blurs.as_deref(), probes.len());
    request.accuracy *= if probes.is_empty() { UNCHECKED_SHARE } else { 1.0 };
    request.leeway = if probes.is_empty() { 1.0 } else { USUAL_LEEWAY };
    let widened =
        (request.lanes() > 1 && !complex).then(|| Vec::from_iter(bodies.amplitudes.iter().flat_map(|&re| [re, 0.0])));
    loop {
        let mut sums = Sums::new(machine, &request)?;
        let (numbers, width) = (sums.apply(widened.as_deref().unwrap_or(&bodies.amplitudes))?, sums.widths()[1]);
        let (mut summed, mut first) = (Summed { probes: probes.len(), leaves: sums.leaves(), ..Summed::default() }, 0);
        let mut corner_share = 0.0f64;
        for &field in &problem.fields {
            let own = green.outputs.len() * green.dim.pow(field.derivatives() as u32) * request.lanes();
            let mut values =
                Vec::from_iter(numbers.chunks_exact(width).flat_map(|all| &all[first..first + own]).copied());
            let is_bounded = !is_prisms || green.smoothing() > field.derivatives() as i32;
            let size = magnitude(&values[..if is_bounded { all.len() } else { count } * own]);
            if !size.is_finite() {
                return Err(Error::Refused(
                    "the field overflows at a target; use units in which the source or kernel.scale is smaller".into(),
                ));
            }
            let direct = values[(all.len() - probes.len()) * own..].chunks_exact(own).zip(&probes);
            let errors = direct
                .flat_map(|(direct, probe)| direct.iter().zip(&values[probe * own..]).map(|(a, b)| (a - b).abs()));
            let error = errors.fold(0.0, f64::max);
            summed.probed =
                summed.probed.max(if error == 0.0 { 0.0 } else { error / (field.allowed_error(tolerance) * size) });
            corner_share = corner_share.max(sums.corner_field(&green, field) / size);
            values.truncate(count * own);
            summed.values.push(values);
            summed.sizes.push(size);
            first += own;
        }
        summed.excess = (MISS_MARGIN * summed.probed)
            .max(request.accuracy / needed * (request.leeway * corner_share.min(1.0)).max(1.0));
        let is_tightest = request.accuracy <= LEAST_ACCURACY;
        if summed.excess <= 1.0 || (is_tightest && summed.probed <= 1.0) {
            return Ok(Summed { excess: summed.excess.min(1.0), ..summed });
        } else if request.leeway > 1.0 {
            request.leeway = 1.0;
            continue;
        } else if is_tightest {
            return Err(Error::Refused(format!(
                "the fields of the source's {} cancel so well at the targets that rounding leaves an error of {:.1e}; loosen \
                 solver.tolerance to at least that",
                shapes.name(),
                summed.probed * tolerance
            )));
        }
        request.accuracy = (request.accuracy * 0.2 / summed.excess).max(LEAST_ACCURACY);
    }
}

/// The centres of the bodies of the greatest mass.
fn strongest(bodies: &Bodies) -> Vec<Point> {
    let amplitudes = bodies.amplitudes.chunks_exact(bodies.numbers()).enumerate();
    let mut masses = Vec::from_iter(
        amplitudes
            .map(|(index, numbers)| (-numbers.iter().map(|n| n.abs()).sum::<f64>() * bodies.measure(index), index)),
    );
    if masses.len() > GAUGES {
        masses.select_nth_unstable_by(GAUGES, |a, b| a.0.total_cmp(&b.0));
    }
    masses.iter().take(GAUGES).map(|&(_, index)| bodies.shapes.centre(index)).collect()
}
