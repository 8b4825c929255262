//! Text to `key=value` items and back.

use std::fmt;

use super::{SettingsError, suggest, table};

const QUOTES: [char; 2] = ['"', '\''];
const MAX_TEXT: usize = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Item {
    pub key: String,
    /// `None` for a bare key.
    pub value: Option<String>,
}

impl Item {
    pub fn new(key: &str, value: impl Into<String>) -> Self {
        Self { key: key.to_owned(), value: Some(value.into()) }
    }

    pub fn value(&self) -> &str {
        self.value.as_deref().unwrap_or("on")
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            None => f.write_str(&self.key),
            Some(value) if value.contains(',') || value.starts_with(QUOTES) || trim(value) != value => {
                write!(f, "{}=\"{}\"", self.key, value.replace('"', "\"\""))
            }
            Some(value) => write!(f, "{}={value}", self.key),
        }
    }
}

/// Text that was read from a file can begin with a byte-order mark.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

pub(super) fn split(text: &str) -> Result<Vec<Item>, SettingsError> {
    if text.len() > MAX_TEXT {
        return Err(SettingsError(format!("the settings are longer than {MAX_TEXT} bytes")));
    }
    let mut items = Vec::new();
    let mut rest = trim(text);
    while !rest.is_empty() {
        let bad_quotes = |problem| suggest::error(rest, problem, None);
        let after = if rest.starts_with(QUOTES) {
            // Where no shell runs, as in a Dockerfile, quotes around whole items reach us.
            let (inner, after) = value(rest).map_err(bad_quotes)?;
            items.extend(split(&inner)?);
            after
        } else {
            let (key, after) = rest.split_at(rest.find(['=', ',']).unwrap_or(rest.len()));
            let key = trim(key);
            if let Some(after) = after.strip_prefix('=') {
                let (value, after) = value(trim(after)).map_err(bad_quotes)?;
                items.push(Item::new(key, value));
                after
            } else {
                items.extend((!key.is_empty()).then(|| Item { key: key.to_owned(), value: None }));
                after
            }
        };
        rest = trim(after.strip_prefix(',').unwrap_or(after));
    }
    Ok(items)
}

/// Takes one value off the front of `text`. Inside quotes, a doubled quote stands for one.
fn value(text: &str) -> Result<(String, &str), &'static str> {
    let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) else {
        let (value, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
        return Ok((trim(value).to_owned(), rest));
    };
    let mut value = String::new();
    let mut rest = &text[1..];
    loop {
        let (part, after) = rest.split_once(quote).ok_or("the closing quote is missing")?;
        value.push_str(part);
        match after.strip_prefix(quote) {
            Some(after) => {
                value.push(quote);
                rest = after;
            }
            None if trim(after).is_empty() || trim(after).starts_with(',') => return Ok((value, trim(after))),
            None => return Err("a comma must follow the closing quote"),
        }
    }
}

/// One item, quoted if need be.
pub fn item(key: &str, value: &str) -> String {
    Item::new(key, value).to_string()
}

/// Makes one text of a command line's arguments, each of which is one item or several with commas between them.
pub fn join(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let texts: Vec<String> = arguments.into_iter().map(|argument| requote(argument.as_ref())).collect();
    texts.join(",")
}

/// The shell has taken the quotes off `label.team="a,b"`. They come back unless a setting follows the comma.
fn requote(argument: &str) -> String {
    let Some((key, value)) = argument.split_once('=') else { return argument.to_owned() };
    let is_setting = |part: &str| {
        let key = trim(part.split('=').next().unwrap_or(part));
        key.is_empty() || table::find(key).is_some()
    };
    let is_text = table::find(trim(key)).is_some_and(|row| row.is_text);
    if is_text && !value.starts_with(QUOTES) && !value.split(',').skip(1).any(is_setting) {
        Item::new(key, trim(value)).to_string()
    } else {
        argument.to_owned()
    }
}
