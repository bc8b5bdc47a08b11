//! Constructors for what a plan is built from.

use crate::comm::Comm;
use crate::machine::Request;
use crate::{Equation, FarField, Machine, Problem, Region, Result};
use mpi::Threading;
use mpi::traits::Communicator;

/// What one rank computes with. Ranks may differ in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Resources {
    /// `PLATFORM[:DEVICE]`, each an index or part of a name. By default `PYOPENCL_CTX` chooses, or
    /// else a GPU is preferred to a CPU.
    pub device: Option<String>,
    /// By default the rank's share of the cores that it may use.
    pub threads: Option<usize>,
    /// Where the far field is computed.
    pub far_field: FarField,
}

impl Machine {
    /// Binds each rank of a communicator to an OpenCL device and a pool of threads. Collective.
    ///
    /// volx sends its messages on a duplicate of the communicator, so drop the machine before MPI
    /// is finalized. The first call sets PoCL's environment variables, so make it before starting
    /// threads that read the environment.
    pub fn new(communicator: &impl Communicator, resources: &Resources) -> Result<Self> {
        if mpi::environment::threading_support() < Threading::Funneled && communicator.rank() == 0 {
            log::warn!("volx starts threads, so MPI should be initialized with Threading::Funneled or more");
        }
        let Resources { device, threads, far_field } = resources.clone();
        Self::bind(Comm::duplicate(communicator)?, &Request { device, threads, far_field, ..Request::default() })
    }
}

impl Region {
    /// The box between two corners, which have two or three coordinates each.
    pub fn new<const DIM: usize>(lower: [f64; DIM], upper: [f64; DIM]) -> Self {
        const { assert!(DIM == 2 || DIM == 3, "a region has two or three dimensions") };
        let [lower, upper] = [lower, upper].map(|at| std::array::from_fn(|axis| *at.get(axis).unwrap_or(&0.0)));
        Self { dim: DIM, lower, upper }
    }
}

impl Problem {
    /// The equation's potential or velocity in free space, with a scale of one.
    pub fn new(equation: Equation, domain: Region) -> Self {
        let fields = vec![equation.field()];
        Self { domain, periodic: false, neutralize: false, equation, scale: 1.0, dipole: false, fields, volume: true }
    }
}
