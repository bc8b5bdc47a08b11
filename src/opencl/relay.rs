//! Large copies between a GPU and ordinary memory, by way of pinned pieces that several threads fill or empty.
//!
//! A driver does the same on one thread, and then cannot keep the bus busy.

use super::Device;
use super::pool::DevicePool;
use super::staging::Pinned;
use crate::Result;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};

/// The words of a piece, and the most threads that have one.
const PIECE: usize = 1 << 18;
const MOST_THREADS: usize = 8;

/// A copy of fewer pieces would not repay their pinning.
const LEAST_PIECES: usize = 16;

/// A device's pieces, from the first large copy on.
#[derive(Default)]
pub struct Relay(Mutex<Vec<Pinned>>);

impl Relay {
    /// Gives each part of a copy, with its number, to one of the threads and that one's piece.
    fn share<T>(
        &self,
        device: &Device,
        parts: impl Iterator<Item = T> + Send,
        copy: impl Fn(usize, T, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (mut pieces, parts) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Mutex::new(parts.enumerate()));
        while pieces.len() < device.threads.min(MOST_THREADS) {
            pieces.push(Pinned::new(device, PIECE)?);
        }
        let next = || parts.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work =
            |piece: &mut Pinned| std::iter::from_fn(next).try_for_each(|(number, part)| copy(number, part, piece));
        // The rank's own threads may be busy with the far field.
        std::thread::scope(|scope| {
            let (own, others) = pieces.split_first_mut().expect("a rank has a thread");
            let spawn = |piece| std::thread::Builder::new().spawn_scoped(scope, move || work(piece)).ok();
            let (threads, outcome) = (Vec::from_iter(others.iter_mut().filter_map(spawn)), work(own));
            let outcomes = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            outcomes.fold(outcome, Result::and)
        })
    }
}

impl DevicePool {
    /// The vectors in a piece, if a copy of so many words is worth relaying.
    fn per_piece(&self, device: &Device, words: usize) -> Option<usize> {
        let is_worth = device.info.is_gpu() && device.threads > 1 && words >= LEAST_PIECES * PIECE;
        PIECE.checked_div(self.shape().words(1)).filter(|&vectors| is_worth && vectors > 0)
    }

    /// As [`write`](Self::write), for values that are not pinned.
    pub fn upload(&mut self, device: &Device, first: usize, values: &[f64]) -> Result<()> {
        match self.per_piece(device, values.len()) {
            Some(vectors) => self.write_in_pieces(device, first, values, vectors),
            None => self.write(device, first, values),
        }
    }

    /// As [`read`](Self::read), for values that are not pinned.
    pub fn download(&self, device: &Device, first: usize, values: &mut [f64]) -> Result<()> {
        match self.per_piece(device, values.len()) {
            Some(vectors) => self.read_in_pieces(device, first, values, vectors),
            None => self.read(device, first, values),
        }
    }

    pub(super) fn write_in_pieces(&self, device: &Device, first: usize, values: &[f64], vectors: usize) -> Result<()> {
        device.relay.share(device, values.chunks(self.shape().words(vectors)), |number, part, piece| {
            piece[..part.len()].copy_from_slice(part);
            self.clone().write(device, first + number * vectors, &piece[..part.len()])
        })
    }

    pub(super) fn read_in_pieces(
        &self,
        device: &Device,
        first: usize,
        values: &mut [f64],
        vectors: usize,
    ) -> Result<()> {
        device.relay.share(device, values.chunks_mut(self.shape().words(vectors)), |number, part, piece| {
            self.read(device, first + number * vectors, &mut piece[..part.len()])?;
            part.copy_from_slice(&piece[..part.len()]);
            Ok(())
        })
    }
}
