//! The kinds of value that settings take: how each is read, written and described.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::units;

const ON: [&str; 5] = ["on", "true", "yes", "enabled", "y"];
const OFF: [&str; 6] = ["off", "false", "no", "disabled", "n", "none"];

pub(super) fn is_on(text: &str) -> bool {
    ON.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn is_off(text: &str) -> bool {
    OFF.iter().any(|word| word.eq_ignore_ascii_case(text))
}

type Parse<T> = dyn Fn(&str) -> Result<T, String> + Send + Sync;

pub(super) struct Codec<T> {
    /// Completes "KEY takes ...".
    pub allowed: String,
    /// The keywords, for suggestions.
    pub words: Vec<&'static str>,
    pub parse: Box<Parse<T>>,
    pub show: Box<dyn Fn(&T) -> String + Send + Sync>,
}

impl<T: 'static> Codec<T> {
    pub fn new(
        allowed: impl Into<String>,
        parse: impl Fn(&str) -> Result<T, String> + Send + Sync + 'static,
        show: impl Fn(&T) -> String + Send + Sync + 'static,
    ) -> Self {
        Self { allowed: allowed.into(), words: Vec::new(), parse: Box::new(parse), show: Box::new(show) }
    }

    /// Also takes `word`, or any way to say off, for no value.
    pub fn or(self, word: &'static str) -> Codec<Option<T>> {
        let Self { allowed, words, parse, show } = self;
        let codec = Codec::new(
            format!("{allowed}, or {word}"),
            move |text| if is_off(text) || text.eq_ignore_ascii_case(word) { Ok(None) } else { parse(text).map(Some) },
            move |value| value.as_ref().map_or_else(|| word.to_owned(), &show),
        );
        Codec { words: [words, vec![word]].concat(), ..codec }
    }
}

impl Codec<u64> {
    /// Also takes `on` for `usual`.
    pub fn or_on(self, usual: u64) -> Self {
        let Self { allowed, parse, show, .. } = self;
        let allowed = format!("{allowed}, on ({})", show(&usual));
        let codec = Self::new(allowed, move |text| if is_on(text) { Ok(usual) } else { parse(text) }, show);
        Self { words: vec!["on"], ..codec }
    }

    pub fn into<T: 'static>(self, to: fn(u64) -> T, from: fn(&T) -> u64) -> Codec<T> {
        let Self { allowed, parse, show, .. } = self;
        Codec::new(allowed, move |text| parse(text).map(to), move |value| show(&from(value)))
    }
}

/// One of some words. Where `on` or `off` is among them, so are their synonyms.
pub(super) fn choice<T: Copy + PartialEq + Sync>(choices: &'static [(&'static str, T)]) -> Codec<T> {
    let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
    let (last, others) = words.split_last().expect("a choice has words");
    let parse = |text: &str| {
        let text = match text {
            _ if is_on(text) || text == "1" => "on",
            _ if is_off(text) || text == "0" => "off",
            _ => text,
        };
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        found.map(|&(_, value)| value).ok_or_else(|| "unknown value".to_owned())
    };
    let show = |value: &T| choices.iter().find(|choice| choice.1 == *value).map_or("on", |choice| choice.0).to_owned();
    let codec = Codec::new(format!("{} or {last}", others.join(", ")), parse, show);
    Codec { words, ..codec }
}

pub(super) fn switch() -> Codec<bool> {
    choice(&[("on", true), ("off", false)])
}

fn within(
    what: &str,
    range: RangeInclusive<u64>,
    parse: fn(&str) -> Result<u64, String>,
    show: fn(u64) -> String,
) -> Codec<u64> {
    let allowed = match *range.end() {
        u64::MAX => format!("{what} of {} or more", show(*range.start())),
        end => format!("{what} from {} to {}", show(*range.start()), show(end)),
    };
    let parse = move |text: &str| match parse(text)? {
        value if value < *range.start() => Err("too small".to_owned()),
        value if value > *range.end() => Err("too large".to_owned()),
        value => Ok(value),
    };
    Codec::new(allowed, parse, move |&value| show(value))
}

pub(super) fn nanoseconds(range: RangeInclusive<u64>) -> Codec<u64> {
    within("a duration", range, units::parse_nanoseconds, units::format_nanoseconds)
}

pub(super) fn duration(range: RangeInclusive<u64>) -> Codec<Duration> {
    nanoseconds(range).into(Duration::from_nanos, |duration| duration.as_nanos() as u64)
}

pub(super) fn size(range: RangeInclusive<u64>) -> Codec<u64> {
    within("a size", range, units::parse_size, units::format_size)
}

pub(super) fn count(range: RangeInclusive<u64>) -> Codec<usize> {
    let parse = |text: &str| text.parse().map_err(|_| "not a whole number".to_owned());
    within("a number", range, parse, |count| count.to_string()).into(|count| count as usize, |&count| count as u64)
}

pub(super) fn share() -> Codec<f64> {
    Codec::new("a percentage such as 0.5%", units::parse_share, |&share| units::format_share(share))
}

pub(super) fn rate() -> Codec<f64> {
    Codec::new("a rate such as 150/s", units::parse_rate, |rate| format!("{rate}/s"))
}
