//! Asks a running thread for one sample, outside its timer's schedule.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::SeqCst;

use crate::slot::Slot;
use crate::{clock, lanes, walk};

/// A `siginfo_t` as `sigqueue` fills it in. The value lies where a timer's does.
#[repr(C)]
#[derive(Default)]
struct Queued {
    number: c_int,
    errno: c_int,
    code: c_int,
    padding_and_sender: [c_int; 3],
    value: u32,
    rest: [u32; 25],
}

/// `number` is the slot's place in [`crate::slot::BY_TIMER`]. The sample has no weight.
///
/// The request waits in the slot, because the kernel drops a signal while another of its kind is pending.
pub fn send(signal: c_int, tid: u32, number: u32, slot: &Slot, event: u8) {
    slot.request.store(word(tid, event), SeqCst);
    let info = Queued { number: signal, code: libc::SI_QUEUE, value: number, ..Queued::default() };
    // SAFETY: the kernel only reads `info`, and signals no thread outside this process.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), tid, signal, &info) };
}

/// Asks without a signal: the next one of any timer serves it. A request that is waiting already goes first.
pub fn leave(tid: u32, slot: &Slot, event: u8) {
    let _ = slot.request.fetch_update(SeqCst, SeqCst, |waiting| (waiting as u32 != tid).then_some(word(tid, event)));
}

fn word(tid: u32, event: u8) -> u64 {
    u64::from(event) << 32 | u64::from(tid)
}

/// # Safety
/// `context` is the signal handler's third argument.
#[inline]
pub(crate) unsafe fn serve(slot: &Slot, context: *mut c_void) {
    let request = slot.request.load(SeqCst);
    // The slot may have passed to another thread since.
    if request != 0 && request as u32 == clock::current_tid() {
        slot.request.store(0, SeqCst);
        // SAFETY: the context is the current thread's, and so is the target.
        let walk =
            |scratch: &mut _, out: &mut _| Some(unsafe { walk::interrupted(context, slot.target(), scratch, out) });
        lanes::push(slot.subject((request >> 32) as u8, 0), &[], walk);
    }
}
