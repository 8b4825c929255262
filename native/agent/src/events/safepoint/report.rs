//! Writes a safepoint as jtally's own event, and as those of the JDK that `jfr view safepoints` joins.

use jtally_profile::events::{
    SAFEPOINT, SAFEPOINT_BEGIN, SAFEPOINT_END, SAFEPOINT_SYNCHRONIZATION, VM_OPERATION, Value, WEIGHT,
};
use jtally_profile::stack::{Stack, Thread};
use jtally_profile::store::Store;

use super::watcher::Safepoint;

/// What JFR shows as N/A in an `int` field.
const UNKNOWN_COUNT: Value = Value::Number(i32::MIN as i64);

pub struct Report<'a> {
    pub safepoint: &'a Safepoint,
    /// The time that it stands for, which is more than its own if others were throttled.
    pub weight: u64,
    pub operation: &'a str,
    pub vm_thread: &'a Thread,
    pub straggler: Option<&'a Thread>,
    pub stack: Option<&'a Stack>,
}

impl Report<'_> {
    pub fn write(&self, store: &mut Store) {
        self.write_own(store);
        self.write_standard(store);
    }

    fn write_own(&self, store: &mut Store) {
        let Safepoint { id, since_last, begin, reached, leave, end, .. } = *self.safepoint;
        let span = |length: Option<u64>| length.map_or(Value::UNKNOWN, Value::unsigned);
        let values = [
            Value::unsigned(end - begin),
            self.straggler.map_or(Value::Null, Value::Thread),
            self.stack.map_or(Value::Null, Value::Stack),
            Value::Text(self.operation),
            span(since_last),
            span(reached.map(|reached| reached - begin)),
            span(reached.map(|reached| leave.unwrap_or(end).saturating_sub(reached))),
            span(leave.map(|leave| end - leave)),
            Value::unsigned(id),
        ];
        if self.weight != end - begin {
            store.event(&WEIGHT, begin, &[Value::unsigned(self.weight)]);
        }
        store.event(&SAFEPOINT, begin, &values);
    }

    /// These cannot leave a boundary unknown, so a phase that is not known counts as time at the safepoint.
    fn write_standard(&self, store: &mut Store) {
        let Safepoint { id, begin, reached, leave, end, threads, running_threads, critical_threads, .. } =
            *self.safepoint;
        let count = |count: Option<u32>| count.map_or(UNKNOWN_COUNT, |count| Value::Number(count.into()));
        let (thread, id, yes) = (Value::Thread(self.vm_thread), Value::unsigned(id), Value::Boolean(true));
        let (from, to) = (reached.unwrap_or(begin), leave.unwrap_or(end));
        let (reaching, at) = (Value::unsigned(from - begin), Value::unsigned(to.saturating_sub(from)));
        store.event(&SAFEPOINT_BEGIN, begin, &[reaching, thread, id, count(threads), count(critical_threads)]);
        if reached.is_some() {
            let values = [reaching, thread, id, count(running_threads), Value::Number(0), UNKNOWN_COUNT];
            store.event(&SAFEPOINT_SYNCHRONIZATION, begin, &values);
        }
        store.event(&VM_OPERATION, from, &[at, thread, Value::VmOperation(self.operation), yes, yes, Value::Null, id]);
        store.event(&SAFEPOINT_END, to, &[Value::unsigned(end - to), thread, id]);
    }
}
