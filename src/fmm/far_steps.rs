//! The steps of the far field: compress, regroup into families, translate, and back.

use super::boxes::Slots;
use super::levels::{Level, Levels};
use super::steps::{Builder, Column, Route};
use crate::engine::{Direction, NONE, Operation, Pool, Regroup, Table};
use crate::tables::Bundle;
use crate::tables::far::{COMPRESS, EXPAND, TRANSLATE};
use crate::tree::{Key, Kind, stencil};
use std::sync::Arc;

/// In a smaller tree, reading both tables for a few columns costs more than the flops that it saves.
const LEAVES_TO_MIX: usize = 2048;

/// The families of the depths that share one bundle, and their children.
struct Families {
    parents: Slots,
    children: Slots,
}

impl Builder<'_> {
    /// Sets each box's local to the field of the boxes that its parent's neighbours hold and that do
    /// not touch it. The bundles take turns with the same pools.
    pub fn far_field(&mut self) {
        let mut levels = Levels::distinct(&self.levels.far);
        levels.retain(|(level, _)| !level.bundle.tables.is_empty());
        let keys = self.boxes.locals.keys.iter().enumerate();
        let unserved = keys.filter(|(_, key)| !levels.iter().any(|(_, depths)| depths.contains(&key.depth)));
        self.clear("expand", Pool::Locals, unserved.map(|(slot, _)| slot));
        // A pool's classes must be final before any step refers to its slots.
        for (level, _) in &levels {
            self.reserve_families(&level.bundle, [0; 4]);
        }
        levels.iter().for_each(|(level, depths)| self.serve(level, depths));
    }

    fn reserve_families(&mut self, bundle: &Bundle, counts: [usize; 4]) {
        self.reserve(Pool::Multipoles, counts[0], bundle.tables[COMPRESS].rows);
        self.reserve(Pool::FamilyMultipoles, counts[1], bundle.tables[TRANSLATE].columns);
        self.reserve(Pool::FamilyLocals, counts[2], bundle.tables[TRANSLATE].rows);
        self.reserve(Pool::CompressedLocals, counts[3], bundle.tables[EXPAND].columns);
    }

    fn serve(&mut self, level: &Level, depths: &[u32]) {
        let (boxes, bundle, dim) = (self.boxes, &level.bundle, self.tree.lattice.dim());
        let families = |parents: &mut dyn Iterator<Item = &Key>, exists: &dyn Fn(&Key) -> bool| {
            let mut families = Families { parents: Slots::default(), children: Slots::default() };
            families.parents.extend(parents.copied().filter(|parent| depths.contains(&(parent.depth + 1))));
            families
                .children
                .extend(families.parents.keys.iter().flat_map(|parent| parent.children(dim)).filter(exists));
            families
        };
        let sources =
            families(&mut boxes.source_families.iter(), &|&key| boxes.moments.has(key) || boxes.parents.has(key));
        let targets =
            families(&mut boxes.ancestors(dim).iter().chain(&boxes.coarse_targets), &|&key| boxes.locals.has(key));
        let counts = [&sources.children, &sources.parents, &targets.parents, &targets.children].map(Slots::len);
        self.reserve_families(bundle, counts);
        let [compress, expand] = [COMPRESS, EXPAND].map(|table| &bundle.tables[table]);

        for (pool, slots) in [(Pool::Moments, &boxes.moments), (Pool::ParentMoments, &boxes.parents)] {
            let table = Arc::new(compress.narrowed(self.shapes[pool].classes));
            self.change_basis(
                Route::sets("compress", pool, Pool::Multipoles),
                &table,
                &sources.children.keys,
                [slots, &sources.children],
            );
        }
        let route = Route::sets("compress", Pool::Multipoles, Pool::FamilyMultipoles);
        self.regroup(route, &bundle.members[0], compress, &sources);
        self.translate(level, depths, &sources.parents, &targets.parents);
        let route = Route::sets("expand", Pool::FamilyLocals, Pool::CompressedLocals);
        self.regroup(route, &bundle.members[1], expand, &targets);
        let route = Route::sets("expand", Pool::CompressedLocals, Pool::Locals);
        // A virtual child's field only ever goes to its leaf's order.
        let short = Arc::new(expand.shortened(self.shapes[Pool::Totals].classes));
        let (virtuals, real): (Vec<Key>, Vec<Key>) =
            targets.children.keys.iter().partition(|&&key| self.tree.kind(key) == Kind::Absent);
        self.change_basis(route, expand, &real, [&targets.children, &boxes.locals]);
        self.change_basis(route, &short, &virtuals, [&targets.children, &boxes.locals]);
    }

    /// Real families gather from their neighbours, and scatter to the virtual ones. Offsets whose
    /// sources are all leaves take the smaller table.
    fn translate(&mut self, level: &Level, depths: &[u32], sources: &Slots, targets: &Slots) {
        let Self { tree, boxes, levels, .. } = *self;
        let (dim, offsets) = (tree.lattice.dim(), &stencil(tree.lattice.dim())[1..]);
        let has_parents = |family: &Key| family.children(dim).any(|child| boxes.parents.has(child));
        let has_parents: Vec<bool> = sources.keys.iter().map(has_parents).collect();
        let column = |parent: Key, single, direction, slot: &dyn Fn(Key) -> u32| {
            self.stencil_column(parent, single, offsets, direction, &levels.far[&(parent.depth + 1)], slot)
        };

        let is_general =
            |stencil: &[u32]| stencil.iter().any(|&source| has_parents.get(source as usize) == Some(&true));
        let images: Vec<_> = level.bundle.tables[TRANSLATE].images().collect();
        let (mut gathers, mut mixed, mut untouched) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for (slot, &parent) in targets.keys.iter().enumerate() {
            let gather = || column(parent, slot as u32, Direction::Gather, &|key| sources.of(key));
            let Some(column) = (tree.kind(parent) == Kind::Parent).then(gather).flatten() else {
                untouched.push(slot);
                continue;
            };
            let general = images.iter().filter(|(_, images)| is_general(&column.stencil[images.clone()])).count();
            match general {
                0 => gathers[0].push(column),
                _ if general == images.len() || tree.leaves.len() < LEAVES_TO_MIX => gathers[1].push(column),
                _ => {
                    untouched.push(slot);
                    mixed.push(column);
                }
            }
        }
        let coarse = |key| if tree.kind(key) == Kind::Leaf { targets.of(key) } else { NONE };
        let mut scatters = [Vec::new(), Vec::new()];
        for &parent in boxes.fine_families.iter().filter(|parent| depths.contains(&(parent.depth + 1))) {
            let source = sources.of(parent);
            scatters[usize::from(has_parents[source as usize])].extend(column(
                parent,
                source,
                Direction::Scatter,
                &coarse,
            ));
        }

        let route = Route::sets("far", Pool::FamilyMultipoles, Pool::FamilyLocals);
        let tables = || level.for_leaves.iter().chain([&level.bundle.tables[TRANSLATE]]);
        self.clear("far", Pool::FamilyLocals, untouched);
        tables().zip(gathers).for_each(|(table, columns)| self.product(route, table, Direction::Gather, columns));
        for (moves, images) in images {
            let parts = mixed.iter().map(|column| column.part(images.clone()));
            let (general, leaves): (Vec<_>, Vec<_>) =
                parts.filter(Column::is_needed).partition(|part| is_general(&part.stencil));
            for (table, parts) in tables().zip([leaves, general]) {
                self.product(
                    Route { accumulate: true, ..route },
                    &Arc::new(table.only(moves)),
                    Direction::Gather,
                    parts,
                );
            }
        }
        tables().zip(scatters).for_each(|(table, columns)| self.scatter_and_sum(route, Pool::FarSpill, table, columns));
    }

    /// For those of the boxes that have a slot to come from.
    fn change_basis(&mut self, route: Route, table: &Arc<Table>, boxes: &[Key], [from, to]: [&Slots; 2]) {
        let column = |&key: &Key| Column { single: to.of(key), stencil: vec![from.of(key)], scale: 1.0 };
        self.product(route, table, Direction::Gather, boxes.iter().filter(|key| from.has(**key)).map(column));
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
