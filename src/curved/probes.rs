//! Measures a solution: its size, and how well it meets the boundary's conditions between the nodes, by direct sums.

use super::draft::Draft;
use crate::Result;
use crate::layers::{self, Field, Target, close_to, limits, series_of};
use crate::math::legendre::GaussRule;
use crate::math::vector::{between, moved, unit};
use crate::region::Point;
use crate::surface::{Place, polynomials};
use num_complex::Complex64;

/// So many patches are probed where the estimates are worst, and so many more all over.
const PROBES: usize = 32;

/// Interpolation is worst near a patch's rim.
const PLACE: Place = [0.004, 0.993];

/// Where the targets have all but no field, it is measured against this share of that beside the boundary.
const LEAST_SHARE: f64 = 1e-3;

/// V is looked at in so many of its leaves, and u at so many of those where V or its gradient is greatest.
const SEARCHED_LEAVES: usize = 512;
const PEAKS: usize = 4;

pub fn magnitudes(field: &Field) -> [f64; 2] {
    [field[0].norm(), field[1..].iter().map(|slope| slope.norm()).fold(0.0, f64::max)]
}

/// Sets the draft's sizes and verdicts. Returns the error at each probe, as a share of what is allowed.
pub fn probe(draft: &mut Draft) -> Result<Vec<f64>> {
    draft.verdicts = draft.judge().verdicts(draft.machine, &draft.state.nodes);
    let (judge, surface) = (draft.judge(), &draft.surface);
    let spots = judge.spots(&draft.verdicts, draft.goal);
    let mut all = Vec::from_iter((0..surface.patches.len()).filter(|&patch| !judge.is_graded(&surface.patches[patch])));
    if all.is_empty() {
        all.extend((0..surface.patches.len()).filter(|&patch| spots.iter().all(|spot| spot.patch != patch)));
    }
    let mut patches = Vec::from_iter(all.iter().copied().step_by(all.len().div_ceil(PROBES).max(1)));
    all.sort_by(|&a, &b| draft.verdicts[b].estimate.total_cmp(&draft.verdicts[a].estimate));
    patches.extend(all.into_iter().take(PROBES));
    patches.retain(|&patch| surface.patches[patch].corner.is_none());
    patches.sort_unstable();
    patches.dedup();

    let targets = Vec::from_iter(patches.iter().map(|&patch| Target::on(surface, patch, PLACE)));
    let points = Vec::from_iter(
        targets
            .iter()
            .zip(&patches)
            .map(|(target, &patch)| [target.point(), unit(&surface.patches[patch].normal(PLACE))]),
    );
    let (mut samples, values) = (samples(draft, &patches), draft.values_at(&points)?);
    samples.extend(peaks(draft)?);
    let chosen = Vec::from_iter(draft.targets.iter().copied().step_by(draft.targets.len().div_ceil(2 * PROBES).max(1)));
    let has_points = !draft.task.members.bodies.is_empty();
    samples.extend(chosen.iter().filter(|point| has_points || draft.surface.frame.domain.contains(point)));
    let (mut fields, mut found) = (Vec::new(), Vec::new());
    for index in 0..draft.sides.len() {
        let density = draft.density(index, &spots);
        let Draft { machine, surface, formulation, sides, .. } = draft;
        let mut on_boundary = layers::evaluate(machine, &sides[index].kernel, surface, &density, &targets, [true; 2])?;
        sides[index].add_volume(&Vec::from_iter(points.iter().map(|[point, _]| *point)), &mut on_boundary)?;
        fields.push(on_boundary);
        let factor =
            |label: f64| formulation.side_of(label).filter(|(side, _)| *side == index).map(|(_, factor)| factor);
        let own = Vec::from_iter(samples.iter().copied().filter(|point| factor(surface.label(point)).is_some()));
        let close = machine.pool.install(|| close_to(surface, &own));
        let sided = Vec::from_iter(own.iter().zip(close).map(|(point, close)| (*point, surface.label(point), close)));
        let mut within = limits(machine, &sides[index].kernel, surface, &density, &sided, [true; 2])?;
        sides[index].add_volume(&own, &mut within)?;
        let size = |(field, (point, label, _)): (&Field, (Point, f64, _))| {
            (point, magnitudes(field).map(|own| own * factor(label).unwrap_or_default()))
        };
        found.extend(within.iter().zip(sided).map(size));
    }
    // The field of points is unbounded, and is measured at the targets.
    let share =
        |point: &Point| if has_points && !chosen.is_empty() && !chosen.contains(point) { LEAST_SHARE } else { 1.0 };
    let sizes = [0, 1].map(|kind| found.iter().map(|(point, own)| share(point) * own[kind]).fold(0.0, f64::max));
    // The gradient of a constant is measured against the slope that the constant might have had.
    let slope = sizes[0] / draft.surface.frame.domain.size();
    draft.sizes = [sizes[0], if sizes[1] < draft.task.allowed_error() * slope { slope } else { sizes[1] }];
    draft.verdicts = draft.judge().verdicts(draft.machine, &draft.state.nodes);

    let (judge, pinning) = (draft.judge(), draft.formulation.pinning(&draft.surface, &draft.state.nodes));
    let unknowns = [0, 1].map(|unknown| Vec::from_iter(draft.state.nodes.iter().map(|x| x[unknown])));
    let excess = |(probe, &index): (usize, &usize)| {
        let patch = &draft.surface.patches[index];
        let mut image = draft.image(patch.piece, &points[probe][1], values[probe], |side| fields[side][probe]);
        image[0] += pinning[patch.piece];
        let of_unknown = |(unknown, role): (usize, super::formulation::Role)| {
            let [re, im] =
                series_of(&draft.surface, &unknowns[unknown], index).map(|series| series.at(&PLACE.map(polynomials)));
            let [value, slope] = judge.effects(role, (image[unknown] - Complex64::new(re, im)).norm(), patch.size());
            // Most of a double layer's residual is the source's and the sums' own error, which is smooth.
            judge.excess([value, if role.is_single { slope / 3.0 } else { 0.0 }])
        };
        draft.formulation.roles(patch.piece).into_iter().enumerate().map(of_unknown).fold(0.0, f64::max)
    };
    Ok(patches.iter().enumerate().map(excess).collect())
}

/// Points at which the fields may be greatest: beside some patches, and on a grid unless that may come near a point source.
fn samples(Draft { surface, task, .. }: &Draft, patches: &[usize]) -> Vec<Point> {
    let (domain, mut points) = (surface.frame.domain, Vec::new());
    for (patch, share) in
        patches.iter().map(|&patch| &surface.patches[patch]).zip([0.01, 0.01, 0.4].into_iter().cycle())
    {
        points.extend(
            [-share, share]
                .map(|share| moved(&patch.point([0.5; 2]), share * patch.size(), &unit(&patch.normal([0.5; 2])))),
        );
    }
    if task.members.bodies.is_empty() {
        points.extend(GaussRule::new([9, 5][domain.dim - 2]).points([0.0; 3], domain));
    }
    points.retain(|point| domain.contains(point));
    points
}

/// Points where a narrow source may have its greatest fields.
fn peaks(Draft { machine, surface, formulation, sides, .. }: &mut Draft) -> Result<Vec<Point>> {
    let mut peaks = Vec::new();
    for (index, side) in sides.iter_mut().enumerate() {
        let Some((leaves, own)) =
            side.volume.as_ref().filter(|volume| !volume.has_parts()).map(|volume| volume.leaves())
        else {
            continue;
        };
        let step = leaves.count().div_ceil(SEARCHED_LEAVES);
        let searched = own.zip(leaves.own(&machine.comm)).filter(|(number, _)| number.is_multiple_of(step));
        let cells = searched.map(|(_, leaf)| leaf.region.measured_from(&surface.frame.origin));
        let points = cells.flat_map(|cell| [0.2, 0.7].map(|share| between(&cell.lower, &cell.upper, share)));
        let mut points = machine.comm.all_gather(&Vec::from_iter(points));
        points.retain(|point| formulation.side_of(surface.label(point)).is_some_and(|(side, _)| side == index));
        let mut found = Vec::from_iter(side.volume_at(&points)?.iter().map(magnitudes).zip(points));
        for kind in 0..2 {
            found.sort_by(|a, b| b.0[kind].total_cmp(&a.0[kind]));
            peaks.extend(found.iter().take(PEAKS).map(|(_, point)| *point));
        }
    }
    Ok(peaks)
}
