//! The steps of the far field: compress, regroup into families, translate, and back.

use super::boxes::Slots;
use super::levels::Levels;
use super::steps::{Builder, Column, Route};
use crate::engine::{Direction, NONE, Operation, Pool, Regroup, Table};
use crate::tables::Bundle;
use crate::tables::far::{COMPRESS, EXPAND, TRANSLATE};
use crate::tree::{Key, Kind, stencil};
use std::sync::Arc;

/// The families of the depths that share one bundle, and their children.
struct Families {
    parents: Slots,
    children: Slots,
}

impl Builder<'_> {
    /// Adds, to each box's local, the field of the boxes that its parent's neighbours hold and
    /// that do not touch it. The bundles take turns with the same pools.
    pub fn far_field(&mut self) {
        let mut bundles = Levels::distinct(&self.levels.far);
        bundles.retain(|(bundle, _)| !bundle.tables.is_empty());
        // A pool's classes must be final before any step refers to its slots.
        for (bundle, _) in &bundles {
            self.reserve_families(bundle, [0; 4]);
        }
        bundles.iter().for_each(|(bundle, depths)| self.translate(bundle, depths));
    }

    fn reserve_families(&mut self, bundle: &Bundle, counts: [usize; 4]) {
        self.reserve(Pool::Multipoles, counts[0], bundle.tables[COMPRESS].rows);
        self.reserve(Pool::FamilyMultipoles, counts[1], bundle.tables[TRANSLATE].columns);
        self.reserve(Pool::FamilyLocals, counts[2], bundle.tables[TRANSLATE].rows);
        self.reserve(Pool::CompressedLocals, counts[3], bundle.tables[EXPAND].columns);
    }

    fn translate(&mut self, bundle: &Bundle, depths: &[u32]) {
        let Self { tree, boxes, levels, .. } = *self;
        let (dim, offsets) = (tree.lattice.dim(), &stencil(tree.lattice.dim())[1..]);
        let families = |parents: &mut dyn Iterator<Item = &Key>, slots: &Slots| {
            let mut families = Families { parents: Slots::default(), children: Slots::default() };
            families.parents.extend(parents.copied().filter(|parent| depths.contains(&(parent.depth + 1))));
            let children = families.parents.keys.iter().flat_map(|parent| parent.children(dim));
            families.children.extend(children.filter(|&child| slots.of(child) != NONE));
            families
        };
        let sources = families(&mut boxes.source_families.iter(), &boxes.moments);
        let targets = families(&mut boxes.ancestors(dim).iter().chain(&boxes.coarse_targets), &boxes.locals);
        let [compress, translate, expand] = [COMPRESS, TRANSLATE, EXPAND].map(|table| &bundle.tables[table]);
        self.reserve_families(
            bundle,
            [&sources.children, &sources.parents, &targets.parents, &targets.children].map(Slots::len),
        );

        let route = Route::sets("compress", Pool::Moments, Pool::Multipoles);
        self.change_basis(route, compress, &sources.children, &boxes.moments, &sources.children);
        self.regroup(
            Route::sets("compress", Pool::Multipoles, Pool::FamilyMultipoles),
            &bundle.members[0],
            compress,
            &sources,
        );

        let route = Route::sets("far", Pool::FamilyMultipoles, Pool::FamilyLocals);
        let level = |parent: Key| &levels.far[&(parent.depth + 1)];
        let (mut columns, mut untouched) = (Vec::new(), Vec::new());
        for (slot, &parent) in (0..).zip(&targets.parents.keys) {
            let gather = || {
                self.stencil_column(parent, slot, offsets, Direction::Gather, level(parent), |key| {
                    sources.parents.of(key)
                })
            };
            match (tree.kind(parent) == Kind::Parent).then(gather).flatten() {
                Some(column) => columns.push(column),
                None => untouched.push((slot, Vec::new())),
            }
        }
        self.sum(Route::sets("far", Pool::FamilyLocals, Pool::FamilyLocals), untouched);
        self.product(route, translate, Direction::Gather, columns);
        let coarse = |key| if tree.kind(key) == Kind::Leaf { targets.parents.of(key) } else { NONE };
        let fine = boxes.fine_families.iter().filter(|parent| depths.contains(&(parent.depth + 1)));
        let scatter = |&parent: &Key| {
            self.stencil_column(parent, sources.parents.of(parent), offsets, Direction::Scatter, level(parent), coarse)
        };
        let columns = fine.filter_map(scatter).collect();
        self.scatter_and_sum(route, Pool::FarSpill, translate, columns);

        self.regroup(
            Route::sets("expand", Pool::FamilyLocals, Pool::CompressedLocals),
            &bundle.members[1],
            expand,
            &targets,
        );
        let route = Route::adds("expand", Pool::CompressedLocals, Pool::Locals);
        self.change_basis(route, expand, &targets.children, &targets.children, &boxes.locals);
    }

    fn change_basis(&mut self, route: Route, table: &Arc<Table>, boxes: &Slots, from: &Slots, to: &Slots) {
        let column = |&key: &Key| Column { single: to.of(key), stencil: vec![from.of(key)], scale: 1.0 };
        self.product(route, table, Direction::Gather, boxes.keys.iter().map(column));
    }

    /// `basis` is the table on the children's side, whose classes number the members' slots.
    fn regroup(&mut self, route: Route, members: &[[u32; 2]], basis: &Table, families: &Families) {
        let (direction, own, pool) = match route.from {
            Pool::Multipoles => (Direction::Gather, basis.rows, route.from),
            _ => (Direction::Scatter, basis.columns, route.to),
        };
        let classes = self.shapes[pool].classes;
        let moved = |&[slot, class]: &[u32; 2]| {
            [slot - own.start(class as usize) as u32 + classes.start(class as usize) as u32, class]
        };
        let mut regroup = Regroup {
            direction,
            members: members.iter().map(moved).collect(),
            families: Vec::new(),
            children: Vec::new(),
        };
        for (slot, parent) in (0..).zip(&families.parents.keys) {
            let children: Vec<u32> = parent.children(basis.dim).map(|child| families.children.of(child)).collect();
            regroup.families.extend(self.vectors(&[slot]));
            regroup.children.extend(self.vectors(&children));
        }
        self.push(route, Operation::Regroup(regroup));
    }
}
