//! The three ways in which a job can end early.

use serde::{Deserialize, Serialize};

/// Why volx stopped. The text is a whole message for the user: the place, the cause, the cure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad input, or no such device.
    #[error("{0}")]
    Input(String),
    /// The tolerance cannot be met, or the job does not fit.
    #[error("{0}")]
    Refused(String),
    /// Anything else, such as a failing driver or a full disk.
    #[error("{0}")]
    Failed(String),
}

/// A value, or the reason why there is none.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The exit status of the `volx` command for this error.
    pub fn status(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Refused(_) => 3,
        }
    }
}

/// For a faster way that has a slower one behind it: none if it declines, but an interrupt or a failing device ends both.
pub(crate) fn unless_declined<T>(outcome: Result<T>, what: &str) -> Result<Option<T>> {
    match outcome {
        Err(Error::Input(cause) | Error::Refused(cause)) => {
            log::debug!("going on without {what}: {cause}");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
