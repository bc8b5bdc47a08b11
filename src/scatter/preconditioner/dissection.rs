//! A direct solver for finite elements on a rectangle, by nested dissection.
//!
//! The rectangle is halved down to single elements. Each part eliminates the unknowns e that it shares with no
//! other, and hands on the Schur complement Aₖₖ − AₑₖᵀAₑₑ⁻¹Aₑₖ for those k that it keeps. A is complex symmetric.

use crate::math::dense::{matmul, product, with_faer};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat};
use num_complex::Complex64;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An unknown's place along each axis. Element i has those from degree·i to degree·(i + 1).
type Unknown = [usize; 2];

type Column = Mat<Complex64>;

/// Some elements of a grid that has `counts` along its axes.
#[derive(Clone)]
pub struct Part {
    elements: [Range<usize>; 2],
    counts: [usize; 2],
    degree: usize,
}

impl Part {
    pub fn whole(counts: [usize; 2], degree: usize) -> Self {
        Self { elements: counts.map(|count| 0..count), counts, degree }
    }

    /// Across its longer side, unless it is one element.
    fn halves(&self) -> Option<[Self; 2]> {
        let axis = usize::from(self.elements[1].len() > self.elements[0].len());
        let Range { start, end } = self.elements[axis];
        let half = |range| {
            let mut half = self.clone();
            half.elements[axis] = range;
            half
        };
        (end - start > 1).then(|| [start..start.midpoint(end), start.midpoint(end)..end].map(half))
    }

    /// The places along an axis of its sides that other elements touch.
    fn shared_sides(&self, axis: usize) -> impl Iterator<Item = usize> {
        let ends = [self.elements[axis].start, self.elements[axis].end].into_iter();
        ends.filter(move |&end| end != 0 && end != self.counts[axis]).map(|end| end * self.degree)
    }

    fn keeps(&self, unknown: &Unknown) -> bool {
        (0..2).any(|axis| self.shared_sides(axis).any(|place| place == unknown[axis]))
    }

    /// The bytes of its factors.
    pub fn bytes(&self) -> usize {
        let unknowns = |part: &Self| part.elements.each_ref().map(|elements| elements.len() * part.degree + 1);
        let [along_x, along_y] = unknowns(self);
        let kept = |part: &Self| {
            let [along_x, along_y] = unknowns(part);
            along_x * along_y - (along_x - part.shared_sides(0).count()) * (along_y - part.shared_sides(1).count())
        };
        let (all, below) = match self.halves() {
            Some(halves) => {
                let cut = if halves[0].elements[0] == self.elements[0] { along_x } else { along_y };
                (halves.iter().map(kept).sum::<usize>() - cut, halves.iter().map(Self::bytes).sum())
            }
            None => (along_x * along_y, 0),
        };
        below + all * ((all - kept(self)) * size_of::<Complex64>() + size_of::<usize>())
    }
}

/// The factors of a part. Its unknowns are those that it eliminates, then those that it keeps.
pub struct Front {
    /// Aₑₑ⁻¹ and Aₑₑ⁻¹Aₑₖ.
    inverse: Mat<Complex64>,
    coupling: Mat<Complex64>,
    /// Each with the places here of the unknowns that it hands on.
    members: Vec<(Member, Vec<usize>)>,
}

enum Member {
    Element([usize; 2]),
    Half(Front),
}

/// Aₑₑ⁻¹bₑ for a front, and the same for its members.
#[derive(Default)]
struct Eliminated(Option<Column>, Vec<Eliminated>);

/// Works on one item, or on two at once.
fn both<T: Sync, R: Send>(items: &[T], work: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
    match items {
        [first, second] => <[R; 2]>::from(rayon::join(|| work(0, first), || work(1, second))).into(),
        _ => vec![work(0, &items[0])],
    }
}

impl Front {
    /// `matrix` gives an element's, for its unknowns with the last axis fastest.
    pub fn new(whole: &Part, matrix: &(dyn Fn([usize; 2]) -> Mat<Complex64> + Sync)) -> Self {
        Self::with_complement(whole, matrix).0
    }

    /// With the unknowns that it keeps, and their Schur complement.
    fn with_complement(
        part: &Part,
        matrix: &(dyn Fn([usize; 2]) -> Mat<Complex64> + Sync),
    ) -> (Self, Vec<Unknown>, Mat<Complex64>) {
        let members = match part.halves() {
            Some(halves) => both(&halves, |_, half| {
                let (front, kept, complement) = Self::with_complement(half, matrix);
                (Member::Half(front), kept, complement)
            }),
            None => {
                let element = part.elements.each_ref().map(|elements| elements.start);
                let along = |axis: usize| element[axis] * part.degree..=(element[axis] + 1) * part.degree;
                let unknowns = along(0).flat_map(|x| along(1).map(move |y| [x, y]));
                vec![(Member::Element(element), unknowns.collect(), matrix(element))]
            }
        };
        let mut unknowns =
            Vec::from_iter(members.iter().flat_map(|(_, own, _)| own).map(|own| (part.keeps(own), *own)));
        unknowns.sort_unstable();
        unknowns.dedup();
        let places = FxHashMap::from_iter(unknowns.iter().map(|(_, unknown)| *unknown).zip(0..));
        let mut sum = Mat::<Complex64>::zeros(unknowns.len(), unknowns.len());
        let add = |(member, own, matrix): (Member, Vec<Unknown>, Mat<Complex64>)| {
            let places: Vec<usize> = own.iter().map(|unknown| places[unknown]).collect();
            for (column, &place) in places.iter().enumerate() {
                let sums = sum.col_as_slice_mut(place);
                places.iter().zip(matrix.col_as_slice(column)).for_each(|(&row, entry)| sums[row] += entry);
            }
            (member, places)
        };
        let (members, count) = (members.into_iter().map(add).collect(), unknowns.partition_point(|(keeps, _)| !keeps));
        let (own, across, _, rest) = sum.as_ref().split_at(count, count);
        let (inverse, mut complement) = (with_faer(|| own.partial_piv_lu().inverse()), rest.to_owned());
        let coupling = product(&inverse, across);
        matmul(&mut complement, Accum::Add, across.transpose(), &coupling, -Complex64::ONE);
        (Self { inverse, coupling, members }, unknowns[count..].iter().map(|(_, kept)| *kept).collect(), complement)
    }

    /// From each element's part of the right-hand side, to its unknowns' values.
    pub fn solve<'a>(
        &self,
        load: &(dyn Fn([usize; 2]) -> &'a [Complex64] + Sync),
    ) -> Vec<([usize; 2], Vec<Complex64>)> {
        self.substitute(&self.eliminate(load).0, &[])
    }

    /// With bₖ − AₑₖᵀAₑₑ⁻¹bₑ.
    fn eliminate<'a>(&self, load: &(dyn Fn([usize; 2]) -> &'a [Complex64] + Sync)) -> (Eliminated, Vec<Complex64>) {
        let handed_on = both(&self.members, |_, (member, _)| match member {
            Member::Element(element) => (Eliminated::default(), load(*element).to_vec()),
            Member::Half(half) => half.eliminate(load),
        });
        let (below, parts): (Vec<_>, Vec<_>) = handed_on.into_iter().unzip();
        let mut sum = Column::zeros(self.coupling.nrows() + self.coupling.ncols(), 1);
        for ((_, places), part) in self.members.iter().zip(parts) {
            places.iter().zip(part).for_each(|(&place, value)| sum[(place, 0)] += value);
        }
        let (own, mut kept) = sum.as_mut().split_at_row_mut(self.coupling.nrows());
        matmul(&mut kept, Accum::Add, self.coupling.transpose(), &own, -Complex64::ONE);
        let found = product(&self.inverse, &own);
        (Eliminated(Some(found), below), sum.col_as_slice(0)[self.coupling.nrows()..].to_vec())
    }

    /// xₑ = Aₑₑ⁻¹bₑ − Aₑₑ⁻¹Aₑₖxₖ, and so on down.
    fn substitute(&self, Eliminated(own, below): &Eliminated, kept: &[Complex64]) -> Vec<([usize; 2], Vec<Complex64>)> {
        let mut own = own.clone().expect("a front has eliminated");
        let known = faer::MatRef::from_column_major_slice(kept, kept.len(), 1);
        matmul(&mut own, Accum::Add, &self.coupling, known, -Complex64::ONE);
        let all = [own.col_as_slice(0), kept].concat();
        let found = both(&self.members, |index, (member, places)| {
            let values = Vec::from_iter(places.iter().map(|&place| all[place]));
            match member {
                Member::Element(element) => vec![(*element, values)],
                Member::Half(half) => half.substitute(&below[index], &values),
            }
        });
        found.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Front {
        fn bytes(&self) -> usize {
            let below =
                self.members.iter().map(|(member, _)| if let Member::Half(half) = member { half.bytes() } else { 0 });
            let (own, all) = (self.coupling.nrows(), self.coupling.nrows() + self.coupling.ncols());
            below.sum::<usize>() + all * (own * size_of::<Complex64>() + size_of::<usize>())
        }
    }

    #[test]
    fn it_recovers_the_unknowns_from_their_loads_in_the_memory_that_it_foresees() {
        let whole = Part::whole([5, 3], 2);
        let entry = |seed: usize| Complex64::cis((seed * seed) as f64);
        let matrix =
            |[x, y]: [usize; 2]| Mat::from_fn(9, 9, |a, b| entry(7 * x + y + a * b + a + b) + f64::from(a == b));
        let exact = |[x, y]: [usize; 2]| Mat::from_fn(9, 1, |at, _| entry(11 * (2 * x + at / 3) + 2 * y + at % 3));
        let loads = Vec::from_iter((0..15).map(|at| product(matrix([at / 3, at % 3]), exact([at / 3, at % 3]))));
        let front = Front::new(&whole, &matrix);
        let found = front.solve(&|[x, y]| loads[3 * x + y].col_as_slice(0));
        assert_eq!((found.len(), front.bytes()), (15, whole.bytes()));
        for (element, values) in found {
            assert!(values.iter().zip(exact(element).col_as_slice(0)).all(|(got, exact)| (got - exact).norm() < 1e-10));
        }
    }
}
