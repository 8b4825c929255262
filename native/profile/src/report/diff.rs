//! What changed between two profiles.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_2;
use std::str::FromStr;

use super::filter::choose;
use super::load::{Interner, intern_text};
use super::names::stable_name;
use super::rank::{by_method, by_stack};
use super::{Measure, MethodEntry, Profile, Stacks, Tally};

const FALSE_ALARMS: f64 = 0.01;

/// What is held equal between the two profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Their length: for a service under the same load.
    #[default]
    Time,
    /// Their total weight, so that only shares are compared: for a service under different loads.
    Share,
    /// Nothing: for a job that does the same work both times.
    Total,
}

impl Basis {
    pub fn key(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Share => "share",
            Self::Total => "total",
        }
    }
}

impl FromStr for Basis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        choose(text, &[Self::Time, Self::Share, Self::Total], Self::key)
    }
}

/// Something in both profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair<T> {
    pub before: T,
    pub after: T,
}

impl<T> Pair<T> {
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Pair<U> {
        Pair { before: convert(self.before), after: convert(self.after) }
    }
}

/// How one weight moved. `before` is already multiplied by [`Diff::scale`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shift {
    pub before: f64,
    pub after: f64,
    /// The greatest difference that sampling noise explains, given how many methods were compared.
    pub noise: f64,
}

impl Shift {
    pub fn delta(&self) -> f64 {
        self.after - self.before
    }

    pub fn is_real(&self) -> bool {
        self.delta().abs() > self.noise
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    /// An index into [`Diff::names`].
    pub name: u32,
    /// As the leaf.
    pub own: Shift,
    /// Anywhere in the stack.
    pub total: Shift,
}

/// One measure, compared.
#[derive(Clone, Debug)]
pub struct Diff {
    pub measure: Measure,
    pub durations: Pair<u64>,
    /// The factor that makes weights from before comparable with those after.
    pub scale: f64,
    /// [`Shift::noise`] in standard deviations.
    pub sigmas: f64,
    /// Methods, without the parts of their names that differ from run to run.
    pub names: Vec<String>,
    /// Of indexes into `names`.
    pub stacks: Stacks,
    /// For each stack, not yet scaled.
    pub tallies: Vec<Pair<Tally>>,
    pub total: Shift,
    /// The greatest change of own weight first.
    pub changes: Vec<Change>,
}

impl Diff {
    /// Whether a shift is real, and a growth by more than `threshold` times the total before.
    pub fn is_regression(&self, shift: &Shift, threshold: f64) -> bool {
        shift.is_real() && shift.delta() > threshold * self.total.before
    }

    fn new(profiles: Pair<&Profile>, measure: Measure, basis: Basis) -> Option<Self> {
        let durations =
            Pair { before: *profiles.before.durations.get(&measure)?, after: *profiles.after.durations.get(&measure)? };
        let totals = profiles.map(|profile| profile.series(measure).map(|series| series.total).unwrap_or_default());
        let ratio = match basis {
            Basis::Time if !measure.is_snapshot() => durations,
            Basis::Share => totals.map(|total| total.weight),
            Basis::Time | Basis::Total => Pair { before: 1, after: 1 },
        };
        let scale = if ratio.before == 0 || ratio.after == 0 { 1.0 } else { ratio.after as f64 / ratio.before as f64 };
        let (mut names, mut stacks, mut tallies) = (Interner::default(), Stacks::default(), Vec::new());
        let mut add = |profile: &Profile, side: fn(&mut Pair<Tally>) -> &mut Tally| {
            for_each_stable_stack(profile, measure, &mut names, |frames, tally| {
                let stack = stacks.intern(frames) as usize;
                tallies.resize(stacks.len(), Pair::default());
                *side(&mut tallies[stack]) += tally;
            });
        };
        add(profiles.before, |pair| &mut pair.before);
        add(profiles.after, |pair| &mut pair.after);
        let names = names.into_iter().map(String::from).collect();
        let (total, changes) = Default::default();
        let mut diff = Self { measure, durations, scale, sigmas: 0.0, names, stacks, tallies, total, changes };
        diff.judge(totals);
        (!diff.stacks.is_empty()).then_some(diff)
    }

    fn judge(&mut self, totals: Pair<Tally>) {
        let methods = |side: fn(&Pair<Tally>) -> Tally| {
            by_method(&self.stacks, (0..).zip(self.tallies.iter().map(side)), self.names.len(), |name| name)
        };
        let pairs = methods(|pair| pair.before).into_iter().zip(methods(|pair| pair.after));
        let pairs: Vec<_> = pairs.filter(|(before, after)| before.total.samples | after.total.samples != 0).collect();
        self.sigmas = sigmas(2 * pairs.len() + 1);
        self.total = self.shift(totals.before, totals.after, totals);
        let change = |(before, after): &(MethodEntry, MethodEntry)| Change {
            name: before.method,
            own: self.shift(before.own, after.own, totals),
            total: self.shift(before.total, after.total, totals),
        };
        self.changes = pairs.iter().map(change).collect();
        let size = |change: &Change| (change.own.delta().abs(), change.total.delta().abs());
        self.changes.sort_by(|a, b| size(b).partial_cmp(&size(a)).unwrap_or(Ordering::Equal));
    }

    fn shift(&self, before: Tally, after: Tally, totals: Pair<Tally>) -> Shift {
        // What one sample weighs on each side. A side without samples of its own goes by the whole profile.
        let grain = |tallies: [Tally; 2]| {
            tallies.iter().find(|tally| tally.weight > 0).map(|tally| tally.variance / tally.weight as f64)
        };
        let grains = grain([before, totals.before]).map(|grain| grain * self.scale).zip(grain([after, totals.after]));
        let seen = before.variance * self.scale.powi(2) + after.variance;
        let (before, after) = (before.weight as f64 * self.scale, after.weight as f64);
        // The variance that the samples show is too small where a coarse side happened to get none; so also take
        // that which the difference would have if nothing had changed.
        let expected = grains.map_or(0.0, |(before_grain, after_grain)| before * after_grain + after * before_grain);
        Shift { before, after, noise: self.sigmas * seen.max(expected).sqrt() }
    }
}

/// Compares each measure that was recorded in both profiles and has samples in either.
pub fn compare(profiles: Pair<&Profile>, basis: Basis) -> Vec<Diff> {
    Measure::ALL.into_iter().filter_map(|measure| Diff::new(profiles, measure, basis)).collect()
}

/// Visits a measure's rows, with stacks of stable names.
fn for_each_stable_stack(
    profile: &Profile,
    measure: Measure,
    names: &mut Interner<Box<str>>,
    mut visit: impl FnMut(&[u32], Tally),
) {
    let Some(series) = profile.series(measure) else { return };
    let ids: Vec<u32> = profile.methods.iter().map(|method| intern_text(names, &stable_name(&method.name))).collect();
    let mut frames = Vec::new();
    for (stack, tally) in by_stack(profile, series) {
        frames.clear();
        frames.extend(profile.frames_of(stack).map(|frame| ids[frame.method as usize]));
        visit(&frames, tally);
    }
}

/// How many standard deviations a difference must reach so that, of this many comparisons between profiles of the
/// same program, any at all is called real with a chance of [`FALSE_ALARMS`] at most (Bonferroni's correction).
fn sigmas(comparisons: usize) -> f64 {
    // Both tails of a normal distribution beyond z hold less than exp(-z²/2) / (z √(π/2)).
    let target = 2.0 * (comparisons as f64 / FALSE_ALARMS).ln();
    (0..4).fold(target, |square, _| target - (FRAC_PI_2 * square).ln()).sqrt()
}
