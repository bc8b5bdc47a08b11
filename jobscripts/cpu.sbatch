#!/usr/bin/env bash
# CPU nodes: a few ranks on each, which run the near field through PoCL on their own cores.
#
#     sbatch --nodes=4 jobscripts/cpu.sbatch case.toml [options of volx run]
#
# Ranks times CPUs should fill a node. VOLX names the binary if it is not on the PATH.
#SBATCH --job-name=volx
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00

set -euo pipefail
case_file=${1:?give the case file}
shift

# Caps inherited from the login shell would override the allocation.
threads=${SLURM_CPUS_PER_TASK:-1}
export OMP_NUM_THREADS=$threads RAYON_NUM_THREADS=$threads POCL_MAX_PTHREAD_COUNT=$threads

# Tables and compiled kernels on each node's own disk.
export XDG_CACHE_HOME=${VOLX_NODE_CACHE:-/tmp/volx-cache-$UID}

# MPICH wants pmi2. Some versions of srun do not inherit --cpus-per-task.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="$threads" --kill-on-bad-exit \
    "${VOLX:-volx}" run "$case_file" --device "${VOLX_CPU_PLATFORM:-portable}" "$@"
