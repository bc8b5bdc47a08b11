//! Builds real terms, folding constants and sharing equal terms.

use super::function::{Binary, Unary};
pub use super::function::{Id, Term};
use rustc_hash::FxHashMap;

/// Terms in an order in which they can be computed.
#[derive(Default)]
pub struct Graph {
    pub terms: Vec<Term>,
    known: FxHashMap<Term, Id>,
}

impl Graph {
    pub fn insert(&mut self, term: Term) -> Id {
        *self.known.entry(term).or_insert_with(|| {
            self.terms.push(term);
            self.terms.len() - 1
        })
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.insert(Term::Constant(value.to_bits()))
    }

    /// The term's value, if it is a constant.
    pub fn value(&self, id: Id) -> Option<f64> {
        match self.terms[id] {
            Term::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn unary(&mut self, function: Unary, a: Id) -> Id {
        match self.value(a) {
            Some(a) => self.constant(function.apply(a)),
            None => self.insert(Term::Unary(function, a)),
        }
    }

    pub fn binary(&mut self, function: Binary, a: Id, b: Id) -> Id {
        match (function, self.value(a), self.value(b)) {
            (_, Some(a), Some(b)) => self.constant(function.apply(a, b)),
            (Binary::Multiply, Some(1.0), _) => b,
            (Binary::Multiply, _, Some(1.0)) => a,
            // A square has tighter bounds than a product.
            (Binary::Multiply, ..) if a == b => self.unary(Unary::Square, a),
            _ => self.insert(Term::Binary(function, a, b)),
        }
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Add, a, b)
    }

    pub fn subtract(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Subtract, a, b)
    }

    pub fn multiply(&mut self, a: Id, b: Id) -> Id {
        self.binary(Binary::Multiply, a, b)
    }

    pub fn divide(&mut self, a: Id, b: Id) -> Id {
        if let (Some(a), Some(b)) = (self.value(a), self.value(b)) {
            return self.constant(a / b);
        }
        let reciprocal = self.unary(Unary::Reciprocal, b);
        self.multiply(a, reciprocal)
    }

    pub fn scale(&mut self, factor: f64, a: Id) -> Id {
        let factor = self.constant(factor);
        self.multiply(factor, a)
    }

    pub fn min(&mut self, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|id| self.unary(Unary::Negate, id));
        let greatest = self.binary(Binary::Max, a, b);
        self.unary(Unary::Negate, greatest)
    }

    pub fn sum_of_squares(&mut self, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|id| self.unary(Unary::Square, id));
        self.add(a, b)
    }

    pub fn hypot(&mut self, a: Id, b: Id) -> Id {
        let square = self.sum_of_squares(a, b);
        self.unary(Unary::Sqrt, square)
    }

    /// 0 for a < 0, ½ for a = 0 and 1 for a > 0.
    pub fn step(&mut self, a: Id) -> Id {
        let (sign, one) = (self.unary(Unary::Sign, a), self.constant(1.0));
        let twice = self.add(sign, one);
        self.scale(0.5, twice)
    }

    /// 1 where a < b, or where a ≤ b if `or_equal`; else 0.
    pub fn less(&mut self, a: Id, b: Id, or_equal: bool) -> Id {
        let (gap, zero, one) = (self.subtract(b, a), self.constant(0.0), self.constant(1.0));
        let sign = self.unary(Unary::Sign, gap);
        if or_equal {
            let shortfall = self.min(sign, zero);
            self.add(one, shortfall)
        } else {
            self.binary(Binary::Max, sign, zero)
        }
    }
}
