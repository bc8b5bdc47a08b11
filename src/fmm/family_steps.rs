//! M2L between families of siblings, and the leaves that stand in for them, by a factored table.

use super::columns::Columns;
use super::directional::{DirectionalPool, Ends, expansion_lengths};
use super::far_steps::one_up;
use super::levels::Level;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Direction, NONE, Operation, Pool, Regroup};
use crate::math::layout::{Classes, Layout};
use crate::tables::{Bases, Coarse, Factored};
use crate::tree::{Key, Kind, stencil};
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// The kinds of box that have directional expansions.
const KINDS: u32 = 2;
const FAMILY: u32 = 0;
const LEAF: u32 = 1;

impl Builder<'_> {
    /// All the directional expansions of the own families on the border.
    pub fn send_from_border(&mut self) {
        let (tree, border) = (self.tree, &self.boxes.border);
        for (level, bases, depths) in self.levels.with_bases() {
            let families = self.form_families(bases, &border.own, &depths);
            for (deep, part, Factored { send, .. }) in level.factors() {
                let lengths = expansion_lengths(send);
                let own =
                    Vec::from_iter(families.keys.iter().filter(|&&family| tree.has_grandchildren(family) == deep));
                let columns = Columns::of(own, lengths.len(), |&family, stencil| {
                    for (image, slot) in stencil.iter_mut().enumerate().filter(|(image, _)| lengths[*image] > 0) {
                        *slot = border.slot((family, image), part).unwrap_or(NONE);
                    }
                    (families.of(family), 1.0)
                });
                let route = Route::sets("far", Pool::FamilyMultipoles, Pool::FarDirectional);
                self.by_offsets(route, send, Direction::Scatter, columns);
            }
        }
    }

    /// Sets the multipoles of those parents among `boxes` whose children lie at `depths`, and returns their slots.
    fn form_families(&mut self, bases: &Bases, boxes: &[Key], depths: &RangeInclusive<u32>) -> Slots {
        let is_served = |key: &Key| depths.contains(&(key.depth + 1)) && self.tree.kind(*key) == Kind::Parent;
        let families = Slots::of_distinct(boxes.par_iter().copied().filter(is_served).collect());
        let children = self.compress(bases, &families.keys);
        self.reserve(Pool::FamilyMultipoles, families.len(), Classes::default());
        let route = Route::sets("compress", Pool::Multipoles, Pool::FamilyMultipoles);
        self.regroup(route, &bases.sources, [&families, &children]);
        families
    }

    /// From moments to compressed locals and coarse totals. A family is deep if it has grandchildren.
    /// Two leaves do not meet here.
    pub fn between_families(
        &mut self,
        level: &Level,
        bases: &Bases,
        [inputs, outputs]: [&Layout; 2],
        depths: &RangeInclusive<u32>,
    ) {
        let Self { tree, boxes, levels, .. } = *self;
        let (dim, offsets) = (tree.lattice.dim(), &stencil(tree.lattice.dim())[1..]);
        let served = |key: &Key| depths.contains(&(key.depth + 1));
        let mut sources = self.form_families(bases, &boxes.source_families, depths);
        sources.extend(boxes.border.families.keys.iter().copied().filter(served));
        let targets = Slots::of_distinct(boxes.ancestors_at(dim, one_up(depths)));
        self.reserve(Pool::FamilyLocals, targets.len(), Classes::default());

        let number = |slot: u32, kind: u32| if slot == NONE { NONE } else { KINDS * slot + kind };
        let families = targets.keys.iter().zip(0..).map(|(&key, slot)| (key, number(slot, FAMILY)));
        let leaves = boxes.coarse_targets.iter().zip(0..).map(|(&key, slot)| (key, number(slot, LEAF)));
        let mut all: Vec<(Key, u32)> = families.chain(leaves.filter(|(key, _)| served(key))).collect();
        all.par_sort();
        let columns = Columns::of(all, offsets.len(), |(key, target), stencil| {
            let source = |other| match sources.of(other) {
                NONE if !boxes.far_only && target % KINDS == FAMILY && tree.kind(other) == Kind::Leaf => {
                    number(boxes.moments.of(other), LEAF)
                }
                slot => number(slot, FAMILY),
            };
            self.fill_stencil(stencil, key, offsets, Direction::Gather, |image| source(image.unmirrored().0));
            (target, levels.far[&(key.depth + 1)].scale)
        });
        let deep: Vec<bool> = sources.keys.par_iter().map(|&family| tree.has_grandchildren(family)).collect();
        let family = |source: u32| (source % KINDS == FAMILY).then_some((source / KINDS) as usize);
        let is_deep = |source: u32| family(source).is_some_and(|family| deep[family]);

        let any_leaves = boxes.coarse_sources.iter().flatten().chain(&boxes.coarse_targets).any(served);
        let coarse = any_leaves.then(|| (Coarse::of_sources(inputs, bases), Coarse::of_targets(outputs, bases)));
        self.clear("far", Pool::FamilyLocals, 0..targets.len());
        for (deep, part, Factored { send, receive, .. }) in level.factors() {
            let route = |from, to| Route { part, ..Route::adds("far", from, to) };
            let source = |&source: &u32| if source != NONE && is_deep(source) == deep { source } else { NONE };
            let columns = columns.derive(0..columns.len(), columns.reach, |(target, all), own| {
                own.iter_mut().zip(all).for_each(|(own, any)| *own = source(any));
                target
            });
            let has_leaves = columns.singles.iter().any(|target| target % KINDS == LEAF);
            let sent = coarse.as_ref().filter(|_| !deep).map(|(sources, _)| sources.send(send));
            let received = coarse.as_ref().filter(|_| has_leaves).map(|(_, targets)| targets.receive(receive));
            let kinds = [
                Ends { route: route(Pool::FamilyMultipoles, Pool::FamilyLocals), send, receive },
                Ends {
                    route: route(Pool::Moments, Pool::CoarseTotals),
                    send: sent.as_ref().unwrap_or(send),
                    receive: received.as_ref().unwrap_or(receive),
                },
            ];
            let waiting = DirectionalPool {
                pool: Pool::FarDirectional,
                batch: self.engines.far_batch,
                sent: &|source, image| {
                    let family = family(source).filter(|_| boxes.border.families.len() > 0)?;
                    boxes.border.slot((sources.keys[family], image), part)
                },
                first_free: boxes.border.slots(level.bundle.couplings.len()),
                key_of: &|target| {
                    (if target % KINDS == FAMILY { &targets.keys } else { &boxes.coarse_targets })
                        [(target / KINDS) as usize]
                },
            };
            self.translate_directionally(&kinds, waiting, columns, 0);
        }
        self.regroup(
            Route::sets("expand", Pool::FamilyLocals, Pool::CompressedLocals),
            &bases.targets,
            [&targets, &boxes.targets],
        );
    }

    /// `members` are the basis's, each as its class and its place there.
    fn regroup(&mut self, route: Route, members: &[[usize; 2]], [parents, children]: [&Slots; 2]) {
        let (direction, classes) = match route.from {
            Pool::Multipoles => (Direction::Gather, self.shapes[route.from].classes),
            _ => (Direction::Scatter, self.shapes[route.to].classes),
        };
        let moved = |&[class, index]: &[usize; 2]| [(classes.start(class) + index) as u32, class as u32];
        let dim = self.tree.lattice.dim();
        let columns = Columns::for_all(parents.keys.par_iter().enumerate(), 1 << dim, |(slot, parent), stencil| {
            stencil.iter_mut().zip(parent.children(dim)).for_each(|(entry, child)| *entry = children.of(child));
            (slot as u32, 1.0)
        });
        let (members, (families, children)) = (members.iter().map(moved).collect(), self.in_lanes(columns));
        self.push(route, Operation::Regroup(Regroup { direction, members, families, children }));
    }
}
