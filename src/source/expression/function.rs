//! The real operations that every expression is made of.

/// A real function of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Square,
    Reciprocal,
    Sqrt,
    Cbrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Abs,
    Sign,
    Floor,
}

impl Unary {
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Negate => -x,
            Self::Square => x * x,
            Self::Reciprocal => 1.0 / x,
            Self::Sqrt => x.sqrt(),
            Self::Cbrt => x.cbrt(),
            Self::Exp => x.exp(),
            Self::Expm1 => x.exp_m1(),
            Self::Log => x.ln(),
            Self::Log1p => x.ln_1p(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
            Self::Asinh => libm::asinh(x),
            Self::Acosh => libm::acosh(x),
            Self::Atanh => libm::atanh(x),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::Abs => x.abs(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Floor => x.floor(),
        }
    }
}

/// A real function of two arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Power,
    Max,
    Atan2,
}

impl Binary {
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Power => a.powf(b),
            // `f64::max` would hide a NaN.
            Self::Max if a > b || a.is_nan() => a,
            Self::Max => b,
            Self::Atan2 => a.atan2(b),
        }
    }
}

/// eˣ without branches or calls, so that a loop over it vectorises; zero where eˣ is subnormal.
/// With x = k ln 2 + r and |r| ≤ ½ ln 2, eˣ is 2ᵏ times a Taylor polynomial in r.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const LEAST: f64 = -708.0;
    /// Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const LN_2_HEAD: f64 = 0.693145751953125;
    const LN_2_TAIL: f64 = 1.4286068203094173e-6;
    const TAYLOR: [f64; 14] = {
        let (mut terms, mut n) = ([1.0; 14], 1);
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let bounded = x.clamp(LEAST, 710.0);
    let rounded = bounded * std::f64::consts::LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = bounded - k * LN_2_HEAD - k * LN_2_TAIL;
    let (r2, c) = (r * r, TAYLOR);
    let r4 = r2 * r2;
    let four = |n: usize| (c[n] + c[n + 1] * r) + (c[n + 2] + c[n + 3] * r) * r2;
    let series = 1.0 + (r + r2 * (four(2) + r4 * (four(6) + r4 * four(10))));
    // 2ᵏ⁻¹, because 2ᵏ overflows a little before eˣ does.
    let half_power = f64::from_bits(rounded.to_bits().wrapping_add(1022) << 52);
    if x < LEAST { 0.0 } else { 2.0 * series * half_power }
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn the_vector_exponential_matches_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let x = random.f64() * 1417.7 - 708.0;
            assert!((exp(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
        }
        assert_eq!([0.0, -800.0, f64::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0]);
        assert_eq!([709.8, f64::INFINITY].map(exp), [f64::INFINITY; 2]);
        assert!(exp(f64::NAN).is_nan());
    }
}
