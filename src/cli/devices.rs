//! `volx devices`: what OpenCL offers on this node.

use super::console;
use crate::Result;
use crate::machine::Listing;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: &Arguments) -> Result<()> {
    let listing = Listing::find()?;
    if arguments.json { console::print_json(&listing) } else { console::print(listing) }
}
