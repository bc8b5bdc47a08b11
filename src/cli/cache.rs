//! `volx cache`: the tables and compiled programs that later runs reuse.

use super::console;
use crate::Result;
use crate::cache;
use indicatif::DecimalBytes;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do
    #[arg(value_enum, default_value = "list")]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Print each entry's kind, name and size
    List,
    /// Remove every entry; running jobs come to no harm
    Clear,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let (entries, verb) = match arguments.action {
        Action::List => (cache::entries()?, ""),
        Action::Clear => (cache::clear()?, "removed "),
    };
    if let Action::List = arguments.action {
        for entry in &entries {
            let size = DecimalBytes(entry.bytes).to_string();
            console::print(format_args!("{size:>10}  {}/{}", entry.kind, entry.name))?;
        }
    }
    let size = DecimalBytes(entries.iter().map(|entry| entry.bytes).sum());
    let folder = cache::folder().unwrap_or_default();
    console::print(format_args!("{verb}{} entries, {size}, in {}", entries.len(), folder.display()))
}
