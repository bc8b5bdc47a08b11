//! The `[constants]` table: names for numbers and for parts of expressions, which are written out wherever they are used.

use super::Document;
use crate::Result;
use crate::source::{MOST_EXPRESSION_BYTES, Oriented};
use toml::{Table, Value};

/// The names that expressions have already.
const RESERVED: [&str; 6] = ["x", "y", "z", "pi", "e", "i"];

/// Constants may use one another to this depth.
const DEEPEST: usize = 50;

/// The keys that hold words or paths, and those that hold one if they are a single string.
const WORDS: [&str; 17] = [
    "name",
    "file",
    "dataset",
    "tree",
    "mesh",
    "elevation",
    "columns",
    "fields",
    "boundary",
    "background",
    "sampling",
    "interpolation",
    "axes",
    "units",
    "precision",
    "far-field",
    "backend-opencl",
];
const WORDS_IF_SINGLE: [&str; 4] = ["gaussians", "points", "prisms", "grid"];

/// Takes the table out of a case's values, and writes its entries out in the rest.
pub fn write_out(document: &Document, values: &mut Value) -> Result<()> {
    let Some(given) = values.as_table_mut().and_then(|root| root.remove("constants")) else { return Ok(()) };
    let given = given.as_table().ok_or_else(|| document.error("constants", "expected a table"))?;
    let mut constants = Constants { given, known: Table::new(), pending: Vec::new() };
    for name in given.keys() {
        let fault = |cause: String| document.error(&format!("constants.{name}"), &cause);
        if !name.starts_with(char::is_alphabetic)
            || !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        {
            return Err(fault("a name is a letter, and then letters, digits and _".into()));
        } else if RESERVED.contains(&name.as_str()) {
            return Err(fault(format!("`{name}` has a meaning in expressions already; choose another name")));
        }
        let text = constants.text_of(name).map_err(fault)?;
        Oriented::parse(&text, 3).map_err(|error| fault(error.to_string()))?;
    }
    constants.visit(document, "", values)
}

struct Constants<'a> {
    given: &'a Table,
    /// Those that have been written out, and those that are being.
    known: Table,
    pending: Vec<String>,
}

impl Constants<'_> {
    fn text_of(&mut self, name: &str) -> std::result::Result<String, String> {
        if let Some(text) = self.known.get(name).and_then(Value::as_str) {
            return Ok(text.into());
        } else if self.pending.iter().any(|other| other == name) {
            return Err(format!("`{name}` is defined by itself: {} uses {name}", self.pending.join(" uses ")));
        } else if self.pending.len() == DEEPEST {
            return Err(format!("constants use one another past the limit of {DEEPEST} deep"));
        }
        self.pending.push(name.into());
        let text = match &self.given[name] {
            Value::String(text) => self.expand(text)?,
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            other => return Err(format!("`{name}` must be a number or an expression, not a {}", other.type_str())),
        };
        self.pending.pop();
        self.known.insert(name.into(), text.clone().into());
        Ok(text)
    }

    /// A word that is called is a function, and one that begins with a digit is a number.
    fn expand(&mut self, mut rest: &str) -> std::result::Result<String, String> {
        let (mut done, is_part) = (String::new(), |letter: char| letter.is_alphanumeric() || "_.".contains(letter));
        while let Some(start) = rest.find(is_part) {
            let end = rest[start..].find(|letter| !is_part(letter)).map_or(rest.len(), |length| start + length);
            match self.given.contains_key(&rest[start..end]) && !rest[end..].trim_start().starts_with('(') {
                true => done += &format!("{}({})", &rest[..start], self.text_of(&rest[start..end])?),
                false => done += &rest[..end],
            }
            if done.len() > MOST_EXPRESSION_BYTES {
                return Err(format!(
                    "with its constants written out it is past the limit of {MOST_EXPRESSION_BYTES} bytes"
                ));
            }
            rest = &rest[end..];
        }
        Ok(done + rest)
    }

    fn visit(&mut self, document: &Document, key: &str, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) => *text = self.expand(text).map_err(|cause| document.error(key, &cause))?,
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(document, &format!("{key}[{index}]"), item)?;
                }
            }
            Value::Table(table) => {
                for (name, item) in table {
                    if !(WORDS.contains(&name.as_str()) || (item.is_str() && WORDS_IF_SINGLE.contains(&name.as_str())))
                    {
                        self.visit(document, format!("{key}.{name}").trim_start_matches('.'), item)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
