//! Exact solutions, and the promise of tolerance as an assertion.

mod formula;
mod greens;
mod heat;
mod integral;
mod kernel;
mod stored;

pub use formula::Formula;
pub use greens::{length, screened};
pub use heat::{Blob, Heat};
pub use integral::Integral;
pub use kernel::{Kernel, Manufactured};
pub use stored::{allowance, read, volume_error};

use crate::common::{Case, Folder, Stored};
use num_complex::Complex64;

#[derive(Clone)]
pub struct Domain {
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl Domain {
    pub fn new(lower: &[f64], upper: &[f64]) -> Self {
        Self { lower: lower.into(), upper: upper.into() }
    }

    /// The square or cube of side one about the origin.
    pub fn unit(dim: usize) -> Self {
        Self { lower: vec![-0.5; dim], upper: vec![0.5; dim] }
    }

    pub fn dim(&self) -> usize {
        self.lower.len()
    }

    pub fn side(&self, axis: usize) -> f64 {
        self.upper[axis] - self.lower[axis]
    }

    pub fn longest(&self) -> f64 {
        (0..self.dim()).map(|axis| self.side(axis)).fold(0.0, f64::max)
    }

    /// The point at these shares of the sides.
    pub fn at(&self, shares: [f64; 3]) -> Vec<f64> {
        let between = |axis: usize| self.lower[axis] * (1.0 - shares[axis]) + self.upper[axis] * shares[axis];
        (0..self.dim()).map(between).collect()
    }

    /// Random points, points on leaves' and the box's faces, edges and corners, and points from
    /// just outside to far away. The first are round `peaks`, given by centre and width.
    pub fn probes(&self, peaks: &[(&[f64], f64)]) -> Vec<Vec<f64>> {
        let (mut random, mut points) = (fastrand::Rng::with_seed(10), Vec::new());
        for (step, (centre, width)) in (0..16).flat_map(|step| peaks.iter().map(move |peak| (f64::from(step), peak))) {
            points.push(centre.iter().map(|x| x + width * step / 4.0 * (random.f64() - 0.5)).collect());
        }
        points.extend((0..24).map(|_| self.at([(); 3].map(|()| random.f64()))));
        let special = [
            [0.5, 0.5, 0.5],
            [0.5, 0.375, 0.6],
            [0.0, 0.0, 0.0],
            [1.0, 1.0, 0.3],
            [0.4, 1.0, 0.55],
            [-1e-9, 0.45, 0.5],
            [0.3, 1.02, 0.6],
            [1.7, -0.4, 0.2],
            [-3.0, 11.0, 5.0],
            [4e3, 1e3, -2e3],
        ];
        points.extend(special.map(|shares| self.at(shares)));
        points
    }
}

/// A case, and the values that it must give at its targets.
pub struct Trial {
    pub case: Case,
    name: String,
    tolerance: f64,
    points: Vec<Vec<f64>>,
    /// Each field's name and values.
    expected: Vec<(&'static str, Vec<Complex64>)>,
    /// The same fields anywhere, if they are manufactured.
    formulas: Vec<(&'static str, Vec<Formula>)>,
    checks_volume: bool,
    is_complex: bool,
}

impl Trial {
    /// Stores the targets' values alone.
    pub fn new(kernel: Kernel, domain: &Domain, source: &[Formula], tolerance: f64, points: &[Vec<f64>]) -> Self {
        let expressions: Vec<String> = source.iter().map(|component| component.expression(&[0.0; 3])).collect();
        let case = Case::new("0").with(&kernel.toml()).with(&format!(
            "domain = {{ lower = {:?}, upper = {:?} }}
            source.expression = {expressions:?}
            solver.tolerance = {tolerance:e}
            output.volume = false
            targets = [{{ name = 'p', points = {points:?} }}]",
            domain.lower, domain.upper
        ));
        let is_complex = matches!(kernel, Kernel::Helmholtz(re, _) if re > 0.0)
            || expressions.iter().any(|text| text.contains("*i)"));
        let name = format!("{kernel:?} in {}D at {tolerance:e}", domain.dim());
        Self {
            case,
            name,
            tolerance,
            points: points.to_vec(),
            expected: Vec::new(),
            formulas: Vec::new(),
            checks_volume: false,
            is_complex,
        }
    }

    /// With every field of a manufactured solution.
    pub fn manufactured(
        kernel: Kernel,
        domain: &Domain,
        exact: &Manufactured,
        tolerance: f64,
        points: &[Vec<f64>],
    ) -> Self {
        let formulas = exact.fields(kernel, domain.dim());
        let bare = Self::new(kernel, domain, &exact.source, tolerance, points);
        let trial = formulas.iter().fold(bare, |trial, (field, components)| {
            trial.expect(field, |point| components.iter().map(|component| component.at(point)).collect())
        });
        Self { formulas, ..trial }
    }

    /// Also stores a manufactured solution's fields at the nodes, and checks them in the L2 norm.
    pub fn with_volume(self) -> Self {
        assert!(!self.formulas.is_empty());
        Self { checks_volume: true, ..self.with("output.volume = true") }
    }

    pub fn with(self, text: &str) -> Self {
        Self { case: self.case.with(text), ..self }
    }

    /// Asks for a field, whose components at a point `exact` gives.
    pub fn expect<T: Into<Complex64>>(mut self, field: &'static str, exact: impl FnMut(&Vec<f64>) -> Vec<T>) -> Self {
        self.expected.push((field, self.points.iter().flat_map(exact).map(Into::into).collect()));
        let fields: Vec<&str> = self.expected.iter().map(|(field, _)| *field).collect();
        self.with(&format!("output.fields = {fields:?}"))
    }

    /// Solves, and asserts the promise for each field.
    #[track_caller]
    pub fn check(&self, folder: &Folder, ranks: usize) -> Stored {
        let stored = folder.solve(&self.case, ranks);
        assert!(!self.expected.is_empty());
        for (field, expected) in &self.expected {
            let allowed = allowance(field, self.tolerance);
            let error = relative_error(&self.read(&stored, field), expected);
            println!("{}, {field}: {:.2e} of the tolerance", self.name, error / allowed);
            assert!(error <= allowed, "{}: the {field} is off by {error:.2e}", self.name);
        }
        for (field, components) in self.formulas.iter().filter(|_| self.checks_volume) {
            let exact = |point: &[f64]| components.iter().map(|component| component.at(point)).collect();
            let error = volume_error(&stored, field, self.is_complex, &[0.0; 3], exact);
            assert!(
                error <= allowance(field, self.tolerance),
                "{}: the stored {field} is off by {error:.2e}",
                self.name
            );
        }
        stored
    }

    /// Asserts that two results differ by at most 1e-12 in each field.
    #[track_caller]
    pub fn assert_alike(&self, first: &Stored, second: &Stored) {
        for (field, _) in &self.expected {
            let difference = relative_error(&self.read(first, field), &self.read(second, field));
            assert!(difference <= 1e-12, "{}: the {field} differs by {difference:.2e}", self.name);
        }
    }

    fn read(&self, stored: &Stored, field: &str) -> Vec<Complex64> {
        read(stored, &format!("targets/p/{field}"), self.is_complex)
    }
}

/// The largest error over the largest expected magnitude; NaN if anything is.
fn relative_error(found: &[Complex64], expected: &[Complex64]) -> f64 {
    assert_eq!(found.len(), expected.len(), "the number of values");
    let size = expected.iter().map(|value| value.norm()).fold(0.0, f64::max);
    let errors = found.iter().zip(expected).map(|(found, expected)| ((found - expected).norm() / size).abs());
    errors.max_by(f64::total_cmp).unwrap()
}
