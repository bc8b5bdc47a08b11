//! A solved problem with a curved boundary, and its fields at any points.

use super::draft::Draft;
use super::errors::{Sizes, Spot};
use super::formulation::{Formulation, INSIDE};
use super::passes::Excesses;
use super::probes::magnitudes;
use super::side::Side;
use super::stored::Stored;
use super::traces::Traces;
use super::{Condition, Record, Task, energy, mean};
use crate::adapt::{Integrals, Leaves, Phase, Report};
use crate::kernel;
use crate::layers::{Close, Density, Field, close_to, limits};
use crate::machine::Machine;
use crate::math::vector::{distance, moved};
use crate::operator::FieldShape;
use crate::region::{Point, difference, sum};
use crate::surface::Surface;
use crate::tree::Lattice;
use crate::{Error, Result};
use num_complex::Complex64;
use serde_json::json;
use std::ops::Range;

/// A point within so many gaps between numbers of the boundary lies on it, and within the second number of a corner on that.
const BOUNDARY_GRAINS: f64 = 16.0;
pub const CORNER_GRAINS: f64 = 1000.0;

/// The points whose fields are found at a time.
const POINTS_AT_ONCE: usize = 1 << 20;

pub struct Solution {
    pub(super) machine: Machine,
    pub task: Task,
    pub(super) surface: Surface,
    formulation: Formulation,
    sides: Vec<Side>,
    densities: Vec<Density>,
    traces: Traces,
    pub(super) sizes: Sizes,
    spots: Vec<Spot>,
    stored: Stored,
    pub report: Report,
}

/// A name, the shape of an item, and an item for each node of the boundary or each piece.
pub type BoundaryArray = (&'static str, FieldShape, Vec<f64>);

impl Solution {
    pub(super) fn new(mut draft: Draft, excesses: &Excesses, record: &mut Record) -> Result<Self> {
        let spots = draft.judge().spots(&draft.verdicts, draft.goal);
        let mut densities = Vec::from_iter((0..draft.sides.len()).map(|side| draft.density(side, &spots)));
        let mut traces = if draft.task.is_of_jumps() { Traces::default() } else { Traces::new(&draft, &densities)? };
        if let Some(means) = mean::means(&draft, &traces)? {
            // A double layer of c on all of a part's boundary is −c in that part, and zero elsewhere.
            densities[0].double = (0..traces.values.len()).map(|node| means[draft.surface.piece_of(node)]).collect();
            traces.values.iter_mut().zip(&densities[0].double).for_each(|(value, mean)| *value -= mean);
        }
        record.pieces = traces.pieces(&draft.surface, draft.task.is_complex());
        let [energy, reaction] = energy::energies(&draft, &traces)?;
        record.reaction_field_energy = Some(reaction).filter(|energy| energy.is_finite());
        draft.clock.lap(Phase::Estimates);
        let Draft { machine, task, surface, formulation, sides, sizes, mut clock, .. } = draft;
        let of_volume =
            sides.iter().find_map(|side| side.volume.as_ref()).map(|volume| volume.report.clone()).unwrap_or_default();
        let whole = of_volume.integrals.filter(|_| matches!(formulation, Formulation::Dielectric(_)));
        let roots =
            if task.problem.volume { Lattice::choose(task.problem.domain, false.into(), None).roots } else { [1; 3] };
        let mut report = Report {
            tolerance: task.settings.tolerance,
            estimated_error: excesses.estimated * task.allowed_error(),
            probe_error: Some(excesses.measured * task.allowed_error()),
            probe_points: excesses.probes,
            integrals: (whole.is_some() || energy.is_finite())
                .then(|| Integrals { source: whole.map_or(f64::NAN, |own| own.source), energy }),
            method: json!({ "mesh": "boundary", "roots": roots[..surface.dim()], "source-leaves": of_volume.leaves, "source": of_volume.method }),
            imbalance: of_volume.imbalance.max(1.0),
            ..of_volume
        };
        let stored = Stored::none(machine, &task.problem.domain);
        let (machine, task) = (machine.clone(), task.clone());
        let mut solution = Self {
            machine,
            task,
            surface,
            formulation,
            sides,
            densities,
            traces,
            sizes,
            spots,
            stored,
            report: Report::default(),
        };
        if solution.task.problem.volume {
            solution.stored = Stored::new(&mut solution)?;
        }
        clock.lap(Phase::Solve);
        let Stored { leaves, order, .. } = &solution.stored;
        (report.leaves, report.order, report.nodes) =
            (leaves.len(), *order, leaves.len() * order.pow(solution.surface.dim() as u32));
        report.seconds = clock.timings(report.seconds.first_call);
        Ok(Self { report, ..solution })
    }

    pub fn leaves(&self) -> (Leaves, Range<usize>) {
        (Leaves::Listed(self.stored.leaves.clone()), self.stored.own.clone())
    }

    /// That of a field, or else of the source.
    pub fn shape(&self, field: Option<kernel::Field>) -> FieldShape {
        let axes = if field == Some(kernel::Field::Gradient) { vec![self.surface.dim()] } else { Vec::new() };
        FieldShape {
            axes,
            complex: if field.is_some() { self.task.is_complex() } else { self.task.members.is_complex() },
        }
    }

    fn numbers<'a>(&self, values: impl IntoIterator<Item = &'a Complex64>) -> Vec<f64> {
        let parts = 1 + usize::from(self.task.is_complex());
        values.into_iter().flat_map(|value| [value.re, value.im].into_iter().take(parts)).collect()
    }

    fn pick(&self, field: kernel::Field, fields: &[Field]) -> Vec<f64> {
        let entries = if field == kernel::Field::Gradient { 1..1 + self.surface.dim() } else { 0..1 };
        self.numbers(fields.iter().flat_map(|own| &own[entries.clone()]))
    }

    /// A field, or else the source, on some of this rank's leaves. It fails on this rank alone.
    pub fn at_nodes(&self, field: Option<kernel::Field>, leaves: Range<usize>) -> Result<Vec<f64>> {
        if !self.task.problem.volume {
            return Err(Error::Input(
                "with a curved boundary, values at nodes need `volume`, which point sources cannot have".into(),
            ));
        }
        let of_leaf = |leaf: usize| match field {
            Some(field) => Ok(self.pick(field, &self.stored.fields[leaf - self.stored.own.start])),
            None => self.stored.source(&self.task, leaf),
        };
        Ok(leaves.map(of_leaf).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Some of the problem's fields at this rank's own points, each as `[point][axes...][re, im]`.
    pub fn at_points(&mut self, fields: &[kernel::Field], points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let comm = self.machine.comm.clone();
        comm.agree(points.iter().try_for_each(|point| self.task.problem.validate_target(point)))?;
        let all =
            Vec::from_iter(comm.all_gather(points).iter().map(|point| difference(point, &self.surface.frame.origin)));
        let values = self.fields_at(&all)?;
        self.require_clear_of_spots(&all, &values, fields.contains(&kernel::Field::Gradient))?;
        let own = &values[comm.range_of(points.len()).0];
        Ok(fields.iter().map(|&field| self.pick(field, own)).collect())
    }

    /// At points that every rank passes, and that are measured as the boundary is. They are NaN outside a region.
    pub(super) fn fields_at(&mut self, points: &[Point]) -> Result<Vec<Field>> {
        let mut fields = Vec::with_capacity(points.len());
        for points in points.chunks(POINTS_AT_ONCE) {
            let close = self.machine.pool.install(|| close_to(&self.surface, points));
            let sided = Vec::from_iter(
                points.iter().zip(close).map(|(point, close)| (*point, self.label(point, close), close)),
            );
            let mut own = vec![[Complex64::new(f64::NAN, f64::NAN); 4]; points.len()];
            for (index, side) in self.sides.iter_mut().enumerate() {
                let factor = |at: usize| {
                    self.formulation.side_of(sided[at].1).filter(|own| own.0 == index).map(|own| (at, own.1))
                };
                let chosen = Vec::from_iter((0..points.len()).filter_map(factor));
                let (some, wanted) =
                    (Vec::from_iter(chosen.iter().map(|(at, _)| sided[*at])), [true, self.task.wants_gradient()]);
                let mut found =
                    limits(&self.machine, &side.kernel, &self.surface, &self.densities[index], &some, wanted)?;
                side.add_volume(&Vec::from_iter(some.iter().map(|own| own.0)), &mut found)?;
                chosen
                    .into_iter()
                    .zip(found)
                    .for_each(|((at, factor), field)| own[at] = field.map(|entry| factor * entry));
            }
            self.set_on_boundary(&sided, &mut own)?;
            fields.append(&mut own);
        }
        Ok(fields)
    }

    /// Those just behind the boundary and just in front of it, for a point that is close.
    fn labels_beside(&self, point: &Point, close: &Close) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| {
            self.surface.label(&moved(point, sign * BOUNDARY_GRAINS * self.surface.frame.grain(), &close.normal()))
        })
    }

    /// A region includes its boundary.
    fn label(&self, point: &Point, close: Option<Close>) -> f64 {
        let is_on =
            |close: Close| self.formulation.materials().is_none() && self.labels_beside(point, &close)[0] == INSIDE;
        if close.is_some_and(is_on) { INSIDE } else { self.surface.label(point) }
    }

    /// A point on the boundary has its Dirichlet value, and a corner has no gradient.
    fn set_on_boundary(&self, sided: &[(Point, f64, Option<Close>)], fields: &mut [Field]) -> Result<()> {
        let (mut places, mut points) = (Vec::new(), Vec::new());
        for (at, (point, close)) in
            sided.iter().enumerate().filter_map(|(at, (point, _, close))| Some((at, (point, (*close)?))))
        {
            if self.spots.iter().any(|spot| distance(&spot.point, point) <= CORNER_GRAINS * self.surface.frame.grain())
            {
                fields[at][1..].fill(Complex64::new(f64::NAN, f64::NAN));
            }
            if self.labels_beside(point, &close) == [INSIDE, 0.0] {
                places.push(at);
                points.push([*point, close.normal()]);
            }
        }
        if let (Condition::Dirichlet(_), Some((key, values))) =
            (&self.task.curved.condition, self.task.curved.condition.data())
        {
            let values = self.machine.comm.agree(values.at(&self.surface.frame, key, &points))?;
            places.into_iter().zip(values).for_each(|(at, value)| fields[at][0] = value);
        }
        Ok(())
    }

    fn require_clear_of_spots(&self, points: &[Point], fields: &[Field], with_gradient: bool) -> Result<()> {
        let (allowed, frame) = (self.task.allowed_error(), &self.surface.frame);
        let is_known = |(_, field): &(&Point, &Field)| !field[1].is_nan();
        let slope = points
            .iter()
            .zip(fields)
            .filter(is_known)
            .fold(self.sizes[1], |most, (_, field)| most.max(magnitudes(field)[1]));
        let limits = [allowed * self.sizes[0], if with_gradient { allowed * slope } else { f64::INFINITY }];
        for ((point, _), spot) in
            points.iter().zip(fields).filter(is_known).flat_map(|own| self.spots.iter().map(move |spot| (own, spot)))
        {
            let errors = spot.errors(point, self.surface.accuracy * self.sizes[0]);
            if let Some(field) = (0..2).find(|&field| errors[field] > limits[field]) {
                return Err(Error::Refused(format!(
                    "a target is {:.1e} from a corner or a jump in the data at {}, where the {} has an error of {:.1e}; move it \
                     farther away",
                    distance(point, &spot.point),
                    frame.describe(&spot.point),
                    ["potential", "gradient"][field],
                    errors[field] / limits[field] * allowed
                )));
            }
        }
        Ok(())
    }

    /// The boundary's nodes, and the solution there.
    pub fn boundary(&self) -> Vec<BoundaryArray> {
        let Self { surface, traces, task, .. } = self;
        if task.is_of_jumps() {
            return Vec::new();
        }
        let (dim, nodes) = (surface.dim(), || surface.nodes.iter().enumerate());
        let sign = |node: usize| if traces.is_behind[surface.piece_of(node)] { 1.0 } else { -1.0 };
        let real = |axes: &[usize]| FieldShape { axes: axes.to_vec(), complex: false };
        let scalar = self.shape(Some(kernel::Field::Potential));
        vec![
            (
                "points",
                real(&[dim]),
                nodes().flat_map(|(_, node)| sum(&surface.frame.origin, &node.point).into_iter().take(dim)).collect(),
            ),
            (
                "normals",
                real(&[dim]),
                nodes().flat_map(|(at, node)| node.normal[..dim].iter().map(move |own| sign(at) * own)).collect(),
            ),
            ("weights", real(&[]), nodes().map(|(_, node)| node.area).collect()),
            ("piece", real(&[]), nodes().map(|(at, _)| surface.piece_of(at) as f64).collect()),
            ("potential", scalar.clone(), self.numbers(&traces.values)),
            ("normal-derivative", scalar.clone(), self.numbers(&traces.slopes)),
            ("flux", scalar, self.numbers(&traces.fluxes)),
        ]
    }
}
