//! The real operations that every expression is made of. A device's kernel knows them by their order here.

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
    /// The first argument, which rounding has left uncertain by the second.
    Blurred,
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
            Self::Blurred => a,
        }
    }
}

/// A term's place in its list.
pub type Id = usize;

/// One operation on earlier terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// The bits of a number.
    Constant(u64),
    Coordinate(usize),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
}

impl Term {
    /// From the `values` of the terms before it.
    #[inline]
    pub fn value(self, point: &[f64], values: &[f64]) -> f64 {
        match self {
            Self::Constant(bits) => f64::from_bits(bits),
            Self::Coordinate(axis) => point[axis],
            Self::Unary(function, a) => function.apply(values[a]),
            Self::Binary(function, a, b) => function.apply(values[a], values[b]),
        }
    }

    /// With other numbers for its operands.
    pub fn renumbered(self, new: impl Fn(Id) -> Id) -> Self {
        match self {
            Self::Unary(function, a) => Self::Unary(function, new(a)),
            Self::Binary(function, a, b) => Self::Binary(function, new(a), new(b)),
            leaf => leaf,
        }
    }

    pub fn operands(self) -> impl Iterator<Item = Id> {
        let operands = match self {
            Self::Constant(_) | Self::Coordinate(_) => [None, None],
            Self::Unary(_, a) => [Some(a), None],
            Self::Binary(_, a, b) => [Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }
}
