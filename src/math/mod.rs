//! Polynomial bases, quadrature and small dense algebra.

pub mod dense;
pub mod exponential;
pub mod function;
pub mod gaussian;
pub mod lanes;
pub mod layout;
pub mod legendre;
#[cfg(target_arch = "x86_64")]
mod paired;
pub mod polynomial;
pub mod real;
pub mod simd;
pub mod tensor;
pub mod vector;

/// From a real part and, if there is one, an imaginary part.
pub fn from_parts(parts: &[f64]) -> num_complex::Complex64 {
    num_complex::Complex64::new(parts[0], parts.get(1).copied().unwrap_or_default())
}
