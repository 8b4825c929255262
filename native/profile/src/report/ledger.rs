//! The CPU ledger: the kernel's figure for the process, and where all of it went.

use std::ops::AddAssign;

/// A line of the ledger.
pub struct Account {
    /// The field of `jtally.CpuLedger`.
    pub key: &'static str,
    pub title: &'static str,
    /// Whether the time is in samples with a stack.
    pub is_attributed: bool,
}

const fn account(key: &'static str, title: &'static str, is_attributed: bool) -> Account {
    Account { key, title, is_attributed }
}

pub const ACCOUNTS: [Account; 11] = [
    account("java", "Java stacks", true),
    account("jvm", "JVM threads", true),
    account("native", "Other native threads", true),
    account("profiler", "The profiler", true),
    account("failedWalks", "Failed stack walks", false),
    account("bufferFull", "Lost to a full buffer", false),
    account("betweenTicks", "Between timer ticks", false),
    account("beforeTimer", "Before a thread had its timer", false),
    account("unseenThreads", "Threads never seen", false),
    account("filtered", "Left out by the settings", false),
    account("rounding", "Rounding to whole periods", false),
];

/// Nanoseconds of CPU time. They are signed because a later entry may take back what an earlier one left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub kernel: i64,
    /// In the order of [`ACCOUNTS`]; they add up to `kernel`.
    pub accounts: [i64; ACCOUNTS.len()],
    /// The part of the accounts that was spent taking samples.
    pub handler: i64,
}

impl Ledger {
    pub fn entries(&self) -> impl Iterator<Item = (&'static Account, i64)> {
        ACCOUNTS.iter().zip(self.accounts)
    }

    /// The time in the account with this key.
    pub fn account(&self, key: &str) -> i64 {
        self.entries().find(|(account, _)| account.key == key).map_or(0, |(_, time)| time)
    }

    /// This share of every entry.
    pub fn part(&self, share: f64) -> Self {
        let part = |time: i64| (time as f64 * share).round() as i64;
        Self { kernel: part(self.kernel), accounts: self.accounts.map(part), handler: part(self.handler) }
    }

    pub fn unattributed(&self) -> i64 {
        let open = self.entries().filter(|(account, _)| !account.is_attributed);
        open.fold(0, |sum, (_, time)| sum.saturating_add(time))
    }
}

impl AddAssign for Ledger {
    fn add_assign(&mut self, other: Self) {
        self.kernel = self.kernel.saturating_add(other.kernel);
        self.handler = self.handler.saturating_add(other.handler);
        for (sum, time) in self.accounts.iter_mut().zip(other.accounts) {
            *sum = sum.saturating_add(time);
        }
    }
}
