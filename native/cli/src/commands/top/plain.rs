//! `top` for a pipe or a log: one report for each window.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use jtally_profile::report::Profile;

use super::feed::Feed;
use super::figures::{self, percent};
use crate::jvm::Jvm;
use crate::terminal;
use crate::visit::Visit;

const METHODS: usize = 15;
const THREADS: usize = 8;

pub fn show(visit: &Visit, feed: &mut Feed) -> Result<()> {
    let mut shown_until = None;
    // The latest window, while it is too new for a report of its own.
    let mut pending = None;
    while visit.goes_on(Duration::from_millis(100)) {
        pending = feed.poll()?.or(pending);
        let is_due = |profile: &mut Profile| shown_until.unwrap_or(profile.start) + feed.span() <= profile.end;
        if let Some(profile) = pending.take_if(is_due) {
            terminal::print(|out| write(out, visit.jvm(), &profile))?;
            shown_until = Some(profile.end);
        }
    }
    visit.end()?;
    let last = feed.poll()?.or(pending);
    match last.filter(|profile| shown_until.is_none_or(|until| until + feed.span() / 2 <= profile.end)) {
        Some(profile) => terminal::print(|out| write(out, visit.jvm(), &profile)),
        None => Ok(()),
    }
}

fn write(out: &mut impl Write, jvm: &Jvm, profile: &Profile) -> io::Result<()> {
    writeln!(out, "{jvm}   {}", figures::overview(profile))?;
    if profile.series.is_empty() {
        writeln!(out, "\nNo samples.")?;
    }
    for series in &profile.series {
        writeln!(out, "\n{:>7} {:>7}  METHOD ({})", "SELF", "TOTAL", series.measure.key())?;
        for line in figures::methods(profile, series, false).iter().take(METHODS) {
            writeln!(out, "{:>7} {:>7}  {}", percent(line.own), percent(line.total), line.name)?;
        }
        writeln!(out, "\n{:>15}  THREAD", figures::rate_title(series.measure))?;
        for line in figures::threads(profile, series).iter().take(THREADS) {
            writeln!(out, "{:>15}  {}", line.rate, line.name)?;
        }
    }
    writeln!(out)
}
