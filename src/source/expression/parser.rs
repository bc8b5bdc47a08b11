//! From text to terms, by recursive descent.
//!
//! ```text
//! comparison = sum [("<" | "<=" | ">" | ">=") sum]
//! sum        = product {("+" | "-") product}
//! product    = signed {("*" | "/") signed}
//! signed     = ("+" | "-") signed | atom [("^" | "**") signed]
//! atom       = number | name | name "(" comparison {"," comparison} ")" | "(" comparison ")"
//! ```

use super::calls::call;
use super::complex::Value;
use super::graph::{Graph, Term};
use crate::{Error, Result};
use std::f64::consts::{E, PI};

pub const MOST_BYTES: usize = 100_000;
const MOST_DEPTH: usize = 200;
/// The characters shown on each side of a fault.
const CONTEXT: usize = 36;

pub const COORDINATES_AND_NORMAL: [&str; 6] = ["x", "y", "z", "nx", "ny", "nz"];

/// Adds the text's terms to `graph`. It may use the first `dim` coordinates.
pub fn parse(text: &str, dim: usize, graph: &mut Graph) -> Result<Value> {
    parse_with(text, (dim, &COORDINATES_AND_NORMAL[..3]), graph)
}

/// The same with other `variables`, in threes.
pub fn parse_with(text: &str, (dim, variables): (usize, &[&str]), graph: &mut Graph) -> Result<Value> {
    if text.len() > MOST_BYTES {
        return Err(Error::Input(format!(
            "the expression is {} bytes long, and the limit is {MOST_BYTES}; \
             for a sum of many Gaussians use `gaussians`",
            text.len()
        )));
    }
    let mut parser = Parser { text, position: 0, depth: 0, dim, variables, graph };
    let value = parser.comparison()?;
    if parser.rest().is_empty() { Ok(value) } else { Err(parser.unexpected("an operator")) }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    depth: usize,
    dim: usize,
    variables: &'a [&'a str],
    graph: &'a mut Graph,
}

impl<'a> Parser<'a> {
    /// Skips white space, and returns the text after it.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.position..].trim_start();
        self.position = self.text.len() - rest.len();
        rest
    }

    fn take(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.position += if found { symbol.len() } else { 0 };
        found
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.position..];
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn comparison(&mut self) -> Result<Value> {
        let left = self.sum()?;
        let position = self.position;
        let Some(symbol) = ["<=", ">=", "<", ">"].into_iter().find(|symbol| self.take(symbol)) else {
            return Ok(left);
        };
        let right = self.sum()?;
        if left.im.is_some() || right.im.is_some() {
            return Err(self.fault(position, "complex values cannot be compared"));
        }
        if self.rest().starts_with(['<', '>']) {
            return Err(self.fault(self.position, "write a range as (a < x)*(x < b)"));
        }
        let (small, great) = if symbol.starts_with('<') { (left, right) } else { (right, left) };
        Ok(Value::real(self.graph.less(small.re, great.re, symbol.ends_with('='))))
    }

    fn sum(&mut self) -> Result<Value> {
        let mut value = self.product()?;
        loop {
            if self.take("+") {
                value = value.add(self.product()?, self.graph);
            } else if self.take("-") {
                value = value.subtract(self.product()?, self.graph);
            } else {
                return Ok(value);
            }
        }
    }

    fn product(&mut self) -> Result<Value> {
        let mut value = self.signed()?;
        loop {
            if self.take("*") {
                value = value.multiply(self.signed()?, self.graph);
            } else if self.take("/") {
                value = value.divide(self.signed()?, self.graph);
            } else {
                return Ok(value);
            }
        }
    }

    fn signed(&mut self) -> Result<Value> {
        if self.depth == MOST_DEPTH {
            let cause = format!("the expression nests deeper than the limit of {MOST_DEPTH}");
            return Err(self.fault(self.position, &cause));
        }
        self.depth += 1;
        let value = if self.take("-") {
            self.signed()?.negate(self.graph)
        } else if self.take("+") {
            self.signed()?
        } else {
            let base = self.atom()?;
            let raised = self.take("^") || self.take("**");
            if raised { base.power(self.signed()?, self.graph) } else { base }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn atom(&mut self) -> Result<Value> {
        if self.take("(") {
            let value = self.comparison()?;
            return self.close(value);
        }
        match self.rest().chars().next() {
            Some('0'..='9' | '.') => self.number(),
            Some(first) if first.is_alphabetic() => self.name(),
            _ => Err(self.unexpected("a number, a name or `(`")),
        }
    }

    fn close<T>(&mut self, inside: T) -> Result<T> {
        if self.take(")") { Ok(inside) } else { Err(self.unexpected("an operator or `)`")) }
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.position;
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        if let Some(exponent) = self.text[self.position..].strip_prefix(['e', 'E']) {
            let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
            self.position = self.text.len() - digits.len();
            self.take_while(|c| c.is_ascii_digit());
        }
        let word = &self.text[start..self.position];
        match word.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Value::real(self.graph.constant(number))),
            _ => Err(self.fault(start, &format!("`{word:.40}` is not a finite number"))),
        }
    }

    fn name(&mut self) -> Result<Value> {
        let start = self.position;
        let name = self.take_while(|c| c.is_alphanumeric() || c == '_' || c == '.');
        let axis = self.variables.iter().position(|&letter| letter == name);
        let cause = match (name, axis) {
            ("pi", _) => return Ok(Value::real(self.graph.constant(PI))),
            ("e", _) => return Ok(Value::real(self.graph.constant(E))),
            ("i", _) => {
                return Ok(Value::complex(self.graph.constant(0.0), self.graph.constant(1.0)));
            }
            (_, Some(axis)) if axis % 3 < self.dim => {
                return Ok(Value::real(self.graph.insert(Term::Coordinate(axis))));
            }
            (_, Some(_)) if self.dim == 0 => format!("a constant cannot depend on `{name}`"),
            (_, Some(_)) => format!("there is no `{name}` in a {}D domain", self.dim),
            _ if self.take("(") => {
                let arguments = self.arguments()?;
                return call(name, &arguments, self.graph).map_err(|why| self.fault(start, &why));
            }
            _ if self.dim == 0 => format!("`{name:.40}` is not a number, `pi`, `e` or a call"),
            _ => format!("`{name:.40}` is not a coordinate, `pi`, `e`, `i` or a call"),
        };
        Err(self.fault(start, &cause))
    }

    fn arguments(&mut self) -> Result<Vec<Value>> {
        let mut arguments = vec![self.comparison()?];
        while self.take(",") {
            arguments.push(self.comparison()?);
        }
        self.close(arguments)
    }

    fn unexpected(&mut self, wanted: &str) -> Error {
        let found = match self.rest().chars().next() {
            None => "the end".into(),
            Some(c) if c.is_ascii_alphanumeric() || c == '(' => {
                format!("`{c}` (a product needs a `*`)")
            }
            Some(c) if c.is_ascii_graphic() => format!("`{c}`"),
            Some(c) => format!("the character {c:?} (U+{:04X})", u32::from(c)),
        };
        self.fault(self.position, &format!("expected {wanted} but found {found}"))
    }

    /// The cause, and the text round the byte `position` with a mark under it.
    fn fault(&self, position: usize, cause: &str) -> Error {
        let column = self.text[..position].chars().count();
        let first = column.saturating_sub(CONTEXT);
        let shown = self.text.chars().skip(first).take(column - first + CONTEXT);
        let excerpt: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let indent = " ".repeat(column - first);
        Error::Input(format!("{cause}, at character {}:\n  {excerpt}\n  {indent}^", column + 1))
    }
}
