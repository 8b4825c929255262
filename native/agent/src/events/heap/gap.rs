//! What a heap sample weighs. The JVM leaves gaps of exponentially distributed length between its sampling points.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use anyhow::Result;

use crate::jvmti::Jvmti;
use crate::{jvmti_call, threads};

/// What the JVM begins with, and what the next agent will expect.
pub const JVMS_INTERVAL: u32 = 512 * 1024;

static INTERVAL: AtomicU32 = AtomicU32::new(JVMS_INTERVAL);
/// JDK 11 takes the rest of a sampled object off the next gap, if that is long enough, and so samples too often.
static SHORTENS_GAPS: AtomicBool = AtomicBool::new(false);

/// How the gap before a thread's next sample was drawn.
#[derive(Default)]
pub struct Gap {
    /// 0 unless the interval has changed since.
    earlier_interval: AtomicU32,
    last_size: AtomicU64,
}

pub fn set_interval(jvmti: Jvmti, interval: u32) -> Result<()> {
    SHORTENS_GAPS.store(jvmti.feature_release()? == 11, Relaxed);
    let old = INTERVAL.load(Relaxed);
    if old != interval {
        for thread in threads::all() {
            let _ = thread.heap_gap.earlier_interval.compare_exchange(0, old, Relaxed, Relaxed);
        }
        INTERVAL.store(interval, Relaxed);
    }
    // SAFETY: the call takes a number.
    unsafe { jvmti_call!(jvmti, v11.SetHeapSamplingInterval, interval as i32) }
}

impl Gap {
    /// The bytes that the thread's newest sample stands for.
    pub fn weigh(&self, size: u64) -> u64 {
        let interval = f64::from(match self.earlier_interval.swap(0, Relaxed) {
            0 => INTERVAL.load(Relaxed),
            earlier => earlier,
        });
        let mut unsampled = unsampled_bytes(size as f64, interval);
        if SHORTENS_GAPS.load(Relaxed)
            && let last_size @ 1.. = self.last_size.swap(size, Relaxed)
        {
            let share = unsampled_bytes(last_size as f64, interval) / interval;
            // What the gap is short by on average, but no more than the chance of a short gap allows.
            unsampled -= (last_size as f64 * share / 2.0).min((1.0 - share) * unsampled);
        }
        size + unsampled as u64
    }
}

/// With the size, this makes the size divided by the chance that a point falls in the object.
fn unsampled_bytes(size: f64, interval: f64) -> f64 {
    size / (size / interval).exp_m1()
}
