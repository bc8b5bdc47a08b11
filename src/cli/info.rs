//! `volx info`: a result's summary and provenance.

use super::console;
use crate::Result;
use crate::io::provenance::text;
use crate::io::result::ResultFile;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A result, or the record of a refusal
    result: PathBuf,
    /// Print the whole record, every dependency included, as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let mut record = ResultFile::open(&arguments.result)?.provenance()?;
    if arguments.json {
        return console::print_json(&record);
    }
    if let Some(list) = record.pointer_mut("/software/dependencies") {
        *list = format!("{}, which --json lists", list.as_array().map_or(0, Vec::len)).into();
    }
    let summary = match record["refusal"].as_str() {
        Some(reason) => format!("refused: {reason}"),
        None => text::summary(&record).join("\n"),
    };
    console::print(format_args!("{summary}\n\n{}", text::outline(&record)))
}
