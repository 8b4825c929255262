//! What both forms of `top` show, ready to print.

use std::cmp::Reverse;

use jtally_profile::events::Unit;
use jtally_profile::report::{self, Measure, Profile, Series, Tally};
use jtally_profile::text::{inert, quantity};

pub struct MethodLine {
    pub name: String,
    /// Shares from 0 to 1: in the method itself, and with all that it calls.
    pub own: f64,
    pub total: f64,
}

pub struct ThreadLine {
    pub name: String,
    /// Of all threads, from 0 to 1.
    pub share: f64,
    pub rate: String,
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The process as a whole, in one line.
pub fn overview(profile: &Profile) -> String {
    let of_time = |time: f64| percent(time / profile.duration.max(1) as f64);
    let mut parts = vec![format!("last {:.1} s", profile.duration as f64 / 1e9)];
    if let Some(ledger) = profile.ledger.filter(|ledger| ledger.kernel > 0) {
        parts.push(format!("CPU {}", of_time(ledger.kernel as f64)));
        let attributed = ledger.entries().filter(|(account, time)| account.is_attributed && *time > 0);
        parts.extend(attributed.map(|(account, time)| format!("{} {}", account.key, of_time(time as f64))));
    }
    parts.push(format!("GC pauses {}", of_time(profile.gc_pauses.total as f64)));
    parts.join("   ")
}

/// The heading of [`ThreadLine::rate`].
pub fn rate_title(measure: Measure) -> &'static str {
    match measure.unit() {
        _ if measure == Measure::Cpu => "CPU",
        Unit::Nanoseconds => "TIME",
        Unit::Bytes => "BYTES",
    }
}

/// An amount of time is a share of the time that has passed: 100% is one thread, all the while.
pub fn rate(profile: &Profile, measure: Measure, weight: u64) -> String {
    let each_nanosecond = weight as f64 / profile.duration.max(1) as f64;
    match measure.unit() {
        Unit::Nanoseconds => percent(each_nanosecond),
        Unit::Bytes if measure.is_snapshot() => quantity(weight as f64, Unit::Bytes),
        Unit::Bytes => quantity(each_nanosecond * 1e9, Unit::Bytes) + "/s",
    }
}

pub fn threads(profile: &Profile, series: &Series) -> Vec<ThreadLine> {
    let line = |(name, tally): (String, Tally)| ThreadLine {
        name: inert(&name).into_owned(),
        share: share(tally, series),
        rate: rate(profile, series.measure, tally.weight),
    };
    report::top_threads(profile, series).into_iter().map(line).collect()
}

pub fn methods(profile: &Profile, series: &Series, by_total: bool) -> Vec<MethodLine> {
    let mut entries = report::top_methods(profile, series);
    if by_total {
        entries.sort_by_key(|entry| Reverse(entry.total.weight));
    } else {
        entries.retain(|entry| entry.own.weight > 0);
    }
    let lines = entries.into_iter().map(|entry| MethodLine {
        name: inert(&profile.methods[entry.method as usize].name).into_owned(),
        own: share(entry.own, series),
        total: share(entry.total, series),
    });
    lines.collect()
}

/// The part of `series` that the threads called [`ThreadLine::name`] have.
pub fn of_thread(profile: &Profile, series: &Series, name: &str) -> Series {
    let is_named: Vec<bool> = profile.threads.iter().map(|thread| inert(thread.name()) == name).collect();
    let mut part = Series { rows: Vec::new(), total: Tally::default(), ..*series };
    for row in series.rows.iter().filter(|row| is_named[profile.context_of(row).thread as usize]) {
        part.rows.push(*row);
        part.total += row.tally;
    }
    part
}

fn share(tally: Tally, series: &Series) -> f64 {
    tally.weight as f64 / series.total.weight.max(1) as f64
}
