//! Densities written as formulas.

mod arrays;
mod bound;
mod calls;
mod complex;
mod cut;
mod graph;
mod interval;
mod noise;
mod oriented;
mod parser;
mod search;
mod shape;
mod shift;
mod slopes;
mod surfaces;
mod tape;

use super::boxes::interior;
use super::polynomial::{magnitude, node_coordinates};
use super::{Flaws, Irregularity, Place, Source, Survey, quadrature, survey};
use crate::engine::Formula;
use crate::math::legendre::GaussRule;
use crate::math::{from_parts, function};
use crate::region::{Point, Region, difference, sum};
use crate::{Error, Result};
pub use oriented::Oriented;
pub use parser::MOST_BYTES as MOST_EXPRESSION_BYTES;
pub use shape::Shape;

use bound::Bounds;
use cut::Cut;
use graph::Graph;
use num_complex::Complex64;
use surfaces::{Surfaces, is_switch};
use tape::Tape;

/// A function whose argument spans more of its length scales than this has a singularity in the cell, or all but.
const SINGULAR_SCALES: f64 = 1e7;

/// The length scales that the rules for a cut cell are trusted to see.
const CUT_SCALES: f64 = 24.0;

/// A scalar or vector formula in the coordinates.
pub struct Expression {
    /// Its outputs are `[component][re, im]`.
    tape: Tape,
    /// The point from which the tape's coordinates are measured.
    origin: Point,
    complex: bool,
    name: String,
}

/// The value of a real formula without coordinates, such as `4*pi`.
pub fn constant(text: &str) -> Result<f64> {
    match Expression::parse(text, 0)?.tape.at(&[0.0; 3])[..] {
        [value] if value.is_finite() => Ok(value),
        [value] => Err(Error::Input(format!("`{text:.80}` is {value}, not a finite number"))),
        _ => Err(Error::Input(format!("`{text:.80}` is complex, but a real number goes here"))),
    }
}

impl Expression {
    /// Compiles a scalar formula in the first `dim` coordinates.
    pub fn parse(text: &str, dim: usize) -> Result<Self> {
        Self::parse_vector(&[text], dim)
    }

    /// Compiles one formula for each component. They share their common terms.
    pub fn parse_vector(texts: &[impl AsRef<str>], dim: usize) -> Result<Self> {
        let mut graph = Graph::default();
        let values = texts.iter().map(|text| parser::parse(text.as_ref(), dim, &mut graph));
        let values = values.collect::<Result<Vec<_>>>()?;
        let complex = values.iter().any(|value| value.im.is_some());
        let mut outputs = Vec::new();
        for value in values {
            outputs.push(value.re);
            outputs.extend(complex.then(|| value.imaginary_part(&mut graph)));
        }
        Ok(Self { tape: Tape::new(&graph, &outputs), origin: [0.0; 3], complex, name: "the expression".into() })
    }

    /// Sets what messages call it, such as its key in the case file.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Each component at one point, in the user's coordinates.
    pub fn at(&self, point: &Point) -> Vec<Complex64> {
        self.at_local(&difference(point, &self.origin))
    }

    /// The same at a point that is measured as cells are.
    pub fn at_local(&self, point: &Point) -> Vec<Complex64> {
        self.tape.at(point).chunks(1 + usize::from(self.complex)).map(from_parts).collect()
    }

    /// As a device takes it, unless it holds too many values at once.
    pub(crate) fn formula(&self) -> Option<Formula> {
        self.tape.formula()
    }

    /// A bound on [`Source::unseen`] that needs no values.
    pub(crate) fn most_unseen(&self, cell: &Region, rule: &GaussRule) -> f64 {
        search::bound(&mut Bounds::new(&self.tape), cell, rule)
    }

    /// The surfaces along which it jumps or kinks inside a cell, if there are any.
    fn surfaces(&self, cell: &Region) -> Option<Surfaces<'_>> {
        let (mut bounds, inside) = (Bounds::new(&self.tape), interior(cell));
        let hidden = bounds.hidden(&inside, f64::MAX, None);
        bounds.abrupt.retain(|&id| is_switch(self.tape.terms[id]));
        let surfaces =
            (hidden > 0.0 && !bounds.abrupt.is_empty()).then(|| Surfaces::new(&self.tape, &inside, &bounds.abrupt));
        surfaces.filter(|surfaces| !surfaces.all.is_empty())
    }

    fn not_finite(&self, value: f64, point: &Point, dim: usize) -> Error {
        Error::Input(format!(
            "{} is {value} at {:?}; it must be finite throughout the domain, but for single points and lines",
            self.name,
            &sum(&self.origin, point)[..dim]
        ))
    }

    /// A value for a node that lies right on a singular point or line: the mean of two values
    /// beside it, very near for a removable one like sin(r)/r and less so for a pole like 1/r.
    fn beside(&self, cell: &Region, point: &Point, output: usize) -> f64 {
        let mean = |share: f64| {
            let at =
                |share: f64| self.tape.at(&[0, 1, 2].map(|a| point[a] + share * [1.0, 0.73, 0.57][a] * cell.side(a)));
            (at(share)[output] + at(-share)[output]) / 2.0
        };
        let (near, far) = (mean(1e-8), mean(1e-2));
        if near.abs() <= 2.0 * far.abs() || !near.is_finite() { near } else { far }
    }
}

impl Place for Expression {
    fn placed(self, domain: &Region, _periodic: [bool; 3]) -> Self {
        match domain.origin() {
            [0.0, 0.0, 0.0] => self,
            origin => Self { tape: shift::shifted(&self.tape, domain), origin, ..self },
        }
    }
}

impl Source for Expression {
    fn components(&self) -> usize {
        self.tape.outputs.len() / (1 + usize::from(self.complex))
    }

    fn is_complex(&self) -> bool {
        self.complex
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        let nodes = node_coordinates(cell, rule);
        self.tape.on_grid(&nodes, values);
        let [nx, ny, nz] = nodes.each_ref().map(Vec::len);
        for (output, plane) in values.chunks_mut(nx * ny * nz).enumerate() {
            if magnitude(plane).is_finite() {
                continue;
            }
            for (index, value) in plane.iter_mut().enumerate().filter(|(_, value)| !value.is_finite()) {
                let point = [nodes[0][index / nz / ny], nodes[1][index / nz % ny], nodes[2][index % nz]];
                let fault = std::mem::replace(value, self.beside(cell, &point, output));
                if !value.is_finite() {
                    return Err(self.not_finite(fault, &point, cell.dim));
                }
            }
        }
        Ok(())
    }

    fn unseen(&self, cell: &Region, rule: &GaussRule, values: &[f64], negligible: f64) -> f64 {
        search::unseen(&self.tape, cell, rule, values, negligible)
    }

    fn irregularity(&self, cell: &Region) -> Irregularity {
        let mut bounds = Bounds::new(&self.tape);
        if bounds.hidden(cell, SINGULAR_SCALES, None) == 0.0 {
            return Irregularity::None;
        } else if self.surfaces(cell).is_some() {
            return Irregularity::Cut;
        }
        let is_felt = |id| {
            !is_switch(self.tape.terms[id]) && Bounds::new(&self.tape).hidden(cell, SINGULAR_SCALES, Some(id)) > 0.0
        };
        if bounds.abrupt.into_iter().any(is_felt) { Irregularity::Singular } else { Irregularity::None }
    }

    fn project_cut(&self, cell: &Region, rule: &GaussRule, accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        let mut bounds = Bounds::new(&self.tape);
        let whole = bounds.hidden(&interior(cell), CUT_SCALES, None);
        let followed = self.surfaces(cell).and_then(|surfaces| Some((cut::axes(&surfaces, cell)?, surfaces)));
        let Some((axes, surfaces)) = followed else {
            self.sample(cell, rule, values)?;
            let seen = quadrature::spread(values, rule.order().pow(cell.dim as u32));
            let height =
                if whole.is_finite() { whole.max(seen) } else { seen.max(self.unseen(cell, rule, values, accuracy)) };
            return Ok(Flaws { moments: height, height });
        };
        let mut cut = Cut::new(surfaces, cell, axes, rule.order());
        let (moments, error) = cut.moments(accuracy);
        if let Some(point) = cut.fault
            && let Some(output) = self.tape.at(&point).iter().position(|value| !value.is_finite())
            && !self.beside(cell, &point, output).is_finite()
        {
            return Err(self.not_finite(self.tape.at(&point)[output], &point, cell.dim));
        }
        cut.synthesize(&moments, rule, values);
        let height = cut.ranges.iter().map(|[low, high]| high - low).fold(0.0, f64::max);
        // A narrow feature may lie between the rules' nodes. A root of the surface's own level is no such thing.
        let is_narrow = |&&id: &&usize| !is_switch(self.tape.terms[id]) && !self.tape.follows_switch(id);
        let hidden = bounds
            .abrupt
            .iter()
            .filter(is_narrow)
            .map(|&id| Bounds::new(&self.tape).hidden(&interior(cell), CUT_SCALES, Some(id)));
        let hidden = hidden
            .map(|amount| if amount.is_finite() { amount } else { height.max(2.0 * accuracy) })
            .fold(0.0, f64::max);
        Ok(Flaws { moments: error.max(hidden), height })
    }

    fn at_points(&self, points: &[Point], values: &mut [f64]) -> Option<Result<()>> {
        for (point, values) in points.iter().zip(values.chunks_mut(self.tape.outputs.len())) {
            values.copy_from_slice(&self.tape.at(point));
        }
        Some(Ok(()))
    }

    fn as_expression(&self) -> Option<&Expression> {
        Some(self)
    }

    fn finer_than(&self, cell: &Region, scales: f64) -> f64 {
        Bounds::new(&self.tape).hidden(cell, scales, None)
    }

    fn origin(&self) -> Point {
        self.origin
    }

    fn noise(&self, cell: &Region, _rule: &GaussRule) -> f64 {
        noise::noise(&self.tape, cell)
    }

    /// A formula can be sampled on a face alone, unless a node there is singular.
    fn survey(&self, domain: &Region) -> Result<Survey> {
        survey::with_faces(self, domain, |layer, axis, rule| {
            let mut nodes = node_coordinates(layer, rule);
            nodes[axis] = vec![(layer.lower[axis] + layer.upper[axis]) / 2.0];
            let mut values = vec![0.0; self.tape.outputs.len() * nodes.iter().map(Vec::len).product::<usize>()];
            self.tape.on_grid(&nodes, &mut values);
            Some(magnitude(&values)).filter(|size| size.is_finite())
        })
    }
}
