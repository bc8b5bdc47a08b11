//! The back end on real PoCL, and the rules of selection on descriptions of machines that need not be at hand.

#[cfg(feature = "mpi")]
mod programs;
#[cfg(feature = "mpi")]
mod resident;
mod selection;
