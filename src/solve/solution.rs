//! A solved problem. Every function that returns a `Result` is collective and fails on all ranks.

use super::{Forecast, Problem, Report, Settings, WarmCalls};
use crate::kernel::Field;
use crate::machine::Machine;
use crate::region::{Point, Region};
use crate::source::Source;
use crate::{Error, Result};
use serde::Serialize;
use std::ops::Range;

/// A set of targets, known to every rank.
pub trait TargetPoints: Sync {
    fn count(&self) -> usize;
    fn point(&self, index: usize) -> Point;
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Leaf {
    pub region: Region,
    pub level: u32,
    pub rank: usize,
}

/// The values of a field at one point: `[axes...][re, im]`.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldShape {
    /// Empty for a scalar; a derivative's axis comes last.
    pub axes: Vec<usize>,
    pub complex: bool,
}

/// An error, with what was known when it arose.
#[derive(Debug)]
pub struct Refusal {
    pub error: Error,
    pub report: Box<Report>,
}

/// Builds the tree for the source and predicts the memory need; computes no field.
pub fn forecast(_: &Machine, _: &Problem, _: &Settings, _: &dyn Source) -> Result<Forecast> {
    unimplemented!()
}

pub struct Solution<'a>(&'a Machine);

impl<'a> Solution<'a> {
    pub fn compute(
        _: &'a Machine,
        _: &Problem,
        _: &Settings,
        _: &dyn Source,
        _: &[&dyn TargetPoints],
    ) -> std::result::Result<Self, Refusal> {
        unimplemented!()
    }
    pub fn report(&self) -> &Report {
        unimplemented!()
    }
    /// Every rank's leaves, in Morton order.
    pub fn leaves(&self) -> Vec<Leaf> {
        unimplemented!()
    }
    /// This rank's range of `leaves`.
    pub fn own_leaves(&self) -> Range<usize> {
        unimplemented!()
    }
    /// The shape of a field, or of the source for `None`.
    pub fn shape(&self, _: Option<Field>) -> FieldShape {
        unimplemented!()
    }
    /// A field, or the source, on some of `own_leaves`: `[leaf][x][y][z][axes...][re, im]`.
    pub fn at_nodes(&self, _: Option<Field>, _leaves: Range<usize>) -> Vec<f64> {
        unimplemented!()
    }
    /// Each of the problem's fields as `[point][axes...][re, im]`, on every rank. All ranks pass
    /// the same points, and share the work.
    pub fn at_points(&self, _: &[Point]) -> Result<Vec<Vec<f64>>> {
        unimplemented!()
    }
    /// Times warm applications, and then one more for a profile if that is asked for.
    pub fn repeat(&mut self, _repeats: usize, _profile: bool) -> Result<WarmCalls> {
        unimplemented!()
    }
}
