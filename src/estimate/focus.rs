//! Where the targets are. What a leaf's polynomial lacks of the source has no low moments, so its field dies away
//! within about a leaf's size, and a leaf that is far from all targets need not resolve the source.

use crate::problem::{Problem, TargetPoints};
use crate::region::{Point, Region, difference};
use crate::source::{BoxTree, hull};
use crate::tree::stencil;
use std::sync::OnceLock;

/// A larger set of targets counts by the hulls of runs of its points.
const MOST_BOXES: usize = 1 << 18;

/// A larger one still is a grid, whose first and last points span it.
const MOST_SCANNED: usize = 1 << 25;

pub struct Focus<'a> {
    problem: Problem,
    targets: &'a [&'a dyn TargetPoints],
    finder: OnceLock<BoxTree>,
}

impl<'a> Focus<'a> {
    pub fn new(problem: &Problem, targets: &'a [&'a dyn TargetPoints]) -> Self {
        Self { problem: problem.clone(), targets, finder: OnceLock::new() }
    }

    /// A target's place, as cells are measured.
    fn place(&self, point: Point) -> Region {
        let (domain, local) = (&self.problem.domain, self.problem.domain.local());
        let (periodic, plain) = (self.problem.boundary().periodic_axes(), difference(&point, &domain.origin()));
        let point = std::array::from_fn(|axis| match axis < domain.dim && periodic[axis] {
            true => local.lower[axis] + domain.wrap(axis, point[axis]),
            false => plain[axis],
        });
        Region::at(domain.dim, point)
    }

    fn find(&self) -> BoxTree {
        let mut boxes = Vec::new();
        for set in self.targets {
            let (count, place) = (set.count(), |index| self.place(set.point(index)));
            let run = count.div_ceil(MOST_BOXES).max(1);
            match count > MOST_SCANNED {
                true if !self.problem.boundary().is_free() => boxes.push(self.problem.domain.local()),
                true => boxes.push(hull(place(0), place(count - 1))),
                false => boxes.extend(
                    (0..count).step_by(run).filter_map(|first| (first..count.min(first + run)).map(place).reduce(hull)),
                ),
            }
        }
        BoxTree::new(boxes.into_iter())
    }

    /// The distance from a cell to the nearest target, in the cell's sides.
    pub fn gap(&self, cell: &Region) -> f64 {
        let (finder, domain) = (self.finder.get_or_init(|| self.find()), &self.problem.domain);
        let periodic = self.problem.boundary().periodic_axes();
        let mut images = if periodic.contains(&true) { stencil(domain.dim) } else { vec![[0; 3]] };
        // An image in a wall is never the nearest.
        images.retain(|image| (0..3).all(|axis| periodic[axis] || image[axis] == 0));
        let distance = |image: [i64; 3]| {
            finder.distance(&cell.measured_from(&[0, 1, 2].map(|axis| image[axis] as f64 * domain.side(axis))))
        };
        images.into_iter().map(distance).fold(f64::INFINITY, f64::min) / cell.size()
    }
}

/// The share of a leaf's local error that reaches across a `gap`. The kernel's Legendre series on the leaf falls by
/// y + √(1 + y²) with each total degree, where y is √2 times the gap.
pub fn reaching(gap: f64, order: usize) -> f64 {
    let y = 2f64.sqrt() * gap;
    (order as f64 * (y + y.hypot(1.0)).powi(-(order as i32))).min(1.0)
}
