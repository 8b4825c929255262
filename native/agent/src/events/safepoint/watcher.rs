//! Turns the VM thread's readings of the clock into safepoints. All of this runs on the VM thread.
//!
//! HotSpot times each phase itself: it reads the clock, then updates a variable. So when such a mark has changed, the
//! reading before was that phase's boundary, to the nanosecond.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jtally_sampler::clock;
use jtally_sampler::memory::{Live, Memory};

use super::sites::Sites;
use super::straggler::Stragglers;
use crate::events::backlog::Backlog;

/// A safepoint that takes longer to reach is slow.
pub const SLOW: u64 = 1_000_000;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// Times are ticks. What this JVM does not show is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Safepoint {
    pub id: u64,
    /// The address of the VM operation's vtable.
    pub operation: Option<usize>,
    pub since_last: Option<u64>,
    pub begin: u64,
    pub reached: Option<u64>,
    pub leave: Option<u64>,
    pub end: u64,
    /// The tid of the last thread to arrive, if it was slow.
    pub straggler: Option<u32>,
    pub threads: Option<u32>,
    pub running_threads: Option<u32>,
    pub critical_threads: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Brief,
    Untimed,
}

/// A variable that HotSpot updates at one point of a safepoint.
struct Mark {
    address: Option<usize>,
    seen: usize,
}

impl Mark {
    fn new(address: Option<usize>) -> Self {
        let mut mark = Self { address, seen: 0 };
        mark.advance(&Live::new());
        mark
    }

    /// By how much it has changed, if it has. Some marks are cleared when a safepoint begins, which is no change.
    fn advance(&mut self, memory: &Live) -> Option<u64> {
        let value = memory.word(self.address?)?;
        let before = std::mem::replace(&mut self.seen, value);
        (value != before && value != 0).then_some(value.wrapping_sub(before) as u64)
    }
}

pub struct Watcher {
    sites: Sites,
    begin: Mark,
    reached: Mark,
    leave: Mark,
    end: Mark,
    application_time: Mark,
    /// The latest reading of the clock, and the operation that the VM thread had in hand then.
    reading: Option<(u64, Option<usize>)>,
    current: Option<Safepoint>,
    last_end: Option<u64>,
    stragglers: Option<Stragglers>,
    backlog: Arc<Backlog<Safepoint>>,
}

impl Watcher {
    pub fn new(sites: Sites, stragglers: Option<Stragglers>, backlog: Arc<Backlog<Safepoint>>) -> Self {
        let [begin, reached, leave, end, application_time] =
            [sites.begin, sites.reached, sites.leave, sites.end, sites.application_time].map(Mark::new);
        let (reading, current, last_end) = (None, None, None);
        Self { sites, begin, reached, leave, end, application_time, reading, current, last_end, stragglers, backlog }
    }

    pub fn on_clock(&mut self, time: u64) {
        let memory = Live::new();
        self.catch_up(&memory);
        let in_hand = self.sites.operation.filter(|_| self.current.is_none());
        self.reading = Some((time, in_hand.and_then(|variable| memory.word(memory.word(variable)?))));
    }

    /// True if the VM thread is about to wait for Java threads to reach a safepoint.
    pub fn on_wait(&mut self, wait: Wait) -> bool {
        let memory = Live::new();
        self.catch_up(&memory);
        let (Some(safepoint), Some(stragglers)) = (&mut self.current, &mut self.stragglers) else { return false };
        let is_reaching = self.sites.reached.is_some()
            && safepoint.reached.is_none()
            && (wait == Wait::Brief || stragglers.are_awaited_untimed());
        if is_reaching && clock::now() - safepoint.begin >= SLOW {
            stragglers.follow(&memory, safepoint);
        }
        is_reaching
    }

    fn catch_up(&mut self, memory: &Live) {
        let marks = [&mut self.begin, &mut self.reached, &mut self.leave, &mut self.end];
        let [has_begun, has_reached, has_left, has_ended] = marks.map(|mark| mark.advance(memory).is_some());
        // Changes from before the first reading belong to a safepoint that was under way when watching began.
        let Some((time, operation)) = self.reading else {
            self.application_time.advance(memory);
            self.last_end = self.sites.end_time.and(NonZeroU64::new(self.end.seen as u64)).map(NonZeroU64::get);
            return;
        };
        if has_begun {
            self.current =
                Some(Safepoint { id: NEXT_ID.fetch_add(1, Relaxed), operation, begin: time, ..Safepoint::default() });
        }
        let last_end = if has_ended { self.last_end.replace(time) } else { None };
        let Some(safepoint) = &mut self.current else { return };
        if has_reached {
            let count = |variable: Option<usize>| memory.u32(variable?);
            safepoint.reached = Some(time);
            safepoint.threads = count(self.sites.threads);
            safepoint.running_threads = count(self.sites.running_threads);
            safepoint.critical_threads = count(self.sites.critical_threads);
        }
        if has_left {
            safepoint.leave = Some(time);
        }
        if has_ended {
            // The JVM's own count also knows the time before the first safepoint that we saw.
            let counted = self.application_time.advance(memory);
            let since_last = last_end.map(|last| safepoint.begin - last).or(counted);
            self.backlog.push(Safepoint { since_last, end: time, ..*safepoint });
            self.current = None;
        }
    }
}
