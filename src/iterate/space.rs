//! The vectors that GMRES works on: a field's Legendre coefficients on the domain's leaves.
//!
//! The operator sees total degrees below the order alone, so these are about a half of the node
//! values in 2D and a fifth in 3D. Their norm weighs every leaf alike, whatever its size, so that
//! a small scatterer counts for as much as the tree spends on it.

use crate::comm::Comm;
use crate::engine::{NONE, Pool};
use crate::fmm::Program;
use crate::krylov::Vector;
use crate::math::from_parts;
use crate::math::legendre::restriction;
use crate::math::tensor::{AxisMap, Triangular};
use crate::operator::Operator;
use crate::region::Region;
use crate::tree::{Key, Tree};
use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// A rank's part of a field is stored as `[leaf][mode][re, im]`. The numbers of a real one go in pairs.
#[derive(Clone)]
pub struct Space {
    pub tree: Arc<Tree>,
    /// The rank's leaves, without those of the margin.
    pub leaves: Vec<Key>,
    /// Each rank's number of such leaves, and where this rank's lie among all.
    counts: Vec<usize>,
    pub own: Range<usize>,
    /// The program's slot for each own leaf.
    pub slots: Vec<usize>,
    /// Each mode's index among the tensor coefficients.
    modes: Vec<usize>,
    pub parts: usize,
    /// The place of each of a leaf's numbers among its totals. One that fills a pair has `NONE`.
    pub places: Vec<u32>,
    synthesis: Arc<AxisMap>,
}

impl Space {
    /// Collective.
    pub fn new(program: &Program, comm: &Comm) -> Self {
        let (tree, synthesis) = (program.tree.clone(), AxisMap::synthesis(program.inputs.dim, program.scheme.order));
        let mut slots = Vec::from_iter(0..program.own_leaves().len());
        slots.retain(|&slot| tree.lattice.is_inner(program.own_leaves()[slot]));
        let is_kept = |index: &usize| synthesis.powers(*index).iter().sum::<usize>() < synthesis.order;
        let (modes, parts) = (Vec::from_iter((0..synthesis.size()).filter(is_kept)), program.scheme.parts());
        let of_mode = |&index: &usize| {
            let slot = program.outputs.slot(0, synthesis.powers(index));
            (0..parts).map(move |lane| (lane * program.outputs.stride() + slot) as u32)
        };
        let mut places = Vec::from_iter(modes.iter().flat_map(of_mode));
        places.resize(places.len().next_multiple_of(2), NONE);
        Self {
            leaves: slots.iter().map(|&slot| program.own_leaves()[slot]).collect(),
            counts: comm.all_gather(&[slots.len()]),
            own: comm.range_of(slots.len()).0,
            slots,
            modes,
            parts,
            places,
            tree,
            synthesis: synthesis.into(),
        }
    }

    /// The coefficients of one leaf.
    pub fn modes_per_leaf(dim: usize, order: usize) -> usize {
        (0..dim).fold(1, |count, axis| count * (order + axis) / (axis + 1))
    }

    /// The length of a rank's part of a vector.
    pub fn length(&self, rank: usize) -> usize {
        self.counts[rank] * self.places.len() / 2
    }

    pub fn zeros(&self) -> Vector {
        vec![Complex64::ZERO; self.own.len() * self.places.len() / 2]
    }

    /// The box of an own leaf, counted from the rank's first.
    pub fn cell(&self, leaf: usize) -> Region {
        self.tree.lattice.cell(self.leaves[leaf])
    }

    /// A complex field at the nodes of an own leaf.
    pub fn at_nodes(&self, field: &[Complex64], leaf: usize) -> Vec<Complex64> {
        let (map, series) = (&self.synthesis, &field[leaf * self.modes.len()..]);
        let (mut tensor, mut workspace) = (vec![0.0; map.size()], map.workspace());
        let mut values = vec![Complex64::ZERO; map.size()];
        for part in 0..2 {
            self.modes.iter().zip(series).for_each(|(&index, term)| tensor[index] = [term.re, term.im][part]);
            let lines = map.apply(&tensor, Triangular::Input, &mut workspace).chunks_exact(map.width);
            for (values, line) in bytemuck::cast_slice_mut::<_, [f64; 2]>(&mut values).chunks_mut(map.order).zip(lines)
            {
                values.iter_mut().zip(line).for_each(|(value, found)| value[part] = *found);
            }
        }
        values
    }

    /// A complex field plus the polynomials that have some values at each own leaf's nodes.
    pub fn plus_values(&self, field: &[Complex64], values: impl Fn(usize) -> Vec<Complex64> + Sync) -> Vector {
        let (map, mut sum) = (AxisMap::analysis(self.synthesis.dim, self.synthesis.order), field.to_vec());
        let add = |workspace: &mut _, (leaf, series): (usize, &mut [Complex64])| {
            let values = values(leaf);
            for (part, unit) in [Complex64::ONE, Complex64::I].into_iter().enumerate() {
                let plane = Vec::from_iter(values.iter().map(|value| [value.re, value.im][part]));
                let tensor = map.apply(&plane, Triangular::Output, workspace);
                for (term, index) in series.iter_mut().zip(&self.modes) {
                    *term += unit * tensor[index / map.order * map.width + index % map.order];
                }
            }
        };
        sum.par_chunks_mut(self.modes.len()).enumerate().for_each_init(|| map.workspace(), add);
        sum
    }

    fn numbers<'a>(&self, field: &'a [Complex64], leaf: usize) -> &'a [f64] {
        &cast_slice(field)[leaf * self.places.len()..][..self.modes.len() * self.parts]
    }

    /// Sets a box's totals to a field on an own leaf.
    pub fn write_totals(&self, field: &[Complex64], leaf: usize, totals: &mut [f64]) {
        self.numbers(field, leaf)
            .iter()
            .zip(&self.places)
            .for_each(|(number, &place)| totals[place as usize] = *number);
    }

    /// The field that the operator's last application gave.
    pub fn read(&self, operator: &Operator) -> Vector {
        let mut field = self.zeros();
        operator.with_coefficients(|coefficients| {
            cast_slice_mut(&mut field).par_chunks_mut(self.places.len()).zip(&self.slots).for_each(
                |(numbers, &slot)| {
                    let totals = &coefficients.totals[coefficients.program.span(Pool::Totals, slot)];
                    for (number, &place) in numbers.iter_mut().zip(&self.places) {
                        *number = totals.get(place as usize).copied().unwrap_or_default();
                    }
                },
            );
        });
        field
    }

    /// Collective. The same field in a space whose tree refines this one's. Each leaf goes to the ranks that own its parts there.
    pub fn transfer(&self, comm: &Comm, field: &[Complex64], finer: &Self) -> Vector {
        let (mut keys, mut series) = (vec![Vec::new(); comm.size()], vec![Vector::new(); comm.size()]);
        for (leaf, own) in self.leaves.iter().zip(field.chunks_exact(self.places.len() / 2)) {
            for rank in finer.tree.owners(*leaf) {
                keys[rank].push(leaf.words());
                series[rank].extend_from_slice(own);
            }
        }
        let received = comm.all_to_all(&keys).into_iter().zip(comm.all_to_all(&series));
        drop(series);
        let (mut parts, mut result) =
            (finer.leaves.iter().peekable(), Vector::with_capacity(finer.length(comm.rank())));
        for (keys, field) in received {
            for (index, leaf) in keys.into_iter().map(Key::from_words).enumerate() {
                while let Some(&part) = parts.next_if(|part| part.common_depth(leaf) == leaf.depth) {
                    result.extend(self.restrict(self.numbers(&field, index), leaf, part));
                }
            }
        }
        result
    }

    /// A leaf's polynomial, as a series on one of its descendants.
    fn restrict(&self, numbers: &[f64], leaf: Key, part: Key) -> Vector {
        let (AxisMap { dim, order, .. }, (corner, length)) = (&*self.synthesis, part.place_in(leaf));
        let mut tensor = vec![Complex64::ZERO; self.synthesis.size()];
        for (&index, term) in self.modes.iter().zip(numbers.chunks_exact(self.parts)) {
            tensor[index] = from_parts(term);
        }
        for axis in (0..*dim).filter(|_| length < 1.0) {
            let stride = order.pow((dim - 1 - axis) as u32);
            let matrix = restriction(*order, corner[axis], length);
            // The matrix is triangular, so rising powers can be replaced in place.
            for &index in &self.modes {
                let power = index / stride % order;
                let term = |higher| matrix[power * order + higher] * tensor[index + (higher - power) * stride];
                tensor[index] = (power..*order).map(term).sum();
            }
        }
        let mut series = vec![Complex64::ZERO; self.places.len() / 2];
        let terms =
            self.modes.iter().flat_map(|&index| [tensor[index].re, tensor[index].im].into_iter().take(self.parts));
        cast_slice_mut::<_, f64>(&mut series).iter_mut().zip(terms).for_each(|(number, term)| *number = term);
        series
    }
}
