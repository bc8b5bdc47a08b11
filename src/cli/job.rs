//! What the commands that take a case share. Every function is collective.

use crate::adapt::Forecast;
use crate::comm::Comm;
use crate::io::case::{Case, Document, OpenCase};
pub use crate::io::job::{Job, log_remarks};
use crate::io::provenance::Provenance;
use crate::io::result::ResultWriter;
use crate::io::staged::check_destination;
use crate::shutdown::Temporary;
use crate::{Result, answer, curved, media, potential, scatter};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct CaseArguments {
    /// The case file (TOML)
    case: PathBuf,
    #[command(flatten)]
    choices: Choices,
}

#[derive(clap::Args)]
pub struct Choices {
    /// Override a key of the case, as in solver.tolerance=1e-9; may be repeated
    #[arg(long, value_name = "TABLE.KEY=VALUE")]
    pub set: Vec<String>,
    /// `host`, or an OpenCL device by index or part of a name; beats the case file and PYOPENCL_CTX
    #[arg(long, value_name = "PLATFORM[:DEVICE]")]
    device: Option<String>,
}

impl Job {
    /// Each rank reads the case for itself, since its variables and flags may be its own.
    pub fn start(comm: &Comm, arguments: &CaseArguments) -> Result<Self> {
        Self::bind(comm, Document::read(&arguments.case, &arguments.choices.set), &arguments.choices)
    }

    /// The same for a case that has been read, or that some rank has failed to read.
    pub fn bind(comm: &Comm, document: Result<Document>, choices: &Choices) -> Result<Self> {
        Self::new(comm, document, choices.device.as_deref())
    }

    /// The job's record, as it stands before any data are read.
    pub fn provenance(&self) -> Provenance {
        Provenance::new(&self.case, &self.machine, *super::STARTED)
    }

    /// Reads the case's data in the given way, and checks that `output` could then be written.
    pub fn open(
        &self,
        read: fn(&Case) -> Result<OpenCase>,
        output: Option<&Path>,
        provenance: &mut Provenance,
    ) -> Result<OpenCase> {
        self.read(read, provenance, |open| {
            let Some(output) = output else { return Ok(()) };
            check_destination(output, open.inputs().chain([self.case.document.path()]))?;
            // What HDF5 itself has against the place should show now, and not after the solve.
            ResultWriter::create(output).map(drop)
        })
    }

    /// Builds the source's tree, and predicts the memory for a solve.
    pub fn forecast(&self, open: &OpenCase, provenance: &mut Provenance) -> Result<Forecast> {
        let (machine, settings, targets) = (&self.machine, &self.case.settings, open.target_points());
        match &open.scattering {
            Some(scattering) => {
                self.with_task(open, scattering, provenance, |task, record| scatter::forecast(machine, task, record))
            }
            None if open.medium.is_some() => media::forecast(
                machine,
                &self.medium_task(open),
                &targets,
                provenance.medium.insert(Default::default()),
            ),
            None if open.curved.is_some() => {
                curved::forecast(machine, &self.curved_task(open), provenance.boundary.insert(Default::default()))
            }
            None if settings.everywhere => {
                potential::forecast(machine, &open.problem, settings, &*open.source.source, &targets)
            }
            None => answer::forecast(machine, &open.problem, settings, &open.source.members, &targets),
        }
        .map_err(|error| self.locate(error))
    }

    /// Begins a result on rank 0. Any rank may be the one to die first, so each gets a guard that
    /// removes the temporary file.
    pub fn begin_result(&self, path: &Path) -> Result<(Option<ResultWriter>, Temporary)> {
        let writer = self.on_first_rank(|| ResultWriter::create(path))?;
        let temporary = writer.as_ref().map(|writer| writer.temporary_path().as_os_str());
        let mut name = temporary.unwrap_or_default().as_bytes().to_vec();
        self.machine.comm.broadcast(0, &mut name);
        Ok((writer, Temporary::register(Path::new(OsStr::from_bytes(&name)))))
    }
}
