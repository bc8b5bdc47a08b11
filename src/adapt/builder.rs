//! From a discretization to its operators: the ranks' shares, the tables, the steps and the memory.

use super::memory::{self, Extra, Need};
use super::{Discretization, Forecast, Leaves, Phase, Solver, weights};
use crate::Result;
use crate::engine::CacheState;
use crate::fmm::{Program, Scheme};
use crate::machine::Machine;
use crate::operator::Operator;
use crate::tables::Store;

pub struct Builder {
    pub store: Store,
    /// Each rank's share of the work, and where that came from.
    pub weights: Vec<f64>,
    pub weights_from: &'static str,
    /// The points in the largest set of targets.
    pub most_targets: usize,
    pub has_compiled: bool,
}

impl Builder {
    /// Ranks that are not alike, and have no weights, time a scheme `like` this one.
    pub fn new(machine: &Machine, like: &Scheme, most_targets: usize) -> Result<Self> {
        let mut store = Store::default();
        let (weights, weights_from) = match weights::given(machine) {
            Some(given) => given,
            None => (weights::measure(machine, &mut store, like)?, "measured"),
        };
        Ok(Self { store, weights, weights_from, most_targets, has_compiled: false })
    }
}

impl Solver {
    /// The tables that it has used, which another may [`adopt`](Self::adopt).
    pub fn tables(&self) -> Store {
        self.builder.store.clone()
    }

    pub fn adopt(&mut self, tables: Store) {
        self.builder.store = tables;
        self.builder.store.any_built = false;
    }

    /// The program of each scheme, and every rank's need of memory, which fits.
    fn programs(&mut self, discretization: &Discretization, extra: &Extra) -> Result<(Vec<Program>, Vec<Need>)> {
        let (tree, before) = (&discretization.tree, self.builder.store.seconds);
        let program = |scheme: &Scheme| {
            Program::new(&self.machine, &mut self.builder.store, tree.clone(), tree.partition().clone(), scheme.clone())
        };
        let programs: Vec<Program> = discretization.schemes.iter().map(program).collect::<Result<_>>()?;
        let needs = Need::of_programs(self, discretization, &programs, extra)?;
        self.clock.lap_with(Phase::Plan, Phase::Tables, self.builder.store.seconds - before);
        memory::check(self, &needs, tree.leaf_count() as f64, extra)?;
        Ok((programs, needs))
    }

    /// The tree, and the memory that solving on it takes. Nothing large is allocated.
    pub fn forecast(&mut self, discretization: &Discretization, extra: &Extra) -> Result<Forecast> {
        let needs = self.programs(discretization, extra)?.1;
        Ok(Forecast::new(Leaves::Inner(discretization.tree.clone()), discretization.order(), &needs))
    }

    /// The operator of each scheme, if they fit in the memory together with `extra`.
    pub fn operators(&mut self, discretization: &Discretization, extra: &Extra) -> Result<Vec<Operator>> {
        let programs = self.programs(discretization, extra)?.0;
        let operator = |program| {
            let operator = Operator::from_program(&self.machine, program, self.problem.scale)?;
            let compilation = operator.executor.device.compilation();
            self.builder.has_compiled |= compilation.cache == CacheState::Cold;
            self.clock.lap_with(Phase::Plan, Phase::Compile, compilation.seconds);
            Ok(operator)
        };
        programs.into_iter().map(operator).collect()
    }
}
