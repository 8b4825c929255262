use std::io::Write;

use console::style;
use jtally_profile::settings::Settings;
use jtally_profile::text::inert;

use crate::arguments::Target;
use crate::jvm::{Agent, Jvm};
use crate::terminal::{self, Outcome};

/// Show whether a JVM is recording, with its counts, its cost and its settings
#[derive(clap::Args)]
#[command(after_help = terminal::examples(&["jtally status MyApp"]))]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn run(self) -> Outcome {
        let jvm = Jvm::find(&self.target.name)?;
        // A question is no reason to load the agent, which can never be unloaded.
        let report = if jvm.has_agent() {
            let status = Agent::attach(jvm, &Settings::default())?.status()?;
            format!("{}settings: {}", status.report, status.settings)
        } else {
            "state: not loaded".to_owned()
        };
        terminal::print(|out| {
            report.lines().map(inert).try_for_each(|line| match line.split_once(": ") {
                Some((key, value)) => writeln!(out, "{} {value}", style(format_args!("{key}:")).bold()),
                None => writeln!(out, "{line}"),
            })
        })?;
        Ok(terminal::SUCCESS)
    }
}
