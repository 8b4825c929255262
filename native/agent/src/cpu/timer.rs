//! A timer on one thread's CPU clock that signals that thread alone.

use std::io;

use jtally_sampler::{clock, handler};

/// Made with the system calls themselves: the handler needs the kernel's id, and old glibc has its wrappers in librt.
pub struct Timer(i32);

impl Timer {
    /// `key` comes back with each signal.
    pub fn new(tid: u32, signal: i32, key: u32) -> io::Result<Self> {
        let mut id = 0;
        // SAFETY: zeroes are a valid `sigevent`, and the kernel writes one int.
        let status = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = tid as i32;
            event.sigev_value.sival_ptr = std::ptr::without_provenance_mut(key as usize);
            libc::syscall(libc::SYS_timer_create, clock::of_thread(tid), &event, &mut id)
        };
        if status == 0 { Ok(Self(id)) } else { Err(io::Error::last_os_error()) }
    }

    pub fn id(&self) -> i32 {
        self.0
    }

    /// The first signal comes with the first tick that finds the thread running.
    pub fn start(&self, period: u64) {
        handler::set_timer(self.0, 0, 1, period);
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the id is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
