//! Densities: whatever can give values at the nodes of a box.

mod array;
mod bodies;
mod boxes;
mod expression;
mod function;
mod gaussians;
mod grid;
mod piecewise;
mod polynomial;
mod prisms;
pub mod quadrature;
mod recent;
pub mod rounding;
pub mod separable;
mod sum;
mod survey;
#[cfg(test)]
mod tests;

pub use array::{Array, ArrayHeader, InMemory};
pub use bodies::{Bodies, Shapes, thickened};
pub use boxes::{BoxTree, coincide, hull, interior};
pub use expression::{Expression, MOST_EXPRESSION_BYTES, Oriented, Shape, constant};
pub use function::{Function, to_planes};
pub use gaussians::{Gaussian, Gaussians};
pub use grid::{Axis as GridAxis, AxisOrder, Grid, GridOptions, Interpolation, Polynomial, Sampling};
pub use piecewise::Piecewise;
pub use polynomial::{CellPolynomial, magnitude};
pub use prisms::Prisms;
pub use quadrature::Flaws;
pub use sum::Sum;
pub use survey::{Survey, by_sampling as survey_by_sampling};

use crate::Result;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region};

/// What is known to keep the nodes of a cell from integrating f.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Irregularity {
    #[default]
    None,
    /// A pole, a cusp or a branch point, inside or on the boundary.
    Singular,
    /// A jump or a kink along a surface inside.
    Cut,
}

/// A density f. Its methods are called from many threads, for the boxes of one rank only, and
/// their answers depend on their arguments alone. Every box that they take or give is measured
/// from the domain's [origin](Region::origin).
pub trait Source: Send + Sync {
    /// One for a scalar, else the length of the vector.
    fn components(&self) -> usize;

    /// Whether each component has an imaginary part.
    fn is_complex(&self) -> bool;

    /// Writes f at the tensor nodes of `cell` as `[component][re, im][x][y][z]`.
    /// A value that is not finite is an [`Error::Input`](crate::Error::Input).
    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()>;

    /// How far f may lie, somewhere in `cell`, from the polynomial through `values` because of
    /// features that fall between the nodes. Anything below `negligible` may be reported as zero.
    fn unseen(&self, _cell: &Region, _rule: &GaussRule, _values: &[f64], _negligible: f64) -> f64 {
        0.0
    }

    /// How far the samples of `cell` may be off because the box is far from zero, where coordinates are coarse.
    fn noise(&self, _cell: &Region, _rule: &GaussRule) -> f64 {
        0.0
    }

    /// Whether `sample` gives the exact L2 projection of f, whose moments are free of aliasing.
    fn is_projected(&self) -> bool {
        false
    }

    /// The same for one cell.
    fn has_exact_moments(&self, _cell: &Region) -> bool {
        self.is_projected()
    }

    fn irregularity(&self, _cell: &Region) -> Irregularity {
        Irregularity::None
    }

    /// As `sample`, but it gives the L2 projection, whose low moments should be within `accuracy` unless that is zero.
    fn integrate(&self, cell: &Region, rule: &GaussRule, accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        if self.is_projected() {
            return self
                .sample(cell, rule, values)
                .map(|()| Flaws { moments: 0.0, height: self.unseen(cell, rule, values, 0.0) });
        }
        quadrature::integrate(self, cell, rule, accuracy, values)
    }

    /// One try at that for a cell that is [cut](Irregularity::Cut). The caller splits the cell if it falls short.
    fn project_cut(&self, cell: &Region, rule: &GaussRule, _accuracy: f64, values: &mut [f64]) -> Result<Flaws> {
        self.sample(cell, rule, values)?;
        let height = quadrature::spread(values, rule.order().pow(cell.dim as u32));
        Ok(Flaws { moments: height, height })
    }

    /// The point from which its cells are measured, for messages.
    fn origin(&self) -> Point {
        [0.0; 3]
    }

    /// The shape of a grid that tiles the domain, if f is constant in each of its voxels.
    fn voxels(&self) -> Option<[usize; 3]> {
        None
    }

    /// The only leaves on which f is known, in Morton order, and their order of nodes.
    fn fixed_leaves(&self) -> Option<(&[Region], usize)> {
        None
    }

    /// The values on a tree that are behind f.
    fn tabulated(&self) -> Option<&Piecewise> {
        None
    }

    /// The shape of the grid of data behind f. Sampling a cell reads all the data inside it, so
    /// ranks that start from small cells each read only their own part.
    fn samples(&self) -> Option<[usize; 3]> {
        None
    }

    /// The grid, or the Gaussians, that f is. Their fields can be had without a tree.
    fn as_grid(&self) -> Option<&Grid> {
        None
    }

    fn as_gaussians(&self) -> Option<&Gaussians> {
        None
    }

    /// Writes f at any points as `[point][component][re, im]`, unless it is known in boxes alone.
    fn at_points(&self, _points: &[Point], _values: &mut [f64]) -> Option<Result<()>> {
        None
    }

    /// The formula that f is. It may be asked for values where the user has not meant it to hold.
    fn as_expression(&self) -> Option<&Expression> {
        None
    }

    /// How much of f in a cell may vary over less than the cell's size divided by `scales`, as far as that is known.
    fn finer_than(&self, _cell: &Region, _scales: f64) -> f64 {
        0.0
    }

    /// Looks over the whole density. One rank alone should call this.
    fn survey(&self, domain: &Region) -> Result<Survey> {
        survey::by_sampling(self, domain)
    }
}

/// A density as the user gives it, which must be put in its box once before it is sampled.
pub trait Place: Source {
    /// The same density, measured from the domain's [origin](Region::origin), and repeated along some axes.
    fn placed(self, domain: &Region, periodic: [bool; 3]) -> Self;
}
