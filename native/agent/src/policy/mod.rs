//! When to record what: the start-up phase, triggers and the overhead budget.

pub mod overhead;
pub mod quota;
pub mod startup;
pub mod triggers;

use jtally_sampler::clock;

pub const SECOND: u64 = 1_000_000_000;

/// Recurring work that grows with the number of threads. It comes round less often as it gets dearer.
pub struct Chore {
    interval: u64,
    next: u64,
}

/// The thread's CPU clock when a chore began.
pub struct Work(u64);

impl Chore {
    /// A chore takes at most one part in this many of a CPU.
    const SHARE: u64 = 1000;

    pub fn every(interval: u64) -> Self {
        Self { interval, next: 0 }
    }

    pub fn is_due(&self, now: u64) -> bool {
        now >= self.next
    }

    pub fn begin() -> Work {
        Work(clock::read(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0))
    }

    pub fn end(&mut self, work: Work) {
        self.next = clock::now() + self.interval.max(Self::begin().0.saturating_sub(work.0) * Self::SHARE);
    }
}
