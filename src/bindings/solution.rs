//! One adaptive solve, and its fields.

use super::on_jumps::OnJumps;
use super::{Function, Given, Options, Ranks};
use crate::io::case::Case;
use crate::io::computed::Computed;
use crate::io::data::TargetSet;
use crate::io::job::{Job, log_remarks};
use crate::io::provenance::Provenance;
use crate::math::legendre::GaussRule;
use crate::source::Place;
use crate::{Error, FieldShape, Operator, Point, Region, Result};
use std::sync::Arc;
use std::time::Instant;

pub struct Solution {
    ranks: Ranks,
    computed: Box<dyn Computed>,
    jumps: Option<OnJumps>,
    /// Whether its fields may be NaN, as outside a region.
    has_boundary: bool,
    /// The record that `volx info --json` prints, the same on every rank.
    pub info: String,
}

impl Solution {
    /// Solves a case. Members of its source may be `given`, and functions may take the places of some `incident` fields,
    /// or of the values on a region's `boundary`.
    pub fn new(
        ranks: &Ranks,
        options: Options,
        device: Option<&str>,
        given: Vec<(usize, Given)>,
        incident: Vec<(usize, Function<'static>)>,
        boundary: Option<Function<'static>>,
    ) -> Result<Self> {
        let (started, is_function) = (Instant::now(), matches!(given[..], [(_, Given::Function(_))]));
        let mut job = ranks.job(options, device)?;
        (job.case.given, job.case.given_boundary) = (given, boundary);
        let mut provenance = Provenance::new(&job.case, &job.machine, started);
        let mut open = job.read(Case::open, &mut provenance, |_| Ok(()))?;
        // The error at points counts, since the caller may ask for any.
        open.targets.push(TargetSet::default());
        for (index, function) in incident {
            provenance.forget_incident();
            let field = open.scattering.as_mut().and_then(|scattering| scattering.incident.get_mut(index));
            *field.ok_or_else(|| Error::Input("an incident field has no place".into()))? =
                Arc::new(function.placed(&open.problem.domain, [false; 3]));
        }
        let computed: Box<dyn Computed> = match &open.scattering {
            Some(scattering) => Box::new(job.scatter(&open, scattering, None, &mut provenance)?),
            None => job.compute(&open, &mut provenance)?,
        };
        let is_unseen = is_function && computed.tree().is_some_and(|solution| solution.source_is_zero());
        let jumps = job.jumps(&open).map(|jumps| OnJumps::new(&job.machine, jumps));
        Ok(Self { jumps, ..Self::conclude(ranks, &job, computed, &provenance, is_unseen)? })
    }

    /// Records a solve, unless its source is a function that `is_unseen` by the nodes.
    pub(super) fn conclude(
        ranks: &Ranks,
        job: &Job,
        computed: Box<dyn Computed>,
        provenance: &Provenance,
        is_unseen: bool,
    ) -> Result<Self> {
        if is_unseen {
            return Err(Error::Input("the function is zero at every node; raise min_level until it is seen".into()));
        }
        let info = job.on_first_rank(|| {
            log_remarks(provenance);
            Ok(provenance.record(None).to_string())
        })?;
        Ok(Self {
            ranks: ranks.clone(),
            computed,
            jumps: None,
            has_boundary: provenance.boundary.is_some(),
            info: ranks.0.all_gather_value(&info).swap_remove(0).unwrap_or_default(),
        })
    }

    /// This rank's leaves, each with its level.
    pub fn leaves(&self) -> Vec<(Region, u32)> {
        self.computed.leaves().0.own(&self.ranks.0).map(|leaf| (leaf.region, leaf.level)).collect()
    }

    /// Something for each node. A tree's own operator keeps more digits far from the origin.
    fn by_node<T>(&self, of_tree: fn(&Operator) -> Vec<T>, of_leaf: fn(&GaussRule, Region) -> Vec<T>) -> Vec<T> {
        let rule = GaussRule::new(self.computed.report().order);
        match self.computed.tree() {
            Some(solution) => of_tree(&solution.solved[0].operator),
            None => self.leaves().into_iter().flat_map(|(leaf, _)| of_leaf(&rule, leaf)).collect(),
        }
    }

    pub fn nodes(&self) -> Vec<Point> {
        self.by_node(Operator::nodes, |rule, leaf| rule.points([0.0; 3], leaf).collect())
    }

    pub fn weights(&self) -> Vec<f64> {
        self.by_node(Operator::weights, |rule, leaf| {
            rule.tensor_weights(leaf.dim).iter().map(|weight| weight * leaf.volume()).collect()
        })
    }

    /// The place of a field that all ranks ask for, or `None` for the source.
    fn find(&self, name: &str) -> Result<Option<usize>> {
        self.ranks.0.require_same(name.into(), "field")?;
        let names = self.computed.names();
        match names.iter().position(|own| own == name) {
            None if name != "source" => {
                Err(Error::Input(format!("the solution has {names:?} but no {name:?}; name that in `fields`")))
            }
            place => Ok(place),
        }
    }

    /// A field or the source at this rank's nodes.
    pub fn at_nodes(&self, name: &str) -> Result<(FieldShape, Vec<f64>)> {
        let field = self.find(name)?;
        let values = self.computed.at_nodes(field, self.computed.leaves().1);
        Ok((self.computed.shape(field), self.ranks.agree(values)?))
    }

    /// A field at this rank's own points.
    pub fn at_points(&mut self, name: &str, points: &[Point]) -> Result<(FieldShape, Vec<f64>)> {
        let field = self.find(name)?.ok_or_else(|| Error::Input("the source is known at the nodes alone".into()))?;
        let computed: &mut dyn Computed = match self.jumps.as_mut().map_or(Ok(None), |jumps| jumps.serving(points))? {
            Some(on_jumps) => on_jumps,
            None => &mut *self.computed,
        };
        let values = computed.at_points(field..field + 1, points)?.swap_remove(0);
        let finite = (self.has_boundary || values.iter().all(|value| value.is_finite())).then_some(values);
        let values = finite.ok_or_else(|| Error::Input("an incident field is not finite at one of the points".into()));
        Ok((self.computed.shape(Some(field)), self.ranks.agree(values)?))
    }

    /// The arrays of a curved boundary, if there is one, each with its name.
    pub fn boundary(&self) -> Vec<(&'static str, FieldShape, Vec<f64>)> {
        self.computed.boundary()
    }

    /// The case's directions, and the far-field pattern there.
    pub fn far_field(&self) -> Result<(Vec<Point>, FieldShape, Vec<f64>)> {
        let (directions, values) = self
            .computed
            .far_field()?
            .ok_or_else(|| Error::Input("a far-field pattern needs `incident` and `directions`".into()))?;
        Ok((directions.to_vec(), self.computed.shape(Some(0)), values))
    }
}
