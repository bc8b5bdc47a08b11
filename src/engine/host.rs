//! Runs steps on the rayon threads of the calling pool.

use super::aligned::Aligned;
use super::host_product::{Panel, Sources};
use super::schedule::{Schedule, panel_bounds};
use super::{Direction, NONE, Operation, Pool, PoolShape, Pools, Product, Regroup, Step, Sum};
use crate::Result;
use crate::math::layout::{Classes, butterflies, sign};
use crate::math::real::{Precision, Real};
use crate::math::simd::{lanes, prefetch};
use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The host's pools, as words of their precision. Steps that write different pools may run at once.
pub struct HostEngine {
    shapes: Pools<PoolShape>,
    pools: Pools<RwLock<Aligned>>,
    zeros: Vec<f64>,
    /// One for each thread.
    scratch: Vec<Mutex<Aligned>>,
}

impl HostEngine {
    /// Allocates the pools, and the scratch memory that `steps` need.
    pub fn new<'a>(shapes: &Pools<PoolShape>, steps: impl Iterator<Item = &'a Step>) -> Result<Self> {
        let mut pools = Pools::default();
        for pool in Pool::ALL {
            pools[pool] = RwLock::new(Aligned::try_zeros(shapes[pool].words(shapes[pool].vectors))?);
        }
        let zeros = vec![0.0; Pool::ALL.iter().map(|&pool| shapes[pool].stride).fold(0, usize::max)];
        let scratch = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        let engine = Self { shapes: shapes.clone(), pools, zeros, scratch };
        engine.reserve_scratch(steps)?;
        Ok(engine)
    }

    /// The words of scratch that each thread needs for `steps`.
    pub(super) fn scratch_len<'a>(shapes: &Pools<PoolShape>, steps: impl Iterator<Item = &'a Step>) -> usize {
        let need = |step: &Step| match &step.operation {
            Operation::Product(product) => Schedule::new(product, shapes[step.from], shapes[step.to]).scratch(lanes()),
            Operation::LevelTransfer(transfer) => transfer.scratch(),
            _ => 0,
        };
        shapes.precision().words(steps.map(need).max().unwrap_or_default())
    }

    /// Makes room to run these steps too.
    pub(super) fn reserve_scratch<'a>(&self, steps: impl Iterator<Item = &'a Step>) -> Result<()> {
        let len = Self::scratch_len(&self.shapes, steps);
        for scratch in &self.scratch {
            let mut scratch = scratch.lock().unwrap_or_else(PoisonError::into_inner);
            if scratch.len() < len {
                *scratch = Aligned::try_zeros(len)?;
            }
        }
        Ok(())
    }

    fn threads(&self) -> usize {
        self.scratch.len()
    }

    /// Lends `work` the calling thread's.
    fn with_scratch<T: Real>(&self, work: impl FnOnce(&mut [T])) {
        let own = &self.scratch[rayon::current_thread_index().unwrap_or_default()];
        work(cast_slice_mut(&mut own.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    pub fn view(&self, pool: Pool) -> RwLockReadGuard<'_, Aligned> {
        self.pools[pool].read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn edit(&self, pool: Pool) -> RwLockWriteGuard<'_, Aligned> {
        self.pools[pool].write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write<R>(&self, pool: Pool, writer: impl FnOnce(&mut [f64]) -> R) -> R {
        writer(&mut self.edit(pool))
    }

    /// Copies words into a pool, from vector `first` on.
    pub fn copy_in(&self, pool: Pool, first: usize, values: &[f64]) {
        self.edit(pool)[self.shapes[pool].words(first)..][..values.len()].copy_from_slice(values);
    }

    pub fn copy_out(&self, pool: Pool, first: usize, values: &mut [f64]) {
        values.copy_from_slice(&self.view(pool)[self.shapes[pool].words(first)..][..values.len()]);
    }

    pub fn shape(&self, pool: Pool) -> PoolShape {
        self.shapes[pool]
    }

    pub fn run(&self, step: &Step) {
        match self.shapes.precision() {
            Precision::Single => self.run_in::<f32>(step),
            Precision::Double => self.run_in::<f64>(step),
        }
    }

    fn run_in<T: Real>(&self, step: &Step) {
        let (from, to) = (self.shapes[step.from], self.shapes[step.to]);
        match &step.operation {
            Operation::Product(product) => {
                let (sources, targets) = product.direction.sides(&product.singles, &product.stencils);
                self.borrow::<T>(step, sources, targets, |sources, targets| {
                    self.product(product, (from, to), sources, targets)
                });
            }
            Operation::LevelTransfer(transfer) => {
                let (sources, targets) = transfer.direction.sides(&transfer.parents, &transfer.children);
                self.borrow::<T>(step, sources, targets, |sources, targets| {
                    transfer.run((sources, cast_slice(&self.zeros)), targets, |work| self.with_scratch(work))
                });
            }
            Operation::Regroup(step_data) => {
                let (sources, targets) = step_data.direction.sides(&step_data.families, &step_data.children);
                let family = if step_data.direction == Direction::Gather { to } else { from };
                self.borrow::<T>(step, sources, targets, |sources, targets| {
                    regroup(step_data, family.classes, sources, targets)
                });
            }
            Operation::Flip(flip) => self.borrow::<T>(step, &[], &flip.vectors, |_, vectors| {
                let parts = flip.parts(to);
                vectors.into_par_iter().for_each(|vector| {
                    parts.iter().for_each(|part| vector[part.clone()].iter_mut().for_each(|value| *value = -*value))
                });
            }),
            Operation::Sum(step_data) => {
                self.borrow::<T>(step, &step_data.sources, &step_data.targets, |sources, targets| {
                    sum(step_data, &from.common(&to), sources, targets)
                });
            }
        }
    }

    /// Lends `work` the sources, and each target on its own.
    fn borrow<T: Real>(
        &self,
        step: &Step,
        sources: &[u32],
        targets: &[u32],
        work: impl FnOnce(Sources<T>, Vec<&mut [T]>),
    ) {
        let used = |indices: &[u32]| {
            let indices = indices.iter().filter(|&&index| index != NONE).map(|&index| index as usize);
            indices.clone().min().unwrap_or_default()..indices.max().map_or(0, |last| last + 1)
        };
        let (from, to, written) = (self.shapes[step.from], self.shapes[step.to], used(targets));
        self.write(step.to, |pool| {
            let (before, rest) = cast_slice_mut::<_, T>(pool).split_at_mut(written.start * to.stride);
            let (middle, after) = rest.split_at_mut(written.len() * to.stride);
            let mut vectors: Vec<&mut [T]> = middle.chunks_exact_mut(to.stride.max(1)).collect();
            let take = |&index: &u32| vectors.get_mut((index as usize).wrapping_sub(written.start)).map(std::mem::take);
            let targets = targets.iter().map(take).map(Option::unwrap_or_default).collect();
            let stride = from.stride;
            if step.from != step.to {
                work(Sources { values: cast_slice(&self.view(step.from)), first: 0, stride }, targets);
            } else if used(sources).end <= written.start {
                work(Sources { values: before, first: 0, stride }, targets);
            } else {
                work(Sources { values: after, first: written.end, stride }, targets);
            }
        });
    }

    fn product<T: Real>(
        &self,
        product: &Product,
        (from, to): (PoolShape, PoolShape),
        sources: Sources<T>,
        mut targets: Vec<&mut [T]>,
    ) {
        let (schedule, count) = (&Schedule::new(product, from, to), product.singles.len());
        let (bounds, reach) = (panel_bounds(count, self.threads(), lanes()), targets.len() / count);
        let (mut rest, table) = (&mut targets[..], cast_slice(product.table.values.words(from.precision)));
        let panel = |ends: &[usize]| Some((ends[0]..ends[1], rest.split_off_mut(..(ends[1] - ends[0]) * reach)?));
        bounds.windows(2).map_while(panel).par_bridge().for_each(|(columns, targets)| {
            let zeros = cast_slice(&self.zeros);
            self.with_scratch(|scratch| {
                T::dispatch(Panel { product, table, schedule, columns, sources, targets, zeros, scratch })
            });
        });
    }
}

fn sum<T: Real>(step: &Sum, parts: &[[usize; 3]], sources: Sources<T>, targets: Vec<&mut [T]>) {
    targets.into_par_iter().enumerate().for_each(|(row, target)| {
        if !step.accumulate {
            target.fill(T::ZERO);
        }
        for &source in step.sources_of(row) {
            for &[from, to, length] in parts {
                target[to..][..length]
                    .iter_mut()
                    .zip(&sources.get(source)[from..])
                    .for_each(|(sum, value)| *sum += *value);
            }
        }
    });
}

/// The signs of the members' own classes are applied on the children's side, so that whole classes can be mixed.
fn regroup<T: Real>(step: &Regroup, family: Classes, sources: Sources<T>, mut targets: Vec<&mut [T]>) {
    let (siblings, length) = (step.children.len() / step.families.len(), family.padded(0));
    let signed = |child: usize| {
        step.members.iter().map(|&[slot, class]| (slot as usize, T::of(sign(child & class as usize)))).collect()
    };
    let (members, reach): (Vec<Vec<_>>, _) = ((0..siblings).map(signed).collect(), targets.len() / step.families.len());
    let mix = |classes: &mut [T]| {
        for level in 0..siblings.trailing_zeros() {
            classes.chunks_exact_mut(length << (level + 1)).for_each(butterflies);
        }
    };
    let columns = targets.par_chunks_mut(reach).enumerate();
    columns.for_each_init(
        || vec![T::ZERO; siblings * length],
        |classes, (column, targets)| {
            // The members lie all over the children's vectors, so the processor would not see them coming.
            if step.direction == Direction::Gather {
                let children = step.children[column * siblings..].iter().zip(&members);
                children
                    .clone()
                    .filter(|(child, _)| **child != NONE)
                    .for_each(|(&child, _)| prefetch(sources.get(child)));
                for (line, (&child, members)) in classes.chunks_exact_mut(length).zip(children) {
                    let Some(child) = (child != NONE).then(|| sources.get(child)) else {
                        line.fill(T::ZERO);
                        continue;
                    };
                    line.iter_mut().zip(members).for_each(|(value, &(slot, sign))| *value = sign * child[slot]);
                }
                mix(classes);
                for (target, line) in targets[0].chunks_exact_mut(length).zip(classes.chunks_exact(length)) {
                    target[..step.members.len()].copy_from_slice(&line[..step.members.len()]);
                }
            } else {
                targets.iter().for_each(|target| prefetch(target));
                classes.copy_from_slice(sources.get(step.families[column]));
                mix(classes);
                let lines = classes.chunks_exact(length).zip(&members);
                for (target, (line, members)) in targets.iter_mut().zip(lines).filter(|(target, _)| !target.is_empty())
                {
                    line.iter().zip(members).for_each(|(value, &(slot, sign))| target[slot] = sign * *value);
                }
            }
        },
    );
}
