//! The event types that are samples, in the files of jtally, the JDK and async-profiler.

use crate::report::Measure;

pub struct Rule {
    pub name: &'static str,
    pub measure: Measure,
    /// The field with the weight. Without one, a sample weighs a period.
    pub weight: &'static str,
    /// The field with the class or the operation.
    pub subject: &'static str,
    /// A type that says the same better. In a chunk with events of that type, this one is passed over.
    pub yields_to: &'static str,
}

const fn rule(name: &'static str, measure: Measure, weight: &'static str, subject: &'static str) -> Rule {
    Rule { name, measure, weight, subject, yields_to: "" }
}

impl Rule {
    const fn unless(self, yields_to: &'static str) -> Self {
        Self { yields_to, ..self }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.name == name)
    }
}

pub const CPU_TIME_SAMPLE: &str = "jdk.CPUTimeSample";
const ALLOCATION_SAMPLE: &str = "jdk.ObjectAllocationSample";

pub static RULES: [Rule; 15] = [
    rule("jdk.ExecutionSample", Measure::Cpu, "", "").unless(CPU_TIME_SAMPLE),
    rule(CPU_TIME_SAMPLE, Measure::Cpu, "samplingPeriod", ""),
    rule("profiler.WallClockSample", Measure::Wall, "", ""),
    rule(ALLOCATION_SAMPLE, Measure::Alloc, "weight", "objectClass"),
    rule("jdk.ObjectAllocationInNewTLAB", Measure::Alloc, "tlabSize", "objectClass").unless(ALLOCATION_SAMPLE),
    rule("jdk.ObjectAllocationOutsideTLAB", Measure::Alloc, "allocationSize", "objectClass").unless(ALLOCATION_SAMPLE),
    rule("jtally.LiveObject", Measure::Live, "weight", "objectClass"),
    rule("profiler.LiveObject", Measure::Live, "allocationSize", "objectClass"),
    rule("jdk.JavaMonitorEnter", Measure::Lock, "duration", "monitorClass"),
    rule("jdk.ThreadPark", Measure::Lock, "duration", "parkedClass"),
    rule("jtally.OffHeapAllocation", Measure::OffHeap, "weight", ""),
    rule("profiler.Malloc", Measure::OffHeap, "size", ""),
    rule("jtally.OffHeapUnfreed", Measure::Unfreed, "weight", ""),
    rule("jtally.Safepoint", Measure::Safepoint, "duration", "operation"),
    rule("jdk.ExecuteVMOperation", Measure::Safepoint, "duration", "operation").unless("jtally.Safepoint"),
];

/// The JDK records every park. One on anything but a lock is a thread with nothing to do, which is not contention.
pub fn is_lock(class: &str) -> bool {
    class.strip_prefix("java.util.concurrent.").is_some_and(|name| {
        name.starts_with("Semaphore") || name.starts_with("locks.") && !name.ends_with("$ConditionObject")
    })
}
