//! The field u₀ of the point charges and of the values on walls, which no tree can hold.
//!
//! It is theirs in the kernel's uniform medium, with each charge divided by the ε at its place. The tree solves for u − u₀.

use super::Task;
use super::local::{Local, not_positive};
use super::pointwise::{POINT_SHARE, place, values_at};
use crate::Result;
use crate::answer::{self, Answer, Members};
use crate::iterate::Space;
use crate::kernel::{Equation, Field};
use crate::machine::Machine;
use crate::math::legendre::GaussRule;
use crate::problem::{Problem, Settings};
use crate::region::{Point, Region};
use crate::source::{Bodies, Shapes, magnitude};
use crate::tree::Key;
use crate::walls::Layer;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::f64::consts::{PI, TAU};
use std::sync::{Arc, Mutex};

const EULER: f64 = 0.577_215_664_901_532_9;

/// The medium may cancel nearly all of u₀, so that gets this share of the tolerance, as far as sums of points can keep it.
const TOLERANCE_SHARE: f64 = 0.02;
const LEAST_TOLERANCE: f64 = 1e-10;

/// The nodes of all ranks at which it is computed at a time.
const NODES_AT_ONCE: usize = 1 << 21;

/// The leaves that share a wall's work along each axis.
const LEAVES_AT_ONCE: usize = 128;

pub struct Incident {
    /// Those of the charges and of the walls, and the walls themselves.
    answers: [Option<Mutex<Answer>>; 2],
    layers: Vec<Layer>,
    pub tolerance: f64,
    scale: f64,
    dim: usize,
    /// The real numbers of a value of the whole field.
    parts: usize,
    pub places: Vec<Point>,
    /// `[charge][re, im]`, and the ε at each.
    pub charges: Vec<f64>,
    pub permittivities: Vec<f64>,
    /// What the screened kernel has at a charge beyond its Coulomb term, times each charge over its ε, by its place.
    own_terms: FxHashMap<[u64; 3], [f64; 2]>,
}

/// On one leaf, each as `[node][re, im]`: u₀ and ∇ln ε·∇u₀.
#[derive(Default)]
pub struct OnLeaf {
    pub values: Vec<f64>,
    pub drift: Vec<f64>,
    pub steepest: f64,
}

fn bits(point: &Point) -> [u64; 3] {
    point.map(|x| (x + 0.0).to_bits())
}

/// Real numbers become complex ones if there are to be two `parts`.
fn widened(values: &[f64], is_complex: bool, parts: usize) -> Vec<f64> {
    if is_complex || parts == 1 { values.to_vec() } else { values.iter().flat_map(|&value| [value, 0.0]).collect() }
}

impl Incident {
    /// `None` without points and values on walls. `problem` has the kernel.
    pub fn new(machine: &Machine, task: &Task, problem: &Problem) -> Result<Option<Self>> {
        let (Members { bodies, walls, .. }, domain) = (&task.members, &problem.domain);
        if bodies.is_empty() && walls.is_empty() {
            return Ok(None);
        }
        let parts = 1 + usize::from(task.members.is_complex());
        let places =
            Vec::from_iter(bodies.iter().flat_map(|own| (0..own.shapes.count()).map(|index| own.shapes.centre(index))));
        let charges = Vec::from_iter(bodies.iter().flat_map(|own| widened(&own.amplitudes, own.complex, parts)));
        let own = Vec::from_iter(places[machine.comm.share(places.len())].iter().map(|point| place(problem, point).0));
        let found =
            values_at(&*task.medium.permittivity, domain, &own, POINT_SHARE * domain.size()).and_then(|values| {
                match values.iter().zip(&own).find(|(value, _)| value.is_nan() || **value <= 0.0) {
                    Some((&value, &at)) => Err(not_positive(domain, &Region::at(domain.dim, at), value)),
                    None => Ok(values),
                }
            });
        let permittivities = machine.comm.all_gather(&machine.comm.agree(found)?);
        let reduced =
            Vec::from_iter(charges.iter().enumerate().map(|(at, charge)| charge / permittivities[at / parts]));
        let mut own_terms = FxHashMap::<_, [f64; 2]>::default();
        if let Equation::Yukawa { lambda } = problem.equation {
            let term = if domain.dim == 3 { -lambda / (4.0 * PI) } else { -((lambda / 2.0).ln() + EULER) / TAU };
            for (point, charge) in places.iter().zip(reduced.chunks_exact(parts)) {
                own_terms
                    .entry(bits(point))
                    .or_default()
                    .iter_mut()
                    .zip(charge)
                    .for_each(|(sum, charge)| *sum += term * charge);
            }
        }
        let points =
            (!places.is_empty()).then(|| Bodies::new(Shapes::Points(places.clone().into()), reduced, 1, parts == 2));
        let members = [
            points.map(|points| Members { bodies: vec![points], ..Members::default() }),
            (!walls.is_empty()).then(|| Members { walls: walls.clone(), ..Members::default() }),
        ];
        let tolerance = (TOLERANCE_SHARE * task.settings.tolerance).max(LEAST_TOLERANCE.min(task.settings.tolerance));
        let problem = Problem { fields: vec![Field::Potential, Field::Gradient], volume: false, ..problem.clone() };
        let solve = |members: &Members| {
            let answer = answer::solve(machine, &problem, &Settings { tolerance, ..Settings::default() }, members, &[]);
            answer.map(Mutex::new).map_err(|refusal| refusal.error)
        };
        let answers = [members[0].as_ref().map(solve).transpose()?, members[1].as_ref().map(solve).transpose()?];
        let layers = walls.iter().map(|wall| Layer::new(&problem, wall)).collect::<Result<_>>()?;
        let (scale, dim) = (problem.scale, domain.dim);
        let incident =
            Self { answers, layers, tolerance, scale, dim, parts, places, charges, permittivities, own_terms };
        // A wall whose field has no bound is refused at any point.
        incident.sum(&incident.answers[1..], &[Field::Potential], &[domain.lower])?;
        Ok(Some(incident))
    }

    fn sum(&self, answers: &[Option<Mutex<Answer>>], fields: &[Field], points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let zeros = |field: &Field| vec![0.0; points.len() * self.parts * self.dim.pow(field.derivatives() as u32)];
        let mut all = Vec::from_iter(fields.iter().map(zeros));
        for mut answer in answers.iter().flatten().map(|answer| answer.lock().expect("no thread panics with it")) {
            all.iter_mut().zip(answer.at_points(fields, points)?).for_each(|(sums, terms)| answer::add(sums, &terms));
        }
        Ok(all)
    }

    /// Collective. The potential or its gradient at this rank's points, scaled as the problem's fields are.
    pub fn at_points(&self, fields: &[Field], points: &[Point]) -> Result<Vec<Vec<f64>>> {
        let mut all = self.sum(&self.answers, fields, points)?;
        for (values, _) in
            all.iter_mut().zip(fields).filter(|(_, field)| **field == Field::Potential && !self.own_terms.is_empty())
        {
            for (value, point) in values.chunks_exact_mut(self.parts).zip(points) {
                value
                    .iter_mut()
                    .zip(self.own_terms.get(&bits(point)).into_iter().flatten())
                    .for_each(|(sum, term)| *sum += self.scale * term);
            }
        }
        Ok(all)
    }

    /// Collective. Brings what is `known` of it onto the leaves of a space, as far as they `need` it.
    pub fn update(
        &self,
        machine: &Machine,
        (space, rule): (&Space, &GaussRule),
        leaves: &[(Key, Arc<Local>)],
        need: impl Fn(&Local) -> bool,
        known: &mut FxHashMap<Key, OnLeaf>,
    ) -> Result<()> {
        known.retain(|key, _| space.leaves.binary_search(key).is_ok());
        let due = Vec::from_iter(leaves.iter().filter(|(key, local)| need(local) && !known.contains_key(key)));
        let (lattice, dim) = (&space.tree.lattice, space.tree.lattice.dim());
        let nodes = rule.order().pow(dim as u32);
        let mut batches = due.chunks((NODES_AT_ONCE / nodes).div_ceil(machine.comm.size()));
        for _ in 0..machine.comm.max(batches.len() as f64) as usize {
            let batch = batches.next().unwrap_or_default();
            let points = Vec::from_iter(
                batch.iter().flat_map(|(key, _)| rule.points(lattice.domain.origin(), lattice.cell(*key))),
            );
            let mut found = self.sum(&self.answers[..1], &[Field::Potential, Field::Gradient], &points)?;
            let cells =
                Vec::from_iter(batch.iter().map(|(key, _)| lattice.cell(*key)).filter(|_| !self.layers.is_empty()));
            let of_walls = |cells: &[Region]| {
                let [mut values, mut gradient] = [1, dim].map(|width| vec![0.0; cells.len() * nodes * width]);
                self.layers.iter().for_each(|layer| layer.add_on_cells(cells, rule, &mut values, &mut gradient));
                (values, gradient)
            };
            let at_once = cells.len().div_ceil(machine.threads).clamp(1, LEAVES_AT_ONCE);
            let (values, gradient): (Vec<_>, Vec<_>) =
                machine.pool.install(|| cells.par_chunks(at_once).map(of_walls).unzip());
            found.iter_mut().zip([values, gradient]).for_each(|(sums, terms)| answer::add(sums, &terms.concat()));
            found.iter_mut().flatten().for_each(|value| *value /= self.scale);
            let numbers =
                found[0].chunks_exact(nodes * self.parts).zip(found[1].chunks_exact(nodes * dim * self.parts));
            for ((key, local), (values, gradient)) in batch.iter().zip(numbers) {
                let mut drift = vec![0.0; values.len()];
                local.add_drift(gradient, &mut drift);
                known.insert(*key, OnLeaf { values: values.to_vec(), drift, steepest: magnitude(gradient) });
            }
        }
        Ok(())
    }
}
