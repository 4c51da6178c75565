//! Messages and progress, on standard error.

use std::fmt::Display;
use std::io::{Write, stderr};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Prints a message. Unlike `eprintln`, it does not panic on a closed pipe.
pub fn print_message(message: impl Display) {
    let _ = writeln!(stderr(), "{message}");
}

/// A bar that is drawn only on a terminal, and erased when it is dropped.
pub fn create_progress_bar(subject: &str, stage: &'static str, total: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix}: {msg:24} {wide_bar} {percent:>3}% {elapsed}");
    ProgressBar::new(total as u64)
        .with_style(style.expect("the template is valid"))
        .with_prefix(subject.to_owned())
        .with_message(stage)
        .with_finish(ProgressFinish::AndClear)
}

/// An indicator for work of unknown length. It is erased when it is dropped.
pub fn create_spinner(stage: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {spinner} {elapsed}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(stage);
    spinner.enable_steady_tick(std::time::Duration::from_millis(200));
    spinner.with_finish(ProgressFinish::AndClear)
}
