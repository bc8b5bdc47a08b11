//! The Green's function of −Δ + rate between a target and a line of points.

use crate::kernel::{Equation, Function, Radial};
use crate::math::exponential::exp;
use crate::math::lanes::{LANES, Lanes};
use crate::sums::logarithm;
use num_complex::Complex64;
use std::f64::consts::PI;

/// gₙ = (r⁻¹ d/dr)ⁿ G for n up to two, so that ∇G = g₁·(x − y).
pub type Radials = [Lanes; 3];

pub struct Kernel {
    pub equation: Equation,
    pub rate: Complex64,
    /// One if it is real, and else two.
    pub parts: usize,
    dim: usize,
    /// For a kernel without a quick closed form.
    table: Option<Radial>,
}

impl Kernel {
    /// For `Laplace`, `Yukawa` or `Helmholtz`.
    pub fn new(equation: Equation, dim: usize) -> Self {
        let green = equation.green(dim);
        let (term, parts) = (green.terms[0], 1 + usize::from(green.is_complex()));
        let of_part = |&part| (0..3).map(move |order| Function { term, order, part });
        let functions =
            [crate::kernel::Part::Real, crate::kernel::Part::Imaginary][..parts].iter().flat_map(of_part).collect();
        let table = (equation != Equation::Laplace && (dim == 2 || parts > 1))
            .then(|| Radial::new(&green, functions, 0.0, true, 1e-15));
        Self { equation, rate: term.profile.rate(), parts, dim, table }
    }

    pub fn is_laplace(&self) -> bool {
        self.equation == Equation::Laplace
    }

    /// The real parts, and the imaginary ones. They vanish at no distance. Only `with_value` is G itself sure to be set.
    #[inline(always)]
    pub fn at(&self, offsets: &[Lanes; 3], with_value: bool) -> [Radials; 2] {
        let (squares, zeros) = (dot(offsets, offsets), Radials::default());
        if let Some(table) = &self.table {
            return tabulated(table, &squares);
        } else if self.dim == 2 {
            let value = if with_value { logarithm(&squares, 0) } else { Lanes::default() };
            return [[value, logarithm(&squares, 1), logarithm(&squares, 2)], zeros];
        }
        let inverse = squares.map(
            #[inline(always)]
            |square| if square > 0.0 { square.recip() } else { 0.0 },
        );
        let root = inverse.map(f64::sqrt);
        if self.is_laplace() {
            let value = root * (0.25 / PI);
            return [[value, value * inverse * -1.0, value * inverse * inverse * 3.0], zeros];
        }
        let exponent = squares * root * -self.rate.re.sqrt();
        let (value, rise) = (exponent.map(exp) * root * (0.25 / PI), exponent - 1.0);
        [[value, value * inverse * rise, value * inverse * inverse * (exponent * exponent - rise * 3.0)], zeros]
    }
}

#[inline(never)]
fn tabulated(table: &Radial, squares: &Lanes) -> [Radials; 2] {
    let mut all = [Radials::default(); 2];
    let numbers: &mut [f64] = bytemuck::cast_slice_mut(all.as_flattened_mut());
    for (lane, &square) in squares.0.iter().enumerate() {
        table.evaluate(square, &mut numbers[lane..], LANES);
        table.add_waves(square, &mut numbers[lane..], LANES);
    }
    all
}

#[inline(always)]
pub fn dot<T: Copy + Into<Lanes>>(a: &[Lanes; 3], b: &[T; 3]) -> Lanes {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
