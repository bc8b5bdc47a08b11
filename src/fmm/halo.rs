//! What ranks send one another in an application: the moments of ghost boxes, and the directional expansions
//! that cross the border. Each side lists its parts of a message in the same order.

use super::border::Directional;
use super::boxes::Boxes;
use super::directional::expansion_lengths;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::comm::Comm;
use crate::engine::Pool;
use crate::tree::Key;
use std::ops::Range;

/// Some consecutive values of a pool, which begin with a vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub pool: Pool,
    pub values: Range<usize>,
}

/// For each rank, the parts of the message to it, and of the message from it.
#[derive(Default)]
pub struct Halo {
    pub outgoing: Vec<Vec<Span>>,
    pub incoming: Vec<Vec<Span>>,
}

/// The leaves and the parents of this rank that are ghosts on another, for each rank.
pub type Wanted = [Vec<Vec<Key>>; 2];

/// Collective. Tells each rank which of its boxes are ghosts here.
pub fn request_ghosts(comm: &Comm, boxes: &Boxes) -> Wanted {
    [&boxes.ghost_leaves, &boxes.ghost_parents].map(|ghosts| {
        let mut requests = vec![Vec::new(); comm.size()];
        ghosts.iter().for_each(|&(owner, key)| requests[owner].push(key.words()));
        let decode = |words: Vec<[u64; 4]>| words.into_iter().map(Key::from_words).collect();
        comm.all_to_all(&requests).into_iter().map(decode).collect()
    })
}

/// The length of a message.
pub fn length(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.values.len()).sum()
}

/// Adds a part to a message, as one with the last if it follows that.
fn append(spans: &mut Vec<Span>, next: Span) {
    match spans.last_mut() {
        Some(last) if last.pool == next.pool && last.values.end == next.values.start => {
            last.values.end = next.values.end
        }
        _ => spans.push(next),
    }
}

impl Builder<'_> {
    /// The ghosts' part of the messages. A device with memory of its own first gathers what it sends
    /// in an outbox, so that one copy fetches it.
    pub fn ghost_messages(&mut self, wanted: &Wanted) -> Halo {
        let (boxes, ranks) = (self.boxes, vec![Vec::new(); wanted[0].len()]);
        let mut halo = Halo { outgoing: ranks.clone(), incoming: ranks };
        let kinds: [(Pool, Pool, &Slots, _); 2] = [
            (Pool::Moments, Pool::Outbox, &boxes.moments, &boxes.ghost_leaves),
            (Pool::ParentMoments, Pool::ParentOutbox, &boxes.parents, &boxes.ghost_parents),
        ];
        for ((pool, outbox, slots, ghosts), wanted) in kinds.into_iter().zip(wanted) {
            let per_box = self.lanes * self.shapes[pool].stride;
            let span = |pool, slot: u32| Span { pool, values: slot as usize * per_box..(slot as usize + 1) * per_box };
            ghosts.iter().for_each(|&(owner, key)| append(&mut halo.incoming[owner], span(pool, slots.of(key))));
            let sent = wanted.iter().enumerate().flat_map(|(rank, keys)| keys.iter().map(move |&key| (rank, key)));
            let mut copies = Vec::new();
            for (place, (rank, key)) in (0..).zip(sent) {
                if self.engines.keeps_pools_on_device {
                    append(&mut halo.outgoing[rank], span(outbox, place));
                    copies.push((place, vec![slots.of(key)]));
                } else {
                    append(&mut halo.outgoing[rank], span(pool, slots.of(key)));
                }
            }
            self.reserve(outbox, copies.len(), self.shapes[pool].classes);
            self.sum(Route::sets("upward", pool, outbox), copies);
        }
        halo
    }

    /// Adds the directional expansions to the messages, once all steps are made and their pool has its shape.
    /// They mean the same on both sides, since all ranks hold the same tables.
    pub fn add_directional_messages(&self, halo: &mut Halo) {
        let (border, stride) = (&self.boxes.border, self.shapes[Pool::FarDirectional].stride);
        let add = |spans: &mut Vec<Span>, expansion @ (family, image): Directional| {
            let (level, deep) = (&self.levels.far[&(family.depth + 1)], self.tree.has_grandchildren(family));
            for (_, part, factored) in level.factors().filter(|(own, ..)| *own == deep) {
                let length = expansion_lengths(&factored.send)[image];
                for start in
                    self.vectors(border.slot(expansion, part).as_slice()).map(|vector| vector as usize * stride)
                {
                    spans.extend(
                        (length > 0).then_some(Span { pool: Pool::FarDirectional, values: start..start + length }),
                    );
                }
            }
        };
        for (messages, expansions) in [(&mut halo.outgoing, &border.outgoing), (&mut halo.incoming, &border.incoming)] {
            for (spans, expansions) in messages.iter_mut().zip(expansions) {
                expansions.iter().for_each(|&expansion| add(spans, expansion));
            }
        }
    }
}
