//! The functions that users can call by name.

use super::complex::Value;
use super::function::{Binary, Unary};
use super::graph::Graph;
use std::f64::consts::{LOG2_E, LOG10_E};

fn plain_function(name: &str) -> Option<Unary> {
    Some(match name {
        "sqrt" => Unary::Sqrt,
        "cbrt" => Unary::Cbrt,
        "exp" => Unary::Exp,
        "expm1" => Unary::Expm1,
        "log" | "ln" => Unary::Log,
        "log1p" => Unary::Log1p,
        "sin" => Unary::Sin,
        "cos" => Unary::Cos,
        "tan" => Unary::Tan,
        "asin" | "arcsin" => Unary::Asin,
        "acos" | "arccos" => Unary::Acos,
        "atan" | "arctan" => Unary::Atan,
        "sinh" => Unary::Sinh,
        "cosh" => Unary::Cosh,
        "tanh" => Unary::Tanh,
        "asinh" | "arcsinh" => Unary::Asinh,
        "acosh" | "arccosh" => Unary::Acosh,
        "atanh" | "arctanh" => Unary::Atanh,
        "erf" => Unary::Erf,
        "erfc" => Unary::Erfc,
        "abs" => Unary::Abs,
        "sign" => Unary::Sign,
        "floor" => Unary::Floor,
        _ => return None,
    })
}

/// The value of `name(arguments)`, or what is wrong with the call.
pub fn call(name: &str, arguments: &[Value], graph: &mut Graph) -> Result<Value, String> {
    let miscounted = |count| format!("`{name}` takes {count}, not {}", arguments.len());
    let real_only = || format!("`{name}` takes real arguments only");
    let one = || if let [a] = arguments { Ok(*a) } else { Err(miscounted("one argument")) };
    let two = || if let [a, b] = arguments { Ok([*a, *b]) } else { Err(miscounted("two arguments")) };
    let real = |value: Value| if value.im.is_none() { Ok(value.re) } else { Err(real_only()) };
    let apply = |a: Value, function, graph: &mut Graph| a.apply(function, graph).ok_or_else(real_only);
    Ok(match name {
        "pow" => two()?[0].power(two()?[1], graph),
        "atan2" | "arctan2" => Value::real(graph.binary(Binary::Atan2, real(two()?[0])?, real(two()?[1])?)),
        "min" | "max" | "hypot" => {
            let [first, _, ..] = arguments else { return Err(miscounted("two or more arguments")) };
            let mut result = real(*first)?;
            for &next in &arguments[1..] {
                result = match name {
                    "min" => graph.min(result, real(next)?),
                    "max" => graph.binary(Binary::Max, result, real(next)?),
                    _ => graph.hypot(result, real(next)?),
                };
            }
            Value::real(result)
        }
        "log2" | "log10" => {
            let factor = Value::real(graph.constant(if name == "log2" { LOG2_E } else { LOG10_E }));
            apply(one()?, Unary::Log, graph)?.multiply(factor, graph)
        }
        "sech" => Value::real(graph.constant(1.0)).divide(apply(one()?, Unary::Cosh, graph)?, graph),
        "ceil" => apply(one()?.negate(graph), Unary::Floor, graph)?.negate(graph),
        "step" | "heaviside" => Value::real(graph.step(real(one()?)?)),
        "real" => Value::real(one()?.re),
        "imag" => Value::real(one()?.imaginary_part(graph)),
        "arg" => Value::real(one()?.argument(graph)),
        "conj" => one()?.conjugate(graph),
        _ => {
            let function = plain_function(name).ok_or(format!("unknown function `{name}`"))?;
            apply(one()?, function, graph)?
        }
    })
}
