//! Number formatting.

/// Rounds to an integer, with commas.
pub fn format_integer(value: f64) -> String {
    indicatif::HumanCount(value.round() as u64).to_string()
}

pub fn format_count(value: f64, singular: &str, plural: &str) -> String {
    format!("{} {}", format_integer(value), if value == 1.0 { singular } else { plural })
}

/// Rounds to about three significant digits.
pub fn format_number(value: f64) -> String {
    match value {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => format_integer(value),
    }
}

/// Only 0 becomes "0%", and only 1 becomes "100%".
pub fn format_percentage(ratio: f64) -> String {
    match ratio {
        0.0 => "0%".into(),
        ..0.01 => "<1%".into(),
        0.995..1.0 => ">99%".into(),
        _ => format!("{:.0}%", 100.0 * ratio),
    }
}

pub fn format_seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{} ms", format_number(seconds * 1e3)),
        _ => format!("{} s", format_number(seconds)),
    }
}

pub fn format_bytes(byte_count: usize) -> String {
    match byte_count as f64 {
        ..1e3 => format!("{byte_count} B"),
        value @ ..1e6 => format!("{} kB", format_number(value / 1e3)),
        value => format!("{} MB", format_number(value / 1e6)),
    }
}
