//! Named columns of numbers, from a .npy array or a text table.

mod cells;
mod layout;
mod records;

use super::file::{self, fault};
use super::npy::Npy;
use crate::Result;
use crate::source::Array;
use cells::Numbers;
use layout::Layout;
use records::Table;
use std::io::Read;
use std::path::Path;

const MOST_TEXT_BYTES: u64 = 1 << 30;
const MOST_ROWS: usize = 1 << 25;

/// The file's values as `[row][name]`. Without a header it has just these columns, in this order.
pub fn read(path: &Path, names: &[&str]) -> Result<Vec<f64>> {
    if file::extension(path) == "npy" {
        return read_array(path, names);
    }
    let (mut file, length) = file::open(path)?;
    if length > MOST_TEXT_BYTES {
        return Err(fault(path, format!("the file is larger than the limit of {MOST_TEXT_BYTES} bytes")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|error| fault(path, error))?;
    parse(&encoding_rs::UTF_8.decode(&bytes).0, names).map_err(|cause| fault(path, cause))
}

fn read_array(path: &Path, names: &[&str]) -> Result<Vec<f64>> {
    let array = Npy::open(path)?;
    let (shape, width) = (&array.header().shape, names.len());
    if array.header().complex || shape.last() != Some(&width) || shape.len() > 2 {
        let cause = format!("expected real numbers shaped (rows, {width}) for {}", names.join(", "));
        return Err(fault(path, format!("{cause}; the shape is {shape:?}")));
    }
    if shape[0] > MOST_ROWS {
        return Err(fault(path, format!("{} rows are past the limit of {MOST_ROWS}", shape[0])));
    }
    let whole: Vec<_> = shape.iter().map(|&extent| 0..extent).collect();
    Ok(array.read_finite(&whole)?.iter().copied().collect())
}

/// The named columns of a text table. A fault is the cause, with its line.
pub fn parse(text: &str, names: &[&str]) -> std::result::Result<Vec<f64>, String> {
    if text.contains('\0') {
        return Err("this is not a text table; save it as CSV or .npy".into());
    }
    let table = Table::new(text, names.len());
    let layout = Layout::find(&table, names)?;
    let (mut values, mut numbers) = (Vec::new(), Numbers::default());
    for record in table.records().filter(|record| record.start >= layout.start) {
        let at_line = |cause: String| table.fault(record.start, &cause);
        if !layout.is_row(&table, &record).map_err(at_line)? {
            continue;
        }
        if values.len() == MOST_ROWS * names.len() {
            return Err(at_line(format!("the rows are past the limit of {MOST_ROWS}")));
        }
        for (&column, name) in layout.columns.iter().zip(names) {
            let number = numbers.read(record.cell(column), record.start);
            values.push(number.map_err(|cause| at_line(format!("{name} {cause}")))?);
        }
    }
    if let Some((start, cause)) = numbers.doubt() {
        return Err(table.fault(start, &cause));
    }
    if values.is_empty() { Err("there are no rows of numbers".into()) } else { Ok(values) }
}
