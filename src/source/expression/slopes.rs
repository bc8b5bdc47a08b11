//! Ranges of terms and of their gradients over a box. A jump counts as flat.

use super::function::{Binary, Unary};
use super::graph::{Id, Term};
use super::interval::Interval;
use super::tape::Tape;
use crate::region::Region;
use std::f64::consts::FRAC_2_SQRT_PI;

#[derive(Clone, Copy)]
pub struct Sloped {
    pub range: Interval,
    pub slopes: [Interval; 3],
}

impl Sloped {
    pub fn constant(value: f64) -> Self {
        Self { range: Interval::point(value), slopes: [Interval::point(0.0); 3] }
    }

    pub fn is_flat_along(&self, axis: usize) -> bool {
        self.slopes[axis].magnitude() == 0.0
    }

    pub fn is_flat(&self) -> bool {
        (0..3).all(|axis| self.is_flat_along(axis))
    }

    /// For a function with this `range`, whose derivatives by two arguments are these.
    fn chained(range: Interval, [(a, by_a), (b, by_b)]: [(&Self, Interval); 2]) -> Self {
        Self { range, slopes: [0, 1, 2].map(|axis| a.slopes[axis].multiply(by_a).add(b.slopes[axis].multiply(by_b))) }
    }

    pub fn subtract(&self, other: &Self) -> Self {
        let range = self.range.add(other.range.apply(Unary::Negate));
        Self::chained(range, [(self, Interval::point(1.0)), (other, Interval::point(-1.0))])
    }
}

/// Sets those of the terms up to `last`.
pub fn bound(tape: &Tape, region: &Region, last: Id, all: &mut Vec<Sloped>) {
    all.clear();
    for &term in &tape.terms[..=last] {
        all.push(of_term(term, region, all));
    }
}

/// From those of `all` the terms before it.
#[inline]
pub fn of_term(term: Term, region: &Region, all: &[Sloped]) -> Sloped {
    match term {
        Term::Constant(bits) => Sloped::constant(f64::from_bits(bits)),
        Term::Coordinate(axis) => Sloped {
            range: Interval::new(region.lower[axis], region.upper[axis]),
            slopes: [0, 1, 2].map(|other| Interval::point(f64::from(other == axis))),
        },
        Term::Unary(function, a) => {
            let slope = derivative(function, all[a].range);
            Sloped { range: all[a].range.apply(function), slopes: all[a].slopes.map(|own| own.multiply(slope)) }
        }
        Term::Binary(function, a, b) => binary(function, &all[a], &all[b]),
    }
}

fn derivative(function: Unary, x: Interval) -> Interval {
    use Unary::*;
    let (times, plus) = (
        |factor: f64, a: Interval| a.multiply(Interval::point(factor)),
        |a: Interval, term: f64| a.add(Interval::point(term)),
    );
    let inside = || plus(x.apply(Square).apply(Negate), 1.0);
    match function {
        Negate => Interval::point(-1.0),
        Square => times(2.0, x),
        Reciprocal => x.apply(Square).apply(Reciprocal).apply(Negate),
        Sqrt => times(0.5, x.apply(Sqrt).apply(Reciprocal)),
        Cbrt => times(1.0 / 3.0, x.apply(Cbrt).apply(Square).apply(Reciprocal)),
        Exp | Expm1 => x.apply(Exp),
        Log => x.apply(Reciprocal),
        Log1p => plus(x, 1.0).apply(Reciprocal),
        Sin => x.apply(Cos),
        Cos => x.apply(Sin).apply(Negate),
        Tan => plus(x.apply(Tan).apply(Square), 1.0),
        Asin => inside().apply(Sqrt).apply(Reciprocal),
        Acos => derivative(Asin, x).apply(Negate),
        Atan => plus(x.apply(Square), 1.0).apply(Reciprocal),
        Sinh => x.apply(Cosh),
        Cosh => x.apply(Sinh),
        Tanh => x.apply(Cosh).apply(Square).apply(Reciprocal),
        Asinh => derivative(Atan, x).apply(Sqrt),
        Acosh => inside().apply(Negate).apply(Sqrt).apply(Reciprocal),
        Atanh => inside().apply(Reciprocal),
        Erf => times(FRAC_2_SQRT_PI, x.apply(Square).apply(Negate).apply(Exp)),
        Erfc => derivative(Erf, x).apply(Negate),
        Abs => Interval::new(if x.low >= 0.0 { 1.0 } else { -1.0 }, if x.high > 0.0 { 1.0 } else { -1.0 }),
        Sign | Floor => Interval::point(0.0),
    }
}

fn binary(function: Binary, a: &Sloped, b: &Sloped) -> Sloped {
    let one = Interval::point(1.0);
    match function {
        Binary::Add => Sloped::chained(a.range.add(b.range), [(a, one), (b, one)]),
        Binary::Subtract => a.subtract(b),
        Binary::Multiply => Sloped::chained(a.range.multiply(b.range), [(a, b.range), (b, a.range)]),
        Binary::Blurred => *a,
        Binary::Max if a.range.low >= b.range.high => *a,
        Binary::Max if b.range.low >= a.range.high => *b,
        Binary::Max => {
            Sloped { range: a.range.max(b.range), slopes: [0, 1, 2].map(|axis| a.slopes[axis].hull(b.slopes[axis])) }
        }
        Binary::Power => {
            let range = a.range.power(b.range);
            let by_base = b.range.multiply(a.range.power(b.range.add(Interval::point(-1.0))));
            Sloped::chained(range, [(a, by_base), (b, range.multiply(a.range.apply(Unary::Log)))])
        }
        Binary::Atan2 => {
            let inverse = a.range.apply(Unary::Square).add(b.range.apply(Unary::Square)).apply(Unary::Reciprocal);
            let by_second = a.range.multiply(inverse).apply(Unary::Negate);
            Sloped::chained(a.range.atan2(b.range), [(a, b.range.multiply(inverse)), (b, by_second)])
        }
    }
}
