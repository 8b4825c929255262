//! Pays each thread its wall samples, on the drain thread.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use jni::Env;
use jtally_profile::events::{Event, ThreadState, Value, WALL_CLOCK_SAMPLE};
use jtally_profile::stack::Stack;
use jtally_sampler::clock;
use jtally_sampler::throttle::scatter;

use super::Departure;
use super::grid::Grid;
use super::share::Share;
use crate::events::Sample;
use crate::output::{Output, Who};
use crate::policy::SECOND;
use crate::threads::kernel::Schedule;
use crate::threads::{self, Identity, own};

const FLUSH_INTERVAL: u64 = SECOND / 2;
/// An idle thread's samples are written in batches, which a killed JVM loses. One may grow to this part of the rest so
/// far, but only if there would otherwise be more than so many batches a second.
const BATCH_PART: u64 = 8;
const BATCHES_A_SECOND: u64 = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Blocked,
    Runnable,
}

/// What the observer saw of a thread. It stands for the instants `from..to`, and for later ones until the next report.
pub struct Report {
    pub tid: u32,
    pub from: u64,
    pub to: u64,
    pub finding: Finding,
    /// If not, a runnable thread's stack follows in a sample without a payload.
    pub has_stack: bool,
    pub schedule: Option<Schedule>,
}

impl Report {
    pub fn to_words(&self) -> [u64; 8] {
        let Schedule { ran, waited, turns } = self.schedule.unwrap_or_default();
        let is_runnable = self.finding == Finding::Runnable;
        [self.tid.into(), self.from, self.to, is_runnable.into(), self.has_stack.into(), ran, waited, turns]
    }

    fn from_words(words: &[u64]) -> Option<Self> {
        let &[tid, from, to, is_runnable, has_stack, ran, waited, turns] = words else { return None };
        let finding = if is_runnable != 0 { Finding::Runnable } else { Finding::Blocked };
        let schedule = (ran != 0 || waited != 0).then_some(Schedule { ran, waited, turns });
        Some(Self { tid: tid as u32, from, to, finding, has_stack: has_stack != 0, schedule })
    }
}

#[derive(Clone)]
struct Place {
    who: Who,
    stack: Arc<Stack>,
}

impl Place {
    fn of(sample: &Sample) -> Self {
        Self { who: sample.who.clone(), stack: sample.stack.clone() }
    }

    fn write(&self, state: ThreadState, samples: u64, time: u64, out: &mut Output) {
        if samples > 0 {
            let (thread, stack) = (Value::Thread(&self.who.thread), Value::Stack(&self.stack));
            let values = [thread, stack, Value::ThreadState(state), Value::unsigned(samples)];
            out.record(Event::Wall, Some(&self.who), time, |store| store.event(&WALL_CLOCK_SAMPLE, time, &values));
        }
    }
}

struct Account {
    /// The instants before this one have their samples.
    paid: u64,
    /// The latest report's `to`.
    reported: u64,
    finding: Finding,
    /// Where it was last seen in each state.
    blocked_at: Place,
    runnable_at: Place,
    /// Since when a timer has been due to bring its stack, and the running and starved samples that wait for that.
    awaited_since: Option<u64>,
    awaiting: [u64; 2],
    share: Share,
}

impl Account {
    fn new(who: Who, grid: Grid, born: u64, finding: Finding, unseen: &Arc<Stack>) -> Self {
        let share = Share::new(grid.period.get(), born > grid.start, scatter(born, 0) as f64 / u64::MAX as f64);
        let (paid, place) = (grid.count(born), Place { who, stack: unseen.clone() });
        let (blocked_at, runnable_at) = (place.clone(), place);
        Self { paid, reported: paid, finding, blocked_at, runnable_at, awaited_since: None, awaiting: [0; 2], share }
    }

    fn pay(&mut self, to: u64, time: u64, out: &mut Output) {
        let samples = to.saturating_sub(self.paid);
        self.paid += samples;
        if self.finding == Finding::Blocked {
            let starved = self.share.hidden_wait(samples);
            self.blocked_at.write(ThreadState::Blocked, samples - starved, time, out);
            return self.blocked_at.write(ThreadState::Starved, starved, time, out);
        }
        let [running, starved] = self.share.divide(samples);
        if self.awaited_since.is_some() {
            self.awaiting = [self.awaiting[0] + running, self.awaiting[1] + starved];
        } else {
            self.write_runnable([running, starved], time, out);
        }
    }

    /// Pays for instants since the latest report.
    fn extend(&mut self, grid: Grid, to: u64, out: &mut Output) {
        self.pay(to, grid.instant(self.paid), out);
    }

    /// Settles for the latest stack that there is.
    fn stop_waiting(&mut self, time: u64, out: &mut Output) {
        self.awaited_since = None;
        let samples = std::mem::take(&mut self.awaiting);
        self.write_runnable(samples, time, out);
    }

    fn write_runnable(&self, [running, starved]: [u64; 2], time: u64, out: &mut Output) {
        self.runnable_at.write(ThreadState::Running, running, time, out);
        self.runnable_at.write(ThreadState::Starved, starved, time, out);
    }

    fn follow(&mut self, grid: Grid, report: &Report, sample: &Sample, out: &mut Output) {
        if let Some(schedule) = report.schedule {
            self.share.update(schedule, [self.finding, report.finding] == [Finding::Runnable; 2]);
        }
        self.extend(grid, report.from, out);
        (self.finding, self.reported) = (report.finding, report.to);
        match (report.finding, report.has_stack) {
            (Finding::Blocked, true) => self.blocked_at = Place::of(sample),
            (Finding::Blocked, false) => self.blocked_at.who = sample.who.clone(),
            (Finding::Runnable, true) => (self.runnable_at, self.awaited_since) = (Place::of(sample), None),
            (Finding::Runnable, false) => self.awaited_since = self.awaited_since.or(Some(sample.time)),
        }
        // At once, so that the thread's events are in the order of time, by which they get their labels.
        self.pay(report.to, sample.time, out);
    }
}

pub struct Accounts {
    grid: Grid,
    by_tid: HashMap<u32, Account>,
    /// Threads that have ended, and whose last reports may still be in a lane.
    leaving: HashMap<u32, Departure>,
    unseen: Arc<Stack>,
    last_poll: u64,
    last_flush: u64,
}

impl Accounts {
    pub fn new(grid: Grid) -> Self {
        let (by_tid, leaving, unseen) = (HashMap::default(), HashMap::default(), Stack::reason("between samples"));
        Self { grid, by_tid, leaving, unseen, last_poll: grid.start, last_flush: grid.start }
    }

    pub fn sample(&mut self, sample: &Sample, out: &mut Output) {
        if sample.time < self.grid.start {
            return;
        }
        let Some(mut report) = Report::from_words(sample.payload) else {
            if let Some(account) = self.by_tid.get_mut(&sample.who.thread.os_id) {
                account.runnable_at = Place::of(sample);
                account.stop_waiting(sample.time, out);
            }
            return;
        };
        if !self.by_tid.contains_key(&report.tid) {
            // A thread joins the departures before it leaves the registry.
            let born = threads::find(report.tid).map(|thread| thread.born).or_else(|| {
                self.take_departures();
                self.leaving.get(&report.tid).map(|departure| departure.born)
            });
            let Some(born) = born else { return };
            report.from = self.grid.count(born);
            self.by_tid
                .insert(report.tid, Account::new(sample.who.clone(), self.grid, born, report.finding, &self.unseen));
        }
        if let Some(account) = self.by_tid.get_mut(&report.tid) {
            account.follow(self.grid, &report, sample, out);
        }
    }

    pub fn poll(&mut self, env: &mut Env, out: &mut Output) {
        let now = clock::now();
        // The lanes have been emptied since then.
        let horizon = std::mem::replace(&mut self.last_poll, now);
        self.close(env, horizon, out);
        if now - self.last_flush >= FLUSH_INTERVAL {
            self.last_flush = now;
            // The report for the latest instant may be on its way.
            self.flush(self.grid.count(horizon).saturating_sub(1), now, out);
        }
    }

    /// Pays all that is due.
    pub fn settle(&mut self, env: &mut Env, out: &mut Output) {
        let (grid, now) = (self.grid, clock::now());
        let living = threads::all();
        for thread in living.iter().filter(|thread| !own::contains(thread.tid)) {
            self.open(env, &thread.identity(), thread.born, now);
        }
        self.close(env, u64::MAX, out);
        for account in self.by_tid.values_mut() {
            account.extend(grid, grid.count(now), out);
            account.stop_waiting(now, out);
        }
    }

    /// For a thread that is owed samples though the observer has not got round to it.
    fn open(&mut self, env: &mut Env, identity: &Identity, born: u64, until: u64) {
        if let Entry::Vacant(entry) = self.by_tid.entry(identity.tid)
            && self.grid.count(born) < self.grid.count(until)
        {
            let who = Who { thread: identity.thread(env), labels: None };
            entry.insert(Account::new(who, self.grid, born, Finding::Blocked, &self.unseen));
        }
    }

    fn take_departures(&mut self) {
        let departures = super::take_news(|news| &mut news.departures);
        self.leaving.extend(departures.into_iter().map(|departure| (departure.identity.tid, departure)));
    }

    /// Closes the accounts of threads that ended before `horizon`.
    fn close(&mut self, env: &mut Env, horizon: u64, out: &mut Output) {
        self.take_departures();
        let gone: Vec<_> = self.leaving.extract_if(|_, departure| departure.ended < horizon).collect();
        for (tid, Departure { identity, born, ended }) in gone {
            self.open(env, &identity, born, ended);
            if let Some(mut account) = self.by_tid.remove(&tid) {
                account.extend(self.grid, self.grid.count(ended), out);
                account.stop_waiting(ended, out);
            }
        }
    }

    fn flush(&mut self, to: u64, now: u64, out: &mut Output) {
        let longest_batch = self.by_tid.len() as u64 * SECOND / BATCHES_A_SECOND / self.grid.period;
        for account in self.by_tid.values_mut() {
            if to.saturating_sub(account.paid) > (to.saturating_sub(account.reported) / BATCH_PART).min(longest_batch) {
                account.extend(self.grid, to, out);
            }
            if account.awaited_since.is_none_or(|since| since + FLUSH_INTERVAL < now) {
                account.stop_waiting(now, out);
            }
        }
    }
}
