//! A medium that is set up once, and solved for one source after another.

use super::{Given, InMemory, Options, Ranks, Solution};
use crate::io::case::Case;
use crate::io::computed::Computed;
use crate::io::data::TargetSet;
use crate::io::job::{Job, log_remarks};
use crate::io::provenance::{Provenance, join};
use crate::media::Start;
use crate::problem::TargetPoints;
use crate::{Error, Region, Result};
use serde_json::{Value, json};
use std::ops::Range;
use std::time::Instant;

pub struct Medium {
    ranks: Ranks,
    /// Its case is that of the last source.
    job: Job,
    start: Option<Start>,
}

impl Medium {
    /// Members of the permittivity and of the screening may be `given`. They are read with the first source, which may bring the box.
    pub fn new(ranks: &Ranks, options: Options, device: Option<&str>, given: [Vec<(usize, Given)>; 2]) -> Result<Self> {
        let mut job = ranks.job(options, device)?;
        job.case.given_medium = given;
        Ok(Self { ranks: ranks.clone(), job, start: None })
    }

    /// The options are the medium's own, with a source, of which members may be `given`.
    pub fn solve(&mut self, options: Options, given: Vec<(usize, Given)>) -> Result<Solution> {
        let is_function = matches!(given[..], [(_, Given::Function(_))]);
        let (answer, provenance, _) = self.solve_case(options, given)?;
        let is_unseen = is_function && answer.tree().is_some_and(|solution| solution.source_is_zero());
        Solution::conclude(&self.ranks, &self.job, answer, &provenance, is_unseen)
    }

    fn solve_case(
        &mut self,
        options: Options,
        given: Vec<(usize, Given)>,
    ) -> Result<(Box<dyn Computed>, Provenance, Vec<TargetSet>)> {
        let (started, case) = (Instant::now(), Job::case(&self.ranks.0, options.document())?);
        let Case { given_medium, open_medium, .. } = std::mem::replace(&mut self.job.case, case);
        (self.job.case.given, self.job.case.given_medium, self.job.case.open_medium) =
            (given, given_medium, open_medium);
        let mut provenance = Provenance::new(&self.job.case, &self.job.machine, started);
        let mut open = self.job.read(Case::open, &mut provenance, |_| Ok(()))?;
        // The error at points counts, since the caller may ask for any.
        open.targets.push(Default::default());
        if open.curved.is_some() {
            return Ok((Box::new(self.job.with_boundary(&open, &mut provenance)?), provenance, open.targets));
        }
        let medium = open.medium.clone().ok_or_else(|| Error::Input("the options have no [medium]".into()))?;
        self.job.case.open_medium = Some(medium);
        let answer = self.job.in_medium(&open, None, self.start.as_ref(), &mut provenance)?;
        self.start = Some(answer.start());
        Ok((Box::new(answer), provenance, open.targets))
    }
}

/// A medium whose sources and fields are samples on one grid, of which each rank has a block.
pub struct GridMedium {
    medium: Medium,
    options: String,
    shape: Vec<usize>,
    /// The index in the grid of each sample of this rank's block.
    own: Vec<usize>,
}

impl GridMedium {
    /// The coefficients are samples on the block, or else the options' own.
    pub fn new(
        ranks: &Ranks,
        options: &str,
        (domain, shape, block): (Region, [usize; 3], [Range<usize>; 3]),
        coefficients: [Option<&[f64]>; 2],
    ) -> Result<Self> {
        let [xs, ys, zs] = block;
        let count = shape
            .iter()
            .try_fold(1usize, |count, &along| count.checked_mul(along))
            .filter(|&count| count <= MOST_SAMPLES);
        let fits = xs.end <= shape[0] && ys.end <= shape[1] && zs.end <= shape[2];
        let fault = || {
            Error::Input(format!("a medium's grid has at most {MOST_SAMPLES} samples, and each block must lie in it"))
        };
        let count = ranks.agree(count.filter(|_| fits).ok_or_else(fault))?;
        let lines = xs.flat_map(|x| ys.clone().map(move |y| (x * shape[1] + y) * shape[2]));
        let (own, shape) =
            (Vec::from_iter(lines.flat_map(|line| zs.clone().map(move |z| line + z))), shape[..domain.dim].to_vec());
        let mut owners = vec![0.0; count];
        own.iter().for_each(|&index| owners[index] = 1.0);
        ranks.0.sum(&mut owners);
        if owners.iter().any(|owners| *owners != 1.0) {
            return Err(Error::Input("the ranks' blocks do not tile the grid".into()));
        }
        let document = ranks.agree(
            Options::Toml(options).document().and_then(|document| document.values(&|name| std::env::var(name).ok())),
        )?;
        let (mut case, mut given) = (json!(document), [Vec::new(), Vec::new()]);
        let mut set = |table: &str, keys: Value| {
            let is_table = case[table].is_null() || case[table].is_object();
            is_table
                .then(|| join(&mut case[table], &keys))
                .ok_or_else(|| Error::Input(format!("options: {table} must be a table")))
        };
        let keys = json!(document.get("source").cloned().unwrap_or_else(|| toml::Table::new().into()));
        for (index, name) in ["permittivity", "screening"].into_iter().enumerate() {
            if ranks.0.any(coefficients[index].is_some()) {
                let whole = assemble(ranks, name, (&shape, &own), coefficients[index].unwrap_or_default())?;
                given[index].push((0, Given::Samples(whole)));
                let sampling =
                    serde_json::Map::from_iter(keys.get("sampling").map(|word| ("sampling".into(), word.clone())));
                set("medium", json!({ name: sampling }))?;
            }
        }
        set("domain", json!({ "lower": domain.lower[..domain.dim], "upper": domain.upper[..domain.dim] }))?;
        set(
            "kernel",
            json!({ "name": document.get("kernel").and_then(|kernel| kernel.get("name")).map_or(json!("laplace"), |name| json!(name)) }),
        )?;
        set("output", json!({ "volume": false }))?;
        (case["source"], case["targets"]) = (keys, json!([{ "name": "grid", "grid": "source" }]));
        if case["medium"].is_null() && case["region"].is_null() {
            case["medium"] = json!({});
        }
        let options = case.to_string();
        Ok(Self { medium: Medium::new(ranks, Options::Json(&options), None, given)?, options, shape, own })
    }

    /// Sets `field` to the first of the options' fields on the block. Returns the energy and the reaction field's.
    pub fn solve(&mut self, density: &[f64], field: &mut [f64]) -> Result<[f64; 2]> {
        let ranks = self.medium.ranks.clone();
        let whole = assemble(&ranks, "density", (&self.shape, &self.own), density)?;
        let (mut answer, provenance, targets) =
            self.medium.solve_case(Options::Json(&self.options), vec![(0, Given::Samples(whole))])?;
        let points = Vec::from_iter(self.own.iter().map(|&index| targets[0].point(index)));
        let values = answer.at_points(0..1, &points)?.remove(0);
        ranks.agree(require_length("field", field.len(), values.len()))?;
        field.copy_from_slice(&values);
        if ranks.0.rank() == 0 {
            log_remarks(&provenance);
        }
        let reaction = provenance.medium.and_then(|record| record.reaction_field_energy);
        Ok([provenance.report.integrals.map(|own| own.energy), reaction].map(|energy| energy.unwrap_or(f64::NAN)))
    }
}

/// Every rank holds all samples.
const MOST_SAMPLES: usize = 1 << 27;

fn require_length(name: &str, given: usize, wanted: usize) -> Result<()> {
    if given == wanted {
        Ok(())
    } else {
        Err(Error::Input(format!("{name} has {given} values, but this rank's block needs {wanted}")))
    }
}

fn assemble(ranks: &Ranks, name: &str, (shape, own): (&[usize], &[usize]), values: &[f64]) -> Result<InMemory> {
    ranks.agree(require_length(name, values.len(), own.len()))?;
    let mut whole = vec![0.0; shape.iter().product()];
    own.iter().zip(values).for_each(|(&index, value)| whole[index] = *value);
    ranks.0.sum(&mut whole);
    InMemory::new(name, shape.to_vec(), false, whole)
}
