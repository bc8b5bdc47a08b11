//! The state of a solve, and the file from which it can go on.
//!
//! The file is a journal. It begins with the state at the start of a GMRES cycle, which takes the
//! place of the last only when it is whole, and grows by that cycle's basis vectors. Whatever part
//! of them is there, the solve goes on along the very path that it would have taken.

mod first_format;
mod format;
mod mesh;

pub use first_format::Inputs;
pub use format::Fingerprint;
pub use mesh::{Grid, Mesh};

use super::journal;
use super::space::Space;
use crate::comm::Comm;
use crate::engine::Basis;
use crate::krylov::{Convergence, Cycle, Vector};
use crate::shutdown::Deferral;
use crate::staged::Staged;
use crate::{Error, Result};
use bytemuck::{cast_slice, pod_read_unaligned};
use num_complex::Complex64;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Instant;

/// The part of the state that is the same on every rank, but for the mesh's parents.
#[derive(Default)]
pub struct Head {
    pub mesh: Mesh,
    pub table_accuracy: [f64; 2],
    pub passes: usize,
    pub waves: Vec<Convergence>,
    /// A cycle's vectors have their meaning with this preconditioner alone.
    pub preconditioner: Option<Grid>,
}

#[derive(Default)]
pub struct State {
    pub head: Head,
    /// The answer for each right-hand side.
    pub fields: Vec<Vector>,
    /// The right-hand side that a checkpoint was written at, and its cycle with the vectors.
    pub cycle: Option<(usize, (Cycle, Vec<Vector>))>,
}

pub struct Checkpoint {
    path: PathBuf,
    fingerprint: Fingerprint,
    /// The format of a file that has been opened.
    format: Option<u32>,
    seconds: f64,
    last: Instant,
    /// On rank 0, the file that is being read or added to.
    file: Option<File>,
    /// How many basis vectors the file has, if it is of the present cycle.
    saved: Option<usize>,
    /// Whether the file is this solve's.
    is_own: bool,
    deferral: Option<Deferral>,
}

impl Checkpoint {
    pub fn new(path: PathBuf, fingerprint: Fingerprint, seconds: f64) -> Self {
        Self {
            path,
            fingerprint,
            format: None,
            seconds,
            last: Instant::now(),
            file: None,
            saved: None,
            is_own: false,
            deferral: None,
        }
    }

    /// Opens the file to go on from it. Says whether there is one.
    pub fn open(&mut self, comm: &Comm) -> Result<bool> {
        let opened = match (comm.rank() == 0).then(|| File::open(&self.path)).transpose() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map_err(|error| Error::Input(format!("{}: {error}", self.path.display()))),
        };
        self.file = comm.agree(opened)?;
        if comm.max(u8::from(self.file.is_some()).into()) == 0.0 {
            return Ok(false);
        }
        let (label, _) = journal::read(comm, self.file.as_ref(), &|_| 0).ok_or_else(|| self.damaged())?;
        // Rank 0 alone has the data's checksums.
        let format =
            (comm.rank() == 0).then(|| self.fingerprint.format_of(&label).map_err(|cause| self.unusable(&cause)));
        self.format = comm.all_gather_value(&comm.agree(format.transpose())?)[0];
        self.is_own = true;
        Ok(true)
    }

    /// Removes the file, once the result has made it needless.
    pub fn remove(&self, comm: &Comm) {
        if self.is_own && comm.rank() == 0 {
            fs::remove_file(&self.path).unwrap_or_else(|error| log::warn!("{} stays: {error}", self.path.display()));
        }
    }

    /// The head of a file that has been opened, and the right-hand side that was being solved for.
    pub fn read_head(&self, comm: &Comm, task: &Inputs) -> Result<Option<(Head, usize)>> {
        let fits = |length| journal::has_next(comm, self.file.as_ref(), length);
        let read =
            |format| format::decode_head(format, &journal::read(comm, self.file.as_ref(), &|_| 0)?.0, task, &fits);
        self.format.map(|format| read(format).ok_or_else(|| self.damaged())).transpose()
    }

    /// The rest: the fields, and up to `restart` iterations of the cycle for right-hand side number `wave`.
    pub fn read_vectors(
        &mut self,
        comm: &Comm,
        space: &Space,
        state: &mut State,
        wave: usize,
        restart: usize,
    ) -> Result<()> {
        let file = self.file.take();
        let mut records = std::iter::from_fn(|| journal::read(comm, file.as_ref(), &|rank| space.length(rank)));
        state.fields = records.by_ref().take(state.head.waves.len()).map(|(_, field)| field).collect();
        if state.fields.len() < state.head.waves.len() {
            return Err(self.damaged());
        }
        let (mut cycle, mut vectors) = (Cycle::default(), Vec::new());
        for (column, vector) in records.take(restart + 1) {
            cycle.push(column.chunks_exact(size_of::<Complex64>()).map(pod_read_unaligned).collect());
            vectors.push(vector);
        }
        log::info!("resuming at iteration {}", state.head.waves[wave].history.len() + cycle.iterations());
        state.cycle = (!vectors.is_empty()).then_some((wave, (cycle, vectors)));
        Ok(())
    }

    /// While this is on, SIGTERM waits for the next iteration.
    pub fn defer_signals(&mut self, on: bool) {
        self.deferral = on.then(Deferral::begin);
    }

    pub(super) fn begin_cycle(&mut self) {
        self.saved = None;
    }

    pub(super) fn is_current(&self) -> bool {
        self.saved.is_some()
    }

    /// Saves the state if it is time, if that is `wanted`, or on SIGTERM, which is then an error.
    pub(super) fn attend(
        &mut self,
        comm: &Comm,
        state: &State,
        cycle: (usize, &Cycle, &dyn Basis),
        wanted: bool,
    ) -> Result<()> {
        let is_due = wanted || self.last.elapsed().as_secs_f64() >= self.seconds;
        let is_stopped = self.deferral.as_ref().is_some_and(Deferral::requested);
        let urgency = comm.max(if is_stopped { 2.0 } else { u8::from(is_due).into() });
        if urgency == 0.0 {
            return Ok(());
        }
        let saved = self.save(comm, state, cycle);
        self.last = Instant::now();
        let iteration = state.head.waves[cycle.0].history.len() + cycle.1.iterations();
        match saved {
            Ok(()) if urgency == 1.0 => log::info!("iteration {iteration} is saved in {}", self.path.display()),
            // A full disk is no reason to throw away a solve that may yet end well.
            Err(error) if urgency == 1.0 => log::warn!("no checkpoint at iteration {iteration}: {error}"),
            Ok(()) => {
                let path = self.path.display();
                return Err(Error::Failed(format!(
                    "stopped by SIGTERM; iteration {iteration} is saved in {path}, so go on with --resume"
                )));
            }
            Err(error) => return Err(Error::Failed(format!("stopped by SIGTERM, with no checkpoint: {error}"))),
        }
        Ok(())
    }

    fn save(&mut self, comm: &Comm, state: &State, (wave, cycle, basis): (usize, &Cycle, &dyn Basis)) -> Result<()> {
        let first = match self.saved.take() {
            Some(count) => count,
            None => self.start_file(comm, state, wave).map(|()| 0)?,
        };
        for (index, column) in cycle.columns.iter().enumerate().skip(first) {
            let vector = comm.agree(basis.vector(index))?;
            self.agree(
                comm,
                journal::write(comm, self.file.as_ref(), from_first_rank(comm, cast_slice(column)), &vector),
            )?;
        }
        self.agree(comm, self.file.as_ref().map_or(Ok(()), File::sync_data))?;
        self.saved = Some(cycle.columns.len());
        Ok(())
    }

    fn start_file(&mut self, comm: &Comm, state: &State, wave: usize) -> Result<()> {
        let staged = comm.agree((comm.rank() == 0).then(|| Staged::beside(&self.path)).transpose())?;
        let file = self
            .agree(comm, staged.as_ref().map(|staged| File::options().append(true).open(staged.path())).transpose())?;
        let (label, head) = (self.fingerprint.label(), format::encode_head(comm, &state.head, wave));
        let notes = [(from_first_rank(comm, &label), &[][..]), (&head, &[])];
        for (note, vector) in notes.into_iter().chain(state.fields.iter().map(|field| (&[][..], &field[..]))) {
            self.agree(comm, journal::write(comm, file.as_ref(), note, vector))?;
        }
        comm.agree(staged.map_or(Ok(()), Staged::commit))?;
        (self.file, self.is_own) = (file, true);
        Ok(())
    }

    fn agree<T>(&self, comm: &Comm, outcome: io::Result<T>) -> Result<T> {
        comm.agree(outcome.map_err(|error| Error::Failed(format!("cannot write {}: {error}", self.path.display()))))
    }

    fn damaged(&self) -> Error {
        self.unusable("is damaged, or no checkpoint")
    }

    fn unusable(&self, cause: &str) -> Error {
        Error::Refused(format!("{} {cause}; run without --resume to start afresh", self.path.display()))
    }
}

/// This rank's part of a note that all ranks have.
fn from_first_rank<'a>(comm: &Comm, note: &'a [u8]) -> &'a [u8] {
    if comm.rank() == 0 { note } else { &[] }
}
