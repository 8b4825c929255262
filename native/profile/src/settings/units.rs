//! Durations, sizes, shares and rates, as people write them.

use std::time::Duration;

/// A unit's size and its names, of which the first is the one written. Smallest first.
type Units = [(u64, &'static [&'static str])];

const SECOND: u64 = 1_000_000_000;

const TIME: &Units = &[
    (1, &["ns", "nanos", "nanosecond", "nanoseconds"]),
    (1_000, &["us", "µs", "μs", "usec", "micros", "microsecond", "microseconds"]),
    (1_000_000, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (60 * SECOND, &["m", "min", "mins", "minute", "minutes"]),
    (3_600 * SECOND, &["h", "hr", "hrs", "hour", "hours"]),
    (86_400 * SECOND, &["d", "day", "days"]),
];

const SIZE: &Units = &[
    (1, &["", "b", "byte", "bytes"]),
    (1 << 10, &["k", "kb", "ki", "kib"]),
    (1 << 20, &["m", "mb", "mi", "mib"]),
    (1 << 30, &["g", "gb", "gi", "gib"]),
];

const MILLION: u64 = 1_000_000;

/// Splits `1.5 s` into `1.5` and `s`, and gives what follows them.
fn term(text: &str) -> (&str, &str, &str) {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (number, rest) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
    let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
    (number, unit.trim(), rest)
}

/// `number` times `unit`, in whole numbers so that `0.1s` is exact.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(unit.into())? / divisor).try_into().ok()
}

fn unit_named(units: &Units, name: &str) -> Option<u64> {
    units.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name))).map(|&(size, _)| size)
}

/// In the largest unit that leaves no fraction.
fn format(units: &Units, amount: u64) -> String {
    let (size, names) =
        units.iter().rfind(|(size, _)| amount >= *size && amount.is_multiple_of(*size)).unwrap_or(&units[0]);
    format!("{}{}", amount / size, names[0])
}

/// Reads `10ms`, `1.5 s` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    parse_nanoseconds(text).map(Duration::from_nanos)
}

pub(super) fn parse_nanoseconds(text: &str) -> Result<u64, String> {
    const INVALID: &str = "not a duration";
    let mut rest = text.trim();
    if rest == "0" {
        return Ok(0);
    }
    let mut total: u64 = 0;
    loop {
        let (number, unit, after) = term(rest);
        if number.is_empty() {
            return Err(INVALID.into());
        }
        let unit = unit_named(TIME, unit).ok_or("a duration needs one of the units ns, us, ms, s, m, h and d")?;
        total = scale(number, unit).and_then(|part| total.checked_add(part)).ok_or(INVALID)?;
        if after.is_empty() {
            return Ok(total);
        }
        rest = after;
    }
}

pub fn format_duration(duration: Duration) -> String {
    format_nanoseconds(duration.as_nanos().try_into().unwrap_or(u64::MAX))
}

pub(super) fn format_nanoseconds(nanoseconds: u64) -> String {
    if nanoseconds == 0 { "0s".into() } else { format(TIME, nanoseconds) }
}

/// Reads `4096`, `512k` or `1.5 GB`. A `k` is 1,024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit, rest) = term(text.trim());
    let size = unit_named(SIZE, unit).filter(|_| rest.is_empty()).and_then(|unit| scale(number, unit));
    size.ok_or_else(|| "not a number of bytes, with or without k, m or g".into())
}

pub fn format_size(bytes: u64) -> String {
    format(SIZE, bytes)
}

/// Reads `0.5%` as 0.005. The sign is required, since `0.5` could mean either.
pub(super) fn parse_share(text: &str) -> Result<f64, String> {
    let (number, "%", "") = term(text.trim()) else { return Err("not a percentage".into()) };
    match scale(number, MILLION / 100) {
        Some(millionths @ 1..MILLION) => Ok(millionths as f64 / MILLION as f64),
        _ => Err("a share must be above 0% and below 100%".into()),
    }
}

pub(super) fn format_share(share: f64) -> String {
    format!("{}%", (share * MILLION as f64).round() / (MILLION / 100) as f64)
}

/// Reads `150/s`, `600/m`, `5/10s` or `150`, as a number a second.
pub(super) fn parse_rate(text: &str) -> Result<f64, String> {
    let (count, per) = text.split_once('/').unwrap_or((text, "s"));
    let per = unit_named(TIME, per.trim()).or_else(|| parse_nanoseconds(per).ok());
    let (Ok(count), Some(per)) = (count.trim().parse::<f64>(), per) else { return Err("not a rate".into()) };
    let rate = count * (SECOND as f64 / per as f64);
    if (1e-5..=1e9).contains(&rate) { Ok(rate) } else { Err("a rate must be from 1/d to 1/ns".into()) }
}
