//! What the Python and C bindings call: the case file's keys, with densities and arrays that are at hand.
//!
//! It is no part of the Rust library's interface. Every function that returns a `Result` is collective.

mod medium;
mod on_jumps;
mod operator;
mod solution;

pub use crate::comm::Interrupt;
pub use crate::io::data::Given;
pub use crate::source::{Function, InMemory};
pub use medium::{GridMedium, Medium};
pub use operator::Operators;
pub use solution::Solution;

use crate::comm::Comm;
use crate::io::case::Document;
use crate::io::job::Job;
use crate::{Error, Result};
use std::path::Path;

/// What messages call the options.
const NAME: &str = "options";

/// The ranks that work together.
#[derive(Clone)]
pub struct Ranks(Comm);

impl Ranks {
    /// This process alone, or the ranks of the MPI communicator with this Fortran handle.
    ///
    /// # Safety
    /// The handle must be that of a live intra-communicator of the MPI library that volx is built with.
    pub unsafe fn new(handle: Option<i32>) -> Result<Self> {
        match handle {
            None => Ok(Self(Comm::single())),
            // SAFETY: the caller vouches for the handle.
            #[cfg(feature = "mpi")]
            Some(handle) => unsafe { crate::cluster::mpi::from_fortran(handle) }.map(Self),
            #[cfg(not(feature = "mpi"))]
            Some(_) => Err(Error::Input("this build of volx has no MPI; build it with the `mpi` feature".into())),
        }
    }

    /// Long work asks `interrupt` between its steps, on the calling thread.
    pub fn interrupted_by(self, interrupt: Interrupt) -> Self {
        Self(self.0.interrupted_by(interrupt))
    }

    /// This rank's value, unless some rank has failed.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.0.agree(outcome)
    }

    /// The device is the host, unless `device` or the options choose another.
    fn job(&self, options: Options, device: Option<&str>) -> Result<Job> {
        let document = options.document();
        let chooses = |document: &Document| {
            let case = document.text().parse::<toml::Table>().unwrap_or_default();
            case.get("backend-opencl").and_then(toml::Value::as_table).is_some_and(|keys| !keys.is_empty())
        };
        let usual = (!document.as_ref().is_ok_and(chooses)).then_some(crate::machine::HOST);
        Job::new(&self.0, document, device.or(usual))
    }
}

/// The tables of a case file.
#[derive(Clone, Copy)]
pub enum Options<'a> {
    Toml(&'a str),
    Json(&'a str),
}

impl Options<'_> {
    fn document(self) -> Result<Document> {
        match self {
            Self::Toml(text) => Document::new(Path::new(NAME), text, &[]),
            Self::Json(text) => serde_json::from_str(text)
                .map_err(|error| Error::Input(format!("{NAME}: {error}")))
                .and_then(|table| Document::recorded(Path::new(NAME), &table, &[])),
        }
    }
}
