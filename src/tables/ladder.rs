//! Exact maps between a box's coefficients and its children's.

use crate::engine::Table;
use crate::math::layout::{Layout, Mode};
use crate::math::legendre::restriction;
use std::sync::Arc;

/// The children are the mirror images of the uppermost one.
pub struct Ladder {
    /// Restricts a polynomial to the children.
    pub split: Arc<Table>,
    /// Projects the children's polynomials onto the parent's.
    pub merge: Arc<Table>,
}

impl Ladder {
    pub fn new(layout: &Layout) -> Self {
        let (dim, order) = (layout.dim, layout.order);
        let upper_half = restriction(order, 0.5, 0.5);
        let mut modes: Vec<Option<&Mode>> = vec![None; layout.stride()];
        layout.modes.iter().for_each(|mode| modes[mode.slot] = Some(mode));
        let restrict = |child: usize, parent: usize| match (modes[child], modes[parent]) {
            (Some(child), Some(parent)) if child.component == parent.component => {
                (0..dim).map(|axis| upper_half[child.powers[axis] * order + parent.powers[axis]]).product()
            }
            _ => 0.0,
        };
        let (corner, classes, share) = ((1 << dim) - 1, (layout.classes, layout.classes), 0.5f64.powi(dim as i32));
        Self {
            split: Arc::new(Table::build(dim, vec![corner], classes, |_| restrict)),
            merge: Arc::new(Table::build(dim, vec![corner], classes, |_| {
                |parent, child| share * restrict(child, parent)
            })),
        }
    }
}
