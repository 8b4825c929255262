//! Makes the throttler table follow the settings.

use jtally_profile::events::Event;
use jtally_profile::settings::Settings;
use jtally_sampler::clock;
use jtally_sampler::throttle::{self, THROTTLERS, Throttler};

const _: () = assert!(Event::COUNT <= throttle::ROWS);

pub fn of(event: Event) -> &'static Throttler {
    &THROTTLERS[event as usize]
}

pub fn configure(settings: &Settings, recording: bool) {
    for event in Event::all() {
        let interval = match event {
            // Timers and the JVM have applied the interval already.
            Event::Cpu | Event::Wall | Event::Alloc => None,
            _ => settings.interval(event),
        };
        of(event).configure(interval.unwrap_or(0), settings.throttle(event), clock::now());
        if !recording {
            of(event).reset();
        }
    }
}

pub fn relax() {
    let now = clock::now();
    THROTTLERS.iter().for_each(|throttler| throttler.relax(now));
}
