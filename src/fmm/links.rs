//! The steps of a factored table: sources send links, and targets receive them.

use super::steps::{Builder, Column, Route};
use crate::engine::{Direction, NONE, Pool, PoolShape, Table};
use crate::tables::Factored;

impl Builder<'_> {
    /// Adds what a gather over `targets` would. They receive in batches, and a source sends all its
    /// links before the first batch that needs one. So few links wait in `pool` if the targets are in Morton order.
    pub fn link(&mut self, route: Route, pool: Pool, batch: usize, tables: &Factored, mut targets: Vec<Column>) {
        let Factored { send, receive, .. } = tables;
        let reach = send.stencil_size();
        for (_, images) in send.offsets.iter().zip(send.images()).filter(|(offset, _)| offset.rows.stride() == 0) {
            targets.iter_mut().for_each(|target| target.stencil[images.clone()].fill(NONE));
        }
        // For each source and image, the target that it reaches.
        let sources = self.shapes[route.from].vectors / self.lanes;
        let (mut reached, mut first_use) = (vec![NONE; sources * reach], vec![Vec::new(); targets.len()]);
        let mut is_used = vec![false; sources];
        for (index, target) in targets.iter().enumerate() {
            for (image, &source) in target.stencil.iter().enumerate().filter(|(_, source)| **source != NONE) {
                reached[source as usize * reach + image] = index as u32;
                first_use[index].extend((!std::mem::replace(&mut is_used[source as usize], true)).then_some(source));
            }
        }

        let batches = targets.len().div_ceil((batch / self.lanes).max(1));
        let (count, mut free, mut slots) = (targets.len(), Vec::new(), 0..);
        for range in (0..batches).map(|index| index * count / batches..(index + 1) * count / batches) {
            let mut sender = |single: u32| {
                let link = |(image, &target): (usize, &u32)| {
                    let link = &mut targets.get_mut(target as usize)?.stencil[image];
                    *link = free.pop().or_else(|| slots.next())?;
                    Some(*link)
                };
                let links = reached[single as usize * reach..][..reach].iter().enumerate().map(link);
                Column { single, stencil: links.map(|link| link.unwrap_or(NONE)).collect(), scale: 1.0 }
            };
            let senders: Vec<Column> =
                first_use[range.clone()].iter().flatten().map(|&source| sender(source)).collect();
            self.by_offsets(Route::sets(route.phase, route.from, pool), send, Direction::Scatter, &senders);
            self.by_offsets(
                Route::adds(route.phase, pool, route.to),
                receive,
                Direction::Gather,
                &targets[range.clone()],
            );
            free.extend(targets[range].iter().flat_map(|target| &target.stencil).filter(|&&link| link != NONE));
        }
        let PoolShape { vectors, stride, classes } = self.shapes[pool];
        let vectors = vectors.max(slots.start as usize * self.lanes);
        self.shapes[pool] = PoolShape { vectors, stride: stride.max(tables.link_stride()), classes };
    }

    /// One product for the columns that need every offset, and one for each offset for the others.
    fn by_offsets(&mut self, route: Route, table: &Table, direction: Direction, columns: &[Column]) {
        let needs_all =
            |column: &&Column| table.images().all(|images| column.stencil[images].iter().any(|&link| link != NONE));
        let (whole, partial): (Vec<_>, Vec<_>) = columns.iter().partition(needs_all);
        self.product(route, table, direction, whole.into_iter().cloned());
        for (offset, images) in table.images().enumerate() {
            let parts = partial.iter().map(|column| column.part(images.clone())).filter(Column::is_needed);
            self.product(route, &table.only(offset), direction, parts);
        }
    }
}
