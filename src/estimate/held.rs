//! One leaf's record with its moments, and their way from rank to rank.

use super::LeafSource;
use super::sampler::{Sampler, Scratch};
use crate::Result;
use crate::comm::Comm;
use crate::tree::{Key, Lattice};
use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};

pub struct Held {
    pub key: Key,
    /// All zeros until it is sampled. A leaf of the margin has no source.
    pub record: LeafSource,
    pub is_sampled: bool,
    /// Kept to save sampling them again, or else empty.
    pub moments: Box<[f64]>,
}

impl Held {
    pub fn unsampled(key: Key) -> Self {
        Self { key, record: LeafSource::default(), is_sampled: false, moments: Box::default() }
    }

    /// Adds its moments, but for those below `floor`. If they were not kept it samples them, in a thread's scratch.
    pub fn add_moments(
        &self,
        (sampler, again): (&Sampler, &mut Option<(Scratch, Vec<f64>)>),
        lattice: &Lattice,
        floor: f64,
        series: &mut [f64],
    ) -> Result<()> {
        let mut moments = &self.moments[..];
        if moments.is_empty() {
            let (scratch, sampled) = again.get_or_insert_with(|| (sampler.scratch(), vec![0.0; series.len()]));
            sampler.project(&lattice.cell(self.key), &self.record, sampled, scratch)?;
            moments = sampled;
        }
        // A real source has no moments in the imaginary lane of a complex kernel.
        series
            .iter_mut()
            .zip(moments)
            .for_each(|(sum, moment)| *sum += if moment.abs() < floor { 0.0 } else { *moment });
        Ok(())
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(bytes_of(&self.key.words()));
        bytes.extend(bytes_of(&self.record));
        bytes.extend(bytes_of(&[self.is_sampled.into(), self.moments.len()]));
        bytes.extend(cast_slice(&self.moments));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        fn take<T: bytemuck::Pod>(bytes: &mut &[u8]) -> Option<T> {
            bytes.split_off(..size_of::<T>()).map(pod_read_unaligned)
        }
        let (key, record, [is_sampled, moments]) =
            (Key::from_words(take(bytes)?), take(bytes)?, take::<[usize; 2]>(bytes)?);
        Some(Self {
            key,
            record,
            is_sampled: is_sampled > 0,
            moments: (0..moments).map_while(|_| take(bytes)).collect(),
        })
    }
}

/// Collective. Sends each leaf to the rank that its place and key give. Morton order over the ranks is kept.
pub fn deliver(comm: &Comm, mut leaves: Vec<Held>, rank_of: impl Fn(usize, Key) -> usize) -> Vec<Held> {
    if comm.size() == 1 {
        return leaves;
    }
    let (mut parcels, mut places) = (vec![Vec::new(); comm.size()], 0..);
    leaves.retain(|leaf| {
        let rank = rank_of(places.next().unwrap_or_default(), leaf.key);
        if rank != comm.rank() {
            leaf.write(&mut parcels[rank]);
        }
        rank == comm.rank()
    });
    let received = comm.all_to_all(&parcels);
    drop(parcels);
    let [before, after] = [&received[..comm.rank()], &received[comm.rank()..]].map(|parcels| {
        parcels.iter().map(Vec::as_slice).flat_map(|mut bytes| std::iter::from_fn(move || Held::read(&mut bytes)))
    });
    leaves.splice(..0, before);
    leaves.extend(after);
    leaves
}
