//! The moments that ranks send one another.

use super::boxes::Slots;
use super::steps::{Builder, Route};
use crate::comm::Comm;
use crate::engine::Pool;
use crate::tree::Key;

/// The ghosts of one pool of moments.
pub struct Halo {
    pub pool: Pool,
    pub outbox: Pool,
    /// The slot of the first ghost.
    pub first: usize,
    /// The own boxes that each rank wants.
    pub wanted: Vec<Vec<Key>>,
    /// How many boxes come from each rank.
    pub receives: Vec<usize>,
}

impl Halo {
    /// Collective. Tells each rank which of its boxes are ghosts here.
    pub fn new(comm: &Comm, [pool, outbox]: [Pool; 2], first: usize, ghosts: &[(usize, Key)]) -> Self {
        let mut requests = vec![Vec::new(); comm.size()];
        for &(owner, Key { depth, at: [x, y, z] }) in ghosts {
            requests[owner].push([u64::from(depth), x, y, z]);
        }
        let decode = |words: Vec<[u64; 4]>| {
            words.into_iter().map(|[depth, x, y, z]| Key { depth: depth as u32, at: [x, y, z] }).collect()
        };
        let wanted = comm.all_to_all(&requests).into_iter().map(decode).collect();
        Self { pool, outbox, first, wanted, receives: requests.iter().map(Vec::len).collect() }
    }

    pub fn ghosts(&self) -> usize {
        self.receives.iter().sum()
    }

    /// The step that fills the outbox.
    pub fn pack(&self, builder: &mut Builder, slots: &Slots) {
        let keys = self.wanted.concat();
        builder.reserve(self.outbox, keys.len(), builder.shapes[self.pool].classes);
        let copies = (0..).zip(keys).map(|(slot, key)| (slot, vec![slots.of(key)]));
        builder.sum(Route::sets("upward", self.pool, self.outbox), copies);
    }

    /// The part of the outbox for each rank.
    pub fn sends<'a>(&self, per_box: usize, mut outbox: &'a [f64]) -> Vec<(usize, &'a [f64])> {
        self.wanted.iter().filter_map(|wanted| outbox.split_off(..wanted.len() * per_box)).enumerate().collect()
    }

    /// The part of the inbox for each rank.
    pub fn receives<'a>(&self, per_box: usize, mut inbox: &'a mut [f64]) -> Vec<(usize, &'a mut [f64])> {
        self.receives.iter().filter_map(|count| inbox.split_off_mut(..count * per_box)).enumerate().collect()
    }
}
