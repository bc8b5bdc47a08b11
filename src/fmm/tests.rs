//! The interaction lists, tested by running every rank's real steps with the kernel G = 1 or 1 + i.
//!
//! Each leaf must then see the mass of the whole domain. With random masses, a pair of leaves that
//! is missed or counted twice cannot cancel.

use super::boxes::{Boxes, Depths};
use super::halo::{Halo, Span};
use super::levels::{Level, Levels};
use super::placement::Engines;
use super::program::{Stage, stages};
use super::steps::{Builder, Route};
use crate::engine::tests::plain;
use crate::engine::{Block, Direction, HostEngine, Offset, Pool, PoolShape, Pools, Step, Table};
use crate::kernel::{Equation, Part};
use crate::machine::FarField;
use crate::math::layout::{Classes, Layout, sign, subsets};
use crate::region::Region;
use crate::tables::{Bases, Bundle, Coupling, Factored, Permutation, far, near};
use crate::tree::tests::{rougher_tree, views};
use crate::tree::{Key, Lattice, Partition, Tree, stencil};
use faer::Mat;
use fastrand::Rng;
use std::sync::{Arc, LazyLock};

fn volume(tree: &Tree, depth: u32) -> f64 {
    tree.lattice.sides(depth)[..tree.lattice.dim()].iter().product()
}

/// The first `count` classes, with one entry each.
fn classes(count: usize) -> Classes {
    Classes(std::array::from_fn(|class| usize::from(class < count)))
}

/// A table between constants.
fn ones(dim: usize, offsets: Vec<usize>) -> Table {
    Table::build(dim, offsets, (classes(1), classes(1)), |_| |_, _| 1.0)
}

/// Factors between vectors of `count` classes. `entry` gets an offset's moves and two classes. A directional expansion
/// holds a copy of each class that it couples.
fn factors(dim: usize, count: usize, entry: impl Fn(usize, usize, usize) -> f64 + Sync) -> Factored {
    let factors = |moves: usize| {
        let (odds, own) = (Vec::from_iter(subsets(moves)), classes(count));
        let expansion =
            Classes(std::array::from_fn(|class| if class & moves == 0 && class < count { odds.len() } else { 0 }));
        let copy = |_, class: usize| Mat::from_fn(odds.len(), 1, |index, _| f64::from(odds[index] == class & moves));
        let row = |class, expansion_class: usize| {
            Mat::from_fn(1, odds.len(), |_, index| entry(moves, class, expansion_class | odds[index]))
        };
        (
            Offset::new(moves, (expansion, own), |expansion_class, class| {
                Block::new(copy(expansion_class, class).as_ref())
            }),
            Offset::new(moves, (own, expansion), |class, expansion_class| {
                Block::new(row(class, expansion_class).as_ref())
            }),
        )
    };
    let (send, receive) = (1..1 << dim).map(factors).unzip();
    Factored { send: Table::new(dim, send), receive: Table::new(dim, receive), strengths: Vec::new() }
}

/// Laplace's plain far tables on squares and on cubes, for their offsets and permutations.
static PLAIN_FAR: LazyLock<[Bundle; 2]> = LazyLock::new(|| {
    [(2, [1.0, 1.0, 0.0]), (3, [1.0; 3])]
        .map(|(dim, sides)| far::build(&Equation::Laplace.green(dim), sides, 1e-3, false))
});

/// Bases that hold only the constant, which no swap changes.
fn constant_bases(dim: usize) -> Bases {
    let identity = || ones(dim, vec![0]);
    let permutations = PLAIN_FAR[dim - 2].bases.iter().flat_map(|bases| &bases.permutations);
    let permutations = permutations
        .map(|permutation| Permutation { enter: identity(), leave: identity(), ..permutation.clone() })
        .collect();
    Bases { compress: identity(), expand: identity(), sources: vec![[0, 0]], targets: vec![[0, 0]], permutations }
}

/// The near and far tables of a part of G that is 1.
fn couplings(dim: usize, factored: bool, part: Part) -> [Coupling; 2] {
    let siblings = 1 << dim;
    if !factored {
        let offsets = PLAIN_FAR[dim - 2].couplings[0].plain.iter().flat_map(|table| &table.offsets);
        let far = offsets.map(|offset| offset.moves).collect();
        return [(0..siblings).collect(), far].map(|offsets| Coupling {
            part,
            plain: Some(ones(dim, offsets)),
            factored: None,
        });
    }
    // Child s is the lower one along the axes of s, and the source family lies above along `moves`.
    let between_families = |moves: usize, row: usize, column: usize| {
        let pairs = (0..siblings).flat_map(|target| (0..siblings).map(move |source| (target, source)));
        let apart = pairs.filter(|&(target, source)| moves & (target | !source) != 0);
        apart.map(|(target, source)| sign(target & row) * sign(source & column)).sum::<f64>()
            / (siblings * siblings) as f64
    };
    [
        Coupling { part, plain: Some(ones(dim, vec![0])), factored: Some(factors(dim, 1, |_, _, _| 1.0)) },
        Coupling { part, plain: None, factored: Some(factors(dim, siblings, between_families)) },
    ]
}

/// Depths share their tables at random, as a kernel's may, and have them in either form.
fn counting_levels(tree: &Tree, parts: &[Part], random: &mut Rng) -> Levels {
    let (dim, green) = (tree.lattice.dim(), Equation::Laplace.green(2));
    let quality = near::build(&green, [1.0; 3], 1, false).quality;
    let mut levels = |field: usize, first: u32| {
        let mut shared = None;
        let level = |depth| {
            let (bases, factored) = (Some(constant_bases(dim)), random.bool());
            let couplings = parts.iter().map(|&part| couplings(dim, factored, part)[field].clone()).collect();
            let fresh = Bundle { bases, couplings, weights: Vec::new(), quality: quality.clone(), from_cache: false };
            shared.take_if(|_| random.bool());
            let bundle: Arc<Bundle> = shared.get_or_insert(Arc::new(fresh)).clone();
            (
                depth,
                Level {
                    for_leaves: bundle.couplings.clone().into(),
                    bundle,
                    scale: volume(tree, depth),
                    leaf_bound: 0.0,
                },
            )
        };
        (first..=tree.depth()).map(level).collect()
    };
    let first_far = if tree.lattice.boundary.is_free() { 2 } else { tree.lattice.root_depth + 1 };
    Levels {
        near: levels(0, tree.lattice.root_depth),
        far: levels(1, first_far),
        smooth: Default::default(),
        constant: 0.0.into(),
    }
}

struct Rank {
    halo: Halo,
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

fn precedes_ghosts(stage: Stage) -> bool {
    matches!(stage, Stage::Upward | Stage::Interior)
}

/// u on each leaf and lane, with ghosts copied where MPI would send them.
fn apply(tree: &Tree, weights: &[f64], levels: &Levels, directional_depths: &[u32], density: &[f64]) -> Vec<f64> {
    let (dim, lanes) = (tree.lattice.dim(), density.len() / tree.leaf_count());
    let (layout, partition) = (Layout::new(dim, 1, &[0]), Partition::evenly(tree.leaf_count(), weights));
    let views = views(tree, &partition);
    let series_depth = tree.all_leaves().iter().map(|leaf| leaf.depth).min().filter(|_| lanes == 2);
    let all: Vec<Boxes> = (0..weights.len())
        .map(|rank| {
            Boxes::new(
                &views[rank],
                &partition,
                rank,
                Depths { series: series_depth, uncut: None, directional: directional_depths },
                false,
            )
        })
        .collect();
    let ghosts = |rank: usize, kind: usize| [&all[rank].ghost_leaves, &all[rank].ghost_parents][kind];
    let start = |(rank, boxes): (usize, &Boxes)| {
        let wanted = [0, 1].map(|kind| {
            let of_rank =
                |other| ghosts(other, kind).iter().filter(|ghost| ghost.0 == rank).map(|ghost| ghost.1).collect();
            (0..all.len()).map(of_rank).collect()
        });
        let mut builder = Builder {
            tree: &views[rank],
            boxes,
            levels,
            lanes,
            live_lanes: lanes,
            engines: Engines {
                far_field: FarField::Device,
                keeps_pools_on_device: rank % 2 == 0,
                near_batch: 50,
                far_batch: 7,
                spill: 1 << 12,
            },
            shapes: Pools::default(),
            steps: Vec::new(),
        };
        let ((steps, halo), mut pools) = (stages(&mut builder, [&layout; 4], &wanted), Pools::default());
        // What a step reads before another has written it spoils the result.
        Pool::ALL.into_iter().for_each(|pool| pools[pool] = vec![f64::NAN; builder.shapes[pool].len()]);
        let own = &density[boxes.leaves.start * lanes..boxes.leaves.end * lanes];
        pools[Pool::Moments].chunks_mut(layout.stride()).zip(own).for_each(|(series, &mean)| series[0] = mean);
        let mut rank = Rank { halo, shapes: builder.shapes, steps, pools };
        rank.run(precedes_ghosts);
        rank
    };
    let mut ranks: Vec<Rank> = all.iter().enumerate().map(start).collect();
    let places =
        |spans: &[Span]| Vec::from_iter(spans.iter().flat_map(|span| span.values.clone().map(|at| (span.pool, at))));
    for (from, to) in (0..all.len()).flat_map(|from| (0..all.len()).map(move |to| (from, to))) {
        let (sent, received) = (places(&ranks[from].halo.outgoing[to]), places(&ranks[to].halo.incoming[from]));
        assert_eq!(sent.len(), received.len());
        for ((outbox, sent), (pool, received)) in sent.into_iter().zip(received) {
            ranks[to].pools[pool][received] = ranks[from].pools[outbox][sent];
        }
    }
    let mut field = Vec::new();
    for (rank, boxes) in ranks.iter_mut().zip(&all) {
        rank.run(|stage| !precedes_ghosts(stage));
        field.extend(rank.pools[Pool::Totals].iter().step_by(layout.stride()).take(boxes.leaves.len() * lanes));
    }
    field
}

/// How often a source counts: once in free space, or else with the sign of each image among the roots
/// round the target's.
fn multiplicity(tree: &Tree, target: Key, source: Key) -> f64 {
    let lattice = &tree.lattice;
    let [target, source] = [target, source].map(|leaf| leaf.ancestor(lattice.root_depth));
    let images = stencil(lattice.dim()).into_iter().filter_map(|offset| lattice.image(target, offset));
    if lattice.boundary.is_free() {
        1.0
    } else {
        images.filter(|(key, _)| *key == source).map(|(_, mirror)| mirror.sign(0)).sum()
    }
}

#[test]
fn every_pair_of_leaves_interacts_exactly_once() {
    let (mut random, mut interfaces) = (Rng::with_seed(7), 0);
    for trial in 0..150 {
        let tree = rougher_tree(&mut random);
        let lanes = random.usize(1..=2);
        let parts = &[Part::Real, Part::Imaginary][..random.usize(1..=lanes)];
        let levels = counting_levels(&tree, parts, &mut random);
        let weights: Vec<f64> = (0..random.usize(1..=6)).map(|_| 300f64.powf(random.f64())).collect();
        let masses: Vec<f64> = (0..tree.leaf_count() * lanes).map(|_| 1.0 + random.f64()).collect();
        let leaf = |index: usize| tree.leaf(index / lanes);
        let density: Vec<f64> =
            (0..masses.len()).map(|index| masses[index] / volume(&tree, leaf(index).depth)).collect();
        let directional_depths = if trial % 3 == 0 { Vec::new() } else { levels.directional_depths() };
        let field = apply(&tree, &weights, &levels, &directional_depths, &density);
        assert_eq!(field.len(), masses.len());
        for (target, found) in field.into_iter().enumerate() {
            let mass = |lane: usize| -> f64 {
                let sources = (lane..masses.len()).step_by(lanes);
                sources.map(|source| masses[source] * multiplicity(&tree, leaf(target), leaf(source))).sum()
            };
            let expected = match (parts.len(), target % lanes) {
                (1, lane) => mass(lane),
                (_, 0) => mass(0) - mass(1),
                _ => mass(0) + mass(1),
            };
            assert!((found - expected).abs() < 1e-8, "trial {trial}, {:?}: {found} for {expected}", leaf(target));
        }
        let offsets = stencil(tree.lattice.dim());
        interfaces += usize::from(tree.all_leaves().iter().any(|&leaf| tree.is_at_interface(leaf, &offsets)));
    }
    assert!(interfaces > 100, "too few of the trees are adaptive");
}

#[test]
fn most_of_the_near_field_does_not_wait_for_ghosts() {
    let tree = Tree::uniform(Lattice::new(Region::new([0.0; 3], [1.0; 3]), false.into(), [1; 3]), 3);
    let (boxes, layout) = (
        Boxes::new(&tree, &Partition::evenly(tree.leaf_count(), &[1.0; 2]), 0, Depths::default(), false),
        Layout::new(3, 1, &[0]),
    );
    for seed in 0..4 {
        let (levels, shapes, steps) =
            (counting_levels(&tree, &[Part::Real], &mut Rng::with_seed(seed)), Pools::default(), Vec::new());
        let engines = Engines {
            far_field: FarField::Host,
            keeps_pools_on_device: false,
            near_batch: 500,
            far_batch: 500,
            spill: 1 << 20,
        };
        let mut builder =
            Builder { tree: &tree, boxes: &boxes, levels: &levels, lanes: 1, live_lanes: 1, engines, shapes, steps };
        let steps = stages(&mut builder, [&layout; 4], &[vec![Vec::new(); 2], vec![Vec::new(); 2]]).0;
        let flops =
            |wanted| steps.iter().filter(|(stage, _)| *stage == wanted).map(|(_, step)| step.flops()).sum::<f64>();
        assert!(0.0 < flops(Stage::Near) && flops(Stage::Near) < 0.5 * flops(Stage::Interior));
    }
}

#[test]
fn expansions_that_cross_ranks_leave_one_layer_of_ghosts() {
    let tree = Tree::uniform(Lattice::new(Region::new([0.0; 3], [1.0; 3]), false.into(), [1; 3]), 4);
    let halves = Partition::evenly(tree.leaf_count(), &[1.0; 2]);
    let [with, without] = [&[1, 2, 3][..], &[]]
        .map(|directional| Boxes::new(&tree, &halves, 0, Depths { directional, ..Depths::default() }, false));
    assert_eq!([with.ghost_leaves.len(), without.ghost_leaves.len()], [16 * 16, 2 * 16 * 16]);
    assert_eq!([with.ghost_parents.len(), without.ghost_parents.len()], [4, 4 + 2 * (4 * 4 + 8 * 8)]);
    // On a face of n by n families, (3n - 2)² pairs touch.
    assert_eq!(with.border.incoming[1].len(), 4 * 4 + 10 * 10 + 22 * 22);
}

#[test]
fn the_transfer_by_axes_matches_its_table() {
    let mut random = Rng::with_seed(5);
    for trial in 0..40 {
        let tree = rougher_tree(&mut random);
        let (dim, levels) = (tree.lattice.dim(), counting_levels(&tree, &[Part::Real], &mut random));
        let boxes = Boxes::new(&tree, &Partition::evenly(tree.leaf_count(), &[1.0]), 0, Depths::default(), false);
        let [parent, child] = [(); 2].map(|()| Layout::new(dim, random.usize(1..8), &[1, 2]));
        let (direction, from, to) = [
            (Direction::Gather, Pool::Moments, Pool::ParentMoments),
            (Direction::Scatter, Pool::ParentMoments, Pool::Moments),
        ][trial % 2];
        let [by_axes, by_table] = [FarField::Host, FarField::Device].map(|far_field| {
            let (engines, shapes, steps) = (
                Engines { far_field, keeps_pools_on_device: false, near_batch: 1, far_batch: 1, spill: 1 },
                Pools::default(),
                Vec::new(),
            );
            let mut builder = Builder {
                tree: &tree,
                boxes: &boxes,
                levels: &levels,
                lanes: 2,
                live_lanes: 2,
                engines,
                shapes,
                steps,
            };
            builder.reserve(Pool::Moments, boxes.moments.len(), child.classes);
            builder.reserve(Pool::ParentMoments, boxes.parents.len(), parent.classes);
            let route = Route { accumulate: trial % 4 < 2, ..Route::sets("transfer", from, to) };
            builder.climb(
                route,
                direction,
                [&parent, &child],
                [&|key| boxes.parents.of(key), &|key| boxes.moments.of(key)],
                [&boxes.own_parents[..]],
            );
            let engine = HostEngine::new(&builder.shapes, builder.steps.iter()).unwrap();
            for pool in [from, to] {
                engine.write(pool, |values| {
                    values.iter_mut().zip(1..).for_each(|(value, n)| *value = f64::from(n).sin())
                });
            }
            builder.steps.iter().for_each(|step| engine.run(step));
            engine.view(to).to_vec()
        });
        assert!(by_axes.iter().zip(&by_table).all(|(a, b)| (a - b).abs() < 1e-12), "trial {trial}");
    }
}
