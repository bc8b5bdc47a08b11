//! Launchers and batch systems, played by their variables and by small scripts.

use crate::common::{Folder, Launch, VOLX, assert_within};
use crate::devices::tiny;
use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

fn on_host(folder: &Folder, command: &str) -> Launch {
    folder.write_case(&tiny());
    folder.volx(&[command, "case.toml", "--device", "host"])
}

/// Open MPI aborts if it is started in a step that gave it no process manager.
#[test]
fn a_step_of_one_task_needs_no_process_manager() {
    let folder = Folder::new();
    let step = [("SLURM_JOBID", "7"), ("SLURM_STEP_ID", "0"), ("SLURM_NODELIST", "one"), ("SLURM_PROCID", "0")];
    let check = step.iter().fold(on_host(&folder, "check"), |launch, (name, value)| launch.env(name, value));
    assert!(check.env("SLURM_STEP_NUM_TASKS", "1").run().ok().stdout.contains("rank 0:"));
}

#[test]
fn processes_that_mpi_does_not_join_never_run_alone() {
    let folder = Folder::new();
    for [size, rank] in [["FLUX_JOB_SIZE", "FLUX_TASK_RANK"], ["MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"]] {
        on_host(&folder, "run").env(size, "4").env(rank, "0").run().fails(2, &["started 4 processes", "MPI counts 1"]);
    }
    on_host(&folder, "run").env("ALPS_APP_PE", "1").run().fails(2, &["aprun started several processes"]);
    assert_eq!(folder.list(), ["case.toml"]);
}

/// Runs `resume.sbatch` with `step` in place of `srun`, and `job` as what `scontrol` shows.
/// Returns its status, and whether it asked to be requeued.
fn resume(step: &str, job: &str) -> (Option<i32>, bool) {
    let folder = Folder::new();
    let scontrol = format!("case $1 in show) echo '{job}' ;; requeue) touch requeued ;; esac");
    for (name, script) in [("srun", step), ("scontrol", &scontrol), ("scancel", "touch signalled")] {
        // A shell writes them, since a file that this process has open while another test forks cannot be run.
        let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\"", name, script];
        folder.command("sh", &write).run().ok();
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/jobscripts/resume.sbatch");
    let path = format!("{}:{}", folder.path("").display(), env::var("PATH").unwrap());
    let outcome = folder.command("bash", &[script, "case.toml"]).env("PATH", path).env("SLURM_JOB_ID", "7").run();
    (outcome.status, folder.path("requeued").exists())
}

#[test]
fn the_resume_script_requeues_a_job_that_was_stopped_and_no_other() {
    let job = |state, preempted| format!("JobState={state} StartTime=2030-01-02T10:00:00 PreemptTime={preempted}");
    let (running, preempted) = (job("RUNNING", "None"), job("RUNNING", "2030-01-02T11:00:00"));
    assert_eq!(resume("exit 1", &preempted), (Some(1), true));
    assert_eq!(resume("exit 143", &preempted), (Some(143), true));
    assert_eq!(resume("exit 0", &preempted), (Some(0), false));
    assert_eq!(resume("exit 3", &preempted), (Some(3), false));
    assert_eq!(resume("exit 1", &running), (Some(1), false));
    assert_eq!(resume("exit 1", &job("RUNNING", "2030-01-01T11:00:00")), (Some(1), false));
    assert_eq!(resume("exit 1", &job("CANCELLED", "2030-01-02T11:00:00")), (Some(1), false));
    let out_of_time = "sleep 0.2; kill -USR1 $PPID; until [ -e signalled ]; do sleep 0.05; done; sleep 0.2; exit 1";
    assert_eq!(resume(out_of_time, &running), (Some(1), true));
}

/// Open MPI starts each node's daemon through this, in place of ssh. The nodes share no cache and no memory.
/// Two daemons that start with one temporary folder race in it, and if one dies `mpirun` waits for ever.
const AGENT: &str = r#"#!/bin/sh
node=$PWD/$1
shift
mkdir -p "$node" "$node.tmp"
XDG_CACHE_HOME=$node TMPDIR=$node.tmp exec sh -c "$*"
"#;

#[test]
fn two_nodes_with_their_own_caches_agree_with_one_rank_over_tcp() {
    let (folder, case) = (Folder::new(), tiny().with("solver.min-level = 4"));
    let alone = folder.solve(&case, 1).values("fields/potential");
    folder.write("agent", AGENT);
    fs::set_permissions(folder.path("agent"), fs::Permissions::from_mode(0o755)).unwrap();
    let arguments =
        ["--host", "node-a:2,node-b:1", "-np", "3", "--bind-to", "none", VOLX, "run", "case.toml", "--device", "host"];
    // The second time only one node has lost its tables.
    for _ in 0..2 {
        let mut job = folder.command("mpirun", &arguments);
        for agent in ["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"] {
            job = job.env(agent, folder.path("agent"));
        }
        let settings = [
            ("if_base_do_not_resolve", "1"),
            ("plm_rsh_no_tree_spawn", "1"),
            ("btl", "self,tcp"),
            ("btl_tcp_if_include", "lo"),
        ];
        settings.into_iter().fold(job, |job, (name, value)| job.env(&format!("OMPI_MCA_{name}"), value)).run().ok();
        let stored = folder.open("result.h5");
        assert_within(&stored.values("fields/potential"), &alone, 1e-12);
        let record = stored.provenance();
        assert_eq!(
            Vec::from_iter(record["ranks"].as_array().unwrap().iter().map(|rank| &rank["node"])),
            ["node0", "node0", "node1"]
        );
        fs::remove_dir_all(folder.path("node-a")).unwrap();
    }
}
