//! The values of options, read from text.

use std::time::Duration;

const MAX_WORKERS: u64 = 1024;

pub(super) fn clean(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Reads a seed: an unsigned 64-bit number, in decimal or after `0x` in hex.
pub fn parse_seed(text: &str) -> Result<u64, String> {
    let digits = clean(text).replace('_', "").to_ascii_lowercase();
    let parsed = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    parsed.map_err(|why| format!("{why}; expected an unsigned 64-bit number, in decimal or 0x hex"))
}

pub(super) fn positive(text: &str) -> Result<u64, String> {
    parse_seed(text)
        .ok()
        .filter(|&number| number > 0)
        .ok_or_else(|| "expected a whole number, 1 or more".into())
}

pub(super) fn workers(text: &str) -> Result<usize, String> {
    let workers = positive(text)
        .ok()
        .filter(|&workers| workers <= MAX_WORKERS);
    workers
        .map(|workers| workers as usize)
        .ok_or_else(|| format!("expected a whole number from 1 to {MAX_WORKERS}"))
}

pub(super) fn flag(text: &str) -> Result<bool, String> {
    one_of(
        &[
            ("true", true),
            ("false", false),
            ("1", true),
            ("0", false),
            ("yes", true),
            ("no", false),
            ("on", true),
            ("off", false),
        ],
        text,
    )
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|why| format!("{why}; expected a duration such as 50ms or 2s"))
}

pub(super) fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = one_of(&[("MB", 20), ("MiB", 20), ("GB", 30), ("GiB", 30)], unit).ok();
    let bytes = positive(digits)
        .ok()
        .zip(shift)
        .and_then(|(count, shift)| count.checked_mul(1 << shift));
    bytes.ok_or_else(|| "expected a size such as 512MB or 4GB".into())
}

pub(crate) fn one_of<T: Copy>(choices: &[(&str, T)], text: &str) -> Result<T, String> {
    let found = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(clean(text)));
    found.map(|&(_, value)| value).ok_or_else(|| {
        format!(
            "expected one of {}",
            choices
                .iter()
                .map(|&(name, _)| name)
                .collect::<Vec<_>>()
                .join(", ")
        )
    })
}

pub(crate) fn name_of<T: PartialEq>(choices: &[(&'static str, T)], value: &T) -> &'static str {
    choices
        .iter()
        .find(|(_, known)| known == value)
        .map_or("", |&(name, _)| name)
}
