//! The fields of a whole source, which may be a sum of members that are each best computed in a way of their own.
//!
//! Densities go on a tree, or in a thin box on a mesh of panels. If only targets are asked for, then points, prisms,
//! narrow Gaussians and grids are kept apart from that, and their fields are computed when the targets are known.

mod base;
mod division;
mod in_cell;
mod part;
mod samples;
#[cfg(test)]
mod tests;

pub use division::Members;

use crate::adapt::{Forecast, Integrals, Leaves, Refusal, Report, Solution};
use crate::kernel::Field;
use crate::machine::Machine;
use crate::operator::FieldShape;
use crate::problem::{LEAST_TOLERANCE, Problem, Settings, TargetPoints};
use crate::region::Point;
use crate::source::{Source, magnitude};
use crate::{Error, Result, potential};
use base::Base;
use division::Division;
use part::Part;
use serde_json::json;
use std::ops::Range;
use std::sync::Arc;

/// Where members cancel at all targets, as on a plane of symmetry, the sum is measured against this share of their size.
const LEAST_SHARE: f64 = 1e-3;

pub struct Answer {
    pub machine: Machine,
    pub problem: Problem,
    /// Each member is solved to its tolerance, which is the user's or tighter.
    settings: Settings,
    /// What is not kept apart.
    density: Option<Arc<dyn Source>>,
    base: Base,
    /// The same, solved again for targets that `base` was not good enough for.
    finer: Option<Base>,
    parts: Vec<Part>,
    is_complex: bool,
    pub report: Report,
}

/// Collective. `targets` are those that are known to be asked for later.
pub fn solve(
    machine: &Machine,
    problem: &Problem,
    settings: &Settings,
    members: &Members,
    targets: &[&dyn TargetPoints],
) -> std::result::Result<Answer, Refusal> {
    let early = |error| Refusal::before_solving(error, settings);
    let Division { density, parts } = Division::new(machine, (problem, settings), members, targets).map_err(early)?;
    let is_shared = usize::from(density.is_some()) + parts.len() > 1 && !settings.is_pinned();
    let own = Settings {
        tolerance: (settings.tolerance / if is_shared { 2.0 } else { 1.0 }).max(LEAST_TOLERANCE),
        ..settings.clone()
    };
    // Only the whole source need be neutral.
    let lenient = Problem {
        neutralize: problem.neutralize || (problem.boundary().is_closed() && !parts.is_empty()),
        ..problem.clone()
    };
    let base = Base::solve(machine, &lenient, &own, density.as_deref(), targets)?;
    let mut answer = Answer {
        report: Report { tolerance: settings.tolerance, ..base.report().clone() },
        is_complex: members.is_complex() || problem.green(problem.fields[0]).is_complex(),
        machine: machine.clone(),
        problem: lenient,
        settings: own,
        finer: None,
        density,
        base,
        parts,
    };
    if !answer.parts.is_empty() {
        answer.record_parts(problem.neutralize).map_err(early)?;
    }
    Ok(answer)
}

/// Collective. The tree or the mesh for the source, and the memory that a solve takes.
pub fn forecast(
    machine: &Machine,
    problem: &Problem,
    settings: &Settings,
    members: &Members,
    targets: &[&dyn TargetPoints],
) -> Result<Forecast> {
    let Division { density, parts } = Division::new(machine, (problem, settings), members, targets)?;
    let problem = &Problem {
        neutralize: problem.neutralize || (problem.boundary().is_closed() && !parts.is_empty()),
        ..problem.clone()
    };
    let mut forecast = Base::forecast(machine, problem, settings, density.as_deref(), targets)?;
    let most_targets = targets.iter().map(|set| set.count()).max().unwrap_or_default();
    let apart = parts.iter().map(|part| part.bytes(most_targets)).max().unwrap_or_default();
    forecast.host_bytes.iter_mut().for_each(|bytes| *bytes += apart);
    forecast.apart = parts.iter().map(Part::describe).collect();
    Ok(forecast)
}

impl Answer {
    /// Collective. Adds the parts to the report, and in a closed box requires a neutral source unless it may `neutralize`.
    fn record_parts(&mut self, neutralize: bool) -> Result<()> {
        let Self { machine, problem, settings, parts, report, .. } = self;
        let (volume, lanes) = (problem.measure(), 1 + usize::from(self.is_complex));
        let mut net = vec![0.0; problem.source_components()? * lanes];
        add(&mut net, &Vec::from_iter(report.background.iter().map(|mean| mean * volume)));
        let (mut size, mut integral) = (magnitude(&net), report.integrals.map_or(0.0, |own| own.source));
        for (sums, own) in parts.iter().map(|part| part.integrals()) {
            add(&mut net, &sums);
            (size, integral) = (size + own, integral + sums[0]);
        }
        for part in parts.iter() {
            match part {
                Part::Wall(layer) => {
                    let [flux, own] = layer.flux().map(|flux| flux / problem.scale);
                    (net[0], size) = (net[0] + flux, size + own.abs());
                }
                Part::InCell(member) if member.at_free_faces(problem) > report.tolerance => report.warnings.push(format!(
                    "the samples reach {:.1e} of their peak at the slab's free faces; their plane waves ring there by about as much",
                    member.at_free_faces(problem)
                )),
                _ => {}
            }
        }
        if problem.boundary().is_closed() && !problem.dipole && !problem.green(problem.fields[0]).is_screened() {
            let means = Vec::from_iter(net.iter().map(|sum| sum / volume));
            if !neutralize {
                potential::require_neutral(problem, &means, report.tolerance * size / volume)?;
            }
            report.method["background-density"] = json!(Vec::from_iter(means.iter().map(|mean| -mean)));
        }
        if net.len() == 1
            && problem.equation.field() == Field::Potential
            && problem.green(problem.fields[0]).outputs.len() == 1
        {
            let energy = match (&parts[..], &self.density) {
                ([only], None) => only.energy(machine, problem, settings.tolerance)?,
                _ => f64::NAN,
            };
            report.integrals = Some(Integrals { source: integral, energy });
        }
        report.method["apart"] = json!(Vec::from_iter(parts.iter().map(Part::describe)));
        report.estimated_error = report.estimated_error.max(settings.tolerance);
        Ok(())
    }

    /// The solution on a tree of cubes, if that is all there is.
    pub fn tree(&self) -> Option<&Solution> {
        self.base.tree().filter(|_| self.parts.is_empty())
    }

    /// What no device takes part in.
    pub fn on_the_host(&self) -> Option<&'static str> {
        matches!(self.base, Base::Thin(_)).then_some("a thin box").or(self.parts.iter().find_map(Part::on_the_host))
    }

    /// The magnitude in the box of a field of the densities on the tree.
    pub fn size(&self, field: Field) -> f64 {
        self.base.size_and_error(field, self.problem.scale)[0]
    }

    /// Whether it costs less to ask for many points at once.
    pub fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Every rank's leaves, and this rank's range of them.
    pub fn leaves(&self) -> (Leaves, Range<usize>) {
        self.base.leaves(&self.machine, &self.problem)
    }

    /// That of a field, or else of the source.
    pub fn shape(&self, field: Option<Field>) -> FieldShape {
        let [source, axes] = self.problem.shapes(field.unwrap_or(self.problem.fields[0]));
        match field {
            Some(_) => FieldShape { axes, complex: self.is_complex },
            None => {
                FieldShape { axes: source, complex: self.density.as_ref().is_some_and(|density| density.is_complex()) }
            }
        }
    }

    /// A field, or else the source, on some of this rank's leaves. It fails on this rank alone.
    pub fn at_nodes(&self, field: Option<Field>, leaves: Range<usize>) -> Result<Vec<f64>> {
        match self.density.as_deref().filter(|_| self.parts.is_empty()) {
            Some(density) => self.base.at_nodes(density, (field, self.shape(field)), leaves),
            None => Err(Error::Input(format!(
                "the fields of {} are known at points alone; values at nodes need `volume`, which point sources, skewed cells and \
                 values on walls cannot have",
                self.parts[0].describe()
            ))),
        }
    }

    /// Collective. Some of the problem's fields at this rank's own points, each as `[point][axes...][re, im]`.
    pub fn at_points(&mut self, fields: &[Field], points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let comm = self.machine.comm.clone();
        comm.agree(points.iter().try_for_each(|point| self.problem.validate_target(point)))?;
        if self.parts.is_empty() {
            return self.base_for(points)?.at_points(fields, points);
        }
        let (all, first) = (comm.all_gather(points), comm.range_of(points.len()).0.start);
        let (problem, tolerance) = (Problem { fields: fields.to_vec(), ..self.problem.clone() }, self.report.tolerance);
        let widths = Vec::from_iter(
            fields.iter().map(|&field| self.shape(Some(field))).map(|shape| shape.components() * shape.parts()),
        );
        loop {
            // For each field, each member's size and error.
            let (mut values, mut members) = (
                Vec::from_iter(widths.iter().map(|width| vec![0.0; width * points.len()])),
                vec![Vec::new(); fields.len()],
            );
            if self.density.is_some() {
                let base = self.base_for(points)?;
                values.iter_mut().zip(base.at_points(fields, points)?).for_each(|(sums, own)| add(sums, &own));
                members
                    .iter_mut()
                    .zip(fields)
                    .for_each(|(all, &field)| all.push(base.size_and_error(field, problem.scale)));
            }
            for part in self.parts.iter().filter(|_| !all.is_empty()) {
                let summed = part.at(&self.machine, &problem, self.settings.tolerance, &all)?;
                for (index, (own, size)) in summed.values.iter().zip(summed.sizes).enumerate() {
                    let width = own.len() / all.len();
                    add(&mut values[index], &own[first * width..][..points.len() * width]);
                    members[index]
                        .push([size, summed.excess * size * fields[index].allowed_error(self.settings.tolerance)]);
                }
                if summed.probes > 0 {
                    self.report.probe_error =
                        Some(self.report.probe_error.unwrap_or_default().max(summed.probed * self.settings.tolerance));
                    self.report.probe_points += summed.probes;
                }
            }
            let is_bounded = !self.parts.iter().any(Part::has_points);
            let judge = |index: usize| {
                excess(
                    &members[index],
                    comm.max(magnitude(&values[index])),
                    is_bounded,
                    fields[index].allowed_error(tolerance),
                )
            };
            let excess = (0..fields.len()).map(judge).fold(0.0, f64::max);
            if excess <= 1.0 {
                self.report.estimated_error = self.report.estimated_error.max(excess * tolerance);
                return Ok(values);
            } else if self.settings.tolerance <= LEAST_TOLERANCE || self.settings.is_pinned() {
                return Err(Error::Refused(format!(
                    "the fields of the source's members cancel at the targets, which leaves an error of {:.1e}; loosen \
                     solver.tolerance to at least that",
                    excess * tolerance
                )));
            }
            self.settings.tolerance = (self.settings.tolerance * 0.5 / excess).max(LEAST_TOLERANCE);
        }
    }

    /// Collective. The density's solution, solved again if it does not resolve the source at these points.
    fn base_for(&mut self, points: &[Point]) -> Result<&Base> {
        let (Self { machine, problem, settings, density, .. }, base) =
            (&*self, self.finer.as_ref().unwrap_or(&self.base));
        let serves = base.report().tolerance <= settings.tolerance && base.serves(density.as_deref(), points);
        if !serves {
            let (all, problem) = (machine.comm.all_gather(points), Problem { volume: false, ..problem.clone() });
            let finer = Base::solve(machine, &problem, settings, density.as_deref(), &[&&all[..]]);
            self.finer = Some(finer.map_err(|refusal| refusal.error)?);
        }
        Ok(self.finer.as_ref().unwrap_or(&self.base))
    }
}

/// Adds terms to sums, of which they may be the real parts alone.
pub fn add(sums: &mut [f64], terms: &[f64]) {
    let stride = (sums.len() / terms.len().max(1)).max(1);
    sums.iter_mut().step_by(stride).zip(terms).for_each(|(sum, term)| *sum += term);
}

/// The error of a sum as a share of what is `allowed`, from its members' sizes and errors, and its own size at the targets.
fn excess(members: &[[f64; 2]], at_targets: f64, is_bounded: bool, allowed: f64) -> f64 {
    let (sizes, error) =
        (members.iter().map(|[size, _]| *size), members.iter().fold(0.0, |sum, [_, own]| own.hypot(sum)));
    let (largest, sum) = (sizes.clone().fold(0.0, f64::max), sizes.sum::<f64>());
    let size = at_targets.max(if is_bounded { largest - (sum - largest) } else { 0.0 }).max(LEAST_SHARE * largest);
    if error == 0.0 { 0.0 } else { (1.0 - 1e-12) * error / (allowed * size) }
}
