//! Records the calling thread from a JVMTI callback or a native method.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use jni::sys::{JNIEnv, jclass};
use jtally_profile::events::Event;
use jtally_sampler::walk::{self, Target};
use jtally_sampler::{clock, handler, lanes};

use super::throttling;
use crate::jvmti::{self, Jvmti};
use crate::{jvmti_call, threads};

/// Adds a sample with the caller's stack. If the lanes are full, a later sample takes its weight over.
///
/// # Safety
/// `env` is the current thread's, which the JVM has called out to.
pub unsafe fn record<P: AsRef<[u64]>>(
    env: *mut JNIEnv,
    event: Event,
    weight: u64,
    payload: impl FnOnce() -> P,
) -> bool {
    let start = clock::now();
    let payload = payload();
    let walk = |scratch: &mut _, out: &mut _| {
        // SAFETY: the caller's promise.
        Some(unsafe { walk::current(Target { env: env as usize }, scratch, out) })
    };
    let push =
        |thread: &threads::OsThread| lanes::push(thread.slot.subject(event as u8, weight), payload.as_ref(), walk);
    let is_recorded = threads::with_current(push).unwrap_or(false);
    if !is_recorded {
        throttling::of(event).refund(weight);
    }
    threads::own::CALLBACK_TIME.fetch_add((clock::now() - start).min(handler::LONGEST_CALL), Relaxed);
    is_recorded
}

/// A payload of `numbers` and the name of a class. The class may be unloaded before the drain thread could ask for it.
///
/// # Safety
/// `class` is a live reference.
pub unsafe fn with_class(numbers: &[u64], jvmti: Jvmti, class: jclass) -> Vec<u64> {
    let mut signature = null_mut();
    // SAFETY: the caller's promise. The string is ours until we hand it back.
    unsafe {
        if jvmti_call!(jvmti, v1.GetClassSignature, class, &mut signature, null_mut()).is_err() {
            return numbers.to_vec();
        }
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let payload = numbers.iter().copied().chain(CStr::from_ptr(signature).to_bytes().chunks(8).map(word)).collect();
        let _ = jvmti_call!(jvmti, v1.Deallocate, signature.cast());
        payload
    }
}

/// The name in the words that [`with_class`] added.
pub fn class_name(words: &[u64]) -> String {
    let signature: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0).collect();
    jvmti::decode(signature.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";")).unwrap_or(&signature))
}
