//! `volx init`: a case to start from.

use crate::{Error, Result};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

const STARTER: &str = include_str!("starter.toml");

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, which must not exist
    #[arg(default_value = "case.toml")]
    case: PathBuf,
}

pub fn execute(Arguments { case }: &Arguments) -> Result<()> {
    let name = case.display();
    let mut file = File::create_new(case).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::Input(format!("{name} exists; give another name")),
        _ => Error::Input(format!("cannot write {name}: {error}")),
    })?;
    file.write_all(STARTER.as_bytes()).map_err(|error| {
        let _ = std::fs::remove_file(case);
        Error::Failed(format!("cannot write {name}: {error}"))
    })?;
    log::info!("wrote {name}; solve it with `volx run {name}`");
    Ok(())
}
