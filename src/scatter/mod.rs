//! Scattering in a variable medium: Δu + k²(1 + q)u = 0 for u = incident + s, with s outgoing.
//!
//! With Kv = G ∗ (k²q·v), the scattered field solves the Lippmann–Schwinger equation
//! s − Ks = K incident. Every function that takes a communicator, or holds one, is collective.

mod fields;
mod incident;
mod judge;
mod medium;
mod passes;
mod pattern;
mod preconditioner;
mod system;
mod wavelength;

pub use fields::Scattered;
pub use incident::{Incident, warnings as incident_warnings};
pub use medium::Medium;
pub use passes::{forecast, solve};

use crate::iterate::{self, Limits};
use crate::kernel::Equation;
use crate::krylov::Convergence;
use crate::problem::{Problem, Settings, TargetPoints};
use crate::region::Point;
use crate::source::Source;
use num_complex::Complex64;
use serde::Serialize;
use std::sync::Arc;

/// A field that a scattering problem gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WaveField {
    /// The incident field plus the scattered one.
    Total,
    /// The outgoing field that the medium adds.
    Scattered,
}

/// What a scattering problem has beyond its contrast and its Helmholtz [`Problem`].
#[derive(Clone)]
pub struct Scattering {
    pub incident: Vec<Arc<dyn Incident>>,
    /// Whether the fields have an axis that numbers the incident fields.
    pub listed: bool,
    pub fields: Vec<WaveField>,
    /// The unit vectors at which the far-field pattern is wanted.
    pub directions: Vec<Point>,
    pub limits: Limits,
}

pub const MOST_INCIDENT_FIELDS: usize = 1024;

/// What a scattering solve says about itself. It is filled in whether or not the solve is refused.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    #[serde(flatten)]
    pub gmres: iterate::Record,
    pub incident_fields: Vec<Convergence>,
}

/// A whole scattering problem.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub problem: &'a Problem,
    pub settings: &'a Settings,
    pub contrast: &'a dyn Source,
    pub scattering: &'a Scattering,
    pub targets: &'a [&'a dyn TargetPoints],
}

impl Task<'_> {
    fn wavenumber(&self) -> Complex64 {
        match self.problem.equation {
            Equation::Helmholtz { wavenumber: [re, im] } => Complex64::new(re, im),
            _ => unreachable!("a scattering case has the Helmholtz kernel"),
        }
    }

    /// The error that a field may have, as a share of its largest magnitude.
    fn allowed_error(&self) -> f64 {
        iterate::allowed_error(self.settings.tolerance)
    }
}
