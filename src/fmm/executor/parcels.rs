//! The buffers of the ghost exchange.

use crate::Result;
use crate::comm::Comm;
use crate::engine::{Courier, HostEngine, Pool, Staging};
use crate::fmm::halo::{Span, length};
use crate::machine::{FarField, Machine};
use crate::math::real::Precision;
use rayon::prelude::*;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::mpsc::channel;
use std::time::Instant;

/// Where a device has the pools, messages travel in rounds of so many words each. While one round is on the
/// network, the next leaves the device and the last one enters it.
const ROUND: usize = if cfg!(test) { 1000 } else { 1 << 19 };

/// The messages to all ranks, or from all ranks, end to end.
pub struct Parcel {
    /// The length of each rank's message, and the most of it that travels in a round.
    lengths: Vec<usize>,
    round: usize,
    /// In words.
    spans: Vec<Span>,
    precision: Precision,
    values: Staging,
}

/// One round's part of a message, and where that starts in its parcel.
struct Piece<'a> {
    rank: usize,
    start: usize,
    words: &'a mut [f64],
}

impl Piece<'_> {
    /// Each part of it that lies in one of its parcel's spans: the pool, the first word there, and its place in the piece.
    fn parts<'s>(&self, spans: &'s [Span]) -> impl Iterator<Item = (Pool, usize, Range<usize>)> + use<'s> {
        let (own, mut next) = (self.start..self.start + self.words.len(), 0);
        spans.iter().filter_map(move |Span { pool, values }| {
            let first = next;
            next += values.len();
            let (start, end) = (first.max(own.start), next.min(own.end));
            (start < end).then(|| (*pool, values.start + start - first, start - own.start..end - own.start))
        })
    }
}

impl Parcel {
    pub fn new(machine: &Machine, precision: Precision, messages: &[Vec<Span>]) -> Result<Self> {
        let lengths = Vec::from_iter(messages.iter().map(|spans| precision.words(length(spans))));
        let in_words = |Span { pool, values }: &Span| Span {
            pool: *pool,
            values: precision.words(values.start)..precision.words(values.end),
        };
        let spans = Vec::from_iter(messages.iter().flatten().map(in_words));
        let has_rounds = machine.records.iter().any(|record| record.far_field == FarField::Device);
        let (values, round) =
            (machine.device.clone().staging(length(&spans))?, if has_rounds { ROUND } else { usize::MAX });
        Ok(Self { values, lengths, round, spans, precision })
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Each span, and its part of the buffer.
    fn parts(&mut self) -> impl Iterator<Item = (&Span, &mut [f64])> {
        let mut rest = &mut self.values[..];
        self.spans.iter().filter_map(move |span| Some((span, rest.split_off_mut(..span.values.len())?)))
    }

    fn round_count(&self) -> usize {
        self.lengths.iter().map(|length| length.div_ceil(self.round)).max().unwrap_or_default()
    }

    /// Its spans, and its pieces in each of so many rounds.
    fn in_rounds(&mut self, count: usize) -> (&[Span], Vec<Vec<Piece<'_>>>) {
        let (mut rounds, mut rest, mut start) =
            (Vec::from_iter((0..count).map(|_| Vec::new())), &mut self.values[..], 0);
        for (rank, message) in self.lengths.iter().filter_map(|&length| rest.split_off_mut(..length)).enumerate() {
            for (round, words) in rounds.iter_mut().zip(message.chunks_mut(self.round)) {
                start += words.len();
                round.push(Piece { rank, start: start - words.len(), words });
            }
        }
        (&self.spans, rounds)
    }

    pub fn pack(&mut self, machine: &Machine, host: &HostEngine) {
        let copy = |(span, part): (&Span, &mut [f64])| part.copy_from_slice(&host.view(span.pool)[span.values.clone()]);
        let parts = Vec::from_iter(self.parts());
        if !parts.is_empty() {
            machine.pool.install(|| parts.into_par_iter().for_each(copy));
        }
    }

    /// With `adds`, several messages may meet in one place.
    pub fn unpack(&mut self, host: &HostEngine, adds: bool) {
        let precision = self.precision;
        for (span, part) in self.parts() {
            let values = &mut host.edit(span.pool)[span.values.clone()];
            match adds {
                true => precision.add(part, values),
                false => values.copy_from_slice(part),
            }
        }
    }
}

/// Collective, even if the `courier` fails, which takes the messages from a device and brings it the others.
/// A round's messages travel at once, since a peer that is busy is slow to answer. Also gives the time by which all peers had come.
pub fn exchange(
    comm: &Comm,
    [outgoing, incoming]: &mut [Parcel; 2],
    courier: Option<&dyn Courier>,
) -> (Instant, Result<()>) {
    let (count, mut met) = (outgoing.round_count().max(incoming.round_count()), None);
    let ((sources, sends), (targets, mut receives)) = (outgoing.in_rounds(count), incoming.in_rounds(count));
    let mut travel = |sends: &[Piece], receives: &mut [Piece]| {
        let sends = Vec::from_iter(sends.iter().map(|piece| (piece.rank, &*piece.words)));
        let mut receives = Vec::from_iter(receives.iter_mut().map(|piece| (piece.rank, &mut *piece.words)));
        met.get_or_insert(comm.exchange(&sends, &mut receives));
    };
    let Some(courier) = courier else {
        sends.iter().zip(&mut receives).for_each(|(sends, receives)| travel(sends, receives));
        return (met.unwrap_or_else(Instant::now), Ok(()));
    };
    let fetch = |piece: &mut Piece| {
        piece.parts(sources).try_for_each(|(pool, start, part)| courier.fetch(pool, start, &mut piece.words[part]))
    };
    let hold = |piece: Piece| {
        piece.parts(targets).try_for_each(|(pool, start, part)| courier.hold(pool, start, &piece.words[part]))
    };
    let outcome = std::thread::scope(|scope| {
        let ((fetched, to_send), (received, to_hold)) = (channel(), channel());
        let fetching = scope.spawn(move || {
            let mut outcome = Ok(());
            for mut round in sends {
                outcome = outcome.and_then(|()| round.iter_mut().try_for_each(fetch));
                let _ = fetched.send(round);
            }
            outcome
        });
        let holding = scope.spawn(move || to_hold.into_iter().flatten().try_for_each(hold));
        for (sends, mut receives) in to_send.iter().zip(receives) {
            travel(&sends, &mut receives);
            let _ = received.send(receives);
        }
        drop(received);
        let [fetched, held] =
            [fetching, holding].map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        fetched.and(held)
    });
    (met.unwrap_or_else(Instant::now), outcome)
}
