//! A view of the fields from the host.

use super::Program;
use crate::engine::Pool;
use crate::math::layout::Layout;
use crate::tree::Key;
use std::ops::{Index, Range};

/// A pool, which is indexed by one box's span.
type Series<'a> = dyn Index<Range<usize>, Output = [f64]> + Sync + 'a;

/// The Legendre coefficients that the last application left.
#[derive(Clone, Copy)]
pub struct Coefficients<'a> {
    pub program: &'a Program,
    pub moments: &'a Series<'a>,
    pub parent_moments: &'a Series<'a>,
    /// In the far field's basis: the field of what a box's parent touches and the box does not.
    pub compressed_locals: &'a Series<'a>,
    /// Of the field of what lies past each parent's neighbours. A leaf has only its share of a Fourier series here.
    pub locals: &'a Series<'a>,
    /// Of u on the own leaves.
    pub totals: &'a Series<'a>,
}

impl<'a> Coefficients<'a> {
    /// The moments of a leaf, a virtual child or a parent, and their layout.
    pub fn moments_of(&self, key: Key) -> (&'a Layout, &'a [f64]) {
        let (layout, pool, slot) = self.program.place_of_moments(key);
        let series = if pool == Pool::Moments { self.moments } else { self.parent_moments };
        (layout, &series[self.program.span(pool, slot)])
    }

    /// The field of what lies past an own leaf's neighbours, as a sum of boxes' series at the far field's order.
    pub fn locals_over(&self, leaf: Key) -> Vec<(Key, Vec<f64>)> {
        let (program, layout) = (self.program, &self.program.local_outputs);
        let stored = |key: Key| {
            program
                .boxes
                .locals
                .has(key)
                .then(|| self.locals[program.span(Pool::Locals, program.boxes.locals.of(key) as usize)].to_vec())
        };
        let mut own = stored(leaf).unwrap_or_else(|| vec![0.0; program.per_box(Pool::Locals)]);
        if let Some(bases) = program.levels.far.get(&leaf.depth).and_then(|level| level.bundle.bases.as_ref()) {
            let compressed =
                &self.compressed_locals[program.span(Pool::CompressedLocals, program.boxes.targets.of(leaf) as usize)];
            let shape = program.shapes[Pool::CompressedLocals];
            for (input, output) in compressed.chunks_exact(shape.stride).zip(own.chunks_exact_mut(layout.stride())) {
                bases.expand.add_to((shape.classes, input), (layout.classes, output));
            }
        }
        let parent = (leaf.depth > 0).then(|| leaf.parent()).and_then(|parent| Some((parent, stored(parent)?)));
        parent.into_iter().chain([(leaf, own)]).collect()
    }
}
