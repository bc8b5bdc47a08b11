//! Polynomial bases, quadrature and small dense algebra.

pub mod gaussian;
pub mod layout;
pub mod legendre;
pub mod polynomial;
pub mod simd;
pub mod tensor;
