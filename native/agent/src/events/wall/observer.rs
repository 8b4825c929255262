//! The thread that looks at the others at each instant of the grid, and reports those that have moved.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use jtally_profile::events::Event;
use jtally_sampler::memory::{Live, Memory};
use jtally_sampler::walk::{self, Registers, Scratch, Walk};
use jtally_sampler::{clock, handler, lanes, throttle};

use super::accounts::{Finding, Report};
use super::grid::Grid;
use super::rest::{self, Rest, Verdict};
use super::share::Share;
use crate::cpu::timer::Timer;
use crate::policy::SECOND;
use crate::threads::kernel::{self, Schedule, Whereabouts};
use crate::threads::{self, OsThread, own};

/// A round is followed by a pause this many times as long. Samples then share stacks, but none is lost.
const PAUSE_FACTOR: u64 = 4;
/// Walks of a thread that keeps waking.
const ATTEMPTS: usize = 3;
/// A rest that has lasted so many rounds is an idle thread's.
const IDLE_ROUNDS: u32 = 32;
/// The rounds between two readings of a thread's wait for a CPU, while it is only ever seen blocked.
const LATENCY_ROUNDS: u64 = 16;
/// A wait for a CPU that is shorter than this part of a period is not worth a system call.
const SLIGHT_LATENCY: u64 = 20;

pub struct Observer {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Observer {
    pub fn start(grid: Grid, signal: i32) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = own::spawn("jtally wall", move || run(grid, signal, &stopped));
        Ok(Self { stop, thread: Some(thread.context("cannot start a thread")?) })
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        self.thread.take().map(JoinHandle::join);
    }
}

/// One look at all threads, which stands for the instants `from..to`.
#[derive(Clone, Copy)]
struct Round {
    grid: Grid,
    signal: i32,
    from: u64,
    to: u64,
}

fn run(grid: Grid, signal: i32, stopped: &Receiver<()>) {
    let mut threads = threads::all();
    threads.extend(arrivals());
    threads.sort_unstable_by_key(|thread| thread.number);
    threads.dedup_by_key(|thread| thread.number);
    let mut watches: Vec<Watch> = threads.into_iter().map(Watch::new).collect();
    let (mut round, mut pause) = (Round { grid, signal, from: 0, to: 0 }, 0);
    let own_cpu = || clock::read(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
    loop {
        // Under a long period, arrivals must not pile up.
        let wait = grid.instant(round.to).saturating_sub(clock::now()).max(pause).min(SECOND);
        if stopped.recv_timeout(Duration::from_nanos(wait)) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        let start = own_cpu();
        (round.from, round.to) = (round.to, grid.count(clock::now()));
        watches.extend(arrivals().map(Watch::new));
        if round.from < round.to {
            watches.retain_mut(|watch| watch.visit(round));
        } else {
            watches.retain(|watch| threads::find(watch.thread.tid).is_some());
        }
        pause = PAUSE_FACTOR * (own_cpu() - start);
    }
}

fn arrivals() -> impl Iterator<Item = Arc<OsThread>> {
    super::take_news(|news| &mut news.arrivals).into_iter().filter_map(|thread| Weak::upgrade(&thread))
}

struct Watch {
    /// Set while the thread is known to be blocked.
    rest: Option<Rest>,
    /// It has been caught moving without a trace.
    is_stealthy: bool,
    /// A thread that has been woken leaves no trace until it gets a CPU.
    is_slow_to_wake: bool,
    thread: Arc<OsThread>,
    is_reported: bool,
    share: Share,
    next_latency: u64,
    timer: Option<Timer>,
}

impl Watch {
    fn new(thread: Arc<OsThread>) -> Self {
        Self {
            rest: None,
            is_stealthy: false,
            is_slow_to_wake: false,
            thread,
            is_reported: false,
            share: Share::default(),
            next_latency: 0,
            timer: None,
        }
    }

    /// False if the thread needs no more watching.
    fn visit(&mut self, round: Round) -> bool {
        if self.is_still_at_rest() {
            return true;
        }
        let tid = self.thread.tid;
        let Some(cpu) = clock::thread_cpu(tid) else {
            threads::remove(&self.thread);
            return false;
        };
        if !self.is_reported && own::contains(tid) {
            return false;
        }
        let from = round.from.max(round.grid.count(self.thread.born));
        let time = round.to.saturating_sub(from) * round.grid.period.get();
        // A throttled thread stays where it was last seen, and so passes its weight on.
        if time == 0 || self.is_reported && throttle::admit(Event::Wall as usize, time).is_none() {
            return true;
        }
        let round = Round { from, ..round };
        self.is_reported |= match kernel::whereabouts(tid) {
            Whereabouts::Runnable => self.report_runnable(round, cpu),
            Whereabouts::Blocked(registers) => self.report_blocked(round, cpu, registers),
        };
        true
    }

    fn is_still_at_rest(&mut self) -> bool {
        let Some(rest) = &mut self.rest else { return false };
        let is_idle = rest.rounds >= IDLE_ROUNDS;
        let verdict = rest.check(is_idle || !self.is_stealthy);
        self.is_stealthy |= matches!(verdict, Verdict::MovedUnseen);
        let is_woken = || matches!(kernel::whereabouts(self.thread.tid), Whereabouts::Runnable);
        if !matches!(verdict, Verdict::Unmoved) || !is_idle && self.is_slow_to_wake && is_woken() {
            self.rest = None;
        } else if is_idle {
            self.timer = None;
        }
        self.rest.is_some()
    }

    fn report_blocked(&mut self, round: Round, mut cpu: u64, mut registers: Option<Registers>) -> bool {
        let tid = self.thread.tid;
        self.share.note_blocked();
        if self.is_reported && round.to >= self.next_latency {
            self.next_latency = round.to + LATENCY_ROUNDS;
            self.share.update(kernel::schedule(tid).unwrap_or_default());
            self.is_slow_to_wake = self.share.latency > round.grid.period.get() / SLIGHT_LATENCY;
        }
        for _ in 0..ATTEMPTS {
            let rest = Rest::new(tid, self.thread.slot.target(), registers.map(|registers| registers.sp), cpu);
            if self.report_stack(round, Finding::Blocked, cpu, registers) {
                self.rest = Some(rest);
                return true;
            }
            match (clock::thread_cpu(tid), kernel::whereabouts(tid)) {
                (Some(later), Whereabouts::Blocked(now)) => (cpu, registers) = (later, now),
                _ => break,
            }
        }
        self.report_state(round, Finding::Blocked)
    }

    fn report_runnable(&mut self, round: Round, cpu: u64) -> bool {
        let (tid, slot) = (self.thread.tid, self.thread.slot);
        let schedule = Schedule { ran: cpu, ..kernel::schedule(tid).unwrap_or_default() };
        let finding = Finding::Runnable { running: self.share.running(schedule, clock::now()) };
        self.is_slow_to_wake = self.share.latency > round.grid.period.get() / SLIGHT_LATENCY;
        // A thread that waits for a CPU outside Java code holds as still as a blocked one.
        let last_java_sp = rest::anchor_of(slot.target()).and_then(|anchor| Live::new().word(anchor));
        if last_java_sp.is_some_and(|sp| sp != 0) && self.report_stack(round, finding, cpu, None) {
            return true;
        }
        let is_reported = self.report_state(round, finding);
        // A timer on its CPU clock fires only while it runs, and so cuts no blocking call short.
        if self.timer.is_none() {
            self.timer = Timer::new(tid, round.signal, self.thread.number | handler::WALL_KEY).ok();
        }
        if let Some(timer) = &self.timer {
            slot.wall_request.store(tid, Relaxed);
            timer.start(0);
        }
        is_reported
    }

    /// Fails if the thread's clock has left `cpu` by the end of the walk.
    fn report_stack(&self, round: Round, finding: Finding, cpu: u64, registers: Option<Registers>) -> bool {
        self.report(round, finding, true, |scratch, out| {
            // SAFETY: our threads block no signals.
            let walk = unsafe { walk::blocked(self.thread.slot.target(), registers, scratch, out) };
            (clock::thread_cpu(self.thread.tid) == Some(cpu)).then_some(walk)
        })
    }

    fn report_state(&self, round: Round, finding: Finding) -> bool {
        self.report(round, finding, false, |_, _| Some(Walk::default()))
    }

    fn report(
        &self,
        round: Round,
        finding: Finding,
        has_stack: bool,
        walk: impl FnOnce(&mut Scratch, &mut [u64]) -> Option<Walk>,
    ) -> bool {
        let report = Report { tid: self.thread.tid, from: round.from, to: round.to, finding, has_stack };
        lanes::push(self.thread.slot.subject(Event::Wall as u8, 0), &report.to_words(), walk)
    }
}
