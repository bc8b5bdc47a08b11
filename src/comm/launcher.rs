//! The program that started this process, as its environment variables tell.

use crate::environment::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launcher {
    pub name: &'static str,
    /// The options that give each rank several cores.
    pub binding_flags: &'static str,
    size_variable: &'static str,
    rank_variable: &'static str,
}

/// An `mpirun` may start its helpers through `srun`, whose variables then describe those: so `srun`
/// comes last. It sets PMI's variables too when it speaks PMI-2.
const LAUNCHERS: [Launcher; 3] = [
    Launcher {
        name: "Open MPI's mpirun",
        binding_flags: "`mpirun --bind-to none` or `mpirun --map-by slot:PE=CORES`",
        size_variable: "OMPI_COMM_WORLD_SIZE",
        rank_variable: "OMPI_COMM_WORLD_RANK",
    },
    Launcher {
        name: "a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)",
        binding_flags: "`mpiexec -bind-to none` or `srun --cpus-per-task=CORES`",
        size_variable: "PMI_SIZE",
        rank_variable: "PMI_RANK",
    },
    Launcher {
        name: "srun",
        binding_flags: "`srun --cpus-per-task=CORES`",
        size_variable: "SLURM_STEP_NUM_TASKS",
        rank_variable: "SLURM_PROCID",
    },
];

impl Launcher {
    pub fn detect() -> Option<Self> {
        // The shell of `srun --pty` has a step's variables, but starts its commands alone.
        let in_shell = |launcher: &Self| launcher.name == "srun" && count("SLURM_PTY_PORT").is_some();
        LAUNCHERS.into_iter().find(|launcher| launcher.size().is_some() && !in_shell(launcher))
    }

    /// How many processes it started.
    pub fn size(&self) -> Option<usize> {
        count(self.size_variable)
    }

    /// This process's place among them.
    pub fn rank(&self) -> Option<usize> {
        count(self.rank_variable)
    }
}
