//! The tree for some bodies and targets, if one is worth having, and where they all lie in it.

use super::Request;
use super::sorted::{CODE_DEPTH, Coded, Meeting, Sorted};
use crate::comm::Comm;
use crate::fmm::Program;
use crate::machine::Machine;
use crate::problem::{Problem, Settings};
use crate::region::{Point, Region};
use crate::source::{Shapes, hull};
use crate::tree::{Key, Kind, Lattice, Partition, Tree, stencil};
use crate::{Error, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// Sums that take no longer than this many nanoseconds are not worth a table.
const QUICK_SUM: f64 = 3e8;

/// An iteration takes about so many sums, and a distant pair with waves costs so many near ones.
const ITERATIONS: f64 = 30.0;
const WAVE_COST: f64 = 16.0;

/// A target is in the tree if it is within so many of the bodies' sizes from them.
const MOST_DISTANCE: f64 = 1e5;

/// In a periodic box a prism may be this many periods long.
const MOST_PERIODS: f64 = 64.0;

/// Refinement stops when each prism has been cut into this many pieces on average, beyond a fixed allowance.
const MOST_PIECES: usize = 12;
const FREE_PIECES: usize = 2_000_000;

/// Some leaves, and how far the image lies that counts.
pub type Near = (Range<usize>, Point);

pub struct Layout {
    pub tree: Option<(Arc<Tree>, Partition)>,
    pub sources: Sorted,
    pub targets: Sorted,
    /// For each leaf with targets, the leaves that the multipole method leaves out.
    pub near: Vec<Vec<Near>>,
}

/// The sources while the tree grows.
enum Occupants<'a> {
    Points(Cow<'a, [Point]>, Coded),
    Prisms(Meeting),
}

impl Request<'_> {
    fn variances(&self) -> &[f64] {
        if let Shapes::Gaussians(_, variances) = self.shapes { variances } else { &[] }
    }

    /// About the nanoseconds of one pair.
    pub(super) fn pair_cost(&self) -> f64 {
        let (green, terms) = (self.green(), (self.kernel(&self.green()).terms.len() * self.lanes()) as f64);
        match self.shapes {
            Shapes::Prisms(_) => 15.0 + 4.0 * terms,
            Shapes::Points(_) if green.dim == 3 && green.is_scale_invariant() && self.problem.boundary().is_free() => {
                0.15 + 0.1 * terms
            }
            _ => 2.0 + 0.5 * terms,
        }
    }

    /// The nanoseconds of direct sums below which a tree is not worth its tables.
    fn quick_sum(&self) -> f64 {
        match self.green() {
            green if !self.iterated || (green.dim == 3 && !green.is_scale_invariant()) => QUICK_SUM,
            green => QUICK_SUM / ITERATIONS / if green.cut.is_some() { WAVE_COST } else { 1.0 },
        }
    }

    /// About the nanoseconds of one box's far field.
    fn box_cost(&self) -> f64 {
        let (green, order) = (self.green(), self.order() as f64);
        let components = (green.inputs.len() * green.outputs.len() * self.lanes()) as f64;
        4000.0 + components.powf(0.75) * if green.dim == 3 { 0.4 * order.powi(4) } else { 0.5 * order.powi(3) }
    }

    /// Past this distance a Gaussian's field is that of a point.
    fn reach(&self) -> f64 {
        let most = |variances: &[f64]| variances.iter().copied().fold(0.0, f64::max);
        let variance = most(self.variances()) + most(self.blurs.unwrap_or_default());
        let screening = variance * self.green().terms[0].profile.rate().norm().sqrt();
        (-2.0 * variance * self.accuracy.ln()).sqrt() + screening
    }

    /// The box of a problem with periods. Along a free axis it is whole periods long, and holds all bodies and targets.
    fn period_round_all(&self) -> Region {
        let (mut region, periodic, dim) =
            (self.problem.domain, self.problem.boundary().periodic_axes(), self.problem.domain.dim);
        let unit = (0..dim).filter(|&axis| periodic[axis]).map(|axis| region.side(axis)).fold(f64::MAX, f64::min);
        let targets = self.targets.iter().map(|&point| Region::at(dim, point));
        let all = targets.chain(self.shapes.hull(dim)).reduce(hull).unwrap_or(region);
        for axis in (0..dim).filter(|&axis| !periodic[axis]) {
            region.lower[axis] = all.lower[axis];
            region.upper[axis] = all.upper[axis].max(all.lower[axis] + unit * (all.side(axis) / unit).ceil().max(1.0));
        }
        region
    }

    /// A cube round the bodies and the targets that are near enough, unless the kernel rules one out.
    fn cube(&self) -> Option<(Region, Region)> {
        let (dim, green) = (self.problem.domain.dim, self.green());
        let bodies = self.shapes.hull(dim).filter(|bodies| bodies.size() > 0.0)?;
        let margin = bodies.size() * if green.cut.is_some() { 1.0 } else { MOST_DISTANCE };
        let cube = |margin: f64| {
            let reached =
                Region { dim, lower: bodies.lower.map(|x| x - margin), upper: bodies.upper.map(|x| x + margin) };
            let inside = self.targets.iter().filter(|point| reached.contains(point));
            let all = inside.map(|&point| Region::at(dim, point)).fold(bodies, hull);
            let (anchor, unit) =
                self.voxel.or((self.reach() > 0.0).then(|| (all.lower, self.reach()))).unwrap_or((all.lower, 1.0));
            let lower = [0, 1, 2]
                .map(|axis| anchor[axis] - 8.0 * unit * ((anchor[axis] - all.lower[axis]) / (8.0 * unit)).ceil());
            let side = Region { lower, ..all }.size();
            // Round sizes find their tables in the cache. Waves pay for every wavelength.
            let side =
                if green.cut.is_some() { side } else { unit * (side / unit * (1.0 - 1e-14)).log2().ceil().exp2() };
            let upper = [0, 1, 2].map(|axis| if axis < dim { (lower[axis] + side).max(all.upper[axis]) } else { 0.0 });
            let problem = Problem { domain: Region { dim, lower, upper }, ..self.problem.clone() };
            problem.validate(&Settings::default(), green.inputs.len()).ok().map(|()| (problem.domain, reached))
        };
        // Prisms have no direct sum of waves, so all targets should be in the tree.
        let first = if matches!(self.shapes, Shapes::Prisms(_)) { MOST_DISTANCE * bodies.size() } else { margin };
        cube(first).or_else(|| cube(bodies.size())).or_else(|| cube(0.0))
    }
}

impl Layout {
    pub fn new(machine: &Machine, request: &Request) -> Result<Self> {
        let (boundary, count) = (request.problem.boundary(), request.targets.len());
        let periodic = !boundary.is_free();
        let needs_tree = periodic || (request.green().cut.is_some() && matches!(request.shapes, Shapes::Prisms(_)));
        let is_quick =
            (request.shapes.count() * (count - request.probes)) as f64 * request.pair_cost() < request.quick_sum();
        let cube = if periodic {
            Some([request.period_round_all(); 2].into())
        } else {
            request.cube().filter(|_| needs_tree || !is_quick)
        };
        let is_inside = |index: usize| {
            index < count - request.probes
                && cube.is_some_and(|(_, reached)| periodic || reached.contains(&request.targets[index]))
        };
        if needs_tree && !(0..count).all(is_inside) {
            return Err(Error::Refused(
                "the prisms and the targets together span too many wavelengths; leave out the farthest targets, or use `points`".into(),
            ));
        }
        let lattice = cube.map(|(cube, _)| {
            if periodic { Lattice::choose(cube, boundary, None) } else { Lattice::new(cube, false.into(), [1; 3]) }
        });
        match lattice.filter(|lattice| needs_tree || lattice.finest_depth() > Some(2)) {
            Some(lattice) => Self::on_tree(machine, request, lattice, is_inside),
            None => Ok(Self::without_tree(request)),
        }
    }

    fn without_tree(request: &Request) -> Self {
        let plain = |points: &[Point], variances: &[f64]| Sorted {
            owners: (0..points.len() as u32).collect(),
            lower: points.to_vec(),
            variances: variances.to_vec(),
            ..Sorted::default()
        };
        let sources = match request.shapes {
            Shapes::Points(points) | Shapes::Gaussians(points, _) => plain(points, request.variances()),
            Shapes::Prisms(prisms) => {
                let (lower, upper): (Vec<_>, _) = prisms.iter().map(|prism| (prism.lower, prism.upper)).unzip();
                Sorted { upper, ..plain(&lower, &[]) }
            }
        };
        Self {
            tree: None,
            sources,
            targets: plain(request.targets, request.blurs.unwrap_or_default()),
            near: Vec::new(),
        }
    }

    fn on_tree(
        machine: &Machine,
        request: &Request,
        lattice: Lattice,
        is_inside: impl Fn(usize) -> bool + Sync,
    ) -> Result<Self> {
        let level = Program::least_level(&request.scheme(&lattice), &lattice);
        let most_leaves = (machine.host_memory as usize * machine.comm.size())
            / (60 * request.order().pow(lattice.dim() as u32) / 6 + 2000);
        if lattice.roots.iter().map(|&roots| roots as f64).product::<f64>()
            * f64::from(level * lattice.dim() as u32).exp2()
            > most_leaves as f64
        {
            return Err(Error::Refused(
                "the periodic box is too thin, or the targets are too far along a free axis, for the memory to hold its root \
                 boxes; repeat it along its short axes, or leave out the farthest targets"
                    .into(),
            ));
        }
        let points = wrapped(&lattice, request.targets);
        let targets = Coded::new(&lattice, &points, is_inside);
        let mut sources = match request.shapes {
            Shapes::Prisms(prisms) => Occupants::Prisms(Meeting::new(within_period(&lattice, prisms)?)),
            Shapes::Points(points) | Shapes::Gaussians(points, _) => {
                let points = wrapped(&lattice, points);
                let coded = Coded::new(&lattice, &points, |_| true);
                Occupants::Points(points, coded)
            }
        };
        let deepest = (0..=lattice.finest_depth().unwrap_or_default().min(CODE_DEPTH))
            .rfind(|&depth| lattice.size(depth) >= 0.999 * request.reach())
            .unwrap_or_default();
        let (mut tree, mut counts) = (Tree::uniform(lattice, level), FxHashMap::default());
        loop {
            let mut is_full = tree.leaf_count() > most_leaves / 8;
            if let Occupants::Prisms(meeting) = &mut sources {
                meeting.follow(&tree);
                is_full |= meeting.pieces() > MOST_PIECES * request.shapes.count() + FREE_PIECES;
            }
            let count = |&leaf: &Key| {
                let own = match &sources {
                    Occupants::Points(_, coded) => coded.range(leaf).len(),
                    Occupants::Prisms(meeting) => meeting.partial(&tree.lattice, leaf),
                };
                (leaf, [own as f64, targets.range(leaf).len() as f64])
            };
            let new: Vec<_> =
                tree.all_leaves().par_iter().filter(|leaf| !counts.contains_key(*leaf)).map(count).collect();
            counts.extend(new);
            let least = (1 + (1 << tree.lattice.dim())) as f64 * request.box_cost() / request.pair_cost();
            let crowded = crowded(&tree, &counts, least, if is_full { 0 } else { deepest });
            if crowded.is_empty() {
                break;
            }
            tree = tree.split(crowded);
        }
        let sources = match &sources {
            Occupants::Points(points, coded) => coded.sorted(&tree, points, request.variances()),
            Occupants::Prisms(meeting) => meeting.sorted(&tree),
        };
        let targets = targets.sorted(&tree, &points, request.blurs.unwrap_or_default());
        let near = near_lists(&tree, &sources, &targets);
        let cost = |(leaf, near): (usize, &Vec<Near>)| {
            let pairs = targets.range(leaf..leaf + 1).len()
                * near.iter().map(|(leaves, _)| sources.range(leaves.clone()).len()).sum::<usize>();
            (request.box_cost() + pairs as f64 * request.pair_cost()) as u64
        };
        let weights =
            Vec::from_iter(machine.records.iter().map(|record| record.weight.unwrap_or(record.threads as f64)));
        let partition =
            Partition::by_cost(&Comm::single(), &Vec::from_iter(near.iter().enumerate().map(cost)), &weights);
        Ok(Self { tree: Some((Arc::new(tree), partition)), sources, targets, near })
    }

    /// Of a source's Gaussian and a target's together.
    pub fn most_variance(&self) -> f64 {
        [&self.sources, &self.targets].map(|items| items.variances.iter().copied().fold(0.0, f64::max)).iter().sum()
    }
}

/// The leaves that have more than `least` pairs with their colleagues, as sources or as targets.
fn crowded(tree: &Tree, counts: &FxHashMap<Key, [f64; 2]>, least: f64, deepest: u32) -> Vec<Key> {
    let (offsets, mut sums) = (stencil(tree.lattice.dim()), vec![[0.0; 2]]);
    let leaves = tree.all_leaves();
    leaves.iter().for_each(|leaf| sums.push([0, 1].map(|kind| sums[sums.len() - 1][kind] + counts[leaf][kind])));
    let is_crowded = |&leaf: &Key| {
        let (own, mut pairs) = (counts[&leaf], [0.0; 2]);
        if leaf.depth >= deepest || own == [0.0; 2] {
            return false;
        }
        for leaves in offsets.iter().filter_map(|&offset| tree.find(tree.lattice.neighbour(leaf, offset)?)) {
            (0..2).for_each(|kind| pairs[kind] += own[1 - kind] * (sums[leaves.end][kind] - sums[leaves.start][kind]));
        }
        pairs[0].max(pairs[1]) > least
    };
    leaves.into_par_iter().filter(is_crowded).collect()
}

/// For each leaf with targets: its colleagues, and those of its ancestors' colleagues that are leaves.
fn near_lists(tree: &Tree, sources: &Sorted, targets: &Sorted) -> Vec<Vec<Near>> {
    let (lattice, offsets) = (&tree.lattice, stencil(tree.lattice.dim()));
    let colleagues = |key: Key, only_leaves: bool| -> Vec<Near> {
        let colleague = |&offset: &[i64; 3]| {
            let other =
                lattice.neighbour(key, offset).filter(|&other| !only_leaves || tree.kind(other) == Kind::Leaf)?;
            let periods = |axis: usize| (key.at[axis] as i64 + offset[axis] - other.at[axis] as i64).signum() as f64;
            let leaves = tree.find(other).filter(|leaves| !sources.range(leaves.clone()).is_empty())?;
            Some((leaves, [0, 1, 2].map(|axis| periods(axis) * lattice.domain.side(axis))))
        };
        offsets.iter().filter_map(colleague).collect()
    };
    let mut parents = tree.own_parents();
    parents.retain(|&key| !targets.range(tree.range(key)).is_empty());
    let coarser: FxHashMap<Key, Vec<Near>> = parents.par_iter().map(|&key| (key, colleagues(key, true))).collect();
    let list = |(index, &leaf): (usize, &Key)| {
        if targets.range(index..index + 1).is_empty() {
            return Vec::new();
        }
        let mut all = colleagues(leaf, false);
        all.extend((lattice.root_depth..leaf.depth).flat_map(|depth| coarser[&leaf.ancestor(depth)].iter().cloned()));
        all.sort_by_key(|(leaves, _)| leaves.start);
        all.dedup_by(|next, last| {
            (last.0.end == next.0.start && last.1 == next.1).then(|| last.0.end = next.0.end).is_some()
        });
        all
    };
    tree.all_leaves().par_iter().enumerate().map(list).collect()
}

/// In a periodic box, the images within it.
fn wrapped<'a>(lattice: &Lattice, points: &'a [Point]) -> Cow<'a, [Point]> {
    let (domain, periodic) = (&lattice.domain, lattice.boundary.periodic_axes());
    let along = |point: &Point, axis: usize| match axis >= domain.dim
        || !periodic[axis]
        || (domain.lower[axis]..domain.upper[axis]).contains(&point[axis])
    {
        true => point[axis],
        false => Some(domain.lower[axis] + domain.wrap(axis, point[axis]))
            .filter(|x| *x < domain.upper[axis])
            .unwrap_or(domain.lower[axis]),
    };
    if periodic.contains(&true) {
        points.iter().map(|point| [0, 1, 2].map(|axis| along(point, axis))).collect()
    } else {
        points.into()
    }
}

/// The prisms that have a volume, each with its number. In a periodic box, the parts of their images within it.
fn within_period(lattice: &Lattice, prisms: &[Region]) -> Result<Vec<(u32, Region)>> {
    let (domain, mut parts) = (&lattice.domain, Vec::from_iter((0..).zip(prisms.iter().copied())));
    for axis in (0..domain.dim).filter(|&axis| lattice.boundary.0[axis].is_periodic()) {
        if prisms.iter().any(|prism| prism.side(axis) > MOST_PERIODS * domain.side(axis)) {
            return Err(Error::Input(format!("source: a prism is over {MOST_PERIODS} periods long")));
        }
        let images = |(owner, prism): (u32, Region)| {
            let [first, last] =
                [prism.lower, prism.upper].map(|end| ((end[axis] - domain.lower[axis]) / domain.side(axis)).floor());
            (first as i64..=last as i64).map(move |period| {
                let (mut part, shift) = (prism, period as f64 * domain.side(axis));
                part.lower[axis] = (prism.lower[axis] - shift).max(domain.lower[axis]);
                part.upper[axis] = (prism.upper[axis] - shift).min(domain.upper[axis]);
                (owner, part)
            })
        };
        parts = parts.into_iter().flat_map(images).collect();
    }
    parts.retain(|(_, part)| (0..part.dim).all(|axis| part.side(axis) > 0.0));
    Ok(parts)
}
