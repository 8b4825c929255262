//! What changed between two profiles.

use super::{Measure, Stacks, Tally};

/// Something in both profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair<T> {
    pub before: T,
    pub after: T,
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
