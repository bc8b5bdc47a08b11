//! MPI's lifetime in the `volx` program.

use super::{Comm, Launcher};
use crate::{Error, Result, shutdown};
use mpi::Threading;
use mpi::environment::{self, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::time::Duration;
use std::{env, panic, process, thread};

/// MPI, started. Dropping it waits for every rank, so all must get there.
pub struct Session {
    world: Comm,
    _universe: Universe,
}

impl Session {
    /// Starts MPI, and makes a signal or a panic on one rank end the whole job.
    pub fn start() -> Result<Self> {
        // Read first: Open MPI sets its launcher's variables in a process that starts alone.
        let launched = Launcher::detect().and_then(|l| Some((l.name, l.size()?, l.rank())));
        keep_opencl_unloaded();
        let (universe, threading) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| Error::Failed("MPI has been started already".into()))?;
        abort_on_panic();
        if threading < Threading::Funneled {
            return Err(Error::Failed(format!("{} does not allow threads", library_version())));
        }
        let world = Comm::new(universe.world())?;
        let watching = shutdown::watch_signals();
        if let Some((launcher, size, rank)) = launched.filter(|found| found.1 != world.size()) {
            return Err(wrong_launcher(launcher, size, rank, world.size()));
        }
        world.agree(watching.map_err(|e| Error::Failed(format!("cannot watch signals: {e}"))))?;
        Ok(Self { world, _universe: universe })
    }

    pub fn world(&self) -> Comm {
        self.world.clone()
    }
}

impl Drop for Session {
    /// MPI's own wait for the slowest rank may spin.
    fn drop(&mut self) {
        self.world.barrier();
    }
}

/// MPI maps the node with hwloc, whose OpenCL plug-in would start PoCL before it has been given
/// its threads and its folder.
fn keep_opencl_unloaded() {
    let components = match env::var("HWLOC_COMPONENTS") {
        Ok(chosen) if !chosen.is_empty() => format!("-opencl,{chosen}"),
        _ => "-opencl".to_owned(),
    };
    // SAFETY: the program has started no thread that could read the environment.
    unsafe { env::set_var("HWLOC_COMPONENTS", components) }
}

/// Every process believes that it is rank 0, so only the launcher's first returns, to report it.
fn wrong_launcher(launcher: &str, size: usize, rank: Option<usize>, world: usize) -> Error {
    let error = Error::Input(format!(
        "{launcher} started {size} processes, but MPI counts {world}: the launcher does not belong \
         to {}, which volx was built with. Use that library's own mpirun, or an `srun --mpi=` \
         that it speaks (pmix for Open MPI, pmi2 for MPICH)",
        library_version()
    ));
    shutdown::settle(error.status());
    if rank.is_some_and(|rank| rank > 0) {
        // The launcher kills the first process as soon as another fails.
        thread::sleep(Duration::from_secs(2));
        process::exit(error.status().into());
    }
    error
}

/// Unwinding would wait in `MPI_Finalize` for ranks that wait for this one.
fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        shutdown::remove_temporaries();
        if !environment::is_finalized() {
            SimpleCommunicator::world().abort(1);
        }
    }));
}

/// The MPI library's name and version, without the builder's host and paths that follow them.
pub fn library_version() -> String {
    let text = environment::library_version().unwrap_or_default();
    let first = text.split([',', '\n', '\0']).next().unwrap_or_default();
    first.split_whitespace().collect::<Vec<_>>().join(" ")
}
