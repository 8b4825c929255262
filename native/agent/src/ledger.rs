//! Keeps one recording's CPU ledger.

use jtally_profile::events::{CPU_LEDGER, Value};
use jtally_profile::stack::{Stack, Thread};
use jtally_profile::store::Store;
use jtally_sampler::clock;

use crate::stacks::Outcome;
use crate::threads::own;

/// In the order of the ledger event's fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    Java,
    Jvm,
    Native,
    Profiler,
    FailedWalks,
    BufferFull,
    BetweenTicks,
    BeforeTimer,
    UnseenThreads,
    Filtered,
    Rounding,
}

pub const ACCOUNTS: usize = Account::Rounding as usize + 1;

/// How HotSpot's own threads' names begin, for when there are no native frames to go by.
const JVM_THREADS: [&str; 18] = [
    "VM ",
    "GC Thread",
    "G1 ",
    "ParGC",
    "CMS ",
    "Shenandoah",
    "ZD",
    "ZWorker",
    "ZStat",
    "ZUn",
    "XD",
    "XWorker",
    "C1 Comp",
    "C2 Comp",
    "JVMCI",
    "Sweeper thread",
    "Service Thread",
    "Monitor Deflat",
];

impl Account {
    pub fn of(outcome: Outcome, thread: &Thread, stack: &Stack) -> Self {
        let in_jvm = || {
            stack.frames.iter().any(|frame| &*frame.method.class == "libjvm.so")
                || JVM_THREADS.iter().any(|prefix| thread.os_name.starts_with(prefix))
        };
        match outcome {
            _ if own::contains(thread.os_id) => Self::Profiler,
            Outcome::Java => Self::Java,
            Outcome::Failed => Self::FailedWalks,
            Outcome::NoJava if in_jvm() => Self::Jvm,
            Outcome::NoJava => Self::Native,
        }
    }

    /// The frame of a sample that was never taken.
    pub fn reason(self) -> &'static str {
        match self {
            Self::BufferFull => "buffer full",
            Self::BeforeTimer => "thread had no timer yet",
            Self::UnseenThreads => "thread starting, ending or never seen",
            _ => "ran between timer ticks",
        }
    }
}

/// The clocks that an entry is the difference of.
#[derive(Clone, Copy)]
struct Reading {
    time: u64,
    process: u64,
    profiler: u64,
    sampling: u64,
}

impl Reading {
    fn now() -> Self {
        Self { time: clock::now(), profiler: own::cpu(), sampling: own::sampling_time(), process: clock::process_cpu() }
    }
}

pub struct Ledger {
    since: Reading,
    open: [i64; ACCOUNTS],
    /// The sums of all entries written.
    pub totals: [i64; ACCOUNTS],
}

impl Ledger {
    pub fn new() -> Self {
        Self { since: Reading::now(), open: [0; ACCOUNTS], totals: [0; ACCOUNTS] }
    }

    pub fn add(&mut self, account: Account, time: u64) {
        self.open[account as usize] += time as i64;
    }

    /// Writes an entry for the time since the last. What no account has goes to `rest`.
    pub fn write(&mut self, rest: Account, store: &mut Store) {
        let now = Reading::now();
        let since = std::mem::replace(&mut self.since, now);
        let elapsed = |clock: fn(&Reading) -> u64| clock(&now) as i64 - clock(&since) as i64;
        let mut accounts = std::mem::take(&mut self.open);
        // Our threads use so little that their clocks say more than their few samples.
        accounts[Account::Profiler as usize] = elapsed(|reading| reading.profiler);
        let kernel = elapsed(|reading| reading.process);
        accounts[rest as usize] += kernel - accounts.iter().sum::<i64>();
        let numbers = [elapsed(|reading| reading.time), kernel].into_iter().chain(accounts);
        let values: Vec<_> = numbers.chain([elapsed(|reading| reading.sampling)]).map(Value::Number).collect();
        store.event(&CPU_LEDGER, since.time, &values);
        self.totals.iter_mut().zip(accounts).for_each(|(total, time)| *total += time);
    }
}
