//! The offsets of the far tables, grouped by the swaps of axes that carry one table into another.

use crate::kernel::Green;

/// An offset with no negative component, and the others that its table serves.
pub struct Orbit {
    pub offset: [usize; 3],
    /// For each of those, the axis of `offset` that each of its axes stands for.
    pub swaps: Vec<[usize; 3]>,
    /// The table is negligible from this total degree on.
    pub order: usize,
}

const SWAPS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]];

impl Orbit {
    /// Every offset whose longest component is 2 or 3. Only a scalar kernel has swaps.
    pub fn all(green: &Green, sides: [f64; 3]) -> Vec<Self> {
        let is_scalar = green.inputs == [0] && green.outputs == [0];
        let swaps = &SWAPS[..if is_scalar { SWAPS.len() } else { 1 }];
        let (mut orbits, mut seen) = (Vec::new(), Vec::new());
        for offset in (0..1 << (2 * green.dim)).map(|code: usize| [code & 3, code >> 2 & 3, code >> 4]) {
            let mut orbit = Self { offset, swaps: Vec::new(), order: 0 };
            for &axes in swaps.iter().filter(|axes| axes.map(|axis| sides[axis]) == sides) {
                if offset.iter().any(|&steps| steps >= 2) && !seen.contains(&orbit.image(axes)) {
                    seen.push(orbit.image(axes));
                    orbit.swaps.push(axes);
                }
            }
            orbits.extend((!orbit.swaps.is_empty()).then_some(orbit));
        }
        orbits
    }

    pub fn image(&self, axes: [usize; 3]) -> [usize; 3] {
        axes.map(|axis| self.offset[axis])
    }

    pub fn is_nearest(&self) -> bool {
        !self.offset.contains(&3)
    }
}
