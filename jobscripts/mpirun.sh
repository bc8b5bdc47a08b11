#!/usr/bin/env bash
# One machine with no batch system: the ranks share its cores evenly.
#
#     jobscripts/mpirun.sh RANKS case.toml [options of volx run]
#
# VOLX names the binary if it is not on the PATH.
set -euo pipefail
ranks=${1:?give the number of ranks}
case_file=${2:?give the case file}
shift 2

# nproc itself obeys OMP_NUM_THREADS.
cores=$(env -u OMP_NUM_THREADS nproc)
threads=$((cores > ranks ? cores / ranks : 1))
export OMP_NUM_THREADS=$threads RAYON_NUM_THREADS=$threads POCL_MAX_PTHREAD_COUNT=$threads

# Tables and compiled kernels on the local disk, as a home folder may be on the network.
export XDG_CACHE_HOME=${VOLX_NODE_CACHE:-/tmp/volx-cache-$UID}

# mpirun's survey of the hardware can load an OpenCL loader that cuts OCL_ICD_FILENAMES short.
export HWLOC_COMPONENTS=-opencl

# By default Open MPI pins each of one or two ranks to a single core.
exec mpirun -np "$ranks" --bind-to none "${VOLX:-volx}" run "$case_file" "$@"
