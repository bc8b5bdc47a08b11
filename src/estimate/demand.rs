//! What the tolerance asks of each field.

use crate::kernel::{Field, Green};
use crate::problem::{Problem, Settings};

/// One field, and the error that it may have.
#[derive(Clone, Debug)]
pub struct Demand {
    pub field: Field,
    /// The kernel of the field or, for a gradient, of what is differentiated.
    pub green: Green,
    pub tolerance: f64,
    /// The size of a constant that outweighs the rest of the kernel. It does not reach a gradient.
    constant: f64,
    /// The field's largest magnitude in the box: guessed from above before a solve, and
    /// measured from below after one.
    pub size: f64,
    /// The greatest that this has been.
    pub uncancelled: f64,
}

impl Demand {
    /// One for each of the problem's fields, in their order.
    pub fn all(problem: &Problem, settings: &Settings) -> Vec<Self> {
        let demand = |&field: &Field| {
            let (tolerance, green) = (settings.allowed_error(field), problem.green(field));
            let constant = if field.derivatives() > 0 { 0.0 } else { constant(problem, &green) };
            Self { field, green, tolerance, constant, size: 0.0, uncancelled: 0.0 }
        };
        problem.fields.iter().map(demand).collect()
    }

    /// A Hessian is the gradient of a kernel that is one already.
    pub fn is_gradient(&self) -> bool {
        self.field.derivatives() > 0
    }

    /// About how large the field is for a unit f that varies over `length`.
    pub fn response(&self, length: f64) -> f64 {
        self.green.response(length) / if self.is_gradient() { length } else { 1.0 }
    }

    /// The same for an f with a jump, which varies over every shorter length too.
    pub fn response_below(&self, length: f64) -> f64 {
        (0..20).map(|halvings| self.response(length / 2f64.powi(halvings))).fold(0.0, f64::max)
    }

    /// What that constant adds to the field of a unit f in a box of this size.
    pub fn uniform_response(&self, length: f64) -> f64 {
        self.constant * length.powi(self.green.dim as i32)
    }

    /// An error as a share of what is allowed.
    pub fn excess(&self, error: f64) -> f64 {
        if error == 0.0 { 0.0 } else { error / (self.tolerance * self.size) }
    }
}

/// Where the boundary holds a mean in, it is that mean's response, as far as that exceeds the longest wave's.
fn constant(problem: &Problem, green: &Green) -> f64 {
    let (domain, boundary) = (&problem.domain, problem.boundary());
    if boundary.is_free() {
        return green.clone().without_constant(domain.size()).constant().norm();
    } else if !green.is_screened() || boundary.is_grounded() {
        return 0.0;
    }
    // Along an open axis the mean spreads as far as the screening lets it.
    let spread = |axis: usize| f64::from(boundary.0[axis].is_open()) / green.terms[0].profile.rate().norm().sqrt();
    let volume: f64 = (0..domain.dim).map(|axis| domain.side(axis).max(spread(axis))).product();
    (green.response(f64::INFINITY) - green.response(domain.size())).max(0.0) / volume
}
