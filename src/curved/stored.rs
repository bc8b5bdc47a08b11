//! The fields at the nodes of a tree, for results and pictures. It is fine along the boundary, and where u needs it.

use super::Task;
use super::solution::Solution;
use crate::Result;
use crate::adapt::{Leaf, Leaves};
use crate::layers::Field;
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::region::{Point, Region, difference};
use crate::source::magnitude;
use crate::source::quadrature::{analysis, spectra};
use crate::surface::Surface;
use crate::tree::{Key, Lattice, Tree};
use std::ops::Range;

/// In 2D and in 3D: the order, the largest leaf as a share of the box, the largest that the boundary cuts, and the most leaves.
const ORDERS: [usize; 2] = [12, 8];
const SHARES: [f64; 2] = [0.25, 0.25];
const CUT_SHARES: [f64; 2] = [1.0 / 64.0, 1.0 / 16.0];
const MOST_LEAVES: [usize; 2] = [20_000, 3000];

/// The last degrees of an uncut leaf's polynomial should be within this share of the field, after so many rounds.
const DETAIL: f64 = 1e-4;
const ROUNDS: usize = 8;

pub struct Stored {
    pub leaves: Vec<Leaf>,
    pub order: usize,
    /// This rank's leaves, and the fields at the nodes of each.
    pub own: Range<usize>,
    pub fields: Vec<Vec<Field>>,
}

fn first_tree(task: &Task, surface: &Surface) -> Tree {
    let (domain, mut tree) =
        (&task.problem.domain, Tree::uniform(Lattice::choose(task.problem.domain, false.into(), None), 0));
    loop {
        let is_coarse = |key: &Key| {
            let cell = tree.lattice.cell(*key);
            cell.size()
                > 1.3
                    * domain.size()
                    * if surface.shape.sheet(&cell).is_some() { CUT_SHARES } else { SHARES }[domain.dim - 2]
        };
        match Vec::from_iter(tree.all_leaves().into_iter().filter(is_coarse)) {
            coarse if coarse.is_empty() => return tree,
            coarse => tree = tree.split(coarse),
        }
    }
}

fn listed(machine: &Machine, tree: &Tree) -> (Vec<Leaf>, Range<usize>) {
    let (own, lattice) = (machine.comm.share(tree.leaf_count()), &tree.lattice);
    let ends = machine.comm.all_gather(&[own.end]);
    let leaf = |(index, key)| Leaf {
        region: lattice.region(key),
        level: lattice.level(key),
        rank: ends.partition_point(|end| *end <= index),
    };
    (tree.all_leaves().into_iter().enumerate().map(leaf).collect(), own)
}

/// The leaves and the order that a result has at least.
pub fn first_leaves(machine: &Machine, task: &Task, surface: &Surface) -> (Leaves, usize) {
    let Stored { leaves, order, .. } = Stored::none(machine, &task.problem.domain);
    match task.problem.volume {
        true => (Leaves::Listed(listed(machine, &first_tree(task, surface)).0), ORDERS[surface.dim() - 2]),
        false => (Leaves::Listed(leaves), order),
    }
}

/// The nodes of those leaves, if fields are stored. They are measured as the boundary is.
pub fn first_nodes(task: &Task, surface: &Surface) -> Vec<Point> {
    let (tree, rule) =
        (task.problem.volume.then(|| first_tree(task, surface)), GaussRule::new(ORDERS[surface.dim() - 2]));
    tree.iter()
        .flat_map(|tree| tree.all_leaves().into_iter().flat_map(|key| rule.points([0.0; 3], tree.lattice.cell(key))))
        .collect()
}

impl Stored {
    /// A result without fields has the box as its one leaf.
    pub fn none(machine: &Machine, domain: &Region) -> Self {
        Self {
            leaves: vec![Leaf { region: *domain, level: 0, rank: 0 }],
            order: 2,
            own: machine.comm.rank().min(1)..1,
            fields: Vec::new(),
        }
    }

    pub fn new(solution: &mut Solution) -> Result<Self> {
        let (machine, dim) = (solution.machine.clone(), solution.surface.dim());
        let (mut tree, rule) = (first_tree(&solution.task, &solution.surface), GaussRule::new(ORDERS[dim - 2]));
        let (analysis, mut known) = (analysis(&rule), rustc_hash::FxHashMap::<Key, Vec<Field>>::default());
        for round in 1..=ROUNDS {
            let new = Vec::from_iter(tree.all_leaves().into_iter().filter(|key| !known.contains_key(key)));
            let points = Vec::from_iter(new.iter().flat_map(|&key| rule.points([0.0; 3], tree.lattice.cell(key))));
            let fields = solution.fields_at(&points)?;
            known.extend(new.iter().copied().zip(fields.chunks(rule.order().pow(dim as u32)).map(<[_]>::to_vec)));
            let is_coarse = |key: &Key| {
                let planes = Vec::from_iter(
                    [0, 1]
                        .into_iter()
                        .flat_map(|part| known[key].iter().map(move |field| [field[0].re, field[0].im][part])),
                );
                let tail = |squares: &Vec<f64>| squares.iter().rev().take(2).sum::<f64>().sqrt();
                solution.surface.shape.sheet(&tree.lattice.cell(*key)).is_none()
                    && magnitude(&planes).is_finite()
                    && spectra(&analysis, dim, &planes, solution.sizes[0].max(f64::MIN_POSITIVE))[..dim]
                        .iter()
                        .any(|squares| tail(squares) > DETAIL)
            };
            let coarse = Vec::from_iter(new.into_iter().filter(is_coarse));
            if coarse.is_empty() || round == ROUNDS || tree.leaf_count() + (coarse.len() << dim) > MOST_LEAVES[dim - 2]
            {
                break;
            }
            tree = tree.split(coarse);
        }
        let (leaves, own) = listed(&machine, &tree);
        Ok(Self {
            fields: tree.leaves(own.clone()).iter().filter_map(|key| known.remove(key)).collect(),
            leaves,
            order: rule.order(),
            own,
        })
    }

    /// The source at the nodes of one leaf, as `[node][re, im]`, and NaN where there is no field.
    pub fn source(&self, task: &Task, leaf: usize) -> Result<Vec<f64>> {
        let (rule, origin, region) =
            (GaussRule::new(self.order), task.problem.domain.origin(), self.leaves[leaf].region);
        let (fields, parts) = (&self.fields[leaf - self.own.start], 1 + usize::from(task.members.is_complex()));
        let nodes = Vec::from_iter((0..fields.len()).filter(|&node| !fields[node][0].is_nan()));
        let all = Vec::from_iter(rule.points([0.0; 3], region));
        let points = Vec::from_iter(nodes.iter().map(|&node| difference(&all[node], &origin)));
        let mut values = vec![f64::NAN; fields.len() * parts];
        nodes.iter().for_each(|&node| values[node * parts..][..parts].fill(0.0));
        for density in &task.members.densities {
            let numbers = 1 + usize::from(density.is_complex());
            let mut own = vec![0.0; nodes.len() * numbers];
            if density.at_points(&points, &mut own).transpose()?.is_none() {
                let mut planes = vec![0.0; all.len() * numbers];
                density.sample(&region.measured_from(&origin), &rule, &mut planes)?;
                own = nodes.iter().flat_map(|&node| planes[node..].iter().step_by(all.len())).copied().collect();
            }
            for (&node, own) in nodes.iter().zip(own.chunks(numbers)) {
                values[node * parts..].iter_mut().zip(own).for_each(|(sum, term)| *sum += term);
            }
        }
        Ok(values)
    }
}
