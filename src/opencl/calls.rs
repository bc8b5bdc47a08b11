//! Each step as calls of kernels, in plain data. An engine makes launches of them, and a forecast measures them.

use super::DeviceInfo;
use super::flavour::Flavour;
use super::launch::Work;
use crate::engine::{Direction, Flip, NONE, Operation, Pool, PoolShape, Pools, Regroup, Shared, Step, Sum};
use crate::math::simd::widest;
use Argument::Number;
use std::borrow::Cow;

pub enum Argument<'a> {
    Number(usize),
    /// The arguments of the kernels' `POOL` macro.
    Pool(Pool),
    Table(&'a Shared),
    /// One of the two scratch buffers.
    Scratch(usize),
    Indices(Cow<'a, [u32]>),
    Factors(&'a [f64]),
}

pub fn indices<'a>(list: impl Into<Cow<'a, [u32]>>) -> Argument<'a> {
    Argument::Indices(list.into())
}

pub struct Call<'a> {
    pub work: Work,
    pub arguments: Vec<Argument<'a>>,
}

/// What the calls depend on, beside the step.
pub struct Target<'a> {
    pub info: &'a DeviceInfo,
    pub flavour: Flavour,
    /// The threads that a CPU device runs on.
    pub threads: usize,
    pub shapes: &'a Pools<PoolShape>,
}

impl Target<'_> {
    /// # Panics
    /// If the step names a vector that its pools lack, since no kernel checks that.
    pub fn calls<'a>(&self, step: &'a Step) -> Vec<Call<'a>> {
        assert!(self.holds(step), "a step of {} reaches past its pools", step.phase);
        self.unchecked_calls(step)
    }

    /// The same, to be measured and not to be made.
    pub fn unchecked_calls<'a>(&self, step: &'a Step) -> Vec<Call<'a>> {
        match &step.operation {
            Operation::Product(product) => self.product(step, product),
            Operation::LevelTransfer(_) => unreachable!("a device gets the transfer as a table"),
            Operation::Regroup(regroup) => vec![self.regroup(step, regroup)],
            Operation::Sum(sum) => vec![self.sum(step, sum)],
            Operation::Flip(flip) => vec![self.flip(step, flip)],
        }
    }

    fn holds(&self, step: &Step) -> bool {
        let [from, to] = [step.from, step.to].map(|pool| self.shapes[pool].vectors);
        // Only a stencil may have gaps.
        let (singles, stencils, direction) = match &step.operation {
            Operation::Product(product) => (&product.singles, &product.stencils, product.direction),
            Operation::Regroup(regroup) => (&regroup.families, &regroup.children, regroup.direction),
            Operation::LevelTransfer(transfer) => (&transfer.parents, &transfer.children, transfer.direction),
            Operation::Flip(flip) => (&flip.vectors, &flip.vectors, Direction::Gather),
            Operation::Sum(sum) if sum.sources.contains(&NONE) => return false,
            Operation::Sum(sum) => (&sum.targets, &sum.sources, Direction::Gather),
        };
        let (single_end, stencil_end) = if direction == Direction::Gather { (to, from) } else { (from, to) };
        // A gap plus one wraps round to zero. Looking at all, in vectors, is faster than stopping at the first fault.
        let greatest = |vectors: &[u32], plus: u32| {
            widest(
                #[inline(always)]
                || vectors.iter().fold(0, |most, vector| vector.wrapping_add(plus).max(most)),
            )
        };
        (singles.is_empty() || (greatest(singles, 0) as usize) < single_end)
            && greatest(stencils, 1) as usize <= stencil_end
    }

    /// A call with a row of work-groups for each item, whose next arguments are the step's pools.
    fn per_item<'a>(&self, kernel: &'static str, groups: [usize; 2], step: &Step, rest: Vec<Argument<'a>>) -> Call<'a> {
        let work = Work { kernel, items: groups[0], groups, local: [self.flavour.group_size(), 1] };
        Call { work, arguments: [step.from, step.to].map(Argument::Pool).into_iter().chain(rest).collect() }
    }

    fn sum<'a>(&self, step: &Step, sum: &'a Sum) -> Call<'a> {
        let (from, to) = (self.shapes[step.from], self.shapes[step.to]);
        let mut places = vec![NONE; to.stride / 2];
        for [source, target, length] in from.common(&to).map(|part| part.map(|doubles| doubles / 2)) {
            places[target..][..length].iter_mut().zip(source as u32..).for_each(|(place, pair)| *place = pair);
        }
        let [targets, ends, sources] = [&sum.targets, &sum.ends, &sum.sources].map(indices);
        let rest = vec![targets, ends, sources, indices(places), Number(sum.accumulate.into())];
        self.per_item("sum_vectors", [sum.targets.len(), 1], step, rest)
    }

    fn flip<'a>(&self, step: &Step, flip: &'a Flip) -> Call<'a> {
        let mut negated = vec![0; self.shapes[step.to].stride];
        flip.parts(self.shapes[step.to]).into_iter().for_each(|part| negated[part].fill(1));
        self.per_item("flip_vectors", [flip.vectors.len(), 1], step, vec![indices(&flip.vectors), indices(negated)])
    }

    fn regroup<'a>(&self, step: &Step, regroup: &'a Regroup) -> Call<'a> {
        let gathers = regroup.direction == Direction::Gather;
        // They are listed in the order of the side that is written, since the caches serve scattered reads better.
        let mut members = Vec::from_iter((0..).zip(&regroup.members).map(|(j, &[slot, class])| [slot, j << 3 | class]));
        if !gathers {
            members.sort_unstable();
        }
        let rest = vec![
            indices(members.into_flattened()),
            indices(&regroup.families),
            indices(&regroup.children),
            Number(regroup.members.len()),
            Number(regroup.children.len() / regroup.families.len()),
            Number(self.shapes[if gathers { step.to } else { step.from }].classes.padded(0)),
            Number(gathers.into()),
        ];
        self.per_item("regroup", [regroup.families.len(), 1], step, rest)
    }
}
