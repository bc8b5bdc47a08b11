//! Everything that touches MPI.
