//! The offsets of the tables, grouped by the swaps of axes that carry one table into another.

use crate::kernel::{Green, Term};
use crate::math::layout::swapped_component;

/// An offset with no negative component, and the others that its table serves.
#[derive(Clone)]
pub struct Orbit {
    pub offset: [usize; 3],
    /// For each of those, the axis of `offset` that each of its axes stands for, and its table's sign.
    pub swaps: Vec<([usize; 3], f64)>,
    /// The table is negligible from this total degree on.
    pub order: usize,
}

const SWAPS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]];

/// The sign by which a swap of axes multiplies the kernel, if that is all it does.
fn symmetry(green: &Green, axes: [usize; 3]) -> Option<f64> {
    let image = |term: &Term, sign: f64| {
        let (output, input) = (
            swapped_component(&green.outputs, term.output, axes)?,
            swapped_component(&green.inputs, term.input, axes)?,
        );
        Some(Term {
            output,
            input,
            factor: sign * term.factor,
            derivative: axes.map(|axis| term.derivative[axis]),
            ..*term
        })
    };
    let holds = |&sign: &f64| {
        green.terms.iter().all(|term| image(term, sign).is_some_and(|image| green.terms.contains(&image)))
    };
    [1.0, -1.0].into_iter().find(holds)
}

impl Orbit {
    /// The orbits of some offsets.
    pub fn among(green: &Green, sides: [f64; 3], offsets: impl Iterator<Item = [usize; 3]>) -> Vec<Self> {
        let swaps = SWAPS.into_iter().filter(|axes| axes.map(|axis| sides[axis]) == sides);
        let swaps: Vec<_> = swaps.filter_map(|axes| Some((axes, symmetry(green, axes)?))).collect();
        let (mut orbits, mut seen) = (Vec::new(), Vec::new());
        for offset in offsets {
            let mut orbit = Self { offset, swaps: Vec::new(), order: 0 };
            for &(axes, sign) in &swaps {
                if !seen.contains(&orbit.image(axes)) {
                    seen.push(orbit.image(axes));
                    orbit.swaps.push((axes, sign));
                }
            }
            orbits.extend((!orbit.swaps.is_empty()).then_some(orbit));
        }
        orbits
    }

    /// The orbits of the offsets to a box's neighbours.
    pub fn of_neighbours(green: &Green, sides: [f64; 3]) -> Vec<Self> {
        Self::among(green, sides, (1..1 << green.dim).map(|moves| [moves & 1, moves >> 1 & 1, moves >> 2]))
    }

    /// The swaps that any of some orbits have.
    pub fn distinct_swaps(orbits: &[Self]) -> Vec<([usize; 3], f64)> {
        let swaps = || orbits.iter().flat_map(|orbit| &orbit.swaps);
        SWAPS.iter().filter_map(|axes| swaps().find(|swap| swap.0 == *axes).copied()).collect()
    }

    pub fn image(&self, axes: [usize; 3]) -> [usize; 3] {
        axes.map(|axis| self.offset[axis])
    }

    pub fn is_nearest(&self) -> bool {
        !self.offset.contains(&3)
    }
}
