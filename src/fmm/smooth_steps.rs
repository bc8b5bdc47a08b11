//! Takes back the smooth part of a cut kernel where both the Fourier series and the tables of free space count it.

use super::columns::Columns;
use super::slots::Slots;
use super::steps::{Builder, Route};
use crate::engine::{Direction, Pool};
use crate::math::layout::Classes;
use crate::tree::{Key, stencil};

impl Builder<'_> {
    /// From the moments of the boxes that meet the series to their colleagues' locals.
    pub fn subtract_smooth_part(&mut self) {
        let Self { tree, boxes, levels, .. } = *self;
        let Some((&depth, level)) = levels.smooth.first_key_value() else { return };
        let at_depth = |slots: &Slots| Vec::from_iter(slots.keys.iter().copied().filter(|key| key.depth == depth));

        // One product reads one pool, so leaves and images in walls get slots after the parents'.
        let (leaves, mut sources) = (at_depth(&boxes.moments), Slots::default());
        sources.extend(boxes.parents.keys.iter().chain(&leaves).copied());
        let mirrored = |key: Key| tree.lattice.mirrors(key).into_iter().map(move |mirror| key.mirrored(mirror));
        let images = Vec::from_iter(at_depth(&sources).into_iter().flat_map(mirrored));
        self.reserve(Pool::ParentMoments, sources.len() + images.len(), Classes::default());
        let copies = leaves.iter().map(|&leaf| (sources.of(leaf), vec![boxes.moments.of(leaf)]));
        self.sum(Route::sets("smooth", Pool::Moments, Pool::ParentMoments), copies);
        self.reflect("smooth", Pool::ParentMoments, &sources, &images);
        sources.extend(images);

        let offsets = stencil(tree.lattice.dim());
        let columns = Columns::of(at_depth(&boxes.locals), offsets.len(), |key, stencil| {
            self.fill_stencil(stencil, key, &offsets, Direction::Gather, |key| sources.of(key));
            (boxes.locals.of(key), -level.scale)
        });
        let table = level.bundle.couplings[0].plain.as_ref().expect("the smooth part's table is plain");
        self.product(Route::adds("smooth", Pool::ParentMoments, Pool::Locals), table, Direction::Gather, columns);
    }
}
