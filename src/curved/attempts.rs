//! Chooses how accurate the layers and the source's field must be, and solves again with tighter ones if they fall short.

use super::draft::Draft;
use super::formulation::Formulation;
use super::passes::Excesses;
use super::solution::{CORNER_GRAINS, Solution};
use super::{Condition, Record, Task, stored};
use crate::adapt::{Clock, Forecast, Refusal, validate_targets};
use crate::kernel::{Equation, Field};
use crate::machine::{Machine, resident_bytes};
use crate::math::lanes::LANES;
use crate::problem::{LEAST_TOLERANCE, TargetPoints};
use crate::region::{Point, Region, difference};
use crate::source::BoxTree;
use crate::surface::{Frame, Surface};
use crate::{Error, Result};

/// The shares of the allowed error: of the layers' quadrature, and of the source's field.
const LAYER_SHARE: f64 = 0.03;
const VOLUME_SHARE: f64 = 0.03;
/// A double layer's gradient magnifies the noise in its density: in 2D and in 3D, and that of the source's field.
const GRADIENT_SHARES: [f64; 2] = [1e-3, 3e-2];
const VOLUME_GRADIENT_SHARE: f64 = 0.05;

const LEAST_ACCURACY: f64 = 1e-14;

/// A gradient holds from this share of the box away from a corner at least, and from the second if the targets are unknown.
const CORNER_CLEARANCES: [f64; 2] = [1e-3, 1e-7];

const MOST_ATTEMPTS: usize = 4;

/// The relative errors of the layers, and of the source's field.
#[derive(Clone, Copy, PartialEq)]
struct Accuracies {
    layers: f64,
    volume: f64,
}

pub fn solve(
    machine: &Machine,
    task: &Task,
    targets: &[&dyn TargetPoints],
    record: &mut Record,
) -> std::result::Result<Solution, Refusal> {
    record.allowed_error = task.allowed_error();
    attempts(machine, task, targets, record).map_err(|error| Refusal::before_solving(error, &task.settings))
}

/// Finds the boundary, and predicts the memory that it takes.
pub fn forecast(machine: &Machine, task: &Task, record: &mut Record) -> Result<Forecast> {
    let surface = surface(machine, task, Accuracies::first(task).layers)?;
    record.describe(&surface);
    // A node is near about eight patches.
    let entries =
        8 * surface.nodes.len() * surface.nodes_per_patch() * task.problem.green(Field::Potential).parts().len();
    let bytes = resident_bytes()[1] + (4 * entries * size_of::<f64>() / machine.comm.size()) as u64;
    let (leaves, order) = stored::first_leaves(machine, task, &surface);
    let [host_bytes, device_bytes] = [bytes, 0].map(|own| machine.comm.all_gather(&[own]));
    Ok(Forecast { leaves, order, host_bytes, device_bytes, apart: Vec::new() })
}

impl Accuracies {
    fn first(task: &Task) -> Self {
        let is_rough = task.wants_gradient() && !matches!(task.curved.condition, Condition::Neumann(_));
        let shares =
            if is_rough { [GRADIENT_SHARES[task.problem.domain.dim - 2], VOLUME_GRADIENT_SHARE] } else { [1.0; 2] };
        Self { layers: LAYER_SHARE * task.allowed_error(), volume: VOLUME_SHARE * task.allowed_error() }.times(shares)
    }

    fn times(self, [layers, volume]: [f64; 2]) -> Self {
        Self { layers: (layers * self.layers).max(LEAST_ACCURACY), volume: (volume * self.volume).max(LEAST_TOLERANCE) }
    }
}

fn surface(machine: &Machine, task: &Task, accuracy: f64) -> Result<Surface> {
    let (frame, shape) = (Frame::new(&task.problem.domain, task.curved.condition.key()), task.curved.shape.clone());
    let digits = -accuracy.log10();
    let order = (if frame.domain.dim == 2 { digits + 7.0 } else { digits + 2.0 }.round() as usize).clamp(6, LANES);
    let mut surface = machine.comm.agree(machine.pool.install(|| Surface::new(shape, frame, order, accuracy)))?;
    if surface.pieces.is_empty() {
        return Err(Error::Input(format!("{}: its comparisons draw no boundary in the box", surface.frame.key)));
    }
    if let Equation::Helmholtz { wavenumber: [re, _] } = task.problem.equation {
        surface.wavenumber = re;
    }
    let sides = Formulation::new(task, &surface)?.sides(task.problem.equation);
    let greens = sides.into_iter().map(|(_, equation, _)| equation.green(surface.dim()));
    let most_size = greens
        .map(|green| green.own_length() * order as f64 * if green.is_complex() { 0.5 } else { 1.0 })
        .fold(f64::MAX, f64::min);
    machine.comm.agree(machine.pool.install(|| surface.limit_size(most_size)))?;
    Ok(surface)
}

/// The distance from the corners to the nearest target that is not on one, as a share of the box.
fn corner_clearance(surface: &Surface, sets: &[&dyn TargetPoints]) -> f64 {
    let Frame { domain, origin, .. } = &surface.frame;
    let as_box = |point: Point| Region::at(domain.dim, point);
    let corners =
        BoxTree::new(surface.patches.iter().filter(|patch| patch.corner.is_some()).map(|patch| as_box(patch.anchor)));
    let points = sets.iter().flat_map(|set| (0..set.count()).map(|index| difference(&set.point(index), origin)));
    let distances =
        points.map(|point| corners.distance(&as_box(point))).filter(|own| *own > CORNER_GRAINS * surface.frame.grain());
    distances.fold(CORNER_CLEARANCES[usize::from(sets.iter().any(|set| set.count() == 0))], |least, own| {
        least.min(own / domain.size())
    })
}

/// Starts again while the source's field or the layers turn out too coarse for the solution's size.
fn attempts(machine: &Machine, task: &Task, targets: &[&dyn TargetPoints], record: &mut Record) -> Result<Solution> {
    task.settings.require_double("a region or a sharp interface")?;
    validate_targets(machine, &task.problem, targets)?;
    let (mut accuracies, mut attempt, mut clock) = (Accuracies::first(task), 0, Clock::start());
    loop {
        let mut surface = surface(machine, task, accuracies.layers)?;
        if task.wants_gradient() && surface.patches.iter().any(|patch| patch.corner.is_some()) {
            let accuracy = 0.01 * task.allowed_error() * corner_clearance(&surface, targets);
            surface.accuracy = accuracy.clamp(LEAST_ACCURACY, surface.accuracy);
        }
        let mut draft = Draft::new(machine, task, targets, (surface, accuracies.volume), clock)?;
        let excesses = draft.passes(record)?;
        let [of_layers, of_volume] = draft.operator_excesses(record);
        let worst = excesses.estimated.max(of_layers).max(of_volume);
        if worst.max(excesses.measured) <= 1.0 {
            return Solution::new(draft, &Excesses { estimated: worst, ..excesses }, record);
        }
        let noise = excesses.estimated.max(excesses.measured);
        let tighter = accuracies.times([of_layers, of_volume].map(|own| (0.2 / own.max(noise)).min(1.0)));
        attempt += 1;
        if attempt == MOST_ATTEMPTS || tighter == accuracies {
            return Err(draft.refusal(worst.max(excesses.measured), record));
        }
        (accuracies, clock) = (tighter, draft.clock);
    }
}
