//! Collapsed stacks: `root;…;leaf count`, one stack a line.

use std::io::{self, Write};

use super::load::{Interner, intern_text};
use super::{Profile, Series};
use crate::text::inert;

const BUFFER_SIZE: usize = 256 << 10;

/// A count is a number of [`Series::period`]s, which is the number of samples unless the period changed; for the other
/// events it is bytes or nanoseconds. If the profile tells threads apart, they are the roots.
pub fn write(profile: &Profile, series: &Series, mut out: impl Write) -> io::Result<()> {
    let frames: Vec<Box<str>> = (profile.frames.iter())
        .map(|frame| match &profile.methods[frame.method as usize].name {
            name if frame.line == 0 => element(name),
            name => element(&format!("{name}:{}", frame.line)),
        })
        .collect();
    let subjects: Vec<Box<str>> = profile.subjects.iter().map(|subject| element(subject)).collect();
    let mut roots = Interner::default();
    let thread_roots: Vec<u32> = (profile.threads.iter())
        .map(|thread| match thread.name() {
            "" => intern_text(&mut roots, ""),
            name => intern_text(&mut roots, &element(&format!("[{name}]"))),
        })
        .collect();
    let mut lines: Vec<_> = (series.rows.iter())
        .map(|row| {
            let context = profile.context_of(row);
            ((thread_roots[context.thread as usize], row.stack, context.subject), row.tally.weight)
        })
        .collect();
    lines.sort_unstable_by_key(|&(key, _)| key);

    let mut buffer = String::with_capacity(2 * BUFFER_SIZE);
    for same in lines.chunk_by(|a, b| a.0 == b.0) {
        let (root, stack, subject) = same[0].0;
        buffer.push_str(&roots[root as usize]);
        for &frame in profile.stacks.get(stack) {
            buffer.push_str(&frames[frame as usize]);
            if buffer.len() > BUFFER_SIZE {
                // The last separator stays, since it may turn out to end the line.
                out.write_all(&buffer.as_bytes()[..buffer.len() - 1])?;
                buffer.replace_range(.., ";");
            }
        }
        buffer.push_str(subject.map_or("", |subject| &subjects[subject as usize]));
        buffer.pop();
        let weight = same.iter().fold(0u64, |sum, &(_, weight)| sum.saturating_add(weight));
        buffer.extend([" ", &(weight / series.period.unwrap_or(1)).to_string(), "\n"]);
    }
    out.write_all(buffer.as_bytes())
}

/// A name and the separator after it. The format has no escapes, so what would be misread is replaced.
fn element(name: &str) -> Box<str> {
    let name = inert(name).replace(';', ":");
    // flamegraph.pl would take a number after a space for a second count.
    let is_number = |word: &str| word.chars().all(|digit| digit.is_ascii_digit() || digit == '.');
    match name.rsplit_once(' ') {
        Some((head, tail)) if is_number(tail) => format!("{head}_{tail};").into(),
        _ => format!("{name};").into(),
    }
}
