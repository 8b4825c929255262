//! Names and quantities as a person reads them.

use std::borrow::Cow;

use crate::events::Unit;

/// Makes a name from the application safe to print: whatever could move the cursor, begin an escape sequence, break
/// the line or reorder it is spelled out, as in `\n` or `\u{1b}`.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_active(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// Whether a terminal may obey the character instead of showing it.
pub fn is_active(character: char) -> bool {
    // After the controls: the marks of text direction, and the line and paragraph separators.
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// As much of the start of a text as fits in `len` bytes.
pub fn prefix(text: &str, len: usize) -> &str {
    let end = (0..=len.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// Nanoseconds or bytes to three digits, such as `12.3 ms` or `4.00 MiB`.
pub fn quantity(amount: f64, unit: Unit) -> String {
    const TIMES: &[(&str, f64)] = &[("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("min", 6e10), ("h", 3.6e12)];
    const KIB: f64 = 1024.0;
    const MIB: f64 = KIB * KIB;
    const SIZES: &[(&str, f64)] = &[("B", 1.0), ("KiB", KIB), ("MiB", MIB), ("GiB", MIB * KIB), ("TiB", MIB * MIB)];
    let scales = if unit == Unit::Bytes { SIZES } else { TIMES };
    let fitting = scales.iter().find(|(_, size)| (amount / size).abs() < 999.5);
    let &(suffix, size) = fitting.unwrap_or(&scales[scales.len() - 1]);
    let scaled = amount / size;
    let decimals = match scaled.abs() {
        _ if size == 1.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{scaled:.decimals$} {suffix}")
}

/// A time in nanoseconds, to three digits.
pub fn time(nanoseconds: u64) -> String {
    quantity(nanoseconds as f64, Unit::Nanoseconds)
}

/// A share from 0 to 1, such as `12.3%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_only_what_a_terminal_would_obey() {
        assert_eq!(inert("a\x1b[2J\n\u{9b}\u{202e}b"), r"a\u{1b}[2J\n\u{9b}\u{202e}b");
        assert_eq!(inert("\"wörker\" \\ 🎉"), "\"wörker\" \\ 🎉");
    }

    #[test]
    fn quantities_keep_three_digits() {
        assert_eq!(time(999), "999 ns");
        assert_eq!(time(999_600), "1.00 ms");
        assert_eq!(time(123_400_000_000), "123 s");
        assert_eq!(quantity(-12.34 * 1024.0, Unit::Bytes), "-12.3 KiB");
    }
}
