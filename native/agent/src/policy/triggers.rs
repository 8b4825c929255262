//! Decides when a trigger fires.

use std::time::Duration;

use foldhash::HashMap;
use jtally_profile::settings::{Settings, Trigger};
use jtally_profile::text;

/// What the process did since the last look.
pub struct Observation {
    pub elapsed: u64,
    /// The share that it used of the CPU that it may use.
    pub load: f64,
    pub longest_pause: u64,
}

#[derive(Default)]
pub struct Triggers {
    /// For how long each CPU trigger's condition has held, by its text.
    held: HashMap<String, u64>,
    last_fired: Option<u64>,
}

impl Triggers {
    /// What fired, if anything.
    pub fn check(&mut self, settings: &Settings, seen: &Observation, now: u64) -> Option<String> {
        let before = std::mem::take(&mut self.held);
        let mut fired = None;
        for trigger in &settings.triggers {
            let name = trigger.to_string();
            match *trigger {
                Trigger::Cpu { share, during } if seen.load > share => {
                    let held = before.get(&name).unwrap_or(&0) + seen.elapsed;
                    if Duration::from_nanos(held) >= during {
                        fired = Some(format!("{name} (CPU at {:.0}%)", seen.load * 100.0));
                    }
                    self.held.insert(name, held);
                }
                Trigger::Pause(longest) if Duration::from_nanos(seen.longest_pause) > longest => {
                    fired = Some(format!("{name} (a pause of {})", text::time(seen.longest_pause)));
                }
                _ => {}
            }
        }
        let cooling = self.last_fired.is_some_and(|last| Duration::from_nanos(now - last) < settings.trigger_cooldown);
        fired.filter(|_| !cooling).inspect(|_| self.last_fired = Some(now))
    }
}

#[cfg(test)]
mod tests {
    use jtally_profile::settings::Origin;

    use super::*;
    use crate::policy::SECOND;

    /// The seconds at which something fires.
    fn firings(settings: &str, seconds: &[(f64, u64)]) -> Vec<u64> {
        let (settings, mut triggers) =
            (Settings::default().apply(settings, Origin::Launch).unwrap(), Triggers::default());
        let fires = |(second, &(load, longest_pause)): (u64, _)| {
            let seen = Observation { elapsed: SECOND, load, longest_pause };
            triggers.check(&settings, &seen, second * SECOND).map(|_| second)
        };
        (1..).zip(seconds).filter_map(fires).collect()
    }

    #[test]
    fn the_load_must_stay_high_without_a_break() {
        let loads = [0.9, 0.9, 0.5, 0.9, 0.9, 0.9, 0.9].map(|load| (load, 0));
        assert_eq!(firings("trigger=cpu>80%:3s", &loads), [6]);
    }

    #[test]
    fn a_trigger_cools_down() {
        let pauses = [100, 300, 300, 300, 100, 300].map(|pause| (0.0, pause * 1_000_000));
        assert_eq!(firings("trigger=safepoint>200ms,trigger.cooldown=3s", &pauses), [2, 6]);
    }
}
