//! A view of the fields on the host.

use super::Plan;
use crate::math::layout::Layout;
use crate::tree::Key;

/// The Legendre coefficients that the last application left.
#[derive(Clone, Copy)]
pub struct Coefficients<'a> {
    pub plan: &'a Plan,
    pub moments: &'a [f64],
    pub parent_moments: &'a [f64],
    /// Of the field of what lies past each box's neighbours.
    pub locals: &'a [f64],
    /// Of u on the own leaves.
    pub totals: &'a [f64],
}

impl<'a> Coefficients<'a> {
    /// The moments of a leaf, a virtual child or a parent, and their layout.
    pub fn moments_of(&self, key: Key) -> (&'a Layout, &'a [f64]) {
        self.plan.moments_in([self.moments, self.parent_moments], key)
    }
}
