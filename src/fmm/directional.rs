//! Translation between boxes by a factored table T = R S, where S and R are thin.
//!
//! A source applies S to get one short *directional expansion* for each neighbour, as the plane-wave form of
//! the FMM does for each of its six directions. A target applies R to those that are meant for it, and sums.

use super::columns::Columns;
use super::steps::{Builder, Route};
use crate::engine::{Direction, NONE, Pool, PoolShape, Table};
use crate::tree::{Key, Mirror, stencil};
use std::iter::repeat_n;
use std::ops::Range;

/// How one kind of box sends and receives. With n kinds, box i of kind k has the number n·i + k.
pub struct Ends<'a> {
    pub route: Route,
    pub send: &'a Table,
    pub receive: &'a Table,
}

/// Where directional expansions wait between sending and receiving.
pub struct DirectionalPool<'a> {
    pub pool: Pool,
    /// How many vectors receive at a time.
    pub batch: usize,
    /// The slot of a source's directional expansion for an image, if it has been sent already. Those lie before `first_free`.
    pub sent: &'a dyn Fn(u32, usize) -> Option<u32>,
    pub first_free: u32,
    /// The box that has a target's number.
    pub key_of: &'a dyn Fn(u32) -> Key,
}

/// For each image, the length of its directional expansion. Some may be empty.
pub fn expansion_lengths(send: &Table) -> Vec<usize> {
    send.offsets.iter().flat_map(|offset| repeat_n(offset.rows.stride(), offset.images())).collect()
}

/// The fewest equal pieces of at most `most` items.
fn evenly(whole: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let pieces = whole.len().div_ceil(most);
    let end = move |piece: usize| whole.start + piece * whole.len() / pieces;
    (0..pieces).map(move |piece| end(piece)..end(piece + 1))
}

impl Builder<'_> {
    /// Lists the steps for target += Σ R S source, over the sources in each target's stencil.
    ///
    /// Targets receive in batches, and a source sends all its expansions before the first batch that needs one.
    /// So few of them wait if the targets are in Morton order. No batch has targets on both sides of `divide`.
    pub fn translate_directionally(
        &mut self,
        kinds: &[Ends],
        waiting: DirectionalPool,
        mut targets: Columns,
        divide: usize,
    ) {
        let (DirectionalPool { pool, batch, sent, first_free, key_of }, lengths) =
            (waiting, expansion_lengths(kinds[0].send));
        let reach = lengths.len();
        let (lattice, offsets) = (&self.tree.lattice, &stencil(self.tree.lattice.dim())[1..]);
        let mirror = |target: u32, image: usize| {
            let seen = lattice.boundary.has_walls().then(|| lattice.image(key_of(target), offsets[image]));
            seen.flatten().map_or(Mirror::default(), |(_, mirror)| mirror)
        };
        // Across a wall, a target receives what the source sends towards that wall.
        let mirrored = |mirror: Mirror, image: usize| match mirror.axes {
            0 => image,
            _ => offsets
                .iter()
                .position(|&offset| offset == mirror.offset(offsets[image]))
                .expect("the stencil is symmetric"),
        };
        // For each source and image, the target that it reaches and the place in that one's stencil.
        let sources = targets.stencils.iter().map(|source| source.wrapping_add(1)).max().unwrap_or_default() as usize;
        let (mut is_used, mut reached) = (vec![false; sources], vec![(NONE, 0u8); sources * reach]);
        // The sources in the order of their first use, each with that target.
        let mut first_uses = Vec::new();
        for index in 0..targets.len() {
            let single = targets.singles[index];
            for (image, source) in
                targets.stencil_mut(index).iter_mut().enumerate().filter(|(_, source)| **source != NONE)
            {
                let own = mirrored(mirror(single, image), image);
                if lengths[image] == 0 {
                    *source = NONE;
                } else if let Some(expansion) = sent(*source, own) {
                    *source = expansion;
                } else {
                    reached[*source as usize * reach + own] = (index as u32, image as u8);
                    let is_first = !std::mem::replace(&mut is_used[*source as usize], true);
                    first_uses.extend(is_first.then_some((*source, index as u32)));
                }
            }
        }

        let (batch, mut free, mut slots) = ((batch / self.live_lanes).max(1), Vec::new(), first_free..);
        let (mut first_uses, kind_count) = (first_uses.into_iter().peekable(), kinds.len() as u32);
        let of_kind = |columns: &Columns, range: Range<usize>, kind: u32| {
            columns.derive(range, reach, |(single, stencil), own| {
                if single % kind_count == kind {
                    own.copy_from_slice(stencil);
                }
                single / kind_count
            })
        };
        for range in [0..divide, divide..targets.len()].into_iter().flat_map(|part| evenly(part, batch)) {
            let mut senders = Columns::new(reach);
            while let Some((source, _)) = first_uses.next_if(|&(_, target)| (target as usize) < range.end) {
                let expansion = |&(target, image): &(u32, u8)| {
                    let slot = (target != NONE).then(|| free.pop().or_else(|| slots.next()))??;
                    targets.stencil_mut(target as usize)[usize::from(image)] = slot;
                    Some(slot)
                };
                let expansions = reached[source as usize * reach..][..reach].iter().map(expansion);
                senders.push(source, expansions.map(|expansion| expansion.unwrap_or(NONE)), 1.0);
            }
            for (kind, &Ends { route: Route { phase, from, .. }, send, .. }) in (0..).zip(kinds) {
                self.by_offsets(
                    Route::sets(phase, from, pool),
                    send,
                    Direction::Scatter,
                    of_kind(&senders, 0..senders.len(), kind),
                );
            }
            let negated = range.clone().filter(|_| lattice.boundary.is_grounded()).flat_map(|target| {
                let (single, expansions) =
                    (targets.singles[target], targets.stencil(target).iter().copied().enumerate());
                expansions
                    .filter(move |&(image, slot)| slot != NONE && mirror(single, image).negates)
                    .map(|(_, slot)| slot)
            });
            self.flip(kinds[0].route.phase, pool, Mirror { axes: 0, negates: true }, &Vec::from_iter(negated));
            for (kind, &Ends { route, receive, .. }) in (0..).zip(kinds) {
                let route = Route { from: pool, accumulate: true, ..route };
                self.by_offsets(route, receive, Direction::Gather, of_kind(&targets, range.clone(), kind));
            }
            free.extend(targets.stencils_of(range).iter().filter(|&&expansion| expansion != NONE));
        }
        let PoolShape { vectors, stride, .. } = &mut self.shapes[pool];
        *stride = lengths.into_iter().fold(*stride, usize::max);
        *vectors = (slots.start as usize * self.lanes).max(*vectors);
    }
}
