//! Problems with curved boundaries or sharp interfaces: u is a volume potential V plus layer potentials, whose densities
//! solve an equation of the second kind on the boundary. Every function that takes a machine, or holds one, is collective.

mod absorbers;
mod attempts;
mod draft;
mod energy;
mod errors;
mod extension;
mod fit;
mod formulation;
mod hidden;
mod jumps;
mod materials;
mod mean;
mod passes;
mod probes;
mod side;
mod solution;
mod stored;
mod system;
mod traces;

pub use attempts::{forecast, solve};
pub use jumps::Jumps;
pub use solution::{BoundaryArray, Solution};

use crate::answer::Members;
use crate::kernel::Field;
use crate::krylov::Convergence;
use crate::problem::{Problem, Settings};
use crate::region::{Point, sum};
use crate::source::{Function, Oriented, Shape};
use crate::surface::{Frame, Surface};
use crate::{Error, Result};
use num_complex::Complex64;
use serde::Serialize;
use std::sync::Arc;

/// Values on a boundary.
pub enum Values {
    Formula(Oriented),
    Function(Function<'static>),
}

#[derive(Clone)]
pub enum Condition {
    Dirichlet(Arc<Values>),
    Neumann(Arc<Values>),
    /// The shape's values are ε and κ², and u and ε ∂u/∂n are continuous. Energies are measured against this ε.
    Interfaces {
        reference: f64,
    },
    /// There is no boundary, and the shape is that of the source's own comparisons.
    Jumps,
}

#[derive(Clone)]
pub struct Curved {
    pub shape: Arc<Shape>,
    pub condition: Condition,
    /// The most iterations of GMRES for one set of patches.
    pub max_iterations: usize,
}

/// Its kernel is Laplace's, Yukawa's or Helmholtz's in free space, and its bodies are points.
#[derive(Clone)]
pub struct Task {
    pub problem: Problem,
    pub settings: Settings,
    pub members: Members,
    pub curved: Curved,
}

/// What a solve says about its boundary. It is filled in whether or not the solve is refused.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    pub patches: usize,
    pub order: usize,
    pub nodes: usize,
    pub corners: usize,
    pub allowed_error: f64,
    /// Those of GMRES on each set of patches.
    pub iterations: Vec<usize>,
    #[serde(flatten)]
    pub convergence: Convergence,
    pub pieces: Vec<PieceRecord>,
    #[serde(skip)]
    pub reaction_field_energy: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PieceRecord {
    pub centre: Vec<f64>,
    /// In 2D, the length.
    pub area: f64,
    /// A number, or its real and imaginary parts.
    pub flux: serde_json::Value,
}

impl Record {
    fn describe(&mut self, surface: &Surface) {
        (self.patches, self.order, self.nodes) = (surface.patches.len(), surface.basis.order, surface.nodes.len());
        self.corners = surface.patches.iter().filter(|patch| patch.corner == Some(0)).count();
    }
}

impl Values {
    /// At points of the boundary, each with its normal.
    fn at(&self, frame: &Frame, key: &str, points: &[[Point; 2]]) -> Result<Vec<Complex64>> {
        let values = match self {
            Self::Formula(formula) => {
                points.iter().map(|[point, normal]| formula.at(&sum(&frame.origin, point), normal)).collect()
            }
            Self::Function(function) => {
                function.at_all(&Vec::from_iter(points.iter().map(|[point, _]| sum(&frame.origin, point))))?
            }
        };
        match values.iter().position(|value: &Complex64| !value.is_finite()) {
            Some(at) => {
                Err(Error::Input(format!("{key} is not finite at {}, on the boundary", frame.describe(&points[at][0]))))
            }
            None => Ok(values),
        }
    }

    fn is_complex(&self) -> bool {
        match self {
            Self::Formula(formula) => formula.is_complex(),
            Self::Function(function) => crate::source::Source::is_complex(function),
        }
    }
}

impl Condition {
    /// The key that draws the boundary.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Interfaces { .. } => "medium.permittivity",
            Self::Jumps => "source.expression",
            _ => "region.inside",
        }
    }

    fn data(&self) -> Option<(&'static str, &Values)> {
        match self {
            Self::Dirichlet(values) => Some(("region.dirichlet", values)),
            Self::Neumann(values) => Some(("region.neumann", values)),
            _ => None,
        }
    }
}

impl Task {
    fn allowed_error(&self) -> f64 {
        crate::iterate::allowed_error(self.settings.tolerance)
    }

    fn is_of_jumps(&self) -> bool {
        matches!(self.curved.condition, Condition::Jumps)
    }

    fn wants_gradient(&self) -> bool {
        self.problem.fields.contains(&Field::Gradient)
    }

    fn is_complex(&self) -> bool {
        let data = self.curved.condition.data().is_some_and(|(_, values)| values.is_complex());
        data || self.members.is_complex() || self.problem.green(Field::Potential).is_complex()
    }
}
