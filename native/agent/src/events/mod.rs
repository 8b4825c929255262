//! The sources of events other than CPU samples.

mod backlog;
mod gc;
mod safepoint;
pub mod throttling;
mod vm_thread;

use std::sync::Arc;

use anyhow::Result;
use jni::Env;
use jtally_profile::events::Event;
use jtally_profile::settings::Settings;
use jtally_profile::stack::Stack;

use crate::output::{Output, Who};

/// A sample from a lane, with its thread and stack named.
pub struct Sample<'a> {
    pub who: Who,
    pub stack: Arc<Stack>,
    pub time: u64,
    pub weight: u64,
    pub payload: &'a [u64],
}

/// All of this runs on the drain thread, but for the first `configure`, which runs where the JVM announces itself.
pub trait Source: Send {
    /// The rows of the events table that this serves. Their samples come to [`Source::sample`].
    fn events(&self) -> &'static [Event];

    /// Follows the settings, which may be unchanged or have its events off. An error says why they cannot be recorded,
    /// and leaves the source as it was. `recording` is false when the last recording has ended.
    fn configure(&mut self, env: &mut Env, settings: &Settings, recording: bool) -> Result<()>;

    fn sample(&mut self, _env: &mut Env, _event: Event, _sample: &Sample, _out: &mut Output) {}

    /// After each round of samples, about 10 times a second.
    fn poll(&mut self, _env: &mut Env, _out: &mut Output) {}

    /// Before a dump, a stop or a change of settings: writes whatever is held back.
    fn settle(&mut self, _env: &mut Env, _out: &mut Output) {}

    /// What is missing from its events on this JVM.
    fn note(&self) -> Option<String> {
        None
    }
}

/// Making a source must cost next to nothing: most stay off.
pub fn sources() -> Vec<Box<dyn Source>> {
    vec![Box::<gc::GcPauses>::default(), Box::<safepoint::Safepoints>::default()]
}
