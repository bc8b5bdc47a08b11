//! The families whose far directional expansions cross between ranks.
//!
//! One product makes a family's expansions for all its neighbours. So its owner makes them, before the
//! exchange, and another rank needs neither the family's moments nor that product.

use super::slots::Slots;
use crate::kernel::Part;
use crate::tree::{Key, Kind, Partition, Tree, stencil};
use rustc_hash::FxHashMap;

/// A family, and its place in the stencil of the box that receives from it.
pub type Directional = (Key, usize);

#[derive(Default)]
pub struct Border {
    /// The own families that other ranks receive from.
    pub own: Vec<Key>,
    /// Those, then the other ranks' families that this one receives from.
    pub families: Slots,
    /// By rank, in an order on which both sides agree.
    pub outgoing: Vec<Vec<Directional>>,
    pub incoming: Vec<Vec<Directional>>,
    /// A number for each directional expansion of `own` that has a receiver, and for each incoming one.
    places: FxHashMap<Directional, u32>,
}

impl Border {
    /// `parents` are the rank's ancestors and their neighbours at the depths where directional expansions cross, in order.
    /// With `far_only` no leaf receives.
    pub fn new(
        tree: &Tree,
        partition: &Partition,
        rank: usize,
        parents: impl IntoIterator<Item = Key>,
        far_only: bool,
    ) -> Self {
        let (offsets, ranks) = (&stencil(tree.lattice.dim())[1..], vec![Vec::new(); partition.ranks()]);
        let mut border = Self { outgoing: ranks.clone(), incoming: ranks, ..Self::default() };
        let mut others = Vec::new();
        for family in parents {
            let Some(owner) = partition.sole_owner(tree.range(family)) else { continue };
            let receivers = offsets.iter().enumerate().flat_map(|(image, offset)| {
                let target = tree.lattice.neighbour(family, offset.map(|step| -step));
                let target = target.filter(|&target| {
                    tree.kind(target) == Kind::Parent || (tree.kind(target) == Kind::Leaf && !far_only)
                });
                target.into_iter().flat_map(|target| partition.owners(tree.range(target))).map(move |to| (to, image))
            });
            let receivers: Vec<_> = receivers.filter(|&(to, _)| owner == rank || to == rank).collect();
            if receivers.iter().all(|&(to, _)| to == owner) {
                continue;
            }
            if owner == rank { &mut border.own } else { &mut others }.push(family);
            for (to, image) in receivers {
                let (expansion, next) = ((family, image), border.places.len() as u32);
                border.places.entry(expansion).or_insert(next);
                if owner != rank {
                    border.incoming[owner].push(expansion);
                } else if to != rank {
                    border.outgoing[to].push(expansion);
                }
            }
        }
        border.families.extend(border.own.iter().copied().chain(others));
        border
    }

    /// Where a directional expansion waits in the pool, for one part of the kernel.
    pub fn slot(&self, expansion: Directional, part: Part) -> Option<u32> {
        Some(self.places.get(&expansion)? + self.slots(part as usize))
    }

    /// The slots that so many parts take.
    pub fn slots(&self, parts: usize) -> u32 {
        (parts * self.places.len()) as u32
    }
}
