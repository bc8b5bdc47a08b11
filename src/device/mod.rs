//! Everything that touches OpenCL.
