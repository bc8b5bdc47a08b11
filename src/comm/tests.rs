//! Tests that start this test binary again, as the ranks of a real job.

use super::{Comm, Session};
use crate::Error;
use crate::shutdown::{Deferral, Temporary};
use signal_hook::consts::SIGTERM;
use signal_hook::low_level::raise;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

const IN_JOB: &str = "VOLX_TEST_IN_JOB";

/// In a job that `rerun` started, runs `body` and returns true.
pub fn as_rank(body: impl FnOnce(Comm)) -> bool {
    let in_job = env::var_os(IN_JOB).is_some();
    if in_job {
        body(Session::start().unwrap().world());
    }
    in_job
}

/// Runs the current test in a folder, alone or under `mpirun`, and returns the status and the log.
pub fn rerun(ranks: usize, folder: &Path, variables: &[(&str, &str)]) -> (i32, String) {
    let mpirun = ["mpirun", "--bind-to", "none", "-np", &ranks.to_string()];
    let output = Command::new("timeout")
        .args(["-k", "5", "120"])
        .args(if ranks == 1 { &[][..] } else { &mpirun })
        .arg(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .envs([IN_JOB, "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")))
        .env("OMPI_MCA_rmaps_base_oversubscribe", "1")
        .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
        .env("OMPI_MCA_pml", "ob1")
        .env("XDG_CACHE_HOME", folder)
        .envs(variables.iter().copied())
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(log.contains("running 1 test"), "{log}");
    (output.status.code().or(output.status.signal().map(|signal| 128 + signal)).unwrap(), log)
}

/// What one rank has for another: distinct values, and none at all from rank 1.
fn letter(from: usize, to: usize) -> Vec<f64> {
    let length = if from == 1 { 0 } else { 40 + 7 * from + to };
    (0..length).map(|index| (10_000 * from + 1000 * to + index) as f64).collect()
}

fn check_collectives(comm: &Comm) {
    let (rank, ranks) = (comm.rank(), 0..comm.size());
    let joined: Vec<_> = ranks.clone().flat_map(|from| letter(from, 0)).collect();
    assert_eq!(comm.all_gather(&letter(rank, 0)), joined);
    assert_eq!(comm.all_gather::<u32>(&[]), [0u32; 0]);
    assert_eq!(comm.all_gather_value(&"é".repeat(rank)), ["", "é", "éé"]);
    let sent: Vec<_> = ranks.clone().map(|to| letter(rank, to)).collect();
    let due: Vec<_> = ranks.map(|from| letter(from, rank)).collect();
    assert_eq!(comm.all_to_all(&sent), due);
    for root in [1, 2] {
        let mut items = letter(rank, 0);
        comm.broadcast(root, &mut items);
        assert_eq!(items, letter(root, 0));
    }
    let mut sums: Vec<_> = (0..20).map(|index| (index * rank) as f64).collect();
    comm.sum(&mut sums);
    assert_eq!(sums, (0..20).map(|index| f64::from(3 * index)).collect::<Vec<_>>());
    assert_eq!(comm.max(-1.0 - rank as f64), -1.0);
    assert!(comm.max([0.0, f64::NAN, 2.0][rank]).is_nan());
    assert_eq!(comm.agree(Ok(rank)), Ok(rank));
    let result = if rank == 0 { Ok(()) } else { Err(Error::Refused(format!("rank {rank}"))) };
    assert_eq!(comm.agree(result), Err(Error::Refused("rank 1".into())));
}

fn check_messages(comm: &Comm) {
    let rank = comm.rank();
    let (next, previous) = ((rank + 1) % 3, (rank + 2) % 3);
    let due = letter(previous, rank);
    let mut inbox = vec![0.0; due.len()];
    let sends = [(next, &letter(rank, next)[..])];
    comm.exchange(&sends, &mut [(previous, &mut inbox)]);
    assert_eq!(inbox, due);
    match rank {
        0 => (1..3).for_each(|from| assert_eq!(comm.receive::<f64>(from), letter(from, 0))),
        _ => comm.send(0, &letter(rank, 0)),
    }
}

#[test]
fn messages_arrive_whole_however_they_are_cut() {
    if as_rank(|comm| {
        for piece_bytes in [comm.piece_bytes, 13, 8] {
            let comm = Comm { piece_bytes, ..comm.clone() };
            check_collectives(&comm);
            check_messages(&comm);
        }
        assert_eq!(comm.node().piece_bytes, 100_000);
    }) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (status, log) = rerun(3, folder.path(), &[("VOLX_MAX_MESSAGE_BYTES", "100000")]);
    assert_eq!(status, 0, "{log}");
}

#[test]
fn a_panic_on_one_thread_of_one_rank_ends_the_job() {
    if as_rank(|comm| {
        let _registered = Temporary::register(Path::new("partial"));
        if comm.rank() == 1 {
            let _ = thread::spawn(|| panic!("on purpose")).join();
        }
        comm.barrier();
    }) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("partial"), "").unwrap();
    let (status, log) = rerun(2, folder.path(), &[]);
    assert!(status == 1 && log.contains("on purpose"), "{status}: {log}");
    assert!(!folder.path().join("partial").exists());
}

#[test]
fn sigterm_waits_for_a_deferral_and_no_longer() {
    if as_rank(|_| {
        let _registered = Temporary::register(Path::new("partial"));
        let deferral = Deferral::begin();
        raise(SIGTERM).unwrap();
        while !deferral.requested() {
            thread::yield_now();
        }
        fs::write("checkpoint", "").unwrap();
        drop(deferral);
        raise(SIGTERM).unwrap();
        thread::sleep(Duration::from_secs(60));
    }) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("partial"), "").unwrap();
    let (status, log) = rerun(1, folder.path(), &[]);
    assert_eq!(status, 128 + SIGTERM, "{log}");
    assert!(folder.path().join("checkpoint").exists() && !folder.path().join("partial").exists());
}
