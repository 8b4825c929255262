//! How many samples a thread is owed. This arithmetic is what makes a profile add up.
//!
//! A sample falls due each time the thread's CPU clock crosses a grid of periods. Signals only supply the stacks: each
//! pays what has fallen due, so late, merged or lost signals change no total.

use core::num::NonZeroU64;
use core::sync::atomic::{AtomicI64, Ordering};

/// CPU time of ended threads that no sample stands for; negative if they got too much.
///
/// Most short threads end before any tick finds them. Those that a tick does find make up for the others.
pub struct Pool(AtomicI64);

impl Pool {
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    /// The bounds keep one thread from standing for much more, or less, than its own time.
    fn draw(&self, tick: u64) -> i64 {
        let share = (self.0.load(Ordering::Relaxed) / 4).max(-(tick as i64)).min(3 * tick as i64);
        self.0.fetch_sub(share, Ordering::Relaxed);
        share
    }

    /// Takes out the whole periods that exceed `keep`, and says how many they are.
    pub fn overflow(&self, period: NonZeroU64, keep: u64) -> u64 {
        let samples = (self.0.load(Ordering::Relaxed) - keep as i64).max(0) as u64 / period;
        self.0.fetch_sub((samples * period.get()) as i64, Ordering::Relaxed);
        samples
    }

    pub fn clear(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

impl Default for Pool {
    fn default() -> Self {
        Self::new()
    }
}

/// A thread with less CPU time than this many ticks is right on average; a longer one is right by itself.
const LONG_LIVED_TICKS: u64 = 8;
/// The most by which a sub-tick signal trails its place on the grid.
const LONGEST_SWEEP: u64 = 100_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Meter {
    period: NonZeroU64,
    tick: u64,
    /// The thread's clock when metering began.
    base: u64,
    /// How far into a period the thread began. It differs between threads, so they are out of phase.
    phase: u64,
    /// What the first tick added to the thread's real time, and how much of that came from the pool.
    advance: i64,
    drawn: i64,
    ticked: bool,
    /// Samples due by the timer's count, due by any source, and paid.
    expiries: u64,
    due: u64,
    paid: u64,
    sweep: Option<Sweep>,
}

/// Sub-tick signals come in runs that fall behind the grid by one period and then catch up. Each run thus visits every
/// phase of periodic work evenly, and only its first signal pays for a system call.
#[derive(Clone, Copy, Debug)]
struct Sweep {
    signals_left: u64,
    behind: bool,
    random: u64,
}

/// What a signal is worth, and how to set its source again, if at all.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Payment {
    pub samples: u64,
    pub rearm: Option<u64>,
}

impl Meter {
    pub fn new(period: NonZeroU64, tick: u64, base: u64, phase: u64) -> Self {
        let phase = phase % period;
        Self {
            period,
            tick,
            base,
            phase,
            advance: 0,
            drawn: 0,
            ticked: false,
            expiries: 0,
            due: 0,
            paid: 0,
            sweep: None,
        }
    }

    pub fn period(&self) -> u64 {
        self.period.get()
    }

    /// The place on the grid at this reading of the thread's clock.
    fn position(&self, clock: u64) -> u64 {
        (clock.saturating_sub(self.base) + self.phase).saturating_add_signed(self.advance)
    }

    fn until_due(&self, clock: u64) -> u64 {
        self.period.get() - self.position(clock) % self.period
    }

    fn samples_a_tick(&self) -> u64 {
        self.tick / self.period
    }

    /// A signal of the CPU-time timer. The first is set to come at once, and asks for the timer to be moved to the
    /// clock reading in `rearm`; the others cost no system call.
    pub fn on_tick(&mut self, overruns: u64, in_kernel: bool, pool: &Pool, clock: impl FnOnce() -> u64) -> Payment {
        let before = self.expiries;
        let mut rearm = None;
        if self.ticked {
            self.expiries += 1 + overruns;
        } else {
            let clock = clock();
            let used = clock.saturating_sub(self.base);
            // A tick finds a thread with a chance of used / tick, so the thread that it finds stands for a whole tick.
            if used < self.tick && self.sweep.is_none() && self.paid == 0 {
                self.drawn = pool.draw(self.tick);
                self.advance = (self.tick - used) as i64 + self.drawn;
            }
            self.ticked = true;
            self.expiries = self.position(clock) / self.period;
            rearm = Some(clock + self.until_due(clock));
        }
        self.due = self.due.max(self.expiries);
        let owed = self.due.saturating_sub(self.paid);
        let fresh = self.expiries - before;
        let samples = match self.sweep {
            None => owed,
            Some(_) if rearm.is_some() => owed.min(u64::from(in_kernel)),
            // Sub-tick signals never interrupt the kernel, so that they cannot cut a blocking call short. Its time is
            // left to the ticks, and so is whatever they cannot keep up with.
            Some(_) if in_kernel || owed > 4 * self.slack() => fresh,
            Some(_) => 0,
        };
        self.paid += samples;
        Payment { samples, rearm }
    }

    /// How far sub-tick signals may trail the grid before they count double.
    fn slack(&self) -> u64 {
        2 + 2 * self.samples_a_tick()
    }

    /// Hands user time over to sub-tick signals, and gives the CPU time until the first.
    pub fn begin_sub_tick(&mut self, clock: u64) -> u64 {
        self.sweep = Some(Sweep { signals_left: 1, behind: false, random: clock ^ self.phase });
        self.until_due(clock)
    }

    pub fn end_sub_tick(&mut self) {
        self.sweep = None;
    }

    /// A sub-tick signal. `rearm` is the new CPU time between them.
    pub fn on_sub_tick(&mut self, clock: impl FnOnce() -> u64) -> Payment {
        let period = self.period.get();
        let Some(sweep) = &mut self.sweep else { return Payment::default() };
        sweep.signals_left -= 1;
        let rearm = (sweep.signals_left == 0).then(|| {
            sweep.random = sweep.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            sweep.signals_left = 13 + (sweep.random >> 60);
            sweep.behind = !sweep.behind;
            let step = period.min(LONGEST_SWEEP) / sweep.signals_left;
            if sweep.behind { period + step } else { period - step }
        });
        // `due` is up to a tick old, so being ahead of it by less is no reason to ask the kernel.
        let ahead = self.paid >= self.due + self.samples_a_tick();
        if ahead {
            // The two clocks differ by microseconds, which must not cost the signal its sample.
            self.due = self.due.max((self.position(clock()) + period.min(self.tick) / 8) / self.period);
        }
        let samples = match self.due.saturating_sub(self.paid) {
            0 if ahead => 0,
            owed if owed > self.slack() => 2,
            _ => 1,
        };
        self.paid += samples;
        Payment { samples, rearm }
    }

    /// CPU time that is due and that no signal has paid.
    pub fn arrears(&self, clock: u64) -> u64 {
        (self.position(clock) / self.period).saturating_sub(self.paid) * self.period.get()
    }

    /// Gives the arrears up as samples without a stack.
    pub fn write_off(&mut self, clock: u64) -> u64 {
        let samples = self.arrears(clock) / self.period;
        self.paid += samples;
        samples
    }

    /// The least CPU time that the thread is known to have reached.
    pub fn reached(&self) -> u64 {
        (self.base + self.due * self.period.get()).saturating_sub(self.phase).saturating_add_signed(-self.advance)
    }

    /// Ends metering. Gives the samples that a long-lived thread is still owed; every other difference from the clock
    /// goes to the pool.
    pub fn close(self, clock: u64, pool: &Pool) -> u64 {
        let used = clock.saturating_sub(self.base);
        let long_lived = used >= LONG_LIVED_TICKS * self.tick;
        let owed = if long_lived { ((used + self.phase) / self.period).saturating_sub(self.paid) } else { 0 };
        let sampled = (self.paid + owed) * self.period.get();
        pool.0.fetch_add(used as i64 - sampled as i64 + self.drawn, Ordering::Relaxed);
        owed
    }

    /// Whether so many samples are no more than a thread that signals do reach can be behind by.
    pub fn is_usual_delay(&self, samples: u64) -> bool {
        samples <= 2 + 4 * self.samples_a_tick()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const TICK: u64 = 4 * MS;

    fn meter(period: u64, thread: u64) -> Meter {
        let phase = (thread as f64 * 0.618_033_988_75).fract() * period as f64;
        Meter::new(NonZeroU64::new(period).unwrap(), TICK, 0, phase as u64)
    }

    /// Plays the kernel's timer: it fires on the first tick after it expires, and counts the expiries that it skipped.
    #[derive(Default)]
    struct Timer(u64);

    impl Timer {
        fn tick(&mut self, meter: &mut Meter, clock: u64, in_kernel: bool, pool: &Pool) -> u64 {
            if clock < self.0 {
                return 0;
            }
            let overruns = (clock - self.0) / meter.period();
            let payment = meter.on_tick(overruns, in_kernel, pool, || clock);
            self.0 = payment.rearm.unwrap_or(self.0 + (overruns + 1) * meter.period());
            payment.samples
        }
    }

    /// The samples of one thread whose first tick comes after `first_tick` of its CPU time.
    fn live(mut meter: Meter, life: u64, first_tick: u64, pool: &Pool) -> u64 {
        let mut timer = Timer::default();
        let ticks = (first_tick..life).step_by(TICK as usize);
        ticks.map(|clock| timer.tick(&mut meter, clock, false, pool)).sum::<u64>() + meter.close(life, pool)
    }

    fn scattered(index: u64) -> u64 {
        let mixed = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 20
    }

    #[test]
    fn a_long_thread_gets_its_time_at_any_period() {
        for period in [MS / 10, MS, 10 * MS, 1000 * MS] {
            let sampled = live(meter(period, 1), 5000 * MS, MS, &Pool::new()) * period;
            assert!(sampled.abs_diff(5000 * MS) <= period.max(TICK), "{sampled} at {period}");
        }
    }

    #[test]
    fn short_threads_of_mixed_lengths_each_get_their_share() {
        let (pool, lives) = (Pool::new(), [MS / 2, 2 * MS, 6 * MS]);
        let mut sampled = [0; 3];
        for thread in 0..90_000 {
            let kind = (thread % 3) as usize;
            sampled[kind] += live(meter(10 * MS, thread), lives[kind], scattered(thread) % TICK, &pool) * 10 * MS;
        }
        for (sampled, life) in sampled.into_iter().zip(lives) {
            let ratio = sampled as f64 / (30_000 * life) as f64;
            assert!((0.93..1.07).contains(&ratio), "{ratio} for threads of {life} ns");
        }
    }

    #[test]
    fn short_threads_add_up_when_ticks_tend_to_miss_them() {
        let pool = Pool::new();
        let first_tick = |thread| scattered(thread) % (2 * TICK);
        let samples: u64 = (0..5000).map(|thread| live(meter(10 * MS, thread), MS, first_tick(thread), &pool)).sum();
        assert!((490..=510).contains(&samples), "{samples}");
    }

    /// The share of samples that fall in the first quarter of each cycle, and the sampled time over the true time.
    fn first_quarter(period: u64, cycle: u64, in_kernel: impl Fn(u64) -> bool) -> (f64, f64) {
        let (pool, mut meter, mut timer, life) = (Pool::new(), meter(period, 3), Timer::default(), 10_000 * MS);
        let mut interval = meter.begin_sub_tick(0);
        let (mut next_signal, mut next_tick, mut inside, mut total) = (interval, 2 * MS, 0, 0);
        while next_signal.min(next_tick) < life {
            let clock = next_signal.min(next_tick);
            let mut samples = 0;
            if clock == next_tick {
                samples = timer.tick(&mut meter, clock, in_kernel(clock), &pool);
                next_tick += TICK;
            } else {
                if !in_kernel(clock) {
                    let payment = meter.on_sub_tick(|| clock);
                    (samples, interval) = (payment.samples, payment.rearm.unwrap_or(interval));
                }
                next_signal += interval;
            }
            total += samples;
            inside += if clock % cycle < cycle / 4 { samples } else { 0 };
        }
        (inside as f64 / total as f64, (total * period) as f64 / life as f64)
    }

    #[test]
    fn sub_tick_signals_see_through_periodic_work() {
        for (period, cycle) in [(10, 4), (10, 10), (10, 20), (1, 4), (1, 1), (4, 4)] {
            let (share, sum) = first_quarter(period * MS, cycle * MS, |_| false);
            assert!((0.23..0.27).contains(&share) && (0.99..1.01).contains(&sum), "{period} {cycle}: {share} {sum}");
        }
    }

    #[test]
    fn ticks_supply_the_kernel_time_that_sub_tick_signals_skip() {
        for period in [MS, 10 * MS] {
            let cycle = 1_234_567;
            let (share, sum) = first_quarter(period, cycle, |clock| clock % cycle < cycle / 4);
            assert!((0.22..0.28).contains(&share) && (0.99..1.01).contains(&sum), "{period}: {share} {sum}");
        }
    }
}
