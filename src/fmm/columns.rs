//! The columns of a product, in slots of boxes. They lie in flat lists, which all threads fill.

use crate::engine::NONE;
use rayon::prelude::*;
use std::ops::Range;

/// Fewer columns are not worth another thread.
const LEAST_SHARE: usize = 512;

/// Each column links a single box to a stencil of others, which may have gaps.
#[derive(Clone, Default)]
pub struct Columns {
    pub singles: Vec<u32>,
    pub stencils: Vec<u32>,
    pub scales: Vec<f64>,
    /// The length of a stencil.
    pub reach: usize,
}

impl Columns {
    pub fn new(reach: usize) -> Self {
        Self { reach, ..Self::default() }
    }

    /// One for each item. `fill` sets its stencil, over gaps, and returns its single and its scale.
    pub fn for_all<I: IntoParallelIterator<Iter: IndexedParallelIterator>>(
        items: I,
        reach: usize,
        fill: impl Fn(I::Item, &mut [u32]) -> (u32, f64) + Sync,
    ) -> Self {
        let items = items.into_par_iter();
        let mut columns = Self { stencils: vec![0; items.len() * reach], ..Self::new(reach) };
        let column = |(item, stencil): (_, &mut [u32])| {
            stencil.fill(NONE);
            fill(item, stencil)
        };
        let pairs = items.zip(columns.stencils.par_chunks_mut(reach.max(1))).with_min_len(LEAST_SHARE);
        pairs.map(column).unzip_into_vecs(&mut columns.singles, &mut columns.scales);
        columns
    }

    /// The same, without those whose stencils stay empty.
    pub fn of<I: IntoParallelIterator<Iter: IndexedParallelIterator>>(
        items: I,
        reach: usize,
        fill: impl Fn(I::Item, &mut [u32]) -> (u32, f64) + Sync,
    ) -> Self {
        let mut columns = Self::for_all(items, reach, fill);
        columns.retain(|_, stencil| !is_empty(stencil));
        columns
    }

    pub fn len(&self) -> usize {
        self.singles.len()
    }

    pub fn stencil(&self, column: usize) -> &[u32] {
        self.stencils_of(column..column + 1)
    }

    pub fn stencils_of(&self, columns: Range<usize>) -> &[u32] {
        &self.stencils[columns.start * self.reach..columns.end * self.reach]
    }

    pub fn stencil_mut(&mut self, column: usize) -> &mut [u32] {
        &mut self.stencils[column * self.reach..][..self.reach]
    }

    pub fn push(&mut self, single: u32, stencil: impl IntoIterator<Item = u32>, scale: f64) {
        self.singles.push(single);
        self.stencils.extend(stencil);
        self.scales.push(scale);
    }

    pub fn append(&mut self, other: Self) {
        self.singles.extend(other.singles);
        self.stencils.extend(other.stencils);
        self.scales.extend(other.scales);
    }

    /// Those of some columns for which `fill` makes a stencil and a single of their own, at the same scale.
    pub fn derive(
        &self,
        columns: Range<usize>,
        reach: usize,
        fill: impl Fn((u32, &[u32]), &mut [u32]) -> u32 + Sync,
    ) -> Self {
        Self::of(columns, reach, |column, stencil| {
            (fill((self.singles[column], self.stencil(column)), stencil), self.scales[column])
        })
    }

    /// With only some images of each stencil.
    pub fn part(&self, images: Range<usize>) -> Self {
        self.derive(0..self.len(), images.len(), |(single, whole), part| {
            part.copy_from_slice(&whole[images.clone()]);
            single
        })
    }

    /// Takes out those whose stencils fail a test. Both parts keep their order.
    pub fn split_off_unless(&mut self, test: impl Fn(&[u32]) -> bool + Sync) -> Self {
        let columns = (0..self.len()).into_par_iter().with_min_len(LEAST_SHARE);
        let passes: Vec<bool> = columns.map(|column| test(self.stencil(column))).collect();
        let mut others = Self::new(self.reach);
        for column in (0..self.len()).filter(|&column| !passes[column]) {
            others.push(self.singles[column], self.stencil(column).iter().copied(), self.scales[column]);
        }
        self.retain(|column, _| passes[column]);
        others
    }

    fn retain(&mut self, keeps: impl Fn(usize, &[u32]) -> bool) {
        let (mut kept, reach) = (0, self.reach);
        for column in 0..self.len() {
            if !keeps(column, self.stencil(column)) {
                continue;
            } else if kept < column {
                (self.singles[kept], self.scales[kept]) = (self.singles[column], self.scales[column]);
                self.stencils.copy_within(column * reach..(column + 1) * reach, kept * reach);
            }
            kept += 1;
        }
        self.singles.truncate(kept);
        self.stencils.truncate(kept * reach);
        self.scales.truncate(kept);
        self.singles.shrink_to_fit();
        self.stencils.shrink_to_fit();
        self.scales.shrink_to_fit();
    }
}

/// Whether a stencil has only gaps.
pub fn is_empty(stencil: &[u32]) -> bool {
    stencil.iter().all(|&slot| slot == NONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_keep_their_order_when_they_are_dropped_split_and_cut() {
        // Column n holds n if that is even, and again if it is a multiple of three.
        let entry = |n: u32, factor: u32| if n.is_multiple_of(factor) { n } else { NONE };
        let mut columns = Columns::of(0..3000u32, 2, |n, stencil| {
            stencil.copy_from_slice(&[entry(n, 2), entry(n, 3)]);
            (n, n.into())
        });
        let odd = columns.split_off_unless(|stencil| stencil[0] != NONE);
        assert!(odd.singles.iter().copied().eq((3..3000).step_by(6)));
        assert!(columns.singles.iter().copied().eq((0..3000).step_by(2)));
        let sixths = columns.part(1..2);
        assert!(sixths.stencils.iter().copied().eq((0..3000).step_by(6)));
        assert!(sixths.scales.iter().copied().eq(sixths.singles.iter().map(|&n| f64::from(n))));
    }
}
