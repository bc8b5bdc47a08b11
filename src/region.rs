//! Axis-aligned boxes in two or three dimensions.

use serde::{Deserialize, Serialize};

/// A position. In 2D the last coordinate is zero.
pub type Point = [f64; 3];

/// An axis-aligned box. In 2D the last coordinates are zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// The number of dimensions: 2 or 3.
    pub dim: usize,
    /// The corner with the least coordinates.
    pub lower: Point,
    /// The corner with the greatest coordinates.
    pub upper: Point,
}

impl Region {
    /// The length along one axis.
    pub fn side(&self, axis: usize) -> f64 {
        self.upper[axis] - self.lower[axis]
    }

    /// The volume, or the area in 2D.
    pub fn volume(&self) -> f64 {
        (0..self.dim).map(|axis| self.side(axis)).product()
    }

    /// Whether the point is inside or on the boundary.
    pub fn contains(&self, point: &Point) -> bool {
        (0..self.dim).all(|axis| (self.lower[axis]..=self.upper[axis]).contains(&point[axis]))
    }

    /// The longest side.
    pub(crate) fn size(&self) -> f64 {
        (0..self.dim).map(|axis| self.side(axis)).fold(0.0, f64::max)
    }
}
