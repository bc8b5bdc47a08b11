//! Green's functions. A new equation is one file here.

use serde::{Deserialize, Serialize};

/// The equation whose Green's function is G.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Equation {
    /// −Δu = f.
    Laplace,
    /// (−Δ + λ²)u = f.
    Yukawa {
        /// The screening rate λ > 0.
        lambda: f64,
    },
    /// (−Δ − k²)u = f, with outgoing waves.
    Helmholtz {
        /// The real and imaginary parts of k, both ≥ 0 and not both 0.
        wavenumber: [f64; 2],
    },
    /// (Δ² − bΔ + c)u = f, with b, c > 0 and b² > 4c.
    CahnHilliard {
        /// The coefficient of −Δu.
        b: f64,
        /// The coefficient of u.
        c: f64,
    },
    /// −μΔu + ∇p = f, ∇·u = 0.
    Stokes {
        /// The viscosity μ > 0.
        viscosity: f64,
    },
    /// u = ∇ × (Laplace's G ∗ f).
    BiotSavart,
}

/// A quantity that volx can compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Field {
    /// u, for a scalar equation.
    Potential,
    /// u, for Stokes and Biot–Savart.
    Velocity,
    /// The derivatives of the potential or velocity.
    Gradient,
    /// Stokes's p.
    Pressure,
}
