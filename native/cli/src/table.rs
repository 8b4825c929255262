//! Reports as text: headings, tables and paragraphs that fit the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, style};
use jtally_profile::text::{inert, is_active};
use serde::Serialize;

const INDENT: &str = "  ";
const GAP: &str = "  ";
pub const BAR_WIDTH: usize = 10;
const MIN_NAME_WIDTH: usize = 24;

/// Nothing in a pipe, where lines stay whole for `grep`.
fn terminal_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// Figures, right-aligned, and then a name.
pub struct Table {
    /// The first is the head.
    rows: Vec<(Vec<String>, String)>,
}

impl Table {
    pub fn new(figures: &[&str], name: &str) -> Self {
        Self { rows: vec![(figures.iter().map(dim).collect(), name.into())] }
    }

    /// `name` may come from the application.
    pub fn row(&mut self, figures: impl Into<Vec<String>>, name: &str) {
        self.rows.push((figures.into(), inert(name).into()));
    }

    /// A table without rows writes nothing.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let [(head, _), _, ..] = &self.rows[..] else { return Ok(()) };
        let width_of = |column: usize| self.rows.iter().map(|(figures, _)| measure_text_width(&figures[column])).max();
        let widths: Vec<usize> = (0..head.len()).filter_map(width_of).collect();
        let used = INDENT.len() + widths.iter().map(|width| width + GAP.len()).sum::<usize>();
        let room = terminal_width().map_or(usize::MAX, |width| width.saturating_sub(used).max(MIN_NAME_WIDTH));
        writeln!(out)?;
        for (index, (figures, name)) in self.rows.iter().enumerate() {
            write!(out, "{INDENT}")?;
            for (figure, &width) in figures.iter().zip(&widths) {
                write!(out, "{}{GAP}", pad_str(figure, width, Alignment::Right, None))?;
            }
            let name = shorten(name, room);
            writeln!(out, "{}", if index == 0 { dim(name) } else { name })?;
        }
        Ok(())
    }
}

/// Keeps the end of a name, which says more than its package.
fn shorten(name: &str, room: usize) -> String {
    if measure_text_width(name) <= room {
        return name.into();
    }
    let tails = name.char_indices().rev().map(|(start, _)| &name[start..]);
    format!("…{}", tails.take_while(|tail| measure_text_width(tail) < room).last().unwrap_or_default())
}

pub fn heading(out: &mut impl Write, title: &str, facts: &[String]) -> io::Result<()> {
    writeln!(out, "\n{}  {}", style(title).bold().cyan(), inert(&facts.join(" · ")))
}

/// A point of a list, broken into lines between words.
pub fn bullet(out: &mut impl Write, text: &str) -> io::Result<()> {
    let room = terminal_width().unwrap_or(usize::MAX);
    write!(out, "{INDENT}{}", style("•").yellow())?;
    let mut column = INDENT.len() + 1;
    for word in inert(text).split(' ') {
        let width = 1 + measure_text_width(word);
        if column + width > room {
            write!(out, "\n{INDENT} ")?;
            column = INDENT.len() + 1;
        }
        write!(out, " {word}")?;
        column += width;
    }
    writeln!(out)
}

/// JSON that is safe in a terminal too: what JSON itself leaves raw, but a terminal obeys, is escaped.
pub fn json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    for character in serde_json::to_string_pretty(value)?.chars() {
        match character {
            '\u{7f}'.. if is_active(character) => write!(out, "\\u{:04x}", u32::from(character))?,
            _ => write!(out, "{character}")?,
        }
    }
    writeln!(out)
}

/// A share from 0 to 1, drawn.
pub fn bar(share: f64) -> String {
    style(format!("{:BAR_WIDTH$}", blocks(share))).cyan().to_string()
}

/// A [`bar`] without its colour.
pub fn blocks(share: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

pub fn dim(text: impl Display) -> String {
    style(text).dim().to_string()
}
