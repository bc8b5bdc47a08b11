//! Each rank's share of the work: from the case file, or from timing the operator on all at once.

use crate::Result;
use crate::fmm::{Operator, Plan, Scheme};
use crate::kernel::Equation;
use crate::machine::Machine;
use crate::region::Region;
use crate::tables::Store;
use crate::tree::{Lattice, Partition, Tree};
use std::sync::Arc;

/// A rank's trial grows until it takes this long, so that a fast device is not judged by its latency.
const TRIAL_SECONDS: f64 = 0.15;
const MOST_GROWTH: f64 = 12.0;
const MOST_ROUNDS: usize = 4;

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
    Lattice::new(Region { dim, lower: [0.0; 3], upper }, false, upper.map(|roots| (roots as u64).max(1)))
}

/// Collective. Leaves per second on a uniform tree, the same for ranks that are alike.
pub fn measure(machine: &Machine, store: &mut Store, like: &Scheme) -> Result<Vec<f64>> {
    let (comm, dim) = (&machine.comm, like.green.dim);
    let scheme = Scheme { green: Equation::Laplace.green(dim), complex: false, ..like.clone() };
    let level = if dim == 3 { 2 } else { 4 };
    let leaves_per_root = 1usize << (dim * level);
    let root_bytes = (4 * leaves_per_root * scheme.nodes_per_leaf() * size_of::<f64>()) as f64;
    let most_roots = (MEMORY_SHARE * machine.host_memory.min(machine.device_memory) as f64 / root_bytes).max(1.0);
    let (mut roots, mut rates) = (vec![1.0; comm.size()], Vec::new());
    for _ in 0..MOST_ROUNDS {
        let tree = Tree::uniform(block_of_roots(dim, roots.iter().sum()), level as u32);
        let partition = Partition::by_cost(&vec![1; tree.leaves.len()], &roots);
        let leaves = partition.range(comm.rank()).len();
        let mut operator =
            Operator::new(machine, Plan::new(machine, store, Arc::new(tree), partition, scheme.clone())?)?;
        comm.agree(operator.load(|leaf, values| {
            values.iter_mut().enumerate().for_each(|(node, value)| *value = ((leaf + node * node) % 97) as f64);
            Ok(())
        }))?;
        let mut seconds = f64::MAX;
        for _ in 0..3 {
            operator.apply(None)?;
            seconds = seconds.min(operator.busy);
        }
        let own = roots[comm.rank()];
        let wanted = (own * (TRIAL_SECONDS / seconds).min(MOST_GROWTH)).min(most_roots).floor().max(own);
        let trials = comm.all_gather(&[[leaves as f64 / seconds, wanted]]);
        rates = trials.iter().map(|trial| trial[0]).collect();
        if trials.iter().zip(&roots).all(|(trial, roots)| trial[1] < 2.0 * roots) {
            break;
        }
        roots = trials.iter().map(|trial| trial[1]).collect();
    }
    let class_mean = |class: usize| {
        let alike: Vec<f64> = machine
            .records
            .iter()
            .zip(&rates)
            .filter(|(record, _)| record.speed_class == class)
            .map(|(_, rate)| *rate)
            .collect();
        alike.iter().sum::<f64>() / alike.len() as f64
    };
    Ok(machine.records.iter().map(|record| class_mean(record.speed_class)).collect())
}
