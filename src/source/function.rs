//! A density that a caller's own code computes.

use super::rounding::Rounding;
use super::{Place, Source};
use crate::math::from_parts;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region, sum};
use crate::{Error, Result};
use num_complex::Complex64;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Sets the values, as `[point][component][re, im]`, at points in the caller's coordinates.
type Call<'a> = dyn Fn(&[Point], &mut [f64]) -> Result<()> + Send + Sync + 'a;

/// A function of many points at a time.
#[derive(Clone)]
pub struct Function<'a> {
    call: Arc<Call<'a>>,
    components: usize,
    complex: bool,
    rounding: Rounding,
}

impl<'a> Function<'a> {
    /// `call` sets the values, as `[point][component][re, im]`, at points in the caller's coordinates.
    pub fn new(
        components: usize,
        complex: bool,
        call: impl Fn(&[Point], &mut [f64]) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self { call: Arc::new(call), components, complex, rounding: Rounding { origin: [0.0; 3], grains: [0.0; 3] } }
    }

    fn numbers(&self) -> usize {
        self.components * (1 + usize::from(self.complex))
    }

    /// A panic that unwound one rank would leave the others waiting for it.
    fn evaluate(&self, points: &[Point], values: &mut [f64]) -> Result<()> {
        if points.is_empty() {
            return Ok(());
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.call)(points, values)));
        outcome.unwrap_or_else(|_| Err(Error::Failed("the density's closure panicked".into())))
    }

    /// A scalar's value. A failure gives what is not a number, which all ranks then refuse together.
    pub(crate) fn at(&self, point: &Point) -> Complex64 {
        let numbers = &mut [0.0; 2][..self.numbers()];
        self.evaluate(&[*point], numbers).map_or(f64::NAN.into(), |()| from_parts(numbers))
    }

    /// A scalar's values at many points, in the caller's coordinates.
    pub(crate) fn at_all(&self, points: &[Point]) -> Result<Vec<Complex64>> {
        let mut numbers = vec![0.0; points.len() * self.numbers()];
        self.evaluate(points, &mut numbers)?;
        Ok(numbers.chunks(self.numbers()).map(from_parts).collect())
    }

    /// A scalar's value at a point that is measured from the domain's origin.
    pub(crate) fn at_local(&self, point: &Point) -> Complex64 {
        self.at(&sum(&self.rounding.origin, point))
    }
}

/// From a cell's `given` values, `[node][number]`, to `[number][node]`. They must be finite.
pub fn to_planes(given: &[f64], origin: Point, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
    let nodes = rule.order().pow(cell.dim as u32);
    for (number, plane) in values.chunks_exact_mut(nodes).enumerate() {
        plane.iter_mut().zip(given.chunks_exact(given.len() / nodes)).for_each(|(value, node)| *value = node[number]);
    }
    let Some(place) = values.iter().position(|value| !value.is_finite()) else { return Ok(()) };
    let point = rule.points(origin, *cell).nth(place % nodes).unwrap_or_default();
    Err(Error::Input(format!("the density is {} at {:?}, but must be finite", values[place], &point[..cell.dim])))
}

impl Place for Function<'_> {
    fn placed(self, domain: &Region, _periodic: [bool; 3]) -> Self {
        Self { rounding: Rounding::of(domain), ..self }
    }
}

impl Source for Function<'_> {
    fn components(&self) -> usize {
        self.components
    }

    fn is_complex(&self) -> bool {
        self.complex
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        let (rounding, mut given) = (&self.rounding, vec![0.0; values.len()]);
        self.evaluate(&Vec::from_iter(rule.points(rounding.origin, *cell)), &mut given)?;
        to_planes(&given, rounding.origin, cell, rule, values)?;
        if rounding.is_far() && rounding.can_undo(cell, rule) {
            rounding.undo(cell, rule, values);
        }
        Ok(())
    }

    fn at_points(&self, points: &[Point], values: &mut [f64]) -> Option<Result<()>> {
        Some(self.evaluate(&Vec::from_iter(points.iter().map(|point| sum(&self.rounding.origin, point))), values))
    }

    fn noise(&self, cell: &Region, rule: &GaussRule) -> f64 {
        match self.rounding.is_far() && self.rounding.can_undo(cell, rule) {
            // Sampling reports a failure.
            true => self
                .rounding
                .within(cell, self.numbers(), |point, numbers| self.evaluate(&[point], numbers).unwrap_or_default()),
            false => self.rounding.at_nodes(self, cell, rule),
        }
    }
}
