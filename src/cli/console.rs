//! Standard error for the log and the one error message; standard output for what was asked for.

use crate::{Error, Result, progress};
use log::{Level, LevelFilter, Log, Metadata, Record};
use std::fmt::Display;
use std::io::{self, Write};

/// Keeps log lines from tearing a progress bar.
struct Logger(env_logger::Logger);

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        progress::without_bars(|| self.0.log(record));
    }

    fn flush(&self) {}
}

pub fn start_logging() {
    let logger = env_logger::Builder::new()
        .filter_level(LevelFilter::Info)
        .parse_default_env()
        .format(|out, record| match record.level() {
            Level::Info => writeln!(out, "{}", record.args()),
            Level::Warn => writeln!(out, "warning: {}", record.args()),
            level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
        })
        .build();
    log::set_max_level(logger.filter());
    // It fails only if the program that embeds this one has a logger already.
    let _ = log::set_logger(Box::leak(Box::new(Logger(logger))));
}

/// Leaves the log to rank 0, unless the user is debugging.
pub fn quieten() {
    if log::max_level() < LevelFilter::Debug {
        log::set_max_level(LevelFilter::Off);
    }
}

/// The exit status, after the error's message if this process `speaks` for the job.
pub fn conclude(outcome: Result<()>, speaks: bool) -> u8 {
    let Err(error) = outcome else { return 0 };
    if speaks {
        let kind = if matches!(error, Error::Refused(_)) { "refused" } else { "error" };
        // One write, so that a launcher cannot split it. There is nowhere to report its failure.
        let _ = io::stderr().write_all(format!("{kind}: {error}\n").as_bytes());
    }
    error.status()
}

/// Prints a text and a newline. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints indented JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(format_args!("{:#}", serde_json::json!(value)))
}

/// Logs that a file is in place.
pub fn announce(path: &std::path::Path) {
    let bytes = std::fs::metadata(path).map_or(0, |file| file.len());
    log::info!("wrote {} ({})", path.display(), indicatif::DecimalBytes(bytes));
}
