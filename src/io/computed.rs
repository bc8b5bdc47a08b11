//! A solved problem of any kind, as the result's writer and the bindings see it.

use crate::Result;
use crate::adapt::{Leaves, Report, Solution};
use crate::answer::Answer;
use crate::curved::{self, BoundaryArray};
use crate::estimate::TARGETS_AT_ONCE;
use crate::media::InMedium;
use crate::operator::FieldShape;
use crate::region::Point;
use crate::scatter::Scattered;
use std::ops::Range;

/// The most doubles of the targets' first field that are evaluated at a time.
const TARGET_DOUBLES: usize = 1 << 24;

/// Each batch of targets goes through all points and prisms again, so those batches are as large as a file's rows.
const TARGETS_OF_PARTS: usize = 1 << 25;

/// A field is known by its place in `names`, and the source or the contrast by `None`.
pub trait Computed: Send {
    fn names(&self) -> Vec<String>;
    fn report(&self) -> &Report;
    fn shape(&self, field: Option<usize>) -> FieldShape;

    /// The solution on a tree of cubes, if that is all there is.
    fn tree(&self) -> Option<&Solution>;

    /// Every rank's leaves, and this rank's range of them.
    fn leaves(&self) -> (Leaves, Range<usize>);

    /// On some of this rank's leaves. It fails on this rank alone.
    fn at_nodes(&self, field: Option<usize>, leaves: Range<usize>) -> Result<Vec<f64>>;

    /// Collective. Some fields at this rank's own points.
    fn at_points(&mut self, fields: Range<usize>, points: &[Point]) -> Result<Vec<Vec<f64>>>;

    /// How many points all ranks together should ask for at a time.
    fn targets_at_once(&self) -> usize;

    /// Collective. The directions of a far-field pattern, and its values.
    fn far_field(&self) -> Result<Option<(&[Point], Vec<f64>)>> {
        Ok(None)
    }

    /// A curved boundary, and the solution on it. Every rank has all of it.
    fn boundary(&self) -> Vec<BoundaryArray> {
        Vec::new()
    }
}

impl Computed for Answer {
    fn names(&self) -> Vec<String> {
        self.problem.fields.iter().map(crate::io::word).collect()
    }

    fn report(&self) -> &Report {
        &self.report
    }

    fn shape(&self, field: Option<usize>) -> FieldShape {
        Answer::shape(self, field.map(|index| self.problem.fields[index]))
    }

    fn tree(&self) -> Option<&Solution> {
        Answer::tree(self)
    }

    fn leaves(&self) -> (Leaves, Range<usize>) {
        Answer::leaves(self)
    }

    fn at_nodes(&self, field: Option<usize>, leaves: Range<usize>) -> Result<Vec<f64>> {
        Answer::at_nodes(self, field.map(|index| self.problem.fields[index]), leaves)
    }

    fn at_points(&mut self, fields: Range<usize>, points: &[Point]) -> Result<Vec<Vec<f64>>> {
        Answer::at_points(self, &self.problem.fields.clone()[fields], points)
    }

    fn targets_at_once(&self) -> usize {
        if self.has_parts() { TARGETS_OF_PARTS } else { TARGETS_AT_ONCE }
    }
}

impl Computed for Scattered {
    fn names(&self) -> Vec<String> {
        self.scattering.fields.iter().map(crate::io::word).collect()
    }

    fn report(&self) -> &Report {
        self.solution.report()
    }

    fn shape(&self, field: Option<usize>) -> FieldShape {
        Scattered::shape(self, field.map(|index| self.scattering.fields[index]))
    }

    fn tree(&self) -> Option<&Solution> {
        Some(&self.solution)
    }

    fn leaves(&self) -> (Leaves, Range<usize>) {
        (self.solution.leaves(), self.solution.own_leaves())
    }

    fn at_nodes(&self, field: Option<usize>, leaves: Range<usize>) -> Result<Vec<f64>> {
        self.numbers_at_nodes(field.map(|index| self.scattering.fields[index]), leaves)
    }

    fn at_points(&mut self, fields: Range<usize>, points: &[Point]) -> Result<Vec<Vec<f64>>> {
        self.numbers_at_points(&self.scattering.fields.clone()[fields], points)
    }

    fn targets_at_once(&self) -> usize {
        let shape = Computed::shape(self, Some(0));
        TARGETS_AT_ONCE.min(TARGET_DOUBLES / (shape.components() * shape.parts()))
    }

    fn far_field(&self) -> Result<Option<(&[Point], Vec<f64>)>> {
        let directions = Some(&self.scattering.directions[..]).filter(|directions| !directions.is_empty());
        directions.map(|directions| Ok((directions, self.pattern(directions)?))).transpose()
    }
}

impl Computed for InMedium {
    fn names(&self) -> Vec<String> {
        self.fields().iter().map(crate::io::word).collect()
    }

    fn report(&self) -> &Report {
        self.solution.report()
    }

    fn shape(&self, field: Option<usize>) -> FieldShape {
        InMedium::shape(self, field.map(|index| self.fields()[index]))
    }

    fn tree(&self) -> Option<&Solution> {
        Some(&self.solution)
    }

    fn leaves(&self) -> (Leaves, Range<usize>) {
        (self.solution.leaves(), self.solution.own_leaves())
    }

    fn at_nodes(&self, field: Option<usize>, leaves: Range<usize>) -> Result<Vec<f64>> {
        InMedium::at_nodes(self, field.map(|index| self.fields()[index]), leaves)
    }

    fn at_points(&mut self, fields: Range<usize>, points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let fields = self.fields()[fields].to_vec();
        InMedium::at_points(self, &fields, points)
    }

    fn targets_at_once(&self) -> usize {
        TARGETS_AT_ONCE
    }
}

impl Computed for curved::Solution {
    fn names(&self) -> Vec<String> {
        self.task.problem.fields.iter().map(crate::io::word).collect()
    }

    fn report(&self) -> &Report {
        &self.report
    }

    fn shape(&self, field: Option<usize>) -> FieldShape {
        Self::shape(self, field.map(|index| self.task.problem.fields[index]))
    }

    fn tree(&self) -> Option<&Solution> {
        None
    }

    fn leaves(&self) -> (Leaves, Range<usize>) {
        Self::leaves(self)
    }

    fn at_nodes(&self, field: Option<usize>, leaves: Range<usize>) -> Result<Vec<f64>> {
        Self::at_nodes(self, field.map(|index| self.task.problem.fields[index]), leaves)
    }

    fn at_points(&mut self, fields: Range<usize>, points: &[Point]) -> Result<Vec<Vec<f64>>> {
        Self::at_points(self, &self.task.problem.fields.clone()[fields], points)
    }

    fn targets_at_once(&self) -> usize {
        TARGETS_AT_ONCE
    }

    fn boundary(&self) -> Vec<BoundaryArray> {
        Self::boundary(self)
    }
}
