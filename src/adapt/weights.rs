//! Each rank's share of the work: from the case file, or from timing the operator on all at once.

use crate::Result;
use crate::fmm::{Program, Scheme};
use crate::kernel::Equation;
use crate::machine::{FarField, Machine};
use crate::operator::Operator;
use crate::region::Region;
use crate::tables::Store;
use crate::tree::{Lattice, Tree};
use std::sync::Arc;

/// A rank's trial grows until it takes this long, so that a fast device is not judged by its latency.
const TRIAL_SECONDS: f64 = 0.2;
const MOST_GROWTH: f64 = 12.0;
const MOST_ROUNDS: usize = 5;

/// The trials end when no rank's would change by more than this share.
const SETTLED: f64 = 0.1;

const LEAVES_AT_ONCE: usize = 256;

/// A trial holds at most this share of the rank's memory.
const MEMORY_SHARE: f64 = 0.1;

/// The case file's weights, or equal ones if all ranks are alike, and which of these it was.
pub fn given(machine: &Machine) -> Option<(Vec<f64>, &'static str)> {
    let records = &machine.records;
    match machine.weight {
        Some(_) => Some((records.iter().map(|record| record.weight.unwrap_or(1.0)).collect(), "given")),
        None => records.iter().all(|record| record.speed_class == 0).then(|| (vec![1.0; records.len()], "equal")),
    }
}

/// About `count` roots, as near a cube as may be, so that as few leaves lie on its faces as in a real tree.
fn block_of_roots(dim: usize, count: f64) -> Lattice {
    let side = count.powf(1.0 / dim as f64).floor();
    let upper = [(count / side.powi(dim as i32 - 1)).round(), side, if dim == 3 { side } else { 0.0 }];
    Lattice::new(Region { dim, lower: [0.0; 3], upper }, false.into(), upper.map(|roots| (roots as u64).max(1)))
}

/// The level of a trial's leaves.
fn level(dim: usize) -> usize {
    if dim == 3 { 2 } else { 4 }
}

/// Collective. Applies a scheme on a uniform tree of which each rank has so many `roots`. Returns this rank's leaves, the
/// seconds for which it is busy, and the leaves per second of all ranks together.
fn trial(machine: &Machine, store: &mut Store, scheme: &Scheme, roots: &[f64]) -> Result<(usize, f64, f64)> {
    let (comm, dim) = (&machine.comm, scheme.green.dim);
    let tree = Arc::new(Tree::uniform_on(comm, &block_of_roots(dim, roots.iter().sum()), level(dim) as u32, roots));
    let (partition, leaves) = (tree.partition().clone(), tree.own().len());
    let mut operator =
        Operator::from_program(machine, Program::new(machine, store, tree.clone(), partition, scheme.clone())?, 1.0)?;
    let (mut density, mut field) = (operator.source_vector()?, operator.field_vector()?);
    let values =
        Vec::from_iter((0..scheme.nodes_per_leaf()).map(|node| (node * node % 97) as f64)).repeat(LEAVES_AT_ONCE);
    let mut write = |first: usize| {
        density.write_numbers(first, &values[..LEAVES_AT_ONCE.min(leaves - first) * scheme.nodes_per_leaf()])
    };
    comm.agree((0..leaves).step_by(LEAVES_AT_ONCE).try_for_each(&mut write))?;
    operator.apply_vector(&density, &mut field)?;
    let (mut busy, mut whole) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        operator.apply_vector(&density, &mut field)?;
        busy.push(operator.executor.usage.busy());
        whole.push(comm.max(operator.executor.usage.total));
    }
    [&mut busy, &mut whole].into_iter().for_each(|seconds| seconds.sort_by(f64::total_cmp));
    Ok((leaves, busy[1], tree.leaf_count() as f64 / whole[1]))
}

/// Collective. Leaves per second on a uniform tree, the same for ranks that are alike. Those that would only hold up
/// GPUs with their own far field get none.
pub fn measure(machine: &Machine, store: &mut Store, like: &Scheme) -> Result<Vec<f64>> {
    let (comm, dim) = (&machine.comm, like.green.dim);
    let scheme = Scheme { green: Equation::Laplace.green(dim), complex: false, ..like.clone() };
    let leaves_per_root = 1usize << (dim * level(dim));
    let root_bytes = (4 * leaves_per_root * scheme.nodes_per_leaf() * size_of::<f64>()) as f64;
    let most_roots = (MEMORY_SHARE * machine.host_memory.min(machine.device_memory) as f64 / root_bytes).max(1.0);
    let (mut roots, mut rates, mut together) = (vec![1.0; comm.size()], Vec::new(), 0.0);
    for _ in 0..MOST_ROUNDS {
        let (leaves, seconds, rate) = trial(machine, store, &scheme, &roots)?;
        together = rate;
        let trials = comm.all_gather(&[[leaves.max(1) as f64 / seconds, seconds, most_roots]]);
        rates = class_means(machine, &Vec::from_iter(trials.iter().map(|trial| trial[0])));
        // Ranks that share cores or memory slow one another, so all must be busy for as long.
        let longest = trials.iter().map(|trial| trial[1]).fold(0.0, f64::max);
        let wanted = |rank: usize| {
            let fitting = rates[rank] * TRIAL_SECONDS.max(longest.min(4.0 * TRIAL_SECONDS)) / leaves_per_root as f64;
            fitting.min(MOST_GROWTH * roots[rank]).min(trials[rank][2]).max(1.0)
        };
        let wanted: Vec<f64> = (0..comm.size()).map(wanted).collect();
        if wanted.iter().zip(&roots).all(|(wanted, roots)| (wanted / roots).ln().abs() < SETTLED) {
            break;
        }
        roots = wanted;
    }
    let is_resident = comm.all_gather(&[f64::from(machine.device.is_gpu() && machine.far_field == FarField::Device)]);
    let of_resident =
        |all: &[f64]| Vec::from_iter(all.iter().zip(&is_resident).map(|(own, is_resident)| own * is_resident));
    if is_resident.contains(&0.0)
        && is_resident.contains(&1.0)
        && trial(machine, store, &scheme, &of_resident(&roots))?.2 > together
    {
        log::info!("the GPUs are faster alone, so the other ranks get no leaves");
        return Ok(of_resident(&rates));
    }
    Ok(rates)
}

fn class_means(machine: &Machine, rates: &[f64]) -> Vec<f64> {
    let class_mean = |class: usize| {
        let alike: Vec<f64> = machine
            .records
            .iter()
            .zip(rates)
            .filter(|(record, _)| record.speed_class == class)
            .map(|(_, rate)| *rate)
            .collect();
        alike.iter().sum::<f64>() / alike.len() as f64
    };
    machine.records.iter().map(|record| class_mean(record.speed_class)).collect()
}
