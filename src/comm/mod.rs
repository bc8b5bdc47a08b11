//! Everything that touches MPI.
//!
//! Only the thread that started MPI may call it, which `Comm` enforces by being neither `Send` nor
//! `Sync`. Messages travel as bytes, in pieces that fit MPI's 32-bit counts.

mod collective;
mod launcher;
mod messages;
mod session;
mod wait;

pub use launcher::Launcher;
pub use session::{Session, library_version};

use crate::{Result, environment};
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::Communicator;
use std::rc::Rc;

const PIECE_BYTES: usize = 1 << 30;

/// A group of ranks. Every method but `send`, `receive`, `exchange` and `abort` that moves data is
/// collective.
#[derive(Clone)]
pub struct Comm {
    raw: Rc<SimpleCommunicator>,
    /// The longest single message. It is the same on every rank.
    piece_bytes: usize,
}

impl Comm {
    /// A private copy of a communicator, so that volx's messages never meet the caller's.
    pub fn duplicate(communicator: &impl Communicator) -> Result<Self> {
        Self::new(communicator.duplicate())
    }

    fn new(raw: SimpleCommunicator) -> Result<Self> {
        let comm = Self { raw: Rc::new(raw), piece_bytes: PIECE_BYTES };
        let own = comm.agree(environment::limited(PIECE_BYTES as u64, "VOLX_MAX_MESSAGE_BYTES"))?;
        let least = comm.gather_counts(own as usize).into_iter().fold(PIECE_BYTES, usize::min);
        Ok(Self { piece_bytes: least, ..comm })
    }

    /// The ranks that share this one's memory, in their order here.
    pub fn node(&self) -> Self {
        let raw = Rc::new(self.raw.split_shared(self.raw.rank()));
        Self { raw, piece_bytes: self.piece_bytes }
    }

    pub fn rank(&self) -> usize {
        self.raw.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.raw.size() as usize
    }

    fn process(&self, rank: usize) -> Process<'_> {
        self.raw.process_at_rank(rank as i32)
    }
}

#[cfg(test)]
pub mod tests;
