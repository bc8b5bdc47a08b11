//! Trees that are dealt out to ranks, against whole ones.

use super::*;
use crate::machine::Machine;
use fastrand::Rng;

/// A view must answer as the whole tree does, as far as the FMM looks, and know every leaf's owner.
fn assert_is_view(view: &Tree, whole: &Tree, partition: &Partition, rank: usize) {
    assert_eq!((view.partition(), view.own()), (partition, partition.range(rank)));
    assert_eq!((view.leaf_count(), &view.counts), (whole.leaf_count(), &whole.counts));
    let (own, offsets) = (view.leaves(view.own()), stencil(whole.lattice.dim()));
    assert_eq!(own, whole.leaves(view.own()));
    let widen = |keys: &BTreeSet<Key>| {
        let round = |&key: &Key| offsets.iter().filter_map(move |&offset| whole.lattice.neighbour(key, offset));
        let mut wider = keys.clone();
        wider.extend(keys.iter().flat_map(round));
        wider
    };
    let answers = |tree: &Tree, key| (tree.kind(key), tree.find(key), tree.has_grandchildren(key));
    let near = widen(&ancestors(&own).into_iter().chain(own).collect());
    let children = near.iter().flat_map(|key| key.children(whole.lattice.dim()));
    for key in widen(&near).into_iter().chain(children) {
        assert_eq!(answers(view, key), answers(whole, key), "{key:?}");
    }
    for key in whole.all_leaves().into_iter().chain(whole.own_parents()) {
        assert_eq!(partition.owner(view.leaf_over(key)), partition.owner(whole.leaf_over(key)));
        assert!(view.owners(key).eq(partition.owners(whole.range(key))));
        assert_eq!(view.is_among(key, &view.own), whole.is_among(key, &view.own));
    }
}

/// Uneven, and some are zero.
fn random_weights(random: &mut Rng) -> Vec<f64> {
    let mut weights = Vec::from_iter((0..random.usize(1..7)).map(|_| f64::from(random.u8(..4).pow(2))));
    weights.insert(random.usize(..=weights.len()), 1.0);
    weights
}

#[test]
fn ranks_refine_partition_and_sum_as_one_would() {
    let (mut random, alone, mut folded) = (Rng::with_seed(9), Machine::for_tests(Comm::single()), 0);
    for _ in 0..30 {
        let (lattice, weights) = (rougher_tree(&mut random).lattice, random_weights(&mut random));
        let level = random.u32(..=2 * (3 - lattice.dim() as u32));
        let uniform = Tree::uniform(lattice.clone(), level);
        let keys = Vec::from_iter((0..3).map(|_| random_descendant(&mut random, &uniform, 3)));
        let deep = uniform.split(keys.iter().copied());
        let marked = |tree: &Tree| Vec::from_iter(tree.own().filter(|at| at % 37 == 0).map(|at| tree.leaf(at)));
        let finer = deep.split(marked(&deep));
        let finest = finer.split(marked(&finer).into_iter().take(2));
        let [first, second, third] = [&uniform, &deep, &finer].map(|tree| Partition::new(&alone, tree, &weights));
        let has_folded = on_ranks(weights.len(), |comm| {
            let (machine, rank) = (Machine::for_tests(comm.clone()), comm.rank());
            let view = Tree::uniform_on(&comm, &lattice, level, &weights);
            assert_is_view(&view, &uniform, &first, rank);
            let view = view.split_on(&machine, &keys[comm.share(keys.len())], &weights);
            assert_is_view(&view, &deep, &second, rank);
            let view = view.refined(&machine, &view.splits(&comm, marked(&view)), &weights);
            assert_is_view(&view, &finer, &third, rank);
            assert_eq!(
                comm.all_gather(&Vec::from_iter(view.own_parents().into_iter().map(Key::words))),
                Vec::from_iter(finer.own_parents().into_iter().map(Key::words))
            );

            let own = view.leaves(view.own());
            let sums = sums_over_ancestors(&comm, &own, own.iter().map(|_| 1.0));
            assert_eq!(sums.len(), ancestors(&own).len());
            assert!(sums.into_iter().all(|(key, count)| count == finer.range(key).len() as f64));

            let view = view.refined_in_place(&comm, &view.splits(&comm, marked(&finer).into_iter().take(2)));
            let kept = Partition::of_counts(&comm, own.iter().map(|&leaf| finest.range(leaf).len()).sum());
            assert_is_view(&view, &finest, &kept, rank);
            view.families.iter().any(Family::is_folded)
        });
        folded += usize::from(has_folded.contains(&true));
    }
    assert!(folded > 20, "too few of the trees are large enough to fold");
}

fn square() -> Lattice {
    Lattice::new(Region { dim: 2, lower: [0.0; 3], upper: [1.0, 1.0, 0.0] }, true.into(), [1; 3])
}

#[test]
fn a_rank_holds_only_the_new_bounds_more_as_ranks_and_leaves_grow_together() {
    // The most families that a rank holds, and the whole tree's.
    let held = |ranks: usize, level: u32| {
        let counts = on_ranks(ranks, |comm| {
            let (machine, weights) = (Machine::for_tests(comm.clone()), vec![1.0; ranks]);
            let tree = Tree::uniform_on(&comm, &square(), level, &weights);
            let marked = tree.leaves(tree.own()).into_iter().filter(|leaf| (leaf.at[0] + 2 * leaf.at[1]) % 5 == 0);
            let finer = tree.refined(&machine, &tree.splits(&comm, marked), &weights);
            (finer.families.len().max(tree.families.len()), finer.own_parents().len())
        });
        counts.into_iter().fold((0, 0), |(most, all), (held, own)| (held.max(most), all + own))
    };
    let [(few, _), (many, all)] = [held(7, 7), held(28, 8)];
    // A bound between ranks adds the four children of a box at each depth, at most.
    assert!(many < few + (28 - 7) * 8 * 4, "{many} families on each of many ranks, and {few} on each of few");
    assert!(many < all / 10, "{many} families of {all}");
}

#[test]
#[should_panic(expected = "does not hold")]
fn a_query_inside_a_folded_family_is_refused() {
    let whole = Tree::uniform(square(), 5);
    let views = views(&whole, &Partition::evenly(whole.leaf_count(), &[1.0; 4]));
    views[0].kind(Key { depth: 5, at: [24, 24, 0] });
}
