//! Seeded property tests of the tree and the partition.

mod ranks;

use super::*;
use crate::boundary::{Boundary, End};
use crate::comm::Comm;
use crate::comm::tests::on_ranks;
use crate::region::Region;
use std::collections::BTreeSet;

/// Free in half of all cases, and else with any ends.
pub fn random_boundary(random: &mut fastrand::Rng, dim: usize) -> Boundary {
    let is_free = random.bool();
    let axis = |_| match random.u8(..3) {
        _ if is_free => [End::Free; 2],
        0 => [End::Periodic; 2],
        _ => [(); 2].map(|()| [End::Free, End::Dirichlet, End::Neumann][random.usize(..3)]),
    };
    Boundary::new([0; 3].map(axis), dim)
}

/// A small random tree in a random box, in 2D or 3D.
pub fn random_tree(random: &mut fastrand::Rng) -> Tree {
    let dim = random.usize(2..=3);
    let upper = std::array::from_fn(|axis| if axis < dim { random.u64(1..=3) as f64 } else { 0.0 });
    let domain = Region { dim, lower: [0.0; 3], upper };
    let roots = upper.map(|side| (side as u64).max(1));
    let mut tree = Tree::uniform(Lattice::new(domain, random_boundary(random, dim), roots), 0);
    let mut focus = tree.leaf(random.usize(..tree.leaf_count()));
    for _ in 0..random.usize(0..=6 - dim) {
        tree = tree.split([focus]);
        focus = random.choice(focus.children(dim).collect::<Vec<_>>()).unwrap();
    }
    tree
}

/// Sometimes with a margin, and always with a few more leaves split anywhere.
pub fn rougher_tree(random: &mut fastrand::Rng) -> Tree {
    let mut tree = random_tree(random);
    if random.u8(..3) == 0 {
        let (dim, ends) = (tree.lattice.dim(), tree.lattice.boundary.0);
        let margins = std::array::from_fn(|axis| {
            [0, 1].map(|end| if axis < dim && ends[axis].0[end] == End::Free { random.u64(..2) } else { 0 })
        });
        tree = Tree::uniform(tree.lattice.with_margins(margins), 0);
    }
    for _ in 0..random.usize(..5) {
        tree = tree.split([tree.leaf(random.usize(..tree.leaf_count()))]);
    }
    tree
}

/// What each rank holds of a whole tree, and no more: it is dealt out from one rank.
pub fn views(whole: &Tree, partition: &Partition) -> Vec<Tree> {
    on_ranks(partition.ranks(), |comm| {
        let own = if comm.rank() == 0 { whole.own() } else { 0..0 };
        Tree { own, ..whole.split([]) }.dealt(&comm, partition.clone())
    })
}

#[test]
fn leaves_tile_the_domain_in_morton_order_and_are_balanced() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let tree = random_tree(&mut random);
        let (lattice, dim) = (&tree.lattice, tree.lattice.dim());
        let regions: Vec<Region> = tree.all_leaves().iter().map(|&leaf| lattice.region(leaf)).collect();
        assert!((regions.iter().map(Region::volume).sum::<f64>() - lattice.domain.volume()).abs() < 1e-12);
        let code = |leaf: &Key| -> Vec<u64> {
            let bits = (0..leaf.depth).rev();
            bits.flat_map(|bit| leaf.at.map(|at| at >> bit & 1)).collect()
        };
        assert!(tree.all_leaves().is_sorted_by_key(code) && tree.all_leaves().is_sorted());
        for (a, first) in tree.all_leaves().iter().zip(&regions) {
            for (b, second) in tree.all_leaves().iter().zip(&regions) {
                let touch = |axis: usize| {
                    let period = if lattice.boundary.0[axis].is_periodic() { lattice.domain.side(axis) } else { 0.0 };
                    [-period, 0.0, period].iter().any(|shift| {
                        first.lower[axis] <= second.upper[axis] + shift + 1e-12
                            && second.lower[axis] + shift <= first.upper[axis] + 1e-12
                    })
                };
                assert!(!(0..dim).all(touch) || a.depth.abs_diff(b.depth) <= 1);
            }
        }
    }
}

#[test]
fn every_point_is_found_in_a_leaf_that_holds_it() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..40 {
        let tree = random_tree(&mut random);
        let lattice = Lattice::new(tree.lattice.domain, false.into(), tree.lattice.roots);
        for _ in 0..50 {
            let point = lattice.domain.upper.map(|side| side * random.u32(0..=16) as f64 / 16.0);
            let key = lattice.locate(&lattice.position(&point)).unwrap();
            assert!(lattice.region(tree.leaf(tree.leaf_over(key))).contains(&point));
        }
        assert_eq!(lattice.locate(&lattice.position(&[-1e-12, 0.5, 0.0])), None);
    }
}

#[test]
fn roots_are_nearly_cubes_and_line_up_with_voxels() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let upper = [(); 3].map(|()| 0.5 + 3.0 * random.f64());
        let voxels = random.bool().then(|| [(); 3].map(|()| random.usize(3..9)));
        let lattice = Lattice::choose(Region { dim: 3, lower: [0.0; 3], upper }, false.into(), voxels);
        assert!(lattice.sides(0).iter().all(|side| lattice.size(0) / side <= 1.2 + 1e-12));
        for (axis, count) in voxels.into_iter().flatten().enumerate() {
            assert_eq!((lattice.roots[axis] << 8) % count as u64, 0);
        }
    }
    let cube = Region { dim: 3, lower: [-0.1; 3], upper: [0.2; 3] };
    assert_eq!(Lattice::choose(cube, false.into(), None).roots, [1; 3]);
}

#[test]
fn a_partition_covers_the_leaves_and_follows_the_weights() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let costs: Vec<u64> = (0..random.usize(1..400)).map(|_| random.u64(1..=2)).collect();
        let weights: Vec<f64> = (0..random.usize(1..12)).map(|_| 100f64.powf(random.f64())).collect();
        let partition = Partition::by_cost(&Comm::single(), &costs, &weights);
        assert_eq!(partition.range(weights.len() - 1).end, costs.len());
        let unit = costs.iter().sum::<u64>() as f64 / weights.iter().sum::<f64>();
        for (rank, weight) in weights.iter().enumerate() {
            assert!(partition.range(rank).all(|leaf| partition.owner(leaf) == rank));
            assert!((costs[partition.range(rank)].iter().sum::<u64>() as f64 - unit * weight).abs() <= 2.0);
        }
    }
}

#[test]
fn the_shape_answers_as_the_list_of_its_leaves_would() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let tree = random_tree(&mut random);
        let (leaves, parents) = (tree.all_leaves(), tree.own_parents());
        assert_eq!(tree.by_depth().iter().sum::<usize>(), leaves.len());
        assert_eq!(ancestors(&leaves).len(), parents.len());
        for (&key, kind) in
            leaves.iter().map(|key| (key, Kind::Leaf)).chain(parents.iter().map(|key| (key, Kind::Parent)))
        {
            let inside = leaves.iter().filter(|leaf| leaf.depth >= key.depth && leaf.ancestor(key.depth) == key);
            assert_eq!((tree.kind(key), tree.leaves(tree.range(key))), (kind, inside.copied().collect()));
        }
        assert!(leaves.iter().all(|leaf| tree.kind(leaf.morton_child(0)) == Kind::Absent));
    }
}

#[test]
fn a_split_adds_only_the_parents_that_the_balance_needs() {
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..60 {
        let tree = rougher_tree(&mut random);
        let (lattice, key) = (&tree.lattice, random_descendant(&mut random, &tree, 3));
        let (mut parents, mut pending) = (BTreeSet::from_iter(tree.own_parents()), vec![key]);
        while let Some(key) = pending.pop() {
            if parents.insert(key) && key.depth > lattice.root_depth {
                let neighbours = stencil(lattice.dim()).into_iter().filter_map(|offset| lattice.neighbour(key, offset));
                pending.extend(neighbours.map(Key::parent));
            }
        }
        let finer = tree.split([key]);
        assert_eq!(finer.own_parents(), Vec::from_iter(parents));
        let mut counts = vec![[0; 2]; finer.all_leaves().iter().map(|leaf| leaf.depth as usize).max().unwrap() + 1];
        finer
            .all_leaves()
            .iter()
            .for_each(|&leaf| counts[leaf.depth as usize][usize::from(lattice.is_inner(leaf))] += 1);
        assert_eq!(finer.counts, counts);
    }
}

/// A leaf, or a box up to so many levels below one.
fn random_descendant(random: &mut fastrand::Rng, tree: &Tree, levels: usize) -> Key {
    let (leaf, dim) = (tree.leaf(random.usize(..tree.leaf_count())), tree.lattice.dim());
    (0..random.usize(..=levels)).fold(leaf, |key, _| key.child(dim, random.u64(..1 << dim)))
}
