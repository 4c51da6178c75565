//! The `metric-search` command.

use std::process::ExitCode;

use clap::Parser;
use metric_cli::cli::Cli;

fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse();
    metric_cli::run_main(&common, || metric_cli::run_command(&command, &common))
}
