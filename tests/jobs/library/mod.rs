//! The public API. Each test starts this binary again under `mpirun`, to be the ranks of a job.

#[path = "../../../examples/heat.rs"]
mod heat;
mod operator;
mod scattering;

use crate::common::{Folder, assert_within};
use std::f64::consts::PI;
use volx::mpi::topology::{Color, SimpleCommunicator};
use volx::mpi::traits::Communicator;
use volx::mpi::{self, Threading};
use volx::{Complex64, Equation, Error, Field, Machine, Plan, Point, Problem, Region, Resources, Settings};

const IN_JOB: &str = "VOLX_TEST_IN_JOB";

/// Runs `body` on some ranks. The process that launched them gets their standard output.
fn launch(ranks: usize, body: impl FnOnce()) -> Option<String> {
    if std::env::var_os(IN_JOB).is_some() {
        // Unwinding would wait for the other ranks in `MPI_Finalize`.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            if panic.payload().downcast_ref() != Some(&"on purpose") {
                std::process::exit(1);
            }
        }));
        body();
        return None;
    }
    let (binary, thread, ranks) = (std::env::current_exe().unwrap(), std::thread::current(), ranks.to_string());
    let test = [binary.to_str().unwrap(), "--exact", "--nocapture", thread.name().unwrap()];
    let folder = Folder::new();
    let job = folder.command("mpirun", &[&["-np", &ranks, "--bind-to", "none"][..], &test].concat());
    let job = crate::devices::two_platforms(&folder, job).env("POCL_DEVICES", "pthread");
    let job = job.env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_LOG", folder.path("reports"));
    // The simulator runs this kernel several times as fast as the tiled one, which `kernels` checks on it.
    let job = job.env("VOLX_MATRIX_KERNEL", "vector");
    let job = job.env(IN_JOB, "1").env("PYOPENCL_CTX", "portable").env("HWLOC_COMPONENTS", "-opencl");
    let output = job.run().ok().stdout;
    assert!(output.contains("1 passed"), "{output}");
    assert_eq!(std::fs::read_to_string(folder.path("reports")).unwrap_or_default(), "");
    Some(output)
}

pub fn in_world(ranks: usize, body: impl FnOnce(&SimpleCommunicator)) {
    launch(ranks, || body(&mpi::initialize_with_threading(Threading::Funneled).unwrap().0.world()));
}

fn machine(communicator: &SimpleCommunicator) -> Machine {
    Machine::new(communicator, &Resources::default()).unwrap()
}

fn square(equation: Equation, tolerance: f64) -> (Problem, Settings) {
    let mut settings = Settings::default();
    settings.tolerance = tolerance;
    (Problem::new(equation, Region::new([-0.5; 2], [0.5; 2])), settings)
}

fn bump(a: f64, [x, y, z]: Point) -> f64 {
    (-a * (x * x + y * y + z * z)).exp()
}

/// −Δ of the bump in 2D.
fn charge(a: f64, at: Point) -> f64 {
    4.0 * a * (1.0 - a * (at[0] * at[0] + at[1] * at[1])) * bump(a, at)
}

fn sampled<T>(points: &[Point], function: impl Fn(Point) -> T) -> Vec<T> {
    points.iter().copied().map(function).collect()
}

#[track_caller]
fn assert_input<T>(outcome: volx::Result<T>, words: &str) {
    let error = outcome.err();
    assert!(matches!(&error, Some(Error::Input(text)) if text.contains(words)), "{error:?}");
}

#[test]
fn the_heat_example_takes_exact_implicit_steps() {
    let Some(output) = launch(2, || heat::main().unwrap()) else { return };
    let rows = output.lines().filter_map(|line| line.split_once("  centre "));
    let rows: Vec<Vec<f64>> =
        rows.map(|(_, rest)| rest.split_whitespace().filter_map(|word| word.parse().ok()).collect()).collect();
    // By Fourier, u(0) = ∫ exp(−s/1600) (1 + s dt)^−n ds/4π over s = k². This is Simpson's rule.
    let centre = |step: i32| {
        let term = |s: f64| (-s / 1600.0).exp() * (1.0 + 1e-4 * s).powi(-step);
        let panel = |s: f64| (term(s) + 4.0 * term(s + 1.0) + term(s + 2.0)) / 3.0;
        (0..30_000).map(|index| panel(2.0 * f64::from(index))).sum::<f64>() / (4.0 * PI)
    };
    let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<_>>();
    assert_within(&column(0), &(1..=20).map(centre).collect::<Vec<_>>(), 1e-7);
    assert_within(&column(1), &(1..=20).map(|step| 0.0025 + 4e-4 * f64::from(step)).collect::<Vec<_>>(), 1e-6);
}

#[test]
fn a_plan_on_part_of_the_world_serves_each_rank_its_own_points() {
    in_world(3, |world| {
        let Some(pair) = world.split_by_color(if world.rank() > 0 { Color::with_value(0) } else { Color::undefined() })
        else {
            return;
        };
        let (machine, (_, settings)) = (machine(&pair), square(Equation::Laplace, 1e-5));
        let mut problem = Problem::new(Equation::Laplace, Region::new([-0.5; 3], [0.5; 3]));
        problem.fields.push(Field::Gradient);
        problem.scale = 4.0 * PI * (100.0 / PI).powf(1.5);
        let plan = Plan::from_fn(&machine, &problem, &settings, |at| bump(100.0, at)).unwrap();
        let radii = [vec![0.01, 0.3], vec![0.02, 0.1, 0.5, 3.0]][pair.rank() as usize].clone();
        let points: Vec<Point> = radii.iter().map(|&r| [0.0, r, 0.0]).collect();
        let exact = |[_, r, _]: Point| libm::erf(10.0 * r) / r;
        assert_within(&plan.at_points::<f64>(Field::Potential, &points).unwrap(), &sampled(&points, exact), 1e-5);
        let slope = |at: Point| [0.0, (20.0 / PI.sqrt() * bump(100.0, at) - exact(at)) / at[1], 0.0];
        let gradients: Vec<[f64; 3]> = plan.at_points(Field::Gradient, &points).unwrap();
        assert_within(gradients.as_flattened(), sampled(&points, slope).as_flattened(), 3e-4);
        let some = &points[..pair.rank() as usize];
        assert_eq!(plan.at_points::<f64>(Field::Potential, some).unwrap().len(), some.len());
    });
}

#[test]
fn communicators_on_one_node_share_its_cores_and_leave_the_environment_alone() {
    in_world(2, |world| {
        let alone = world.split_by_color(Color::with_value(world.rank())).unwrap();
        let settings_of_pocl = || ["POCL_CACHE_DIR", "POCL_MAX_PTHREAD_COUNT"].map(std::env::var_os);
        let before = settings_of_pocl();
        let (machine, (problem, settings)) = (machine(&alone), square(Equation::Laplace, 1e-3));
        assert_eq!(settings_of_pocl(), before);
        let threads = std::sync::OnceLock::new();
        let density = |at| {
            threads.get_or_init(rayon::current_num_threads);
            charge(160.0, at)
        };
        Plan::from_fn(&machine, &problem, &settings, density).unwrap();
        let cores = std::thread::available_parallelism().unwrap().get();
        assert!(*threads.get().unwrap() <= (cores / 2).max(1), "{threads:?} of {cores}");
    });
}

#[test]
fn a_local_machine_needs_no_mpi_and_serves_any_thread() {
    let mut resources = Resources::default();
    resources.device = Some("host".into());
    let (machine, (problem, settings)) = (Machine::local(&resources).unwrap(), square(Equation::Laplace, 1e-5));
    let centre = std::thread::spawn(move || {
        let plan = Plan::from_fn(&machine, &problem, &settings, |at| charge(160.0, at)).unwrap();
        plan.at_points::<f64>(Field::Potential, &[[0.0; 3]]).unwrap()
    });
    assert_within(&centre.join().unwrap(), &[1.0], 1e-5);
    assert!(!mpi::environment::is_initialized());
}

#[test]
fn a_reused_plan_is_right_or_refuses() {
    in_world(2, |world| {
        let (machine, (problem, settings)) = (machine(world), square(Equation::Laplace, 1e-7));
        let mut plan = Plan::from_fn(&machine, &problem, &settings, |at| charge(160.0, at)).unwrap();
        let (nodes, points) = (plan.nodes(), [[0.0; 3], [0.01, 0.02, 0.0], [-0.1, 0.05, 0.0], [0.4, 0.4, 0.0]]);
        let mut refused = Vec::new();
        for a in [150.0, 160.0, 200.0, 300.0, 600.0, 2000.0, 8000.0, 160.0] {
            let outcome = plan.apply(&sampled(&nodes, |at| 1e-9 * charge(a, at)));
            let (got, exact) = (plan.at_points(Field::Potential, &points).unwrap(), |at| 1e-9 * bump(a, at));
            match outcome {
                Ok(_) => assert_within(&got, &sampled(&points, exact), 1e-7),
                Err(Error::Refused(_)) => refused.push(a),
                Err(error) => panic!("{error}"),
            }
            assert_within(&got, &sampled(&points, exact), plan.estimated_error().unwrap().max(1e-7));
        }
        assert!(refused.contains(&8000.0) && !refused.contains(&160.0), "{refused:?}");
    });
}

#[test]
fn a_plan_from_leaves_has_those_leaves_and_takes_complex_densities() {
    in_world(2, |world| {
        let (machine, (laplace, mut settings)) = (machine(world), square(Equation::Laplace, 1e-9));
        let first = Plan::from_fn(&machine, &laplace, &settings, |at| charge(200.0, at)).unwrap();
        let (problem, _) = square(Equation::Helmholtz { wavenumber: [3.0, 0.0] }, 1e-6);
        (settings.tolerance, settings.order) = (1e-6, Some(first.order()));
        let mut plan = Plan::from_leaves::<Complex64>(&machine, &problem, &settings, first.leaves()).unwrap();
        assert_eq!(plan.leaves(), first.leaves());
        let (nodes, phase) = (plan.nodes(), Complex64::new(0.6, -0.8));
        plan.apply(&sampled(&nodes, |at| phase * (charge(200.0, at) - 9.0 * bump(200.0, at)))).unwrap();
        let field: Vec<Complex64> = plan.at_nodes(Field::Potential).unwrap();
        let squares = |of: &dyn Fn(usize) -> f64| -> f64 {
            plan.weights().iter().enumerate().map(|(node, weight)| weight * of(node).powi(2)).sum()
        };
        let error = squares(&|node| (field[node] - phase * bump(200.0, nodes[node])).norm()).sqrt();
        assert!(error < 1e-6 * (PI / 400.0).sqrt(), "{error}");
        assert_within(&[squares(&|_| 1.0)], &[plan.leaves().iter().map(Region::volume).sum()], 1e-12);
    });
}

#[test]
fn one_ranks_mistake_is_an_error_on_all_and_spoils_nothing() {
    in_world(2, |world| {
        let (machine, (mut problem, mut settings)) = (machine(world), square(Equation::Laplace, 1e-5));
        let (rank, density) = (world.rank() as usize, |at| charge(160.0, at));
        settings.min_level = rank as u32;
        assert_input(Plan::from_fn(&machine, &problem, &settings, density), "ranks 0 and 1 must pass the same");
        settings.min_level = 1;
        assert_input(Plan::from_fn(&machine, &problem, &settings, |at| bump(1e12, at)), "raise min_level");
        assert_input(Plan::from_fn(&machine, &problem, &settings, |_| [1.0; 2]), "2 components");
        assert_input(Plan::from_leaves::<f64>(&machine, &problem, &settings, &[]), "settings.order");
        let outside = [Region::new([0.0; 2], [1.0; 2])];
        settings.order = Some(10);
        assert_input(Plan::from_leaves::<f64>(&machine, &problem, &settings, &outside[..rank]), "inside the domain");
        let panics = |[x, ..]: Point| if x > 0.0 { panic!("on purpose") } else { 1.0 };
        assert!(matches!(Plan::from_fn(&machine, &problem, &settings, panics), Err(Error::Failed(_))));

        problem.periodic = true;
        let mut plan = Plan::from_fn(&machine, &problem, &settings, density).unwrap();
        let good = sampled(&plan.nodes(), density);
        assert_input(plan.at_nodes::<[f64; 2]>(Field::Potential), "is f64, not [f64; 2]");
        assert_input(plan.at_nodes::<[f64; 2]>(Field::Gradient), "problem.fields");
        assert_input(plan.at_points::<f64>(Field::Potential, &[[f64::NAN; 3]][..rank]), "not finite");
        assert_input(plan.apply(&good[rank..]), "rank 1 has");
        assert_input(plan.apply(&vec![Complex64::ONE; good.len()]), "is f64, not");
        assert_input(plan.apply(&vec![[0.0, f64::NAN][rank]; good.len()]), "is NaN at");
        assert_input(plan.apply(&vec![1.0; good.len()]), "net charge");
        assert_input(plan.at_nodes::<f64>(Field::Potential), "latest application failed");
        plan.apply(&good).unwrap();
        assert_within(&plan.at_points::<f64>(Field::Potential, &[[0.0; 3]]).unwrap(), &[1.0 - PI / 160.0], 1e-5);
    });
}
