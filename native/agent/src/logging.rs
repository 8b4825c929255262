//! The agent's messages, on standard error.

use std::io::Write;

use log::LevelFilter;

pub fn init() {
    let mut builder = env_logger::Builder::new();
    builder
        .format(|out, record| writeln!(out, "jtally: {}: {}", record.level().as_str().to_lowercase(), record.args()));
    if builder.filter_module("jtally", LevelFilter::Trace).try_init().is_ok() {
        set_level(LevelFilter::Warn);
        // This library has its own copy of the hook, so the application's Rust code keeps its own.
        std::panic::set_hook(Box::new(|panic| log::error!("a bug in jtally: {panic}")));
    }
}

/// `JTALLY_LOG` overrides the setting.
pub fn set_level(level: LevelFilter) {
    log::set_max_level(std::env::var("JTALLY_LOG").ok().and_then(|text| text.trim().parse().ok()).unwrap_or(level));
}
