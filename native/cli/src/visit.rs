//! A recording that lasts only as long as the command does, beside whatever the JVM records by itself.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::Result;
use jtally_profile::events::Event;
use jtally_profile::remote::Request;
use jtally_profile::settings::{self, Settings};

use crate::arguments::Items;
use crate::jvm::{Agent, Jvm};
use crate::signals::Interruption;
use crate::terminal;

pub struct Visit {
    agent: Agent,
    interruption: Interruption,
    began: Instant,
    limit: Option<Duration>,
}

impl Visit {
    /// The agent writes into `file`, in chunks that last `chunk`. The visit is over after `asked.duration`.
    pub fn begin(agent: Agent, items: &Items, asked: &Settings, file: &File, chunk: Duration) -> Result<Self> {
        let interruption = Interruption::catch()?;
        // The command alone keeps the time, so that the agent has no reason to end the recording first.
        let in_force = agent.record(format!("{},duration=none", items.text(asked)), file, chunk)?;
        let began = Instant::now();
        let events = Event::all().filter(|&event| asked.interval(event).is_some());
        events.for_each(|event| warn_if_overruled(event.key(), asked, &in_force));
        let is_asked = |key: &&str| asked.value(key) != Settings::default().value(key);
        let shared: Vec<&str> =
            settings::rows().iter().map(|row| &*row.key).filter(is_shared).filter(is_asked).collect();
        if !shared.is_empty()
            && let status = agent.status()?
            && status.running
        {
            let main = agent.parse(&status.settings)?;
            shared.iter().for_each(|key| warn_if_overruled(key, asked, &main));
        }
        Ok(Self { agent, interruption, began, limit: asked.duration })
    }

    pub fn jvm(&self) -> &Jvm {
        &self.agent.jvm
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Waits up to `patience`. False once the time is up, the user has interrupted or the JVM has ended.
    pub fn goes_on(&self, patience: Duration) -> bool {
        let left = self.limit.map_or(Duration::MAX, |limit| limit.saturating_sub(self.elapsed()));
        !left.is_zero() && !self.agent.has_hung_up(patience.min(left)) && !self.interruption.has_come()
    }

    /// Returns once the file is complete. The JVM's end is no failure: the file has all that there was to record.
    pub fn end(&self) -> Result<()> {
        let spinner = terminal::spinner(format!("waiting for the last samples of {}", self.jvm()));
        let answer = self.agent.ask(&Request::EndRecord, None);
        drop(spinner);
        match answer {
            // An exiting JVM finishes its recordings some time before it hangs up.
            Err(_) if self.agent.has_hung_up(Duration::from_secs(2)) => {
                terminal::note(format_args!("{} ended after {:.1} s", self.jvm(), self.elapsed().as_secs_f64()));
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }
}

/// Whether a setting is about how samples are taken, in which the JVM's own recording has the last word.
fn is_shared(key: &&str) -> bool {
    key.ends_with(".throttle") || ["engine", "walker", "native", "depth", "signal"].contains(key)
}

fn warn_if_overruled(key: &str, asked: &Settings, in_force: &Settings) {
    let (wanted, got) = (asked.value(key).unwrap_or_default(), in_force.value(key).unwrap_or_default());
    if got != wanted {
        let reason = if got == "off" { "`jtally status` says why" } else { "the JVM's recordings share their samples" };
        terminal::warn(format_args!("{key}={got} is in force, not {key}={wanted}: {reason}"));
    }
}
