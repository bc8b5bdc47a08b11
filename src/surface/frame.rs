//! Where a boundary lies, and how messages name a place on it.

use crate::region::{Point, Region, sum};
use crate::{Error, Result};

/// The box that a boundary lies in, measured from its origin, and the key that draws it.
#[derive(Clone)]
pub struct Frame {
    pub domain: Region,
    pub origin: Point,
    pub key: &'static str,
}

impl Frame {
    pub fn new(domain: &Region, key: &'static str) -> Self {
        Self { domain: domain.local(), origin: domain.origin(), key }
    }

    /// The widest gap between neighbouring numbers in the box.
    pub fn grain(&self) -> f64 {
        (0..self.domain.dim).map(|axis| self.domain.grain(axis)).fold(0.0, f64::max)
    }

    /// A node as the sums take it. Near zero, two that differ by less than the grain would have a huge field to take back.
    pub fn rounded(&self, anchor: &Point, offset: &Point) -> Point {
        let grain = self.grain();
        sum(anchor, offset).map(|x| (x / grain).round_ties_even() * grain)
    }

    pub fn describe(&self, point: &Point) -> String {
        let domain = self.domain.measured_from(&self.origin.map(|x| -x));
        domain.describe_centre(&Region::at(domain.dim, *point))
    }

    pub(super) fn require_within(&self, point: &Point) -> Result<()> {
        if self.domain.widened(1e-9 * self.domain.size()).contains(point) {
            return Ok(());
        }
        Err(Error::Input(format!(
            "{}: its boundary leaves the box near {}; it must be closed, and lie within domain.lower and domain.upper",
            self.key,
            self.describe(point)
        )))
    }

    pub(super) fn unresolved(&self, point: &Point) -> Error {
        let cause = match self.domain.dim {
            2 => "it has a cusp there, or two parts touch; let them overlap, or leave a gap",
            _ => "it has an edge, a tip or a contact there, and in 3D it must be smooth; round it off, or leave a gap",
        };
        Error::Refused(format!("{}: the boundary cannot be resolved near {}: {cause}", self.key, self.describe(point)))
    }
}
