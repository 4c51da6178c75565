//! Errors, with their remedies spelled as command-line options.

use std::collections::TryReserveError;

use metric_core::Error;
use metric_search::input::{InputError, Setting};

/// The options that the input layer's messages name in backticks, which are also flags.
const OPTION_NAMES: [&str; 7] =
    ["columns", "fold", "keep", "radius", "similarity", "tokens", "tolerance"];
const OUT_OF_MEMORY: &str = "the items do not fit in memory; read the first ones with --limit";

/// The message of an error and of its context.
pub fn format_error(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        if let Some(error) = cause.downcast_ref() {
            messages.push(format_input_error(error));
            break;
        }
        messages.push(
            if cause.is::<TryReserveError>()
                || matches!(cause.downcast_ref(), Some(Error::OutOfMemory(_)))
            {
                OUT_OF_MEMORY.into()
            } else {
                cause.to_string()
            },
        );
    }
    messages.join(": ")
}

fn format_input_error(error: &InputError) -> String {
    match error {
        InputError::OutOfMemory(_) | InputError::Index(Error::OutOfMemory(_)) => {
            OUT_OF_MEMORY.into()
        }
        InputError::Index(Error::Unsupported { index, reason }) => format!("{index}: {reason}"),
        InputError::Index(Error::TooLarge { job, unit, needed, limit, .. }) => format!(
            "{job} needs {needed} {unit}, over the limit of {limit}; try another --index, or --limit"
        ),
        _ => {
            let mut message = error.describe(format_settings);
            for name in OPTION_NAMES {
                message = message.replace(&format!("`{name}`"), &format!("--{name}"));
            }
            message
        }
    }
}

pub(crate) fn format_settings(settings: &[Setting]) -> String {
    let format_setting = |setting: &Setting| match setting {
        Setting::Columns(columns) => format!("--columns {}", format_ranges(columns)),
        Setting::QueryColumns(columns) => format!("--query-columns {}", format_ranges(columns)),
        Setting::Metric(name) => format!("--metric {name}"),
        Setting::ItemType(item_type) => format!("--as {}", item_type.name().unwrap_or_default()),
        Setting::SkipInvalid => "--skip-bad".into(),
    };
    settings.iter().map(format_setting).collect::<Vec<_>>().join(" ")
}

/// Columns as `--columns` takes them, such as `1,3-5`.
fn format_ranges(columns: &[(usize, String)]) -> String {
    let format_run = |run: &[(usize, String)]| match run {
        [(first, _), .., (last, _)] => format!("{}-{}", first + 1, last + 1),
        _ => (run[0].0 + 1).to_string(),
    };
    columns.chunk_by(|a, b| a.0 + 1 == b.0).map(format_run).collect::<Vec<_>>().join(",")
}

/// The error for a file with several interpretations. Each choice is some options and their effect.
pub(crate) fn create_ambiguity_error(
    cause: &str,
    choices: &[(impl ToString, impl ToString)],
) -> anyhow::Error {
    let choices: Vec<(String, String)> =
        choices.iter().map(|(options, effect)| (options.to_string(), effect.to_string())).collect();
    anyhow::anyhow!(InputError::format_choices(cause, &choices))
}
