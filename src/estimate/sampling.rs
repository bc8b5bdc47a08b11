//! Shares the sampling of leaves among the ranks, and among a rank's device and threads.

use super::held::Held;
use super::on_device::DeviceSampler;
use super::{Allowance, Sampler};
use crate::Result;
use crate::fmm::keeps_leaves_on_device;
use crate::machine::Machine;
use crate::tree::{Key, Partition, Tree};
use rayon::prelude::*;

/// The most leaves that a rank samples before they go to their owners.
const LEAVES_AT_ONCE: usize = 1 << 15;

/// The sampling is cut into at least so many tasks for each thread.
const PIECES_PER_THREAD: usize = 64;

pub fn unsampled(machine: &Machine, tree: &Tree) -> Vec<Held> {
    machine.pool.install(|| tree.leaves_on_threads(tree.own()).into_par_iter().map(Held::unsampled).collect())
}

/// Collective. New leaves gather on a few ranks, so those that are `due` are dealt out for the sampling. This gives the
/// ones of each round with their ranks, so that few are on their way at once.
pub fn rounds(machine: &Machine, due: &[Key]) -> impl Iterator<Item = (Vec<usize>, Vec<Held>)> {
    let (own, count) = machine.comm.range_of(due.len());
    let dealt = Partition::evenly(count, &Vec::from_iter(machine.records.iter().map(|record| record.threads as f64)));
    let rounds = (0..dealt.ranks()).map(|rank| dealt.range(rank).len().div_ceil(LEAVES_AT_ONCE)).max();
    (0..rounds.unwrap_or_default()).map(move |round| {
        let for_rank = |rank: usize| {
            let (first, end) = (dealt.range(rank).start + round * LEAVES_AT_ONCE, dealt.range(rank).end);
            let numbers = first.max(own.start)..end.min(first + LEAVES_AT_ONCE).min(own.end);
            numbers.map(move |number| (rank, number))
        };
        (0..dealt.ranks())
            .flat_map(for_rank)
            .map(|(rank, number)| (rank, Held::unsampled(due[number - own.start])))
            .unzip()
    })
}

/// Collective. Samples those leaves that get an allowance, which one that has just been sampled must not.
pub fn sample(
    machine: &Machine,
    tree: &Tree,
    sampler: &Sampler,
    leaves: &mut [Held],
    allowance: impl Fn(&Held) -> Option<Allowance> + Sync,
) -> Result<()> {
    let on_device = keeps_leaves_on_device(machine, tree, sampler.layout.order).then(|| DeviceSampler::new(sampler));
    let begun = on_device.flatten().map_or(Ok(()), |device| device.sample(machine, &tree.lattice, leaves, &allowance));
    let failure = |scratch: &mut _, leaf: &mut Held| {
        let (key, allowance) = (leaf.key, allowance(leaf)?);
        let judged = sampler.judge(&tree.lattice.cell(key), allowance, scratch);
        judged.map(|(record, moments)| *leaf = Held { key, record, is_sampled: true, moments: moments.into() }).err()
    };
    // Those that are due may lie together, and must not all fall to one thread.
    let most = leaves.len().div_ceil(PIECES_PER_THREAD * machine.threads).max(1);
    let first = || {
        leaves.par_iter_mut().with_max_len(most).map_init(|| sampler.scratch(), failure).find_map_first(|error| error)
    };
    machine.comm.agree(begun.and_then(|()| machine.pool.install(first).map_or(Ok(()), Err)))
}
