//! The handler that turns a fault in a guarded load into a failed read, and passes every other fault on.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicBool, Ordering};
use core::{mem, ptr};

use crate::walk::cpu;

/// What handled a signal before we did.
struct Previous(UnsafeCell<libc::sigaction>);

// SAFETY: written once, before the handler that reads it is installed.
unsafe impl Sync for Previous {}

impl Previous {
    const fn new() -> Self {
        // SAFETY: all zeroes is the default action.
        Self(UnsafeCell::new(unsafe { mem::zeroed() }))
    }

    fn of(signal: c_int) -> *mut libc::sigaction {
        static SEGV: Previous = Previous::new();
        static BUS: Previous = Previous::new();
        if signal == libc::SIGSEGV { SEGV.0.get() } else { BUS.0.get() }
    }
}

static CLAIMED: AtomicBool = AtomicBool::new(false);
static INSTALLED: AtomicBool = AtomicBool::new(false);

#[inline]
pub(super) fn is_installed() -> bool {
    INSTALLED.load(Ordering::Acquire)
}

/// Puts the handler in front of the JVM's, for good. Until then [`super::Live`] reads through the kernel.
pub fn install_guard() {
    if CLAIMED.swap(true, Ordering::Relaxed) {
        return;
    }
    let installed = [libc::SIGSEGV, libc::SIGBUS].into_iter().all(|signal| {
        let previous = Previous::of(signal);
        // SAFETY: only this call writes `previous`, and the handler has the signature that SA_SIGINFO asks for.
        unsafe {
            libc::sigaction(signal, ptr::null(), previous);
            // The JVM's handler relies on its own mask and flags.
            let mut action = *previous;
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = (action.sa_flags | libc::SA_SIGINFO) & !libc::SA_RESETHAND;
            libc::sigaction(signal, &action, ptr::null_mut()) == 0
        }
    });
    INSTALLED.store(installed, Ordering::Release);
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel's arguments are valid, and the previous handler is called as its flags say.
    unsafe {
        let is_fault = (*info).si_code > 0;
        if is_fault && cpu::recover(context) {
            return;
        }
        let previous = &*Previous::of(signal);
        match previous.sa_sigaction {
            // With libjsig the JVM's handler ran first, did not know the fault, and called this one. Stepping aside
            // lets the fault happen again and reach the JVM's crash report.
            libc::SIG_DFL | libc::SIG_IGN => {
                INSTALLED.store(false, Ordering::Relaxed);
                libc::sigaction(signal, previous, ptr::null_mut());
                if !is_fault {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
