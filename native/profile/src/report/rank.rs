//! A series added up by method, by thread and so on, the heaviest first.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;

use super::{Context, Profile, Series, Stacks, Tally};
use crate::stack::FrameKind;

/// Code that an application calls, but that its engineers do not change.
pub(super) const PLATFORM: [&str; 8] = ["java.", "javax.", "jdk.", "sun.", "kotlin.", "scala.", "jtally.Labels", "["];

#[derive(Clone, Copy, Debug, Default)]
pub struct MethodEntry {
    pub method: u32,
    /// As the leaf.
    pub own: Tally,
    /// Anywhere in the stack; a recursive method counts once.
    pub total: Tally,
}

/// Every method of a series, by its own weight.
pub fn top_methods(profile: &Profile, series: &Series) -> Vec<MethodEntry> {
    let method_of = |frame: u32| profile.frames[frame as usize].method;
    let mut entries = by_method(&profile.stacks, by_stack(profile, series), profile.methods.len(), method_of);
    entries.retain(|entry| entry.total.samples > 0);
    entries.sort_by_key(|entry| Reverse((entry.own.weight, entry.total.weight)));
    entries
}

/// By name: the threads of a pool that share one are one entry.
pub fn top_threads(profile: &Profile, series: &Series) -> Vec<(String, Tally)> {
    let threads = top_by_context(profile, series, |context| [profile.threads[context.thread as usize].name()]);
    threads.into_iter().map(|(name, tally)| (name.to_owned(), tally)).collect()
}

/// By method and line of the innermost frame of the application's own code, or else of the innermost Java frame.
pub(super) fn top_sites(profile: &Profile, series: &Series) -> Vec<(Option<(u32, u32)>, Tally)> {
    let is_platform = |name: &str| PLATFORM.iter().any(|prefix| name.starts_with(prefix));
    let is_own: Vec<bool> = profile.methods.iter().map(|method| !is_platform(&method.name)).collect();
    ranked(by_stack(profile, series).map(|(stack, tally)| {
        let inward = || profile.frames_of(stack).rev().filter(|frame| frame.kind != FrameKind::Native);
        let site = inward().find(|frame| is_own[frame.method as usize]).or_else(|| inward().next());
        (site.map(|site| (site.method, site.line)), tally)
    }))
}

/// By whatever `keys` finds in each sample's context.
pub(super) fn top_by_context<K: Hash + Ord, I: IntoIterator<Item = K>>(
    profile: &Profile,
    series: &Series,
    keys: impl Fn(&Context) -> I,
) -> Vec<(K, Tally)> {
    let mut tallies = vec![Tally::default(); profile.contexts.len()];
    series.rows.iter().for_each(|row| tallies[row.context as usize] += row.tally);
    let used = profile.contexts.iter().zip(tallies).filter(|(_, tally)| tally.samples > 0);
    ranked(used.flat_map(|(context, tally)| keys(context).into_iter().map(move |key| (key, tally))))
}

/// The stacks that have samples.
pub(super) fn by_stack(profile: &Profile, series: &Series) -> impl Iterator<Item = (u32, Tally)> + use<> {
    let mut tallies = vec![Tally::default(); profile.stacks.len()];
    series.rows.iter().for_each(|row| tallies[row.stack as usize] += row.tally);
    (0..).zip(tallies).filter(|(_, tally)| tally.samples > 0)
}

/// An entry for each of `count` methods, in their order.
pub(super) fn by_method(
    stacks: &Stacks,
    tallies: impl Iterator<Item = (u32, Tally)>,
    count: usize,
    method_of: impl Fn(u32) -> u32,
) -> Vec<MethodEntry> {
    let mut entries: Vec<_> = (0..count as u32).map(|method| MethodEntry { method, ..Default::default() }).collect();
    let mut last_seen_in = vec![u32::MAX; count];
    for (stack, tally) in tallies {
        let frames = stacks.get(stack);
        for method in frames.iter().map(|&frame| method_of(frame) as usize) {
            if std::mem::replace(&mut last_seen_in[method], stack) != stack {
                entries[method].total += tally;
            }
        }
        if let Some(&leaf) = frames.last() {
            entries[method_of(leaf) as usize].own += tally;
        }
    }
    entries
}

/// Sums by key. Ties are broken by the key, so that a report is the same each time.
fn ranked<K: Hash + Ord>(tallies: impl Iterator<Item = (K, Tally)>) -> Vec<(K, Tally)> {
    let mut sums = HashMap::<K, Tally>::default();
    tallies.for_each(|(key, tally)| *sums.entry(key).or_default() += tally);
    let mut ranked: Vec<_> = sums.into_iter().collect();
    ranked.sort_by(|(a_key, a), (b_key, b)| b.weight.cmp(&a.weight).then_with(|| a_key.cmp(b_key)));
    ranked
}
