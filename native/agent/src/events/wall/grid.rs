//! The instants at which wall samples fall due.

use std::num::NonZeroU64;

use jtally_sampler::throttle::scatter;

/// One instant in each period, at a random place: a count of them is a length of time to within a period or two, and
/// periodic work cannot hide between them.
#[derive(Clone, Copy)]
pub struct Grid {
    pub start: u64,
    pub period: NonZeroU64,
}

impl Grid {
    /// The first has the index 0.
    pub fn instant(self, index: u64) -> u64 {
        self.start + index * self.period.get() + scatter(index, self.start) % self.period
    }

    /// How many instants have passed at `time`.
    pub fn count(self, time: u64) -> u64 {
        let index = time.saturating_sub(self.start) / self.period;
        index + u64::from(self.instant(index) <= time)
    }
}
