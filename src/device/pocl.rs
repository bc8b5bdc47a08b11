//! PoCL's threads and its compiled kernels.
//!
//! PoCL compiles a kernel at its first launch, into a folder that it trusts blindly and that
//! processes on a shared filesystem can corrupt. Asking it for a program's binary would compile
//! every kernel, used or not. So each process gives PoCL a private folder, fills that from volx's
//! checksummed cache before a build, and saves what PoCL has added when the last device closes.

use super::CacheState;
use super::program::PROGRAMS;
use crate::shutdown::Temporary;
use crate::{Error, Result, cache};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{env, fs, io};
use walkdir::WalkDir;

/// PoCL keeps the first folder that it is given, so a later workshop reuses the path.
static CURRENT: Mutex<Option<(PathBuf, Weak<Workshop>)>> = Mutex::new(None);

/// The folder in which PoCL compiles for this process.
pub struct Workshop {
    folder: PathBuf,
    programs: Mutex<Vec<Built>>,
    _registered: Temporary,
}

struct Built {
    key: String,
    /// Where PoCL keeps this program.
    folder: PathBuf,
    /// How many of its files the cache has.
    cached_files: usize,
}

impl Workshop {
    /// Sets PoCL's environment, which must happen before OpenCL is loaded.
    pub fn prepare(threads: Option<usize>) -> Result<Arc<Self>> {
        let mut current = lock(&CURRENT);
        let folder = match &*current {
            Some((folder, workshop)) => match workshop.upgrade() {
                Some(workshop) => return Ok(workshop),
                None => fs::DirBuilder::new().mode(0o700).create(folder).map(|()| folder.clone()),
            },
            None => configure(threads),
        };
        let folder = folder
            .map_err(|error| Error::Failed(format!("cannot make a folder for the compiler; set TMPDIR: {error}")))?;
        let _registered = Temporary::register(&folder);
        let workshop = Arc::new(Self { folder, programs: Mutex::default(), _registered });
        *current = Some((workshop.folder.clone(), Arc::downgrade(&workshop)));
        Ok(workshop)
    }

    /// Runs `compile` with what earlier jobs compiled for this key in place.
    pub fn build<P>(&self, key: String, compile: impl FnOnce() -> Result<P>) -> Result<(P, CacheState)> {
        let mut programs = lock(&self.programs);
        if programs.iter().any(|built| built.key == key) {
            return Ok((compile()?, CacheState::Warm));
        }
        let before = self.program_folders();
        if let Some(archive) = cache::load(PROGRAMS, &key) {
            tar::Archive::new(&archive[..])
                .unpack(&self.folder)
                .map_err(|error| Error::Failed(format!("cannot unpack compiled kernels; set TMPDIR: {error}")))?;
        }
        let unpacked = self.program_folders();
        let program = compile()?;
        // PoCL names a program's folder by a hash of its own, so look for the one that appeared.
        let fresh = self.program_folders().difference(&unpacked).next().cloned();
        let reused = unpacked.difference(&before).next().cloned();
        let state = if fresh.is_none() && reused.is_some() { CacheState::Warm } else { CacheState::Cold };
        if let Some(folder) = fresh.or(reused) {
            let cached_files = if state == CacheState::Warm { files(&folder).count() } else { 0 };
            programs.push(Built { key, folder, cached_files });
        }
        Ok((program, state))
    }

    fn program_folders(&self) -> BTreeSet<PathBuf> {
        let entries = WalkDir::new(&self.folder).min_depth(2).max_depth(2).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_dir()).map(|entry| entry.into_path()).collect()
    }

    fn pack(&self, program: &Path) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for file in files(program) {
            let name = file.strip_prefix(&self.folder).map_err(io::Error::other)?;
            archive.append_path_with_name(&file, name)?;
        }
        archive.into_inner()
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let _no_successor_yet = lock(&CURRENT);
        for built in lock(&self.programs).iter() {
            if files(&built.folder).count() > built.cached_files
                && let Ok(archive) = self.pack(&built.folder)
            {
                cache::store(PROGRAMS, &built.key, &archive);
            }
        }
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Makes the private folder, inside the user's `POCL_CACHE_DIR` if that can be written.
fn configure(threads: Option<usize>) -> io::Result<PathBuf> {
    let make = |parent: PathBuf| {
        fs::create_dir_all(&parent)?;
        tempfile::Builder::new().prefix("volx-pocl-").tempdir_in(parent)
    };
    let named = env::var_os("POCL_CACHE_DIR").filter(|path| !path.is_empty());
    let folder = named.and_then(|path| make(path.into()).ok());
    let folder = folder.map_or_else(|| make(env::temp_dir()), Ok)?.keep();
    set_variable("POCL_CACHE_DIR", &folder);
    // Khronos's loader, which CUDA ships, finds no driver in a folder named without a last slash.
    if let Some(vendors) = env::var_os("OCL_ICD_VENDORS").map(PathBuf::from).filter(|path| path.is_dir()) {
        set_variable("OCL_ICD_VENDORS", vendors.join(""));
    }
    if let Some(threads) = threads {
        // Later versions of PoCL renamed the first to the second.
        set_variable("POCL_MAX_PTHREAD_COUNT", threads.to_string());
        set_variable("POCL_CPU_MAX_CU_COUNT", threads.to_string());
    }
    Ok(folder)
}

fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: PoCL has no other way to be configured. This runs once, before OpenCL or the rank's
    // pool has threads; Rust's own readers take a lock, and MPI read its variables as it started.
    unsafe { env::set_var(name, value) }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
