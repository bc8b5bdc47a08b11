//! Operations in which every rank takes part.

use super::Comm;
use super::wait::wait;
use crate::{Error, Result};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::request::scope;
use mpi::traits::{CommunicatorCollectives, Root};
use serde::Serialize;
use serde::de::DeserializeOwned;

impl Comm {
    pub fn barrier(&self) {
        wait(self.raw.immediate_barrier());
    }

    /// This rank's value if all succeeded, or else the error of the lowest rank that failed.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let failed = self.gather_counts(result.is_err().into());
        let Some(first) = failed.iter().position(|&flag| flag != 0) else { return result };
        let mut text = encode(&result.err());
        self.broadcast(first, &mut text);
        Err(decode::<Error>(&text))
    }

    /// Every rank's items, of any number, joined in rank order.
    pub fn all_gather<T: Pod>(&self, items: &[T]) -> Vec<T> {
        self.gather_parts(items).0
    }

    /// Every rank's value, in rank order. They travel as JSON, so numbers must be finite.
    pub fn all_gather_value<T: Serialize + DeserializeOwned>(&self, value: &T) -> Vec<T> {
        let (text, lengths) = self.gather_parts(&encode(value));
        starts(&lengths).zip(&lengths).map(|(at, length)| decode(&text[at..at + length])).collect()
    }

    /// Sends `parts[r]` to rank r, and returns what each rank sent here.
    pub fn all_to_all<T: Pod>(&self, parts: &[Vec<T>]) -> Vec<Vec<T>> {
        assert_eq!(parts.len(), self.size(), "one part for each rank");
        let sent: Vec<u64> = parts.iter().map(|part| part.len() as u64).collect();
        let mut counts = vec![0u64; self.size()];
        scope(|scope| wait(self.raw.immediate_all_to_all_into(scope, &sent[..], &mut counts[..])));
        let mut received: Vec<Vec<T>> = counts.iter().map(|&n| vec![T::zeroed(); n as usize]).collect();
        let sends: Vec<_> = parts.iter().map(Vec::as_slice).enumerate().collect();
        let mut receives: Vec<_> = received.iter_mut().map(Vec::as_mut_slice).enumerate().collect();
        self.transfer(super::messages::ALL_TO_ALL, &sends, &mut receives);
        received
    }

    /// Replaces every rank's items with the root's.
    pub fn broadcast<T: Pod>(&self, root: usize, items: &mut Vec<T>) {
        let mut count = [items.len() as u64];
        self.broadcast_into(root, &mut count);
        items.resize(count[0] as usize, T::zeroed());
        self.broadcast_into(root, items);
    }

    /// The greatest of the ranks' values, or NaN if any is NaN.
    pub fn max(&self, value: f64) -> f64 {
        let mut pair = [value, f64::from(value.is_nan())];
        self.reduce(&mut pair, SystemOperation::max());
        if pair[1] > 0.0 { f64::NAN } else { pair[0] }
    }

    /// Replaces each value with its sum over the ranks.
    pub fn sum(&self, values: &mut [f64]) {
        self.reduce(values, SystemOperation::sum());
    }

    fn reduce(&self, values: &mut [f64], operation: SystemOperation) {
        for piece in values.chunks_mut(self.piece_bytes / size_of::<f64>()) {
            let own = piece.to_vec();
            scope(|scope| wait(self.raw.immediate_all_reduce_into(scope, &own[..], piece, operation)));
        }
    }

    pub(super) fn gather_counts(&self, count: usize) -> Vec<usize> {
        let (own, mut counts) = (count as u64, vec![0u64; self.size()]);
        scope(|scope| wait(self.raw.immediate_all_gather_into(scope, &own, &mut counts[..])));
        counts.into_iter().map(|count| count as usize).collect()
    }

    /// The joined items, and how many came from each rank.
    fn gather_parts<T: Pod>(&self, items: &[T]) -> (Vec<T>, Vec<usize>) {
        let counts = self.gather_counts(items.len());
        let mut all: Vec<T> = vec![T::zeroed(); counts.iter().sum()];
        if size_of_val(&all[..]) > self.piece_bytes {
            for (rank, at) in starts(&counts).enumerate() {
                let part = &mut all[at..at + counts[rank]];
                if rank == self.rank() {
                    part.copy_from_slice(items);
                }
                self.broadcast_into(rank, part);
            }
        } else if !all.is_empty() {
            let bytes = |count: usize| (count * size_of::<T>()) as i32;
            let lengths: Vec<_> = counts.iter().copied().map(bytes).collect();
            let offsets: Vec<_> = starts(&counts).map(bytes).collect();
            let mut parts = PartitionMut::new(cast_slice_mut::<T, u8>(&mut all), lengths, offsets);
            // An empty slice's address is 1, which Open MPI takes for MPI_IN_PLACE.
            let spare = [0];
            let own: &[u8] = if items.is_empty() { &spare[..0] } else { cast_slice(items) };
            scope(|scope| wait(self.raw.immediate_all_gather_varcount_into(scope, own, &mut parts)));
        }
        (all, counts)
    }

    /// Overwrites every rank's items, which are as many, with the root's.
    pub fn broadcast_into<T: Pod>(&self, root: usize, items: &mut [T]) {
        for piece in cast_slice_mut::<T, u8>(items).chunks_mut(self.piece_bytes) {
            scope(|scope| wait(self.process(root).immediate_broadcast_into(scope, piece)));
        }
    }
}

/// Where each part begins when parts of these lengths are joined.
fn starts(lengths: &[usize]) -> impl Iterator<Item = usize> {
    lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("values sent between ranks have a JSON form")
}

fn decode<T: DeserializeOwned>(text: &[u8]) -> T {
    serde_json::from_slice(text).expect("every rank sends the same type")
}
