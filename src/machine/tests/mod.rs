//! The rules of binding, on descriptions of machines that need not be at hand.

mod census;
mod requests;
mod selection;
mod threads;
