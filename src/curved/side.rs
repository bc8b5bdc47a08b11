//! A part of space in which u is one volume potential plus one set of layers.

use super::Task;
use super::extension::extend;
use crate::answer::{self, Answer, Members};
use crate::kernel::{Equation, Field};
use crate::layers::{self, Kernel};
use crate::machine::Machine;
use crate::math::from_parts;
use crate::problem::{Problem, Settings};
use crate::region::{Point, difference, sum};
use crate::source::{Bodies, Shapes};
use crate::surface::Surface;
use crate::{Error, Result};
use std::sync::Arc;

pub struct Side {
    pub kernel: Kernel,
    /// The source of V, which on this side is the user's.
    pub members: Members,
    problem: Problem,
    settings: Settings,
    pub volume: Option<Answer>,
    /// The greatest potential and gradient of V that have been seen.
    pub sizes: [f64; 2],
}

impl Side {
    /// For the points with a `label`, or for all. V is solved for the `targets`, which are measured as the boundary is.
    pub fn new(
        machine: &Machine,
        task: &Task,
        surface: &Surface,
        (label, equation, factor): (Option<f64>, Equation, f64),
        tolerance: f64,
        targets: &[Point],
    ) -> Result<Self> {
        let continued = |label| {
            let formula = task
                .members
                .densities
                .first()
                .and_then(|density| density.as_expression())
                .filter(|_| task.is_of_jumps())?;
            Some(Members { densities: vec![Arc::new(surface.shape.continued(formula, label))], ..Members::default() })
        };
        let whole = label.and_then(continued).unwrap_or_else(|| task.members.clone());
        let members = match label {
            Some(label) => machine
                .comm
                .agree(machine.pool.install(|| on_side(&whole, &task.problem, surface, label, tolerance)))?,
            None => whole,
        };
        let fields = vec![Field::Potential, Field::Gradient];
        let problem =
            Problem { equation, scale: factor * task.problem.scale, fields, volume: false, ..task.problem.clone() };
        let settings = Settings { tolerance, feeds_boundary: true, ..task.settings.clone() };
        Self::solved(machine, (problem, settings), members, targets)
    }

    /// The same side with another source.
    pub fn with_members(&self, machine: &Machine, members: Members, targets: &[Point]) -> Result<Self> {
        Self::solved(machine, (self.problem.clone(), self.settings.clone()), members, targets)
    }

    fn solved(
        machine: &Machine,
        (problem, settings): (Problem, Settings),
        members: Members,
        targets: &[Point],
    ) -> Result<Self> {
        let kernel = Kernel::new(problem.equation, problem.domain.dim);
        let side = Self { kernel, members, problem, settings, volume: None, sizes: [0.0; 2] };
        if side.members.densities.is_empty() && side.members.bodies.is_empty() {
            return Ok(side);
        }
        let targets = side.as_given(targets);
        let volume = answer::solve(machine, &side.problem, &side.settings, &side.members, &[&&targets[..]])
            .map_err(|refusal| side.explain(refusal.error))?;
        log::debug!("the source's field has {} leaves of order {}", volume.report.leaves, volume.report.order);
        let sizes = [Field::Potential, Field::Gradient].map(|field| volume.size(field));
        Ok(Self { volume: Some(volume), sizes, ..side })
    }

    fn explain(&self, error: Error) -> Error {
        let Error::Refused(cause) = error else { return error };
        Error::Refused(format!(
            "the source's own field needs a tolerance of {:.1e} to serve the boundary, and figures here refer to that: {cause}",
            self.settings.tolerance
        ))
    }

    fn as_given(&self, points: &[Point]) -> Vec<Point> {
        let origin = self.problem.domain.origin();
        points.iter().map(|point| sum(&origin, point)).collect()
    }

    /// V and its gradient at points that every rank passes.
    pub fn volume_at(&mut self, points: &[Point]) -> Result<Vec<layers::Field>> {
        let Some(comm) = self.volume.as_ref().map(|volume| volume.machine.comm.clone()).filter(|_| !points.is_empty())
        else {
            return Ok(vec![Default::default(); points.len()]);
        };
        let (own, dim) = (self.as_given(&points[comm.share(points.len())]), self.problem.domain.dim);
        let volume = self.volume.as_mut().expect("it has a communicator");
        let parts = volume.shape(Some(Field::Potential)).parts();
        let fields =
            volume.at_points(&[Field::Potential, Field::Gradient], &own).map_err(|error| self.explain(error))?;
        let [values, slopes] = [0, 1].map(|field| comm.all_gather(&fields[field]));
        let field = |(value, slopes): (&[f64], &[f64])| {
            let mut numbers = std::iter::once(value).chain(slopes.chunks(parts)).map(from_parts);
            std::array::from_fn(|_| numbers.next().unwrap_or_default())
        };
        Ok(values.chunks(parts).zip(slopes.chunks(dim * parts)).map(field).collect())
    }

    pub fn add_volume(&mut self, points: &[Point], fields: &mut [layers::Field]) -> Result<()> {
        let terms = self.volume_at(points)?;
        fields.as_flattened_mut().iter_mut().zip(terms.as_flattened()).for_each(|(sum, term)| *sum += term);
        Ok(())
    }

    /// Points have no greatest field of their own, so theirs on the boundary counts.
    pub fn notice(&mut self, fields: &[layers::Field]) {
        for own in fields.iter().map(super::probes::magnitudes) {
            self.sizes = [0, 1].map(|kind| self.sizes[kind].max(own[kind]));
        }
    }

    /// About the errors of V and of its gradient.
    pub fn errors(&self) -> [f64; 2] {
        [0, 1].map(|kind| self.settings.allowed_error([Field::Potential, Field::Gradient][kind]) * self.sizes[kind])
    }
}

/// A source that agrees with the user's where the label is this.
fn on_side(members: &Members, problem: &Problem, surface: &Surface, label: f64, tolerance: f64) -> Result<Members> {
    let densities = members.densities.iter().map(|density| extend(density, &problem.domain, surface, label, tolerance));
    let within = |bodies: &Bodies| {
        let is_within =
            |&index: &usize| surface.label(&difference(&bodies.shapes.centre(index), &surface.frame.origin)) == label;
        let (kept, numbers) = (Vec::from_iter((0..bodies.shapes.count()).filter(is_within)), bodies.numbers());
        let shapes = Shapes::Points(Arc::new(kept.iter().map(|&index| bodies.shapes.centre(index)).collect()));
        let amplitudes =
            kept.iter().flat_map(|&index| &bodies.amplitudes[index * numbers..][..numbers]).copied().collect();
        (!kept.is_empty()).then(|| Bodies::new(shapes, amplitudes, 1, bodies.complex))
    };
    Ok(Members {
        densities: densities.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect(),
        bodies: members.bodies.iter().filter_map(within).collect(),
        walls: Vec::new(),
    })
}
