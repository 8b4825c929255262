//! Which of a thread's samples are running ones, and which starved.
//!
//! A glance cannot tell: the observer takes a CPU from the threads that it looks at, and a thread that has been woken
//! shows no sign of it until it runs. So samples are shared out by the scheduler's totals.

use crate::policy::SECOND;
use crate::threads::kernel::Schedule;

/// How much of its runnable past counts for a thread.
const MEMORY: f64 = SECOND as f64 / 2.0;

/// All times are in periods.
pub struct Share {
    period: f64,
    /// `None` until the first reading for a thread that is older than the grid.
    last: Option<Schedule>,
    ran: f64,
    waited: f64,
    /// The samples of about the same stretch of time.
    running: f64,
    runnable: f64,
    /// Waiting for which no sample stands.
    unpaid_wait: f64,
    /// It was runnable at the last two readings, and did not run in between.
    is_stalled: bool,
    /// From 0 to 1, so that rounding favours neither state.
    dither: f64,
}

impl Share {
    pub fn new(period: u64, is_newborn: bool, dither: f64) -> Self {
        Self {
            period: period as f64,
            last: is_newborn.then(Schedule::default),
            ran: 0.0,
            waited: 0.0,
            running: 0.0,
            runnable: 0.0,
            unpaid_wait: 0.0,
            is_stalled: false,
            dither,
        }
    }

    pub fn update(&mut self, schedule: Schedule, stayed_runnable: bool) {
        let last = self.last.replace(schedule);
        let since = last.unwrap_or_default();
        let waited = schedule.waited.saturating_sub(since.waited) as f64 / self.period;
        let fading = (MEMORY / self.period / (self.ran + self.waited)).min(1.0);
        (self.running, self.runnable) = (fading * self.running, fading * self.runnable);
        self.ran = fading * self.ran + schedule.ran.saturating_sub(since.ran) as f64 / self.period;
        self.waited = fading * self.waited + waited;
        self.is_stalled = stayed_runnable && schedule.ran == since.ran;
        if last.is_some() {
            self.unpaid_wait += waited;
        }
    }

    /// Divides samples of a runnable thread into running and starved ones.
    pub fn divide(&mut self, samples: u64) -> [u64; 2] {
        self.runnable += samples as f64;
        let due = self.runnable * self.ran / (self.ran + self.waited).max(f64::EPSILON) - self.running;
        let running = if self.is_stalled { 0 } else { ((due + self.dither) as u64).min(samples) };
        self.running += running as f64;
        self.unpaid_wait -= (samples - running) as f64;
        [running, samples - running]
    }

    /// How many of so many samples in which the thread looked blocked it spent waiting for a CPU.
    pub fn hidden_wait(&mut self, samples: u64) -> u64 {
        let starved = ((self.unpaid_wait + self.dither) as u64).min(samples);
        self.unpaid_wait -= starved as f64;
        starved
    }
}
