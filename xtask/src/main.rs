//! `cargo xtask`: compares the indexes on your own files. Its other commands are `metric-search`'s.

mod compare;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use metric_cli::cli::{self, CommonArgs};

/// Nearest-neighbour search on your own files, under any metric
#[derive(Parser)]
#[command(
    bin_name = "cargo xtask",
    args_override_self = true,
    after_help = "See docs/command-line.md."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Benchmark the indexes on your data, check them against the scan, and recommend one
    Compare(compare::CompareArgs),
    #[command(flatten)]
    Installed(cli::Command),
}

fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    metric_cli::run_main(&common, || match &command {
        Command::Compare(arguments) => compare::run_comparison(arguments, &common),
        Command::Installed(command) => metric_cli::run_command(command, &common),
    })
}
