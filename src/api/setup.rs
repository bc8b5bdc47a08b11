//! Constructors for what a plan is built from.

use crate::comm::Comm;
use crate::machine::Request;
use crate::{Cell, Equation, FarField, Machine, Problem, Region, Result};

/// What one rank computes with. Ranks may differ in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Resources {
    /// `host` for the rank's own threads, or an OpenCL `PLATFORM[:DEVICE]`, each an index or part of a name.
    /// By default `PYOPENCL_CTX` chooses, or else an OpenCL GPU is preferred to an OpenCL CPU. A build
    /// without the `opencl` feature has only the host.
    pub device: Option<String>,
    /// By default the rank's share of the cores that it may use.
    pub threads: Option<usize>,
    /// Where the far field is computed.
    pub far_field: FarField,
}

impl Resources {
    fn request(&self) -> Request {
        let Self { device, threads, far_field } = self.clone();
        Request { device, threads, far_field, ..Request::default() }
    }
}

impl Machine {
    /// Binds each rank of a communicator to a device and a pool of threads. Collective.
    ///
    /// volx sends its messages on a duplicate of the communicator. Unless MPI was started with
    /// `Threading::Multiple`, only the thread that makes the machine may compute with it; another panics.
    /// A process that has threads keeps its environment as it is, and PoCL then uses its own cache.
    #[cfg(feature = "mpi")]
    pub fn new(communicator: &impl mpi::traits::Communicator, resources: &Resources) -> Result<Self> {
        let comm = crate::cluster::mpi::duplicate(communicator)?;
        if mpi::environment::threading_support() < mpi::Threading::Funneled && comm.rank() == 0 {
            log::warn!("volx starts threads, so MPI should be initialized with Threading::Funneled or more");
        }
        Self::bind(comm, &resources.request())
    }

    /// Binds this process alone to a device and a pool of threads. It needs no MPI, and any thread may use it.
    pub fn local(resources: &Resources) -> Result<Self> {
        Self::bind(Comm::single(), &resources.request())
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
    /// The same in a lattice of `dim` dimensions. It is periodic; for a slab, clear `periodic` and set `ends`.
    pub fn in_cell(equation: Equation, cell: Cell, dim: usize) -> Self {
        let region = cell.as_box(dim.min(3));
        let plain = Self::new(equation, region.unwrap_or(cell.hull(dim.min(3))));
        Self { periodic: true, cell: region.is_none().then_some(cell), volume: region.is_some(), ..plain }
    }
}
