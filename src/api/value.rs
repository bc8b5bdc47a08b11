//! The types in which callers hold densities and fields.

use num_complex::Complex64;

/// A density or a field at one point: `f64`, [`Complex64`], or arrays of them.
///
/// A vector has one entry for each dimension, so `[f64; 2]` in 2D. A derivative's axis comes last.
pub trait Value: Numbers {}

impl<T: Numbers> Value for T {}

/// A value as real numbers, `[component][re, im]`. No other crate can name it, which seals [`Value`].
pub trait Numbers: Copy + Sync {
    const COMPONENTS: usize;
    const COMPLEX: bool;
    const COUNT: usize = Self::COMPONENTS * if Self::COMPLEX { 2 } else { 1 };

    fn number(&self, index: usize) -> f64;
    fn from_numbers(numbers: &[f64]) -> Self;
}

impl Numbers for f64 {
    const COMPONENTS: usize = 1;
    const COMPLEX: bool = false;

    fn number(&self, _: usize) -> f64 {
        *self
    }

    fn from_numbers(numbers: &[f64]) -> Self {
        numbers[0]
    }
}

impl Numbers for Complex64 {
    const COMPONENTS: usize = 1;
    const COMPLEX: bool = true;

    fn number(&self, index: usize) -> f64 {
        [self.re, self.im][index]
    }

    fn from_numbers(numbers: &[f64]) -> Self {
        Self::new(numbers[0], numbers[1])
    }
}

impl<T: Numbers, const N: usize> Numbers for [T; N] {
    const COMPONENTS: usize = N * T::COMPONENTS;
    const COMPLEX: bool = T::COMPLEX;

    fn number(&self, index: usize) -> f64 {
        self[index / T::COUNT].number(index % T::COUNT)
    }

    fn from_numbers(numbers: &[f64]) -> Self {
        std::array::from_fn(|index| T::from_numbers(&numbers[index * T::COUNT..]))
    }
}
