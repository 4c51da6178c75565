//! Tables, printed a line at a time.

use crate::protocol::Ask;

pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

/// Three significant digits, or all of a whole part that has more.
pub fn number(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

pub fn verdict(met: bool) -> &'static str {
    if met { "yes" } else { "**no**" }
}

pub fn ask(ask: Ask) -> String {
    match ask {
        Ask::Nearest(k) | Ask::Graph(k) => format!("k = {k}"),
        Ask::Within(radius) | Ask::Pairs(radius) => format!("radius {}", number(radius)),
    }
}

/// Blank if nothing was there to divide by.
pub fn ratio(value: f64) -> String {
    if value.is_finite() { number(value) + "×" } else { String::new() }
}
