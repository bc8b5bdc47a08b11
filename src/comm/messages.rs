//! Messages between pairs of ranks.

use super::Comm;
use super::wait::{wait, wait_for_messages};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use mpi::Tag;
use mpi::request::{Request, Scope, scope};
use mpi::traits::{Destination, Source};
use std::collections::BTreeSet;
use std::time::Instant;

const SINGLE: Tag = 1;
const EXCHANGE: Tag = 2;
pub const ALL_TO_ALL: Tag = 3;
const GREETING: Tag = 4;

impl Comm {
    /// Sends items to another rank, and may wait until it calls `receive`.
    pub fn send<T: Pod>(&self, to: usize, items: &[T]) {
        self.transfer(SINGLE, &[(to, &[items.len() as u64][..])], &mut []);
        self.transfer(SINGLE, &[(to, items)], &mut []);
    }

    pub fn receive<T: Pod>(&self, from: usize) -> Vec<T> {
        let mut count = [0u64];
        self.transfer(SINGLE, &[], &mut [(from, &mut count[..])]);
        let mut items = vec![T::zeroed(); count[0] as usize];
        self.transfer(SINGLE, &[], &mut [(from, &mut items[..])]);
        items
    }

    /// Sends and receives values, whose numbers both sides know. Messages between the same two ranks are matched in order.
    /// Returns the time by which all peers had come.
    pub fn exchange(&self, sends: &[(usize, &[f64])], receives: &mut [(usize, &mut [f64])]) -> Instant {
        // A greeting tells when a peer has come, so that a rank naps until then and not while values move.
        let lengths = sends.iter().map(|(to, values)| (*to, values.len()));
        let lengths = lengths.chain(receives.iter().map(|(from, values)| (*from, values.len())));
        let peers = BTreeSet::from_iter(lengths.filter(|&(_, length)| length > 0).map(|(peer, _)| peer));
        let mut answers = vec![0u8; peers.len()];
        let greetings = Vec::from_iter(peers.iter().map(|&peer| (peer, &[0u8][..])));
        let mut answers = Vec::from_iter(peers.into_iter().zip(answers.chunks_mut(1)));
        scope(|scope| {
            let greeted = self.post(scope, GREETING, &greetings, &mut answers);
            let requests = self.post(scope, EXCHANGE, sends, receives);
            greeted.into_iter().for_each(wait);
            let met = Instant::now();
            wait_for_messages(requests);
            met
        })
    }

    pub(super) fn transfer<T: Pod>(&self, tag: Tag, sends: &[(usize, &[T])], receives: &mut [(usize, &mut [T])]) {
        scope(|scope| wait_for_messages(self.post(scope, tag, sends, receives)));
    }

    fn post<'a, T: Pod, S: Scope<'a> + Copy>(
        &self,
        scope: S,
        tag: Tag,
        sends: &'a [(usize, &[T])],
        receives: &'a mut [(usize, &mut [T])],
    ) -> Vec<Request<'a, [u8], S>> {
        let mut requests = Vec::new();
        for (from, items) in receives {
            let from = self.process(*from);
            for piece in cast_slice_mut::<T, u8>(items).chunks_mut(self.piece_bytes) {
                requests.push(from.immediate_receive_into_with_tag(scope, piece, tag));
            }
        }
        for &(to, items) in sends {
            for piece in cast_slice::<T, u8>(items).chunks(self.piece_bytes) {
                requests.push(self.process(to).immediate_send_with_tag(scope, piece, tag));
            }
        }
        requests
    }
}
