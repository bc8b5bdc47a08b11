//! A scratch folder, a case builder, a launcher with a time limit, and a reader of results.

use num_complex::Complex64;
use serde_json::Value;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub const VOLX: &str = env!("CARGO_BIN_EXE_volx");
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// Lets Open MPI run as root, on fewer cores than ranks, and without a network.
const MPI_SETTINGS: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
];

/// A case file, built key by key.
#[derive(Clone)]
pub struct Case(toml::Table);

impl Case {
    /// Laplace's equation in the cube of side one about the origin, at 1e-3, on PoCL.
    pub fn new(expression: &str) -> Self {
        Self(toml::toml! {
            domain = { lower = [-0.5, -0.5, -0.5], upper = [0.5, 0.5, 0.5] }
            kernel = { name = "laplace" }
            source = { expression = expression }
            solver = { tolerance = 1e-3 }
            backend-opencl = { platform-id = "portable" }
        })
    }

    /// The same in the square.
    pub fn planar(expression: &str) -> Self {
        Self::new(expression).with("domain = { lower = [-0.5, -0.5], upper = [0.5, 0.5] }")
    }

    /// Joins TOML such as `solver.order = 8` to the case: each table's keys to that table.
    pub fn with(mut self, text: &str) -> Self {
        for (name, value) in text.parse::<toml::Table>().expect("the test's TOML is sound") {
            match (self.0.get_mut(&name), value) {
                (Some(toml::Value::Table(table)), toml::Value::Table(keys)) => table.extend(keys),
                (Some(toml::Value::Array(list)), toml::Value::Array(more)) => list.extend(more),
                (_, value) => drop(self.0.insert(name, value)),
            }
        }
        self
    }

    /// Drops a whole table.
    pub fn without(mut self, table: &str) -> Self {
        self.0.remove(table);
        self
    }

    /// Adds a set of targets named `p`.
    pub fn points<const DIM: usize>(self, points: &[[f64; DIM]]) -> Self {
        self.with(&format!("targets = [{{ name = 'p', points = {points:?} }}]"))
    }
}

/// A folder that goes when the test ends. Commands run in it.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in the folder, sorted.
    pub fn list(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Any program, with the tests' environment and their shared cache of tables and programs.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Launch {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command.envs(MPI_SETTINGS).env("XDG_CACHE_HOME", cache);
        command.env_remove("PYOPENCL_CTX").env_remove("RUST_LOG");
        Launch { command, limit: TIME_LIMIT }
    }

    /// `volx` with no launcher.
    pub fn volx(&self, arguments: &[&str]) -> Launch {
        self.command(VOLX, arguments)
    }

    /// `volx` under `mpirun`.
    pub fn mpirun(&self, ranks: usize, arguments: &[&str]) -> Launch {
        let ranks = ranks.to_string();
        self.command("mpirun", &[&["-np", &ranks, "--bind-to", "none", VOLX], arguments].concat())
    }

    /// Writes `case.toml`.
    pub fn write_case(&self, case: &Case) {
        self.write("case.toml", case.0.to_string());
    }

    /// Writes `case.toml`, and readies `volx run` on it under `mpirun`.
    pub fn job(&self, case: &Case, ranks: usize) -> Launch {
        self.write_case(case);
        self.mpirun(ranks, &["run", "case.toml"])
    }

    /// Runs a case that must succeed, and opens `result.h5`.
    #[track_caller]
    pub fn solve(&self, case: &Case, ranks: usize) -> Stored {
        self.job(case, ranks).run().ok();
        self.open("result.h5")
    }

    #[track_caller]
    pub fn open(&self, name: &str) -> Stored {
        Stored(self.path(name))
    }
}

/// A command that has not started.
pub struct Launch {
    command: Command,
    limit: Duration,
}

impl Launch {
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn start(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let child = self.command.spawn().unwrap_or_else(|e| panic!("{:?}: {e}", self.command));
        Running { child, stdout, stderr, deadline: Instant::now() + self.limit }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.start().wait()
    }
}

/// A command that has started. It is ended if the test ends first.
pub struct Running {
    pub child: Child,
    stdout: fs::File,
    stderr: fs::File,
    deadline: Instant,
}

impl Running {
    /// Waits for the end, and fails the test if that is past the time limit.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        while self.child.try_wait().unwrap().is_none() && Instant::now() < self.deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let status = self.child.try_wait().unwrap();
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let status = status.unwrap_or_else(|| panic!("past the time limit:\n{stderr}")).code();
        Outcome { status, stdout, stderr }
    }
}

impl Drop for Running {
    /// SIGTERM, since `mpirun` must live to end its ranks.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status();
        }
    }
}

/// A command that has ended.
pub struct Outcome {
    /// None if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts the status, and one message for the whole job that holds each of `words`.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) -> Self {
        let log = format!("\n{}", self.stderr);
        assert_eq!(self.status, Some(status), "{log}");
        let opening = if status == 3 { "\nrefused: " } else { "\nerror: " };
        let messages: Vec<&str> = log.split(opening).skip(1).collect();
        assert!(messages.len() == 1 && !log.contains("panicked"), "not one message:{log}");
        for word in words {
            assert!(messages[0].contains(word), "no {word:?} in:{log}");
        }
        self
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).expect("standard output is JSON alone")
    }
}

/// An HDF5 file. It is open only during a read, since other tests' children would inherit its lock.
pub struct Stored(PathBuf);

impl Stored {
    #[track_caller]
    fn dataset(&self, path: &str) -> hdf5::Dataset {
        let dataset = hdf5::File::open(&self.0).and_then(|file| file.dataset(path));
        dataset.unwrap_or_else(|error| panic!("{path} in {}: {error}", self.0.display()))
    }

    pub fn has(&self, path: &str) -> bool {
        hdf5::File::open(&self.0).unwrap().link_exists(path)
    }

    #[track_caller]
    pub fn shape(&self, path: &str) -> Vec<usize> {
        self.dataset(path).shape()
    }

    /// A real or integer dataset, flat.
    #[track_caller]
    pub fn values(&self, path: &str) -> Vec<f64> {
        self.dataset(path).read_raw().unwrap()
    }

    #[track_caller]
    pub fn complex_values(&self, path: &str) -> Vec<Complex64> {
        self.dataset(path).read_raw().unwrap()
    }

    /// What `volx info --json` prints.
    #[track_caller]
    pub fn provenance(&self) -> Value {
        let text: hdf5::types::VarLenUnicode = self.dataset("provenance").read_scalar().unwrap();
        serde_json::from_str(&text).unwrap()
    }

    /// Every node, in the order of the volume fields, with its quadrature weight.
    pub fn nodes(&self) -> Vec<(Vec<f64>, f64)> {
        let [lower, upper, nodes, weights] =
            ["lower", "upper", "nodes", "weights"].map(|name| self.values(&format!("tree/{name}")));
        let (dim, order) = (self.shape("tree/lower")[1], nodes.len());
        let mut all = Vec::new();
        for (lower, upper) in lower.chunks(dim).zip(upper.chunks(dim)) {
            for node in 0..order.pow(dim as u32) {
                let index = |axis: usize| node / order.pow((dim - 1 - axis) as u32) % order;
                let side = |axis: usize| upper[axis] - lower[axis];
                let point = (0..dim).map(|axis| lower[axis] + side(axis) * nodes[index(axis)]);
                let weight = (0..dim).map(|axis| side(axis) * weights[index(axis)]).product();
                all.push((point.collect(), weight));
            }
        }
        all
    }
}

/// Asserts that the largest error is at most `tolerance` times the largest expected magnitude.
#[track_caller]
pub fn assert_within(got: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(got.len(), expected.len(), "the number of values");
    assert!(!got.is_empty() && got.iter().all(|value| value.is_finite()), "no finite values");
    let size = expected.iter().fold(0.0_f64, |size, value| size.max(value.abs()));
    let errors = got.iter().zip(expected).map(|(got, expected)| (got - expected).abs() / size);
    let worst = errors.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap();
    assert!(worst <= tolerance, "error {worst:.2e} exceeds {tolerance:.0e}");
}
