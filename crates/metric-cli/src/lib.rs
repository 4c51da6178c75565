//! The `metric-search` command. The library is for the project's own tools, and may change freely.
//!
//! [`read`] turns files into typed tables, `metric_search::input` turns those into items, and `commands`
//! print the hits.

#![forbid(unsafe_code)]
#![expect(missing_docs, reason = "the command is the product, and `--help` documents it")]

pub mod build;
pub mod cli;
mod commands;
pub mod errors;
pub mod invocation;
pub mod output_file;
mod pending_file;
pub mod read;
mod row_writer;
pub mod terminal;

use std::io;
use std::process::ExitCode;

use anyhow::Result;

pub use crate::commands::run_command;

/// Runs a command on the requested number of threads, and reports its error.
pub fn run_main(common: &cli::CommonArgs, command: impl FnOnce() -> Result<()>) -> ExitCode {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(common.threads.map_or(0, usize::from));
    match pool.build_global().map_err(Into::into).and_then(|()| command()) {
        Err(error) if !is_broken_pipe(&error) => {
            terminal::print_message(format_args!("error: {}", errors::format_error(&error)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
