//! The boxes that one rank works with, and their places in its pools.
//!
//! Where a leaf touches finer ones it gets virtual children, which restrict its polynomial. Every
//! interaction is then between boxes of one size, and needs only that size's tables.

use super::border::Border;
use super::slots::{Slots, joined};
use crate::tree::{Key, Kind, Partition, Tree, ancestors, stencil};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

pub struct Boxes {
    /// The rank's leaves.
    pub leaves: Range<usize>,
    /// Their ancestors that hold no other rank's leaves, deepest first.
    pub own_parents: Vec<Key>,
    /// The boxes that several ranks have leaves in, deepest first. Each rank computes their moments.
    pub shared: Vec<Key>,
    /// The leaves and the parents whose moments come from another rank: by rank, in Morton order.
    pub ghost_leaves: Vec<(usize, Key)>,
    pub ghost_parents: Vec<(usize, Key)>,
    /// The own leaves and the ghosts whose virtual children are sources here.
    pub coarse_sources: [Vec<Key>; 2],
    /// The own leaves whose virtual children are targets.
    pub coarse_targets: Vec<Key>,
    /// The parents that touch one of `coarse_targets`.
    pub fine_families: Vec<Key>,
    /// The boxes whose children, real or virtual, are sources of the far field here, except the border's.
    pub source_families: Vec<Key>,
    pub border: Border,
    /// Own leaves, their virtual children, ghost leaves, theirs.
    pub moments: Slots,
    pub first_ghost: usize,
    /// Ghost parents, own parents, shared boxes.
    pub parents: Slots,
    /// Own leaves, their virtual children, their ancestors.
    pub targets: Slots,
    /// The ancestors, and the own leaves that meet a Fourier series.
    pub locals: Slots,
    pub far_only: bool,
}

/// Each once.
fn sorted(mut keys: Vec<Key>) -> Vec<Key> {
    keys.par_sort();
    keys.dedup();
    keys
}

/// The depths at which boxes have further tasks.
#[derive(Clone, Copy, Default)]
pub struct Depths<'a> {
    /// They meet a Fourier series.
    pub series: Option<u32>,
    /// They read their colleagues' moments.
    pub uncut: Option<u32>,
    /// Families send other ranks their directional expansions, and not their children's moments.
    pub directional: &'a [u32],
}

impl Boxes {
    /// With `far_only` no leaf has virtual children.
    pub fn new(tree: &Tree, partition: &Partition, rank: usize, depths: Depths, far_only: bool) -> Self {
        let (lattice, leaves) = (&tree.lattice, partition.range(rank));
        let (dim, offsets) = (lattice.dim(), stencil(lattice.dim()));
        let neighbours = |key: Key| offsets[1..].iter().filter_map(move |&offset| lattice.neighbour(key, offset));
        let children = |key: Key| key.children(dim).filter(|&child| lattice.holds(child));
        let own_leaves = tree.leaves_on_threads(leaves.clone());
        let ancestors = Slots::of_distinct(ancestors(&own_leaves));
        let (is_ancestor, ancestors) = (|key| ancestors.has(key), &ancestors.keys);
        let is_own = |key: &Key| partition.sole_owner(tree.range(*key)) == Some(rank);
        let shared_parents: Vec<Key> = ancestors.par_iter().copied().filter(|key| !is_own(key)).collect();
        let mut own_parents = joined(&[ancestors]);
        own_parents.retain(|key| !shared_parents.contains(key));

        let mut needed = FxHashSet::from_iter(shared_parents.iter().copied());
        let finer = |&leaf: &Key| {
            neighbours(leaf).filter(|&other| tree.kind(other) == Kind::Parent).map(move |family| (leaf, family))
        };
        let coarse = own_leaves.par_iter().filter(|leaf| !far_only && leaf.depth < tree.depth());
        let (coarse_targets, fine_families): (Vec<Key>, Vec<Key>) = coarse.flat_map_iter(finer).unzip();
        let [coarse_targets, fine_families] = [coarse_targets, fine_families].map(sorted);
        // A leaf's neighbours are its siblings, or children of its parent's neighbours.
        // Ancestors that touch name themselves, and not each other, so that few come more than once.
        let touched = |&parent: &Key| {
            let others = neighbours(parent).filter(|&other| !is_ancestor(other));
            neighbours(parent).any(is_ancestor).then_some(parent).into_iter().chain(others)
        };
        let touched = ancestors.par_iter().flat_map_iter(touched);
        let mut source_families = sorted(touched.chain(fine_families.par_iter().copied()).collect());
        source_families.retain(|&family| !far_only || tree.kind(family) == Kind::Parent);
        let roots = own_leaves.par_iter().filter(|leaf| leaf.depth == lattice.root_depth);
        let uncut = ancestors.par_iter().chain(&own_leaves).filter(|key| Some(key.depth) == depths.uncut);
        needed.extend(roots.chain(uncut).collect::<Vec<_>>().into_iter().flat_map(|&key| neighbours(key)));
        let has_directional = |key: &&Key| depths.directional.contains(&key.depth) && tree.kind(**key) == Kind::Parent;
        let directional =
            source_families.iter().chain(ancestors).filter(|key| partition.ranks() > 1 && has_directional(key));
        let border = Border::new(tree, partition, rank, sorted(directional.copied().collect()), far_only);
        source_families.retain(|&family| !border.families.has(family));
        // The near field still needs the border's leaves that touch an own one.
        let is_own_leaf = |key: Key| tree.is_among(key, &leaves);
        let border_children = border.families.keys.iter().flat_map(|&family| children(family));
        needed.extend(border_children.filter(|&key| tree.kind(key) == Kind::Leaf && neighbours(key).any(is_own_leaf)));
        let coarse_sources = source_families.par_iter().copied().filter(|&key| tree.kind(key) == Kind::Leaf);
        let (own, others): (Vec<_>, Vec<_>) =
            coarse_sources.partition(|&leaf| leaves.contains(&tree.range(leaf).start));
        let coarse_sources = [own, others];
        let foreign = source_families.par_iter().chain(&fine_families).copied().filter(|family| !is_own(family));
        for family in foreign.collect::<Vec<_>>() {
            match tree.kind(family) {
                Kind::Parent => needed.extend(children(family)),
                _ => needed.extend([family]),
            }
        }

        let (mut shared, mut ghosts, mut pending) = (Vec::new(), Vec::new(), Vec::from_iter(needed.iter().copied()));
        while let Some(key) = pending.pop() {
            match partition.sole_owner(tree.range(key)) {
                Some(owner) => ghosts.extend((owner != rank).then_some((owner, key))),
                None => {
                    shared.push(key);
                    pending.extend(children(key).filter(|&child| needed.insert(child)));
                }
            }
        }
        ghosts.sort_unstable();
        let (ghost_leaves, ghost_parents): (Vec<_>, Vec<_>) =
            ghosts.into_iter().partition(|&(_, key)| tree.kind(key) == Kind::Leaf);
        shared.sort_unstable_by_key(|&key| (Reverse(key.depth), key));

        let virtuals = |leaves: &[Key]| Vec::from_iter(leaves.iter().flat_map(|leaf| leaf.children(dim)));
        let keys = |ghosts: &[(usize, Key)]| Vec::from_iter(ghosts.iter().map(|&(_, key)| key));
        let [own, others] = coarse_sources.each_ref().map(|leaves| virtuals(leaves));
        let first_ghost = own_leaves.len() + own.len();
        let with_series: Vec<Key> =
            own_leaves.par_iter().copied().filter(|leaf| Some(leaf.depth) == depths.series).collect();
        let lists: [&[&[Key]]; 4] = [
            &[&own_leaves, &own, &keys(&ghost_leaves), &others],
            &[&keys(&ghost_parents), &own_parents, &shared],
            &[&own_leaves, &virtuals(&coarse_targets), &own_parents, &shared_parents],
            &[&own_parents, &shared_parents, &with_series],
        ];
        let mut all = <[Slots; 4]>::default();
        all.par_iter_mut().zip(lists).for_each(|(slots, lists)| *slots = Slots::of_distinct(joined(lists)));
        let [moments, parents, targets, locals] = all;
        Self {
            leaves,
            own_parents,
            shared,
            ghost_leaves,
            ghost_parents,
            parents,
            coarse_sources,
            coarse_targets,
            fine_families,
            source_families,
            border,
            moments,
            first_ghost,
            targets,
            locals,
            far_only,
        }
    }

    pub fn own_leaves(&self) -> &[Key] {
        &self.targets.keys[..self.leaves.len()]
    }

    /// How many of `targets` the near field writes: own leaves and their virtual children.
    pub fn near_targets(&self, dim: usize) -> usize {
        self.leaves.len() + (self.coarse_targets.len() << dim)
    }

    /// The ancestors of the own leaves: the own ones, then the shared, each deepest first.
    pub fn ancestors(&self, dim: usize) -> &[Key] {
        &self.targets.keys[self.near_targets(dim)..]
    }

    /// Those of them that lie at some depths.
    pub fn ancestors_at(&self, dim: usize, depths: RangeInclusive<u32>) -> Vec<Key> {
        let (own, shared) = self.ancestors(dim).split_at(self.own_parents.len());
        joined(&[own, shared].map(|keys| {
            &keys[keys.partition_point(|key| key.depth > *depths.end())
                ..keys.partition_point(|key| key.depth >= *depths.start())]
        }))
    }
}
