//! Where each Legendre coefficient of a box is stored.
//!
//! Mirroring an axis multiplies a coefficient by ±1. Coefficients with the same signs form a
//! parity class, named by the bit mask of the axes that flip them.

use super::real::Real;
use serde::{Deserialize, Serialize};

/// The most parity classes: 2³.
pub const CLASSES: usize = 8;

/// Each class is padded with zeros to a multiple of the widest SIMD vector.
pub const PADDING: usize = 8;

/// The lengths of a vector's parity classes, which are stored one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes(pub [usize; CLASSES]);

impl Classes {
    pub fn size(&self, class: usize) -> usize {
        self.0[class]
    }

    pub fn padded(&self, class: usize) -> usize {
        self.0[class].next_multiple_of(PADDING)
    }

    pub fn start(&self, class: usize) -> usize {
        (0..class).map(|earlier| self.padded(earlier)).sum()
    }

    /// The length of the whole vector, with its padding.
    pub fn stride(&self) -> usize {
        self.start(CLASSES)
    }

    /// The least classes that hold both.
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class].max(other.0[class])))
    }

    /// The largest classes that both hold.
    pub fn intersection(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class].min(other.0[class])))
    }
}

/// One basis function: a product of Legendre polynomials in one component.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub component: usize,
    pub powers: [usize; 3],
    pub slot: usize,
}

impl Mode {
    pub fn degree(&self) -> usize {
        self.powers.iter().sum()
    }
}

/// The modes of total degree below `order`. Each class is sorted by degree, so that a lower
/// order's class is a prefix of a higher one's.
#[derive(Clone, Debug)]
pub struct Layout {
    pub dim: usize,
    pub order: usize,
    pub components: usize,
    /// For each component, the mirrors that flip its sign.
    pub parities: Vec<usize>,
    pub classes: Classes,
    pub modes: Vec<Mode>,
    slots: Vec<usize>,
}

impl Layout {
    /// `parities` gives, for each component, the mirrors that flip its sign.
    pub fn new(dim: usize, order: usize, parities: &[usize]) -> Self {
        let mut members: [Vec<Mode>; CLASSES] = Default::default();
        for degree in 0..order {
            for z in 0..=if dim == 3 { degree } else { 0 } {
                for y in 0..=degree - z {
                    let powers = [degree - y - z, y, z];
                    let parity = (0..3).map(|axis| (powers[axis] & 1) << axis).sum::<usize>();
                    for (component, flips) in parities.iter().enumerate() {
                        members[parity ^ flips].push(Mode { component, powers, slot: 0 });
                    }
                }
            }
        }
        let classes = Classes(members.each_ref().map(Vec::len));
        let slots = vec![usize::MAX; parities.len() * order.pow(3)];
        let components = parities.len();
        let mut layout =
            Self { dim, order, components, parities: parities.to_vec(), classes, modes: Vec::new(), slots };
        for (class, modes) in members.into_iter().enumerate() {
            for (slot, mode) in (classes.start(class)..).zip(modes) {
                let index = layout.index(mode.component, mode.powers);
                layout.slots[index] = slot;
                layout.modes.push(Mode { slot, ..mode });
            }
        }
        layout
    }

    fn index(&self, component: usize, [x, y, z]: [usize; 3]) -> usize {
        ((component * self.order + z) * self.order + y) * self.order + x
    }

    /// The slot of a mode whose total degree is below the order.
    pub fn slot(&self, component: usize, powers: [usize; 3]) -> usize {
        self.slots[self.index(component, powers)]
    }

    /// The slots of the modes with these y and z powers, by rising x power.
    pub fn line(&self, component: usize, y: usize, z: usize) -> &[usize] {
        &self.slots[self.index(component, [0, y, z])..][..self.order - y - z]
    }

    /// The runs of modes that differ only in their power along an axis, as that power and the slot.
    pub fn runs(&self, axis: usize) -> impl Iterator<Item = impl DoubleEndedIterator<Item = (usize, usize)> + Clone> {
        let step = self.order.pow(axis as u32);
        self.modes.iter().filter(move |mode| mode.powers[axis] == 0).map(move |mode| {
            let first = self.index(mode.component, mode.powers);
            (0..self.order - mode.degree()).map(move |power| (power, self.slots[first + power * step]))
        })
    }

    pub fn class(&self, class: usize) -> &[Mode] {
        &self.modes[self.classes.0[..class].iter().sum()..][..self.classes.size(class)]
    }

    /// How many powers of z there are.
    pub fn depth(&self) -> usize {
        if self.dim == 3 { self.order } else { 1 }
    }

    pub fn stride(&self) -> usize {
        self.classes.stride()
    }
}

/// A mask of axes after a swap, which names the old axis that each new one stands for.
pub fn swapped_mask(mask: usize, axes: [usize; 3]) -> usize {
    (0..3).map(|axis| (mask >> axes[axis] & 1) << axis).sum()
}

/// The component that a swap of axes turns one into. Those of one parity keep their order.
pub fn swapped_component(parities: &[usize], component: usize, axes: [usize; 3]) -> Option<usize> {
    let place = parities[..component].iter().filter(|&&flips| flips == parities[component]).count();
    (0..parities.len()).filter(|&other| parities[other] == swapped_mask(parities[component], axes)).nth(place)
}

/// The subsets of a bit mask, in rising order.
pub fn subsets(mask: usize) -> impl Iterator<Item = usize> + Clone {
    (0..=mask).filter(move |subset| subset & !mask == 0)
}

/// The mask of the axes along which an offset moves.
pub fn moves(offset: [usize; 3]) -> usize {
    (0..3).map(|axis| usize::from(offset[axis] > 0) << axis).sum()
}

/// An offset and its mirror images, in the order of the folded tables: by the mask of the axes that move down.
pub fn mirror_images(offset: [usize; 3]) -> impl Iterator<Item = [i64; 3]> {
    subsets(moves(offset))
        .map(move |down| std::array::from_fn(|axis| offset[axis] as i64 * if down >> axis & 1 == 0 { 1 } else { -1 }))
}

/// (−1) to the number of set bits.
pub fn sign(mask: usize) -> f64 {
    if mask.count_ones().is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// Replaces `values[m]` by Σₛ sign(m & s) `values[s]`. The length is a power of two.
#[inline(always)]
pub fn hadamard<T: Copy>(values: &mut [T], butterfly: impl Fn(T, T) -> (T, T)) {
    for level in 0..values.len().trailing_zeros() {
        let bit = 1 << level;
        for low in 0..values.len() {
            if low & bit == 0 {
                (values[low], values[low | bit]) = butterfly(values[low], values[low | bit]);
            }
        }
    }
}

/// One level of that transform: an array's two halves become their sum and their difference.
#[inline(always)]
pub fn butterflies<T: Real>(values: &mut [T]) {
    let (first, second) = values.split_at_mut(values.len() / 2);
    for (a, b) in first.iter_mut().zip(second) {
        (*a, *b) = (*a + *b, *a - *b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_fifteen_keeps_680_coefficients() {
        let layout = Layout::new(3, 15, &[0]);
        assert_eq!(layout.classes.0, [120, 84, 84, 84, 84, 84, 84, 56]);
        assert_eq!(Layout::new(2, 15, &[1, 2]).modes.len(), 240);
    }

    #[test]
    fn a_lower_order_is_a_prefix_of_each_class() {
        let (low, high) = (Layout::new(3, 5, &[1, 2, 4]), Layout::new(3, 9, &[1, 2, 4]));
        for mode in &low.modes {
            let class = (0..CLASSES).rfind(|&class| low.classes.start(class) <= mode.slot).unwrap();
            let slot = high.classes.start(class) + mode.slot - low.classes.start(class);
            assert_eq!(high.slot(mode.component, mode.powers), slot);
        }
    }
}
