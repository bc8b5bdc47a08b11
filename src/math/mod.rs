//! Polynomial bases, quadrature and small dense algebra.

pub mod legendre;
