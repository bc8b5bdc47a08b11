//! The commands of the `volx` program, one to a file.

mod bench;
mod cache;
mod check;
mod checkpoint;
mod console;
mod devices;
mod evaluate;
mod export;
mod info;
mod init;
mod job;
mod nodes;
mod plot;
mod refusal;
mod rerun;
mod run;

use crate::cluster::{Launcher, Session};
use crate::comm::Comm;
use crate::{Error, Result};
use clap::{CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Instant;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

const AFTER_HELP: &str = "\
Start with `volx init`, then `volx run case.toml` or `mpirun -np 4 volx run case.toml`.

Exit status: 0 done, 2 bad input or no such device, 3 refused, 1 anything else.

Environment:
  RUST_LOG        How much is logged to standard error: off, warn, info (default), debug or trace
  PYOPENCL_CTX    PLATFORM[:DEVICE], if neither --device nor the case file chooses
  XDG_CACHE_HOME  Where tables and compiled programs are kept (default ~/.cache)";

/// Volume potentials by an adaptive, high-order FMM on MPI ranks and OpenCL devices
#[derive(Parser)]
#[command(name = "volx", after_help = AFTER_HELP)]
enum Command {
    /// Solve a case and write its result, alone or under mpirun or srun
    Run(run::Arguments),
    /// Solve again from a result's record and the data files that it names
    Rerun(rerun::Arguments),
    /// Compute a result's fields at new points, from the source that it holds
    Evaluate(evaluate::Arguments),
    /// Validate a case, bind its devices, and print the plan and its memory need
    Check(job::CaseArguments),
    /// Time a first call of the operator and some warm ones; write no fields
    Bench(bench::Arguments),
    /// Write a case's tree and nodes, so that any program can supply the source
    Nodes(nodes::Arguments),
    /// Print a result's summary and provenance
    Info(info::Arguments),
    /// Draw a slice of a result's field as a PNG
    Plot(plot::Arguments),
    /// Convert a result's targets to CSV, .npy or cube, or its volume fields to VTKHDF
    Export(export::Arguments),
    /// List OpenCL platforms and devices, with the case-file lines that select each
    Devices(devices::Arguments),
    /// List or clear the cache of tables and compiled programs
    Cache(cache::Arguments),
    /// Write a commented starter case
    Init(init::Arguments),
}

/// Runs the command line. It must be the first thing that the program does.
pub fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { crate::io::locks::turn_off_in_hdf5() };
    LazyLock::force(&STARTED);
    console::start_logging();
    let parser = Command::command().version(&*crate::io::provenance::version().leak());
    let command = parser.try_get_matches().and_then(|found| Command::from_arg_matches(&found));
    ExitCode::from(match command {
        Ok(Command::Run(arguments)) => on_all_ranks(|comm| run::execute(comm, &arguments)),
        Ok(Command::Rerun(arguments)) => on_all_ranks(|comm| rerun::execute(comm, &arguments)),
        Ok(Command::Evaluate(arguments)) => on_all_ranks(|comm| evaluate::execute(comm, &arguments)),
        Ok(Command::Check(arguments)) => on_all_ranks(|comm| check::execute(comm, &arguments)),
        Ok(Command::Bench(arguments)) => on_all_ranks(|comm| bench::execute(comm, &arguments)),
        Ok(Command::Nodes(arguments)) => on_all_ranks(|comm| nodes::execute(comm, &arguments)),
        Ok(Command::Info(arguments)) => alone(|| info::execute(&arguments)),
        Ok(Command::Plot(arguments)) => alone(|| plot::execute(&arguments)),
        Ok(Command::Export(arguments)) => alone(|| export::execute(&arguments)),
        Ok(Command::Devices(arguments)) => alone(|| devices::execute(&arguments)),
        Ok(Command::Cache(arguments)) => alone(|| cache::execute(&arguments)),
        Ok(Command::Init(arguments)) => alone(|| init::execute(&arguments)),
        Err(usage) => bad_usage(&usage),
    })
}

/// Runs a command that needs no MPI, and returns its exit status.
fn alone(command: impl FnOnce() -> Result<()>) -> u8 {
    let watching = crate::shutdown::watch_signals().map_err(|e| Error::Failed(e.to_string()));
    console::conclude(watching.and_then(|()| command()), true)
}

/// Runs a command whose errors all ranks share, and returns its exit status.
fn on_all_ranks(command: impl FnOnce(&Comm) -> Result<()>) -> u8 {
    let session = match Session::start() {
        Ok(session) => session,
        Err(error) => return console::conclude(Err(error), true),
    };
    let comm = session.world();
    if comm.rank() != 0 {
        console::quieten();
    }
    // Dropping the session waits for all ranks, so the message is out before any of them exits.
    crate::shutdown::settle(console::conclude(command(&comm), comm.rank() == 0))
}

/// In a job of several ranks a wrong flag takes the place of a case, to be reported once.
fn bad_usage(usage: &clap::Error) -> u8 {
    if !usage.use_stderr() || Launcher::detect().is_none_or(|launcher| launcher.size() < Some(2)) {
        usage.exit();
    }
    let text = usage.to_string();
    let error = Error::Input(text.trim_start_matches("error: ").trim_end().to_owned());
    on_all_ranks(|comm| comm.agree(Err(error)))
}
