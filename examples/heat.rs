//! The heat equation ∂u/∂t = Δu in the plane, by implicit Euler steps that all use one plan.
//!
//! A step solves (−Δ + 1/dt) u_next = u/dt, which is a Yukawa potential. Try it with
//! `cargo build --release --example heat && mpirun -np 2 target/release/examples/heat`.

use volx::mpi::collective::SystemOperation;
use volx::mpi::traits::{Communicator, CommunicatorCollectives};
use volx::mpi::{self, Threading};
use volx::{Equation, Field, Machine, Plan, Point, Problem, Region, Resources, Settings};

const DT: f64 = 1e-4;
const STEPS: u32 = 20;

/// A unit of heat in a Gaussian, for which the mean of r² is 1/400.
fn initial([x, y, _]: Point) -> f64 {
    400.0 / std::f64::consts::PI * (-400.0 * (x * x + y * y)).exp()
}

/// Prints a line for each step.
pub fn main() -> volx::Result<()> {
    // SAFETY: no other thread reads the environment yet. This keeps MPI from starting OpenCL
    // before volx has set it up.
    unsafe { std::env::set_var("HWLOC_COMPONENTS", "-opencl") };
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let machine = Machine::new(&world, &Resources::default())?;

    let mut problem = Problem::new(Equation::Yukawa { lambda: DT.recip().sqrt() }, Region::new([-1.0; 2], [1.0; 2]));
    problem.scale = 1.0 / DT;
    let mut settings = Settings::default();
    settings.tolerance = 1e-8;
    // The tree is adapted to the first step, so leave the heat fine leaves to spread into.
    settings.min_level = 4;

    let mut plan = Plan::from_fn(&machine, &problem, &settings, initial)?;
    let (nodes, weights) = (plan.nodes(), plan.weights());
    let mut u: Vec<f64> = nodes.iter().copied().map(initial).collect();
    for step in 1..=STEPS {
        // This is an error if the tree no longer resolves u.
        let error = plan.apply(&u)?;
        u = plan.at_nodes(Field::Potential)?;

        let centre: Vec<f64> = plan.at_points(Field::Potential, &[[0.0; 3]])?;
        let terms = nodes.iter().zip(&weights).zip(&u).map(|(([x, y, _], weight), u)| weight * u * (x * x + y * y));
        let mut spread = 0.0;
        world.all_reduce_into(&terms.sum::<f64>(), &mut spread, SystemOperation::sum());
        if world.rank() == 0 {
            // Exactly, each step adds 4 dt to the mean of r².
            println!("step {step:2}  centre {:.9}  mean-r2 {spread:.10}  estimated-error {error:.1e}", centre[0]);
        }
    }
    Ok(())
}
