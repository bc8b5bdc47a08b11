//! The interaction lists, tested by running every rank's real steps with the kernel G = 1.
//!
//! Each leaf must then see the mass of the whole domain. With random masses, a pair of leaves that
//! is missed or counted twice cannot cancel.

use super::boxes::Boxes;
use super::halo::Halo;
use super::levels::{Level, Levels};
use super::plan::{Stage, stages};
use super::steps::Builder;
use crate::engine::tests::plain;
use crate::engine::{Pool, PoolShape, Pools, Step, Table};
use crate::kernel::Equation;
use crate::math::layout::{Classes, Layout, PADDING, sign};
use crate::tables::{Bundle, Recipe};
use crate::tree::tests::random_tree;
use crate::tree::{Key, Partition, Tree, stencil};
use fastrand::Rng;
use std::sync::Arc;

fn volume(tree: &Tree, depth: u32) -> f64 {
    tree.lattice.sides(depth)[..tree.lattice.dim()].iter().product()
}

/// The tables of G = 1 between constants. Depths share them at random, as a kernel's may.
fn counting_levels(tree: &Tree, random: &mut Rng) -> Levels {
    let (dim, siblings) = (tree.lattice.dim(), 1 << tree.lattice.dim());
    let classes = |count: usize| Classes(std::array::from_fn(|class| usize::from(class < count)));
    let ones = |offsets| Arc::new(Table::build(dim, offsets, (classes(1), classes(1)), |_| |_, _| 1.0));
    // Child s is the lower one along the axes of s, and the source family lies above along `moves`.
    let apart = |moves: usize, target: usize, source: usize| moves & (target | !source) != 0;
    let between_families = |moves: usize| {
        move |row: usize, column: usize| {
            let pairs = (0..siblings).flat_map(|target| (0..siblings).map(move |source| (target, source)));
            let pairs = pairs.filter(|&(target, source)| apart(moves, target, source));
            let signs =
                pairs.map(|(target, source)| sign(target & (row / PADDING)) * sign(source & (column / PADDING)));
            signs.sum::<f64>() / (siblings * siblings) as f64
        }
    };
    let family = classes(siblings);
    let translate = Arc::new(Table::build(dim, (1..siblings).collect(), (family, family), between_families));
    let certificate = Recipe::Near { green: Equation::Laplace.green(2), sides: [1.0; 3], order: 1 }.build().certificate;
    let mut levels = |tables: Vec<Arc<Table>>, between_boxes: usize, first: u32| {
        let mut shared = None;
        let level = |depth| {
            let (members, weights, certificate) = (vec![vec![[0, 0]]; 2], Vec::new(), certificate.clone());
            let fresh = Bundle { tables: tables.clone(), members, weights, certificate, from_cache: false };
            shared.take_if(|_| random.bool());
            let (bundle, for_leaves) =
                (shared.get_or_insert(Arc::new(fresh)).clone(), Some(tables[between_boxes].clone()));
            (depth, Level { bundle, scale: volume(tree, depth), for_leaves, leaf_bound: 0.0 })
        };
        (first..=tree.depth()).map(level).collect()
    };
    let first_far = if tree.lattice.periodic { tree.lattice.root_depth + 1 } else { 2 };
    Levels {
        near: levels(vec![ones((0..siblings).collect())], 0, tree.lattice.root_depth),
        far: levels(vec![ones(vec![0]), translate, ones(vec![0])], 1, first_far),
    }
}

struct Rank {
    halos: [Halo; 2],
    shapes: Pools<PoolShape>,
    steps: Vec<(Stage, Step)>,
    pools: Pools<Vec<f64>>,
}

impl Rank {
    fn run(&mut self, wanted: impl Fn(Stage) -> bool) {
        let steps = self.steps.iter().filter(|(stage, _)| wanted(*stage));
        steps.for_each(|(_, step)| plain::run(step, &self.shapes, &mut self.pools));
    }
}

/// u on each leaf and lane, with ghosts copied where MPI would send them.
fn apply(tree: &Tree, weights: &[f64], levels: &Levels, density: &[f64]) -> Vec<f64> {
    let (dim, lanes) = (tree.lattice.dim(), density.len() / tree.leaves.len());
    let (layout, partition) = (Layout::new(dim, 1, &[0]), Partition::new(tree, weights));
    let all: Vec<Boxes> = (0..weights.len()).map(|rank| Boxes::new(tree, &partition, rank)).collect();
    let ghosts = |rank: usize, kind: usize| [&all[rank].ghost_leaves, &all[rank].ghost_parents][kind];
    let start = |(rank, boxes): (usize, &Boxes)| {
        let halo = |kind: usize, pool, outbox, first| {
            let wanted =
                |other| ghosts(other, kind).iter().filter(|ghost| ghost.0 == rank).map(|ghost| ghost.1).collect();
            Halo { pool, outbox, first, wanted: (0..all.len()).map(wanted).collect(), receives: Vec::new() }
        };
        let halos = [
            halo(0, Pool::Moments, Pool::Outbox, boxes.leaves.len()),
            halo(1, Pool::ParentMoments, Pool::ParentOutbox, 0),
        ];
        let mut builder = Builder { tree, boxes, levels, lanes, shapes: Pools::default(), steps: Vec::new() };
        let (steps, mut pools) = (stages(&mut builder, [&layout; 4], &halos), Pools::default());
        // What a step reads before another has written it spoils the result.
        Pool::ALL.into_iter().for_each(|pool| pools[pool] = vec![f64::NAN; builder.shapes[pool].len()]);
        pools[Pool::Source] = density[boxes.leaves.start * lanes..boxes.leaves.end * lanes].to_vec();
        let mut rank = Rank { halos, shapes: builder.shapes, steps, pools };
        rank.run(|stage| stage == Stage::Upward);
        rank
    };
    let (mut ranks, size): (Vec<Rank>, _) = (all.iter().enumerate().map(start).collect(), lanes * layout.stride());
    let mut field = Vec::new();
    for rank in 0..all.len() {
        for kind in 0..2 {
            let Halo { pool, outbox, first, .. } = ranks[rank].halos[kind];
            for (slot, &(owner, key)) in (first..).zip(ghosts(rank, kind)) {
                let place = ranks[owner].halos[kind].wanted.iter().flatten().position(|&sent| sent == key).unwrap();
                let message = ranks[owner].pools[outbox][place * size..][..size].to_vec();
                ranks[rank].pools[pool][slot * size..][..size].copy_from_slice(&message);
            }
        }
        ranks[rank].run(|stage| stage != Stage::Upward);
        field.extend(&ranks[rank].pools[Pool::Field]);
    }
    field
}

/// How often a source counts: once, or in a periodic box once for each image among the roots
/// round the target's.
fn multiplicity(tree: &Tree, target: Key, source: Key) -> f64 {
    let lattice = &tree.lattice;
    let [target, source] = [target, source].map(|leaf| leaf.ancestor(lattice.root_depth));
    let holds = |offset: &[i64; 3]| lattice.neighbour(target, *offset) == Some(source);
    if lattice.periodic { stencil(lattice.dim()).into_iter().filter(holds).count() as f64 } else { 1.0 }
}

/// Sometimes with a margin, and always with a few more leaves split anywhere.
fn rougher_tree(random: &mut Rng) -> Tree {
    let mut tree = random_tree(random);
    if !tree.lattice.periodic && random.u8(..3) == 0 {
        let dim = tree.lattice.dim();
        let margins = std::array::from_fn(|axis| [(); 2].map(|()| if axis < dim { random.u64(..2) } else { 0 }));
        tree = Tree::uniform(tree.lattice.with_margins(margins), 0);
    }
    for _ in 0..random.usize(..5) {
        tree = tree.split([tree.leaves[random.usize(..tree.leaves.len())]]);
    }
    tree
}

#[test]
fn every_pair_of_leaves_interacts_exactly_once() {
    let (mut random, mut interfaces) = (Rng::with_seed(7), 0);
    for trial in 0..150 {
        let tree = rougher_tree(&mut random);
        let (levels, lanes) = (counting_levels(&tree, &mut random), random.usize(1..=2));
        let weights: Vec<f64> = (0..random.usize(1..=6)).map(|_| 300f64.powf(random.f64())).collect();
        let masses: Vec<f64> = (0..tree.leaves.len() * lanes).map(|_| 1.0 + random.f64()).collect();
        let leaf = |index: usize| tree.leaves[index / lanes];
        let density: Vec<f64> =
            (0..masses.len()).map(|index| masses[index] / volume(&tree, leaf(index).depth)).collect();
        let field = apply(&tree, &weights, &levels, &density);
        assert_eq!(field.len(), masses.len());
        for (target, found) in field.into_iter().enumerate() {
            let sources = (target % lanes..masses.len()).step_by(lanes);
            let expected: f64 =
                sources.map(|source| masses[source] * multiplicity(&tree, leaf(target), leaf(source))).sum();
            assert!((found - expected).abs() < 1e-8, "trial {trial}, {:?}: {found} for {expected}", leaf(target));
        }
        let offsets = stencil(tree.lattice.dim());
        interfaces += usize::from(tree.leaves.iter().any(|&leaf| tree.is_at_interface(leaf, &offsets)));
    }
    assert!(interfaces > 100, "too few of the trees are adaptive");
}
