//! A formula in the coordinates of a point on a boundary, and in the normal there.

use super::bound::Bounds;
use super::graph::{Graph, Term};
use super::parser;
use super::tape::Tape;
use crate::Result;
use crate::math::from_parts;
use crate::region::{Point, Region};
use num_complex::Complex64;

/// A normal along which no term is likely to vanish.
const SOME_NORMAL: Point = [0.48, 0.6, 0.64];

/// Its points are in the user's coordinates.
pub struct Oriented {
    tape: Tape,
    /// The same with that normal.
    fixed: Tape,
}

impl Oriented {
    pub fn parse(text: &str, dim: usize) -> Result<Self> {
        let mut graph = Graph::default();
        let value = parser::parse_with(text, (dim, &parser::COORDINATES_AND_NORMAL), &mut graph)?;
        let outputs = Vec::from_iter([Some(value.re), value.im].into_iter().flatten());
        let tape = Tape::new(&graph, &outputs);
        for term in &mut graph.terms {
            if let Term::Coordinate(axis @ 3..) = *term {
                *term = Term::Constant(SOME_NORMAL[axis - 3].to_bits());
            }
        }
        Ok(Self { tape, fixed: Tape::new(&graph, &outputs) })
    }

    pub fn is_complex(&self) -> bool {
        self.tape.outputs.len() > 1
    }

    pub fn at(&self, point: &Point, normal: &Point) -> Complex64 {
        from_parts(&self.tape.at([*point, *normal].as_flattened()))
    }

    /// How much of it in a cell may vary over less than the cell's size divided by `scales`.
    pub fn finer_than(&self, cell: &Region, scales: f64) -> f64 {
        Bounds::new(&self.fixed).hidden(cell, scales, None)
    }
}
