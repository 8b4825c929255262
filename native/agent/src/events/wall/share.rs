//! How a runnable thread's time divides into running and waiting for a CPU.
//!
//! A glance cannot tell, since the observer takes a CPU from the threads that it looks at. The scheduler's totals can.

use crate::threads::kernel::Schedule;

/// How much of its past counts for a thread.
const MEMORY: f64 = 100e6;

#[derive(Default)]
pub struct Share {
    last: Schedule,
    ran: f64,
    waited: f64,
    /// The scheduler books a wait only when it ends. This much of the present one is in samples already.
    foreseen: u64,
    /// When the thread was last seen, if it was runnable then.
    runnable_at: Option<u64>,
    /// The usual wait for a turn on a CPU.
    pub latency: u64,
}

impl Share {
    pub fn update(&mut self, schedule: Schedule) {
        let last = std::mem::replace(&mut self.last, schedule);
        let waited = schedule.waited.saturating_sub(last.waited);
        self.latency = waited.checked_div(schedule.turns.saturating_sub(last.turns)).unwrap_or(self.latency);
        let fading = (MEMORY / (self.ran + self.waited)).min(1.0);
        self.ran = fading * self.ran + schedule.ran.saturating_sub(last.ran) as f64;
        self.waited = fading * self.waited + waited.saturating_sub(std::mem::take(&mut self.foreseen)) as f64;
    }

    pub fn note_blocked(&mut self) {
        self.runnable_at = None;
    }

    /// For a thread that is runnable now: the share of that in which it runs.
    pub fn running(&mut self, schedule: Schedule, now: u64) -> f64 {
        if let Some(earlier) = self.runnable_at.replace(now).filter(|_| schedule.ran == self.last.ran) {
            self.foreseen += now - earlier;
            return 0.0;
        }
        self.update(schedule);
        self.ran / (self.ran + self.waited).max(1.0)
    }
}
