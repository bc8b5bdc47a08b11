//! −μΔu + ∇p = f, ∇·u = 0: the velocity's symbol is (I/|ξ|² − ξξᵀ/|ξ|⁴)/μ.

use super::{Green, Profile, Term};

pub fn velocity(dim: usize, viscosity: f64) -> Green {
    let factor = 1.0 / viscosity;
    let biharmonic = Term::scalar(Profile::Ramp { rate: 0.0, gap: 0.0 });
    let mut terms = Vec::new();
    for output in 0..dim {
        let diagonal = Term { output, input: output, factor, ..Term::scalar(Profile::FLAT) };
        terms.push(Term { logarithm: factor / 2.0, ..diagonal });
        terms.extend((0..dim).map(|input| Term { output, input, factor, ..biharmonic }.along(output).along(input)));
    }
    Green::new(dim, Green::vector(dim), Green::vector(dim), terms)
}

/// p = −∇·(Laplace's G ∗ f), the field of the dipole density f.
pub fn pressure(dim: usize) -> Green {
    super::laplace::green(dim).dipole()
}
