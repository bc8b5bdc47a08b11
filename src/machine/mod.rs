//! What one rank computes with: its communicator, device and threads.

pub struct Machine;
