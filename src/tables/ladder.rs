//! Exact maps between a box's coefficients and its children's, which are the mirror images of the
//! uppermost one.

use crate::engine::Table;
use crate::math::layout::{Layout, Mode};
use crate::math::legendre::restriction;

/// Restricts a polynomial to the children.
pub fn split(layout: &Layout) -> Table {
    let restrict = restrict(layout);
    Table::build(layout.dim, vec![(1 << layout.dim) - 1], (layout.classes, layout.classes), |_| &restrict)
}

/// Projects the children's polynomials onto the parent's.
pub fn merge(layout: &Layout) -> Table {
    let (restrict, share) = (restrict(layout), 0.5f64.powi(layout.dim as i32));
    let project = |parent, child| share * restrict(child, parent);
    Table::build(layout.dim, vec![(1 << layout.dim) - 1], (layout.classes, layout.classes), |_| project)
}

/// From the slots of a child's mode and a parent's, the share of the one in the other.
fn restrict(layout: &Layout) -> impl Fn(usize, usize) -> f64 + Sync {
    let (order, upper_half) = (layout.order, restriction(layout.order, 0.5, 0.5));
    let mut modes = vec![Mode::default(); layout.stride()];
    layout.modes.iter().for_each(|mode| modes[mode.slot] = *mode);
    move |child, parent| {
        let (child, parent) = (&modes[child], &modes[parent]);
        let along = |axis: usize| upper_half[child.powers[axis] * order + parent.powers[axis]];
        if child.component == parent.component { along(0) * along(1) * along(2) } else { 0.0 }
    }
}
