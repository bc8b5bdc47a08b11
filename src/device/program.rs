//! Building OpenCL programs, through the cache.

use super::Device;
use crate::{Error, Result, cache};
use opencl3::program::Program;
use serde::{Deserialize, Serialize};

/// The kind of cache entry.
pub const PROGRAMS: &str = "programs";

/// Whether something had to be made, or was found in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheState {
    Cold,
    Warm,
}

impl Device {
    /// Builds a program. A failure's message holds the compiler's log.
    pub fn program(&self, source: &str, options: &str) -> Result<(Program, CacheState)> {
        let (info, key) = (&self.info, self.key(source, options));
        if info.is_pocl() {
            return self.workshop.build(key, || self.compile(source, options));
        }
        if info.is_simulator() {
            // Its reports cite lines of the source, which a binary lacks.
            return Ok((self.compile(source, options)?, CacheState::Cold));
        }
        if let Some(binary) = cache::load(PROGRAMS, &key)
            && let Ok(built) = Program::create_and_build_from_binary(&self.context, &[&binary], options)
        {
            return Ok((built, CacheState::Warm));
        }
        let program = self.compile(source, options)?;
        if let Ok([binary]) = program.get_binaries().as_deref() {
            cache::store(PROGRAMS, &key, binary);
        }
        Ok((program, CacheState::Cold))
    }

    /// Whether `program` will find this one in the cache.
    pub fn has_compiled(&self, source: &str, options: &str) -> bool {
        cache::has(PROGRAMS, &self.key(source, options))
    }

    fn key(&self, source: &str, options: &str) -> String {
        let info = &self.info;
        [&info.platform_version, &info.driver_version, &info.name, &info.version, options, source].join("\0")
    }

    fn compile(&self, source: &str, options: &str) -> Result<Program> {
        let mut program = Program::create_from_source(&self.context, source)?;
        let Err(error) = program.build(self.context.devices(), options) else { return Ok(program) };
        let log = program.get_build_log(self.context.default_device()).unwrap_or_default();
        Err(Error::Failed(format!(
            "cannot build the OpenCL kernels for {:?}: {error}. The build log:\n{}",
            self.info.name,
            log.trim()
        )))
    }
}
