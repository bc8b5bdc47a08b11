//! What is settled before there is a tree: the kernel, and the parts of the source.

use super::energy::Reference;
use super::forcing::Forcing;
use super::incident::Incident;
use super::local::not_positive;
use super::pointwise::{POINT_SHARE, at_nodes, values_at};
use super::{MediumField, Task};
use crate::boundary::End;
use crate::kernel::{Equation, Field};
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::problem::{Problem, TargetPoints};
use crate::source::magnitude;
use crate::{Error, Result};

/// Screening that changes no field by this share of the allowed error is none.
const NEGLIGIBLE_SCREENING: f64 = 1e-2;

/// The nodes along each axis with which the whole box is looked over.
const SURVEY_ORDER: usize = 24;

pub struct Setup {
    pub task: Task,
    /// The task's, with the kernel G and the fields that the tree must give.
    pub problem: Problem,
    /// λ².
    pub uniform: f64,
    pub forcing: Forcing,
    pub incident: Option<Incident>,
    pub reference: Option<Reference>,
}

impl Setup {
    /// Without the `reference` solve there are no energies, and no background.
    pub fn new(machine: &Machine, task: &Task, targets: &[&dyn TargetPoints], reference: bool) -> Result<Self> {
        let Task { problem, members, medium, .. } = task;
        let uniform = machine.comm.agree(uniform_screening(task))?;
        let equation = if uniform > 0.0 { Equation::Yukawa { lambda: uniform.sqrt() } } else { Equation::Laplace };
        let has_slopes = medium.fields.iter().any(|field| *field != MediumField::Potential);
        let fields = [Field::Potential, Field::Gradient][..1 + usize::from(has_slopes)].to_vec();
        let needs_neutral = uniform == 0.0 && problem.boundary().is_closed();
        if needs_neutral && !members.walls.is_empty() {
            return Err(Error::Input(
                "domain.walls: values on walls are not supported in a medium without screening that has no dirichlet wall \
                 and no free face"
                    .into(),
            ));
        } else if medium.thermal_voltage.is_some() && members.is_complex() {
            return Err(Error::Input("medium.thermal-voltage: the nonlinear equation needs a real source".into()));
        }
        let problem = Problem { equation, fields, neutralize: needs_neutral, ..problem.clone() };
        problem.validate(&task.settings, members.components())?;
        crate::adapt::validate_targets(machine, &problem, targets)?;
        let incident = Incident::new(machine, task, &problem)?;
        let reference =
            (reference && members.walls.is_empty()).then(|| Reference::new(machine, task, incident.as_ref()));
        let reference = reference.transpose()?;
        let background = reference.as_ref().filter(|_| needs_neutral).map(|reference| reference.background(task));
        let forcing = Forcing::new(task, background.transpose()?.unwrap_or_default());
        Ok(Self { task: task.clone(), problem, uniform, forcing, incident, reference })
    }

    /// The axes and ends of the faces beyond which the medium goes on.
    pub fn free_faces(&self) -> Vec<(usize, usize)> {
        free_faces(&self.problem)
    }

    /// T in the units of the field before it is scaled.
    pub fn thermal_voltage(&self) -> Option<f64> {
        self.task.medium.thermal_voltage.map(|voltage| voltage / self.problem.scale.abs())
    }
}

fn free_faces(problem: &Problem) -> Vec<(usize, usize)> {
    let faces = (0..problem.domain.dim).flat_map(|axis| [(axis, 0), (axis, 1)]);
    faces.filter(|&(axis, end)| problem.boundary().0[axis].0[end] == End::Free).collect()
}

/// λ². A free face sets it. Otherwise any would serve, and one near the mean of κ²/ε takes the fewest iterations.
fn uniform_screening(task: &Task) -> Result<f64> {
    let (Task { problem, medium, .. }, boundary) = (task, task.problem.boundary());
    let Some(screening) = &medium.screening else { return Ok(0.0) };
    let (domain, local, rule) = (&problem.domain, problem.domain.local(), GaussRule::new(SURVEY_ORDER));
    let mean =
        |values: &[f64]| rule.tensor_weights(domain.dim).iter().zip(values).map(|(w, value)| w * value).sum::<f64>();
    let (values, permittivity) =
        (at_nodes(&**screening, &local, &rule)?, mean(&at_nodes(&*medium.permittivity, &local, &rule)?));
    if magnitude(&values) == 0.0 && screening.unseen(&local, &rule, &values, 0.0) == 0.0 {
        return Ok(0.0);
    }
    let Some(&(axis, end)) = free_faces(problem).first() else {
        // A power of four finds its tables in the cache more often.
        let wanted = (mean(&values) / permittivity).max(domain.size().powi(-2));
        return Ok(4f64.powf(wanted.min(f64::MAX.sqrt()).log(4.0).round()));
    };
    let mut corner = local.lower;
    corner[axis] = [local.lower, local.upper][end][axis];
    let at_corner = |source| Ok::<_, Error>(values_at(source, domain, &[corner], POINT_SHARE * domain.size())?[0]);
    let [screening, permittivity] = [at_corner(&**screening)?, at_corner(&*medium.permittivity)?];
    if permittivity.is_nan() || permittivity <= 0.0 {
        return Err(not_positive(domain, &crate::region::Region::at(local.dim, corner), permittivity));
    }
    let reach = screening / permittivity * domain.size().powi(2);
    match reach > (NEGLIGIBLE_SCREENING * task.allowed_error()).powi(2) {
        true => Ok(screening / permittivity),
        false if boundary.is_grounded() || (domain.dim == 3 && boundary.0.iter().all(|ends| ends.is_open())) => Ok(0.0),
        false => Err(Error::Input(
            "medium.screening is zero at the free faces, which is not supported where Laplace's kernel does not decay: in 2D, a \
             slab or a wire without a dirichlet wall"
                .into(),
        )),
    }
}
