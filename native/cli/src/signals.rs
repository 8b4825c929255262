//! Signals that ask the command to end, which must not cost the user the recording.

use std::io;
use std::process::{self, Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use rustix::process::{Pid, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::jvm::Process;

/// A signal that was ignored, as under `nohup`, stays so: for this command and for what it starts.
fn is_heeded(signal: i32) -> bool {
    Process::read(process::id()).is_none_or(|ourselves| !ourselves.ignores(signal))
}

/// Whether the user has asked for an early end.
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    pub fn catch() -> io::Result<Self> {
        let flag = Arc::default();
        // A script's background jobs start with SIGINT ignored, and yet `kill -INT` should end a recording.
        for signal in [SIGINT, SIGTERM].into_iter().chain(is_heeded(SIGHUP).then_some(SIGHUP)) {
            signal_hook::flag::register(signal, Arc::clone(&flag))?;
        }
        Ok(Self(flag))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Passes signals on to a child. It is made before the child, so that none is lost.
pub struct Relay(SignalsInfo<WithRawSiginfo>);

impl Relay {
    pub fn new() -> io::Result<Self> {
        let relayed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().filter(|&each| is_heeded(each));
        Ok(Self(SignalsInfo::new(relayed.chain([SIGCHLD]))?))
    }

    pub fn wait_for(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for info in self.0.wait() {
                // The terminal sends a key's signal to the child too, but a hang-up to the session's leader alone.
                let is_key = info.si_code == libc::SI_KERNEL && info.si_signo != SIGHUP;
                if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|&s| s != Signal::CHILD && !is_key) {
                    // It fails only for a child that has changed its user, whose end is still to be waited for.
                    let _ = rustix::process::kill_process(Pid::from_child(child), signal);
                }
            }
        }
    }
}
