//! Refines the tree until every leaf resolves a source.

use super::{Discretization, Phase, Shortfall, Solver, Tabulation};
use crate::Result;
use crate::estimate::{Demand, Focus, SOURCE_SHARE, SourceEstimate};
use crate::problem::Problem;
use crate::progress::Progress;
use crate::source::{Source, rounding};
use crate::tree::worst_leaf;

/// A tree with more nodes is large. One for targets alone resolves even a smooth source only near them.
const LARGE_NODES: usize = 4_000_000;

/// A source to resolve, and the targets if it need be resolved for them alone.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub source: &'a dyn Source,
    pub focus: Option<&'a Focus<'a>>,
}

impl<'a> Subject<'a> {
    pub fn everywhere(source: &'a dyn Source) -> Self {
        Self { source, focus: None }
    }
}

/// What is known of a source, and of the fields against which its errors are weighed.
pub struct Resolver {
    pub demands: Vec<Demand>,
    pub estimate: SourceEstimate,
    /// How well a source's own tree resolves its values.
    pub tabulation: Option<Tabulation>,
}

impl Resolver {
    pub fn new(solver: &Solver) -> Self {
        Self {
            demands: Demand::all(&solver.problem, &solver.settings),
            estimate: SourceEstimate::default(),
            tabulation: None,
        }
    }

    /// Before a solve: the fields' sizes are guessed from the source as it comes into view. Returns the worst excess.
    pub fn resolve_first(
        &mut self,
        solver: &mut Solver,
        discretization: &mut Discretization,
        subject: Subject,
    ) -> Result<f64> {
        self.resolve(solver, discretization, subject, true, usize::MAX)
    }

    /// The same, but it gives up, with an infinite excess, on a tree that is large and has grown well past its start.
    pub fn resolve_while_small(
        &mut self,
        solver: &mut Solver,
        discretization: &mut Discretization,
        subject: Subject,
    ) -> Result<f64> {
        let most_leaves =
            (LARGE_NODES / discretization.schemes[0].nodes_per_leaf()).max(8 * discretization.tree.leaf_count());
        self.resolve(solver, discretization, subject, true, most_leaves)
    }

    /// After a solve, which has measured the fields' sizes.
    pub fn resolve_again(
        &mut self,
        solver: &mut Solver,
        discretization: &mut Discretization,
        subject: Subject,
    ) -> Result<f64> {
        let excess = self.resolve(solver, discretization, subject, false, usize::MAX)?;
        if let Some(values) = subject.source.tabulated() {
            let (earlier, lattice) = (self.tabulation.take(), &discretization.tree.lattice);
            self.tabulation = Some(Tabulation::judge(solver, lattice, values, &self.demands, earlier)?);
        }
        Ok(excess)
    }

    fn resolve(
        &mut self,
        solver: &mut Solver,
        discretization: &mut Discretization,
        Subject { source, focus }: Subject,
        guess: bool,
        most_leaves: usize,
    ) -> Result<f64> {
        let (progress, fields) = (Progress::start("tree", None), vec![solver.problem.equation.field()]);
        let main = Demand::all(&Problem { fields, ..solver.problem.clone() }, &solver.settings).remove(0);
        let comm = &solver.machine.comm.clone();
        let (leaf, excess) = loop {
            let (tree, scheme) = (discretization.tree.clone(), &discretization.schemes[0]);
            progress.set(0, &format!("{} leaves", tree.leaf_count()));
            if tree.leaf_count() > most_leaves {
                return Ok(f64::INFINITY);
            }
            let is_large = tree.leaf_count() * scheme.nodes_per_leaf() > LARGE_NODES;
            if focus.is_some()
                && is_large
                && !solver.problem.volume
                && source.fixed_leaves().is_none()
                && source.voxels().is_none()
            {
                self.estimate.relax();
            }
            self.estimate.update(&solver.machine, &tree, scheme, source, &self.demands)?;
            if guess {
                self.estimate.guess_sizes(comm, &tree, &mut self.demands);
            }
            let (excesses, mut marked) = match focus.filter(|_| self.estimate.is_focused()) {
                Some(focus) => (
                    solver
                        .machine
                        .pool
                        .install(|| self.estimate.excesses_at(focus, &tree, scheme.order, source, &self.demands)),
                    self.estimate.too_coarse_for_energy(comm, &tree, scheme.order, &main),
                ),
                None => (self.estimate.excesses(&tree, scheme.order, source, &self.demands), Vec::new()),
            };
            marked.extend(excesses.iter().filter(|(_, excess)| *excess > SOURCE_SHARE).map(|(leaf, _)| leaf));
            if !solver.split(discretization, marked)? {
                break worst_leaf(comm, excesses.into_iter());
            }
        };
        let noise = self.estimate.noise_excess(comm, &discretization.tree, &self.demands);
        solver.clock.lap(Phase::Tree);
        if noise > 1.0 && solver.answers_for_tree() {
            solver.report.estimated_error = noise * solver.settings.tolerance;
            return Err(rounding::refusal("the source", &solver.problem.domain, solver.report.estimated_error));
        } else if excess > 1.0 && solver.answers_for_tree() {
            return Err(solver.refuse(discretization, Shortfall::Unresolved { what: "source", leaf, excess }));
        }
        Ok(excess.max(noise))
    }
}
