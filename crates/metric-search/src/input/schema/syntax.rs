//! The text forms of numbers, hashes, vectors and lists.

/// Shorter strings of digits are as likely to be words or codes as hashes.
const MIN_HASH_DIGITS: usize = 8;

/// Parses a number with a decimal point or a decimal comma.
pub fn parse_number(text: &str) -> Option<f64> {
    text.parse().or_else(|_| text.replace(',', ".").replace('−', "-").parse()).ok()
}

/// Whether `text` was meant as a number, even if it is not a plain one, such as `1,234.5` or `12%`.
/// A column of those must cause an error, not become a label.
pub(super) fn is_number_like(text: &str) -> bool {
    const FORMATTING: &str = " \u{a0}\u{202f}.,'’()%$€£";
    let is_formatted_number = || {
        let mut characters = text.trim_matches(['+', '-', '−']).chars();
        characters.all(|character| character.is_numeric() || FORMATTING.contains(character))
    };
    text.contains(char::is_numeric) && (parse_number(text).is_some() || is_formatted_number())
}

/// Whether `text` stands for a missing value in a column of numbers or hashes.
pub(in crate::input) fn is_null_marker(text: &str) -> bool {
    const MARKERS: [&str; 12] =
        ["", "-", "?", "na", "<na>", "n/a", "#n/a", "nan", "inf", "-inf", "null", "none"];
    MARKERS.iter().any(|marker| text.eq_ignore_ascii_case(marker))
}

/// The digits of a hexadecimal number, without any prefix, or `None` for other text.
pub fn parse_hex_digits(text: &str) -> Option<&str> {
    let digits = ["0x", "0X", "\\x"].iter().find_map(|prefix| text.strip_prefix(prefix));
    let digits = digits.unwrap_or(text);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(digits)
}

/// A hash must have a decimal digit, or a DNA sequence of only A and C would qualify.
pub(super) fn is_hex_hash(text: &str) -> bool {
    parse_hex_digits(text).is_some_and(|digits| digits.len() >= MIN_HASH_DIGITS)
        && text.contains(char::is_numeric)
}

pub(super) fn is_binary_hash(text: &str) -> bool {
    text.len() >= MIN_HASH_DIGITS && text.bytes().all(|byte| matches!(byte, b'0' | b'1'))
}

/// Whether an integer fits in 64 bits, and is too large to be a plausible measurement.
pub(super) fn is_wide_integer(integer: i128) -> bool {
    (1 << 54..1 << 64).contains(&integer.unsigned_abs())
}

/// The elements of a vector such as `[0.1, 0.5]` or `0.1 0.5`.
pub(in crate::input) fn split_vector(text: &str) -> impl Iterator<Item = &str> {
    let content = text.trim_start_matches(['[', '(', '{']).trim_end_matches([']', ')', '}']);
    let separator = if content.contains(',') { ',' } else { ' ' };
    let elements = content.split(separator).map(str::trim);
    elements.filter(move |element| separator == ',' || !element.is_empty())
}

pub(super) fn is_vector(text: &str) -> bool {
    text.starts_with(['[', '(', '{'])
        && text.ends_with([']', ')', '}'])
        && (text.starts_with('[') || text.contains(','))
        && split_vector(text).next().is_some_and(|first| first.parse::<f64>().is_ok())
}

/// Parses a list of strings as JSON writes it, or as Python does if it needs no escapes.
pub(in crate::input) fn parse_string_list(text: &str) -> Option<Vec<String>> {
    if !text.starts_with('[') {
        return None;
    }
    if text.contains('"') {
        return serde_json::from_str(text).ok();
    }
    serde_json::from_str(&text.replace('\'', "\"")).ok()
}
