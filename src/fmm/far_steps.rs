//! The steps of the far field: compress, translate between boxes or families, and expand.

use super::boxes::Slots;
use super::levels::Level;
use super::steps::{Builder, Column, Route};
use crate::engine::{Direction, NONE, Operation, Pool, Regroup, Table};
use crate::tables::{Bases, Factored, far};
use crate::tree::{Key, Kind, stencil};

/// The families of the depths that share one bundle, and their children.
struct Families {
    parents: Slots,
    children: Slots,
}

impl Builder<'_> {
    /// Sets each box's compressed local to the field of the boxes that its parent's neighbours hold and
    /// that do not touch it, and expands those of the parents. The bundles take turns with the other pools.
    pub fn far_field(&mut self) {
        let (levels, keys) = (self.levels.with_bases(), self.boxes.locals.keys.iter().enumerate());
        let is_served = |key: &Key| levels.iter().any(|(.., depths)| depths.contains(&key.depth));
        let unserved = keys.filter(|(_, key)| self.tree.kind(**key) == Kind::Leaf || !is_served(key));
        self.clear("expand", Pool::Locals, unserved.map(|(slot, _)| slot));
        // A pool's classes must be final before any step refers to its slots.
        for (level, bases, _) in &levels {
            self.reserve_families(level, bases, [0; 3]);
        }
        levels.iter().for_each(|(level, bases, depths)| self.serve(level, bases, depths));
    }

    /// Adds the compressed locals of the leaves and their virtual children to the totals.
    pub fn expand_leaves(&mut self) {
        let (boxes, route) = (self.boxes, Route::adds("expand", Pool::CompressedLocals, Pool::Totals));
        for (_, bases, depths) in self.levels.with_bases() {
            let table = bases.expand.with(|offset| offset.shorten(self.shapes[Pool::Totals].classes));
            let keys =
                boxes.targets.keys[..boxes.near_targets(table.dim)].iter().filter(|key| depths.contains(&key.depth));
            self.change_basis(route, &table, &Vec::from_iter(keys.copied()), [&boxes.targets; 2]);
        }
    }

    fn reserve_families(&mut self, level: &Level, bases: &Bases, counts: [usize; 3]) {
        self.reserve(Pool::Multipoles, counts[0], bases.compress.offsets[0].rows);
        self.reserve(Pool::CompressedLocals, self.boxes.targets.len(), bases.expand.offsets[0].columns);
        if let Some(Factored { send, receive, .. }) = &level.bundle.coupling.factored {
            self.reserve(Pool::FamilyMultipoles, counts[1], send.offsets[0].columns);
            self.reserve(Pool::FamilyLocals, counts[2], receive.offsets[0].rows);
        }
    }

    fn serve(&mut self, level: &Level, bases: &Bases, depths: &[u32]) {
        let (boxes, dim) = (self.boxes, self.tree.lattice.dim());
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
            families(&mut boxes.ancestors(dim).iter().chain(&boxes.coarse_targets), &|&key| boxes.targets.has(key));
        let counts = [&sources.children, &sources.parents, &targets.parents].map(Slots::len);
        self.reserve_families(level, bases, counts);

        for (pool, slots) in [(Pool::Moments, &boxes.moments), (Pool::ParentMoments, &boxes.parents)] {
            let table = bases.compress.with(|offset| offset.narrow(self.shapes[pool].classes));
            let route = Route::sets("compress", pool, Pool::Multipoles);
            self.change_basis(route, &table, &sources.children.keys, [slots, &sources.children]);
        }
        let (whole, for_leaves) = (&level.bundle.coupling, &level.for_leaves);
        if let Some(tables) = for_leaves.plain.as_ref().zip(whole.plain.as_ref()) {
            self.between_boxes(tables.into(), &sources.children, &targets.children.keys);
        }
        if let Some(tables) = for_leaves.factored.as_ref().zip(whole.factored.as_ref()) {
            self.regroup(
                Route::sets("compress", Pool::Multipoles, Pool::FamilyMultipoles),
                &bases.sources,
                [&sources.parents, &sources.children],
            );
            self.between_families(tables.into(), &sources.parents, &targets.parents);
            self.regroup(
                Route::sets("expand", Pool::FamilyLocals, Pool::CompressedLocals),
                &bases.targets,
                [&targets.parents, &boxes.targets],
            );
        }
        let parents: Vec<Key> =
            boxes.ancestors(dim).iter().copied().filter(|key| depths.contains(&key.depth)).collect();
        let route = Route::sets("expand", Pool::CompressedLocals, Pool::Locals);
        self.change_basis(route, &bases.expand, &parents, [&boxes.targets, &boxes.locals]);
    }

    /// Real boxes gather, and scatter to the virtual ones. `tables` are for sources that are leaves, and for any.
    fn between_boxes(&mut self, tables: [&Table; 2], sources: &Slots, targets: &[Key]) {
        let Self { tree, boxes, levels, .. } = *self;
        let (offsets, is_parent) = (far::stencil(tree.lattice.dim()), |key: Key| tree.kind(key) == Kind::Parent);
        let column = |key: Key, single: u32, direction: Direction, slot: &dyn Fn(Key) -> u32| {
            let sign = if direction == Direction::Gather { 1 } else { -1 };
            let mut column = self.stencil_column(key, single, &offsets, direction, &levels.far[&key.depth], slot)?;
            for (slot, offset) in column.stencil.iter_mut().zip(&offsets) {
                let parents_touch =
                    (0..3).all(|axis| (-2..4).contains(&((key.at[axis] & 1) as i64 + sign * offset[axis])));
                *slot = if parents_touch { *slot } else { NONE };
            }
            Some(column).filter(Column::is_needed)
        };
        let is_real = |key: &Key| tree.kind(*key) != Kind::Absent;
        let has_parents: Vec<bool> = sources.keys.iter().copied().map(is_parent).collect();
        let [mut gathers, mut scatters] = [(); 2].map(|()| [Vec::new(), Vec::new()]);
        let gather = |key: Key| column(key, boxes.targets.of(key), Direction::Gather, &|key| sources.of(key));
        for column in targets.iter().copied().filter(is_real).filter_map(gather) {
            let any_parent = column.stencil.iter().any(|&source| has_parents.get(source as usize) == Some(&true));
            gathers[usize::from(any_parent)].push(column);
        }
        let first_virtual = boxes.leaves.len() as u32;
        let virtuals = first_virtual..boxes.near_targets(tree.lattice.dim()) as u32;
        let target = |key| Some(boxes.targets.of(key)).filter(|slot| virtuals.contains(slot)).unwrap_or(NONE);
        for &key in sources.keys.iter().filter(|key| boxes.fine_families.binary_search(&key.parent()).is_ok()) {
            scatters[usize::from(is_parent(key))].extend(column(key, sources.of(key), Direction::Scatter, &target));
        }

        let route = Route::adds("far", Pool::Multipoles, Pool::CompressedLocals);
        self.clear("far", route.to, targets.iter().map(|&key| boxes.targets.of(key) as usize));
        tables
            .into_iter()
            .zip(gathers)
            .for_each(|(table, columns)| self.product(route, table, Direction::Gather, columns));
        tables
            .into_iter()
            .zip(scatters)
            .for_each(|(table, columns)| self.scatter_and_sum(route, Pool::FarSpill, table, columns));
    }

    /// `tables` are for families of leaves, and for the others. Two virtual families do not meet.
    fn between_families(&mut self, tables: [&Factored; 2], sources: &Slots, targets: &Slots) {
        let Self { tree, boxes, levels, .. } = *self;
        let (dim, offsets) = (tree.lattice.dim(), &stencil(tree.lattice.dim())[1..]);
        let is_real = |family: Key| tree.kind(family) == Kind::Parent;
        let has_parents = |family: &Key| family.children(dim).any(|child| boxes.parents.has(child));
        let has_parents: Vec<bool> = sources.keys.iter().map(has_parents).collect();
        let mut keys = targets.keys.clone();
        keys.sort();
        let column = |key: Key| {
            let (real, level) = (is_real(key), &levels.far[&(key.depth + 1)]);
            let source = |other| if real || is_real(other) { sources.of(other) } else { NONE };
            self.stencil_column(key, targets.of(key), offsets, Direction::Gather, level, source)
        };
        let columns: Vec<Column> = keys.into_iter().filter_map(column).collect();

        let route = Route::adds("far", Pool::FamilyMultipoles, Pool::FamilyLocals);
        self.clear("far", route.to, 0..targets.len());
        for (tables, with_parents) in tables.into_iter().zip([false, true]) {
            let source = |&slot: &u32| if has_parents.get(slot as usize) == Some(&with_parents) { slot } else { NONE };
            let own = |column: &Column| Column { stencil: column.stencil.iter().map(source).collect(), ..*column };
            self.link(
                route,
                Pool::FarLinks,
                self.batch.far,
                tables,
                columns.iter().map(own).filter(Column::is_needed).collect(),
            );
        }
    }

    /// For those of the boxes that have a slot to come from.
    fn change_basis(&mut self, route: Route, table: &Table, boxes: &[Key], [from, to]: [&Slots; 2]) {
        let column = |&key: &Key| Column { single: to.of(key), stencil: vec![from.of(key)], scale: 1.0 };
        self.product(route, table, Direction::Gather, boxes.iter().filter(|key| from.has(**key)).map(column));
    }

    /// `members` are the basis's, each as its class and its place there.
    fn regroup(&mut self, route: Route, members: &[[usize; 2]], [parents, children]: [&Slots; 2]) {
        let (direction, classes) = match route.from {
            Pool::Multipoles => (Direction::Gather, self.shapes[route.from].classes),
            _ => (Direction::Scatter, self.shapes[route.to].classes),
        };
        let moved = |&[class, index]: &[usize; 2]| [(classes.start(class) + index) as u32, class as u32];
        let mut regroup = Regroup {
            direction,
            members: members.iter().map(moved).collect(),
            families: Vec::new(),
            children: Vec::new(),
        };
        for (slot, parent) in (0..).zip(&parents.keys) {
            let slots: Vec<u32> = parent.children(self.tree.lattice.dim()).map(|child| children.of(child)).collect();
            regroup.families.extend(self.vectors(&[slot]));
            regroup.children.extend(self.vectors(&slots));
        }
        self.push(route, Operation::Regroup(regroup));
    }
}
