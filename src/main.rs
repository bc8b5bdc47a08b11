//! The `volx` command.

fn main() -> std::process::ExitCode {
    volx::cli::main()
}
