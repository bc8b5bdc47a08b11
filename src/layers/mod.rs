//! Layer potentials on a boundary: S[σ] = ∫ G σ dy and D[μ] = ∫ (∂G/∂n_y) μ dy.
//!
//! The multipole method sums the nodes as points. For a target near a patch, that patch's points are taken back and
//! a rule for the target takes their place. Every rank passes and gets whole arrays, and integrates its share of the
//! patches. Every function that takes a machine is collective.

mod close;
mod density;
mod far;
mod field;
mod kernel;
mod line;
mod matrix;
mod near;
mod rule;
#[cfg(test)]
mod tests;

pub use close::{Close, close_to, limits};
pub use density::{Density, series_of};
pub use field::{Field, Wanted, along, evaluate};
pub use kernel::Kernel;
pub use matrix::Matrix;

use crate::region::{Point, difference, sum};
use crate::surface::{Patch, Place, Surface};

/// A point that is measured from an anchor, as patches are.
#[derive(Clone, Copy)]
pub struct Target {
    anchor: Point,
    offset: Point,
    /// Their sum, as the sums take it.
    point: Point,
    /// The patch that it lies on, and where. It then gets the mean of the limits from both sides.
    on: Option<(usize, Place)>,
}

impl Target {
    pub fn at(point: Point) -> Self {
        Self::beside(point, [0.0; 3])
    }

    fn beside(anchor: Point, offset: Point) -> Self {
        Self { anchor, offset, point: sum(&anchor, &offset), on: None }
    }

    pub fn on(surface: &Surface, patch: usize, place: Place) -> Self {
        let own = &surface.patches[patch];
        Self { on: Some((patch, place)), ..Self::beside(own.anchor, own.offset(place)) }
    }

    /// Each lies exactly on its node, so that the sums leave that one out.
    pub fn nodes(surface: &Surface) -> Vec<Self> {
        let places = (0..surface.patches.len())
            .flat_map(|patch| surface.basis.places(surface.dim()).map(move |place| (patch, place)));
        places
            .zip(&surface.nodes)
            .map(|((patch, place), node)| Self { point: node.point, ..Self::on(surface, patch, place) })
            .collect()
    }

    pub fn point(&self) -> Point {
        self.point
    }

    fn seen_from(&self, patch: &Patch) -> Point {
        sum(&difference(&self.anchor, &patch.anchor), &self.offset)
    }
}
