use super::*;
use crate::comm::Comm;
use crate::comm::tests::on_ranks;
use crate::source::{Expression, Place};
use crate::{Equation, Field, Region};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TOLERANCE: f64 = 1e-9;

/// Starts from tables that are far too loose, and whose bounds say that they are exact.
struct Deceived<'a>(Potential<'a>);

impl Adaptive for Deceived<'_> {
    fn prepare(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<()> {
        self.0.prepare(solver, discretization)?;
        discretization.set_accuracies(&[[1e-4, 1e-5]]);
        Ok(())
    }

    fn solve(&mut self, solver: &mut Solver, discretization: &Discretization) -> Result<(Vec<Solved>, Verdict)> {
        let mut solved = self.0.solve(solver, discretization)?.0;
        solved[0].estimate.moments.fill([0.0; 2]);
        let verdict = Verdict::of_fields(solver, &mut solved, &[]);
        assert_eq!(verdict.errors.tables, 0.0);
        Ok((solved, verdict))
    }

    fn resolve_data(&mut self, solver: &mut Solver, discretization: &mut Discretization) -> Result<f64> {
        self.0.resolve_data(solver, discretization)
    }
}

/// The source is −Δ of a Gaussian.
#[test]
fn the_probes_catch_what_a_wrong_estimate_hides() {
    let problem = Problem { volume: false, ..Problem::new(Equation::Laplace, Region::new([-0.5; 2], [0.5; 2])) };
    let source = Expression::parse("640*(1 - 160*(x^2 + y^2))*exp(-160*(x^2 + y^2))", 2)
        .unwrap()
        .placed(&problem.domain, [false; 3]);
    on_ranks(2, |comm| {
        let (machine, settings) = (Machine::for_tests(comm), Settings { tolerance: TOLERANCE, ..Settings::default() });
        let (mut solver, mut discretization) =
            Solver::new(&machine, (&problem, &settings), &source, &[], false).unwrap();
        let mut resolver = Resolver::new(&solver);
        let mut deceived = Deceived(Potential {
            subject: Subject::everywhere(&source),
            targets: &[],
            resolver: &mut resolver,
            ready: Vec::new(),
        });
        let outcome = adapt(&mut deceived, &mut solver, &mut discretization);
        let solution = Solution::conclude(solver, discretization, resolver, outcome).unwrap();
        assert!(solution.solver.passes > 1 && solution.report().probe_error.unwrap() <= TOLERANCE);
        let points = Vec::from_iter((0..40).map(|step| [0.01 * f64::from(step), -0.004 * f64::from(step), 0.0]));
        for (found, [x, y, _]) in solution.at_points(&[Field::Potential], &points).unwrap()[0].iter().zip(points) {
            assert!((found - (-160.0 * (x * x + y * y)).exp()).abs() < TOLERANCE, "at {x}: {found}");
        }
    });
}

/// With tables that are much better than the tolerance, the two ways to a field must agree as closely.
#[test]
fn the_probes_sums_agree_with_good_tables_for_every_kernel() {
    let (stokes, bell) = (Equation::Stokes { viscosity: 0.5 }, "exp(-90*((x - 0.1)^2 + y^2 + z^2))");
    let kernels = [
        (Equation::Laplace, Field::Gradient),
        (Equation::Yukawa { lambda: 30.0 }, Field::Gradient),
        (Equation::Helmholtz { wavenumber: [12.0, 0.0] }, Field::Gradient),
        (Equation::CahnHilliard { b: 5.0, c: 4.0 }, Field::Gradient),
        (Equation::BiotSavart, Field::Gradient),
        (stokes, Field::Pressure),
    ];
    let (machine, square) = (Machine::for_tests(Comm::single()), Region::new([-0.5; 2], [0.5; 2]));
    for (periodic, (equation, derived)) in
        [false, true].into_iter().flat_map(|periodic| kernels.map(|kernel| (periodic, kernel)))
    {
        let fields = vec![equation.field(), derived];
        let problem = Problem { periodic, neutralize: periodic, fields, ..Problem::new(equation, square) };
        if problem.validate(&Settings::default(), if equation == stokes { 2 } else { 1 }).is_err() {
            assert!(periodic, "{equation:?}");
            continue;
        }
        let texts = [bell.replace(" + z^2", ""), format!("x*{}", bell.replace(" + z^2", ""))];
        let source = Expression::parse_vector(&texts[..if equation == stokes { 2 } else { 1 }], 2)
            .unwrap()
            .placed(&square, [periodic; 3]);
        let report = solve(&machine, &problem, &Settings::default(), &source, &[]).unwrap().solver.report;
        let measured = report.probe_error.unwrap();
        assert!(
            report.probe_points >= 12 && measured > 0.0 && measured < report.tolerance,
            "{problem:?}: {measured:e}"
        );
    }
}

#[test]
fn an_interrupt_ends_the_solve_on_the_finer_tree_too() {
    let square = Region::new([-0.5; 2], [0.5; 2]);
    let problem = Problem { volume: false, ..Problem::new(Equation::Laplace, square) };
    let settings = Settings { tolerance: TOLERANCE, order: Some(6), min_level: 2, max_level: 2, ..Settings::default() };
    let source = Expression::parse("exp(-30*(x^2 + y^2))", 2).unwrap().placed(&square, [false; 3]);
    let points = Vec::from_iter((0..300).map(|step| [1e-4 * f64::from(step), 0.1, 0.0]));
    for stop in 0.. {
        let asks = Arc::new(AtomicUsize::new(0));
        let (count, stopped) = (asks.clone(), Error::Failed("stopped".into()));
        let once = move || if count.fetch_add(1, Relaxed) == stop { Err(stopped.clone()) } else { Ok(()) };
        let mut machine = Machine::for_tests(Comm::single());
        machine.comm = Comm::single().interrupted_by(Arc::new(once));
        match solve(&machine, &problem, &settings, &source, &[&&points[..]]) {
            Ok(solution) => return assert!(asks.load(Relaxed) <= stop && !solution.for_targets.is_empty()),
            Err(refusal) => assert_eq!(refusal.error.status(), 1),
        }
    }
}
