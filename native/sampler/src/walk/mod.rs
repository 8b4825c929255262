//! Stack walkers. A walk leaves words in a buffer, which the agent's resolver turns into names.

pub mod cpu;
pub mod native;

use core::ffi::c_void;

pub use cpu::Registers;

/// The thread to walk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// Its `JNIEnv*`, or 0 if it is not a Java thread.
    pub env: usize,
}

/// The caches of one caller at a time. All zeroes is valid.
#[derive(Default)]
pub struct Scratch {
    pub native: native::Cache,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    /// The words written.
    pub len: usize,
    /// The id of the mounted virtual thread, or 0.
    pub virtual_id: u64,
}

/// The room that a walk of the current depth needs.
pub fn words_needed() -> usize {
    1
}

/// Walks the thread that a signal interrupted.
///
/// # Safety
/// `context` is the running signal handler's third argument, and `target` is the current thread.
pub unsafe fn interrupted(context: *mut c_void, _: Target, _: &mut Scratch, out: &mut [u64]) -> Walk {
    let Some(first) = out.first_mut() else { return Walk::default() };
    // SAFETY: the caller's promise.
    *first = unsafe { Registers::of(context) }.pc as u64;
    Walk { len: 1, virtual_id: 0 }
}
