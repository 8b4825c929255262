use jtally_profile::remote::Request;
use jtally_profile::settings::{self, Settings};

use super::start;
use crate::arguments::{self, Items, Target};
use crate::jvm::Agent;
use crate::terminal::{self, Outcome};

const EXAMPLES: &[&str] = &["jtally configure MyApp cpu=1ms alloc", "jtally configure 4711 wall=off"];

/// Change the settings of a JVM's recording while it runs
#[derive(clap::Args)]
#[command(
    mut_arg("items", |items| items.required(true)),
    after_help = terminal::examples(EXAMPLES),
    after_long_help = arguments::long_help(EXAMPLES, can_change),
)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    items: Items,
}

impl Args {
    pub fn run(self) -> Outcome {
        self.items.over(&Settings::default())?;
        let agent = Agent::attach_to_recording(&self.target.name)?;
        agent.ask(&Request::Configure(start::request_text(&agent.jvm, &self.items, &agent.settings()?)?), None)?;
        terminal::note(format_args!("{} records with the new settings", agent.jvm));
        Ok(terminal::SUCCESS)
    }
}

fn can_change(key: &str) -> bool {
    key != "start" && settings::rows().iter().any(|row| row.key == key && !row.is_fixed)
}
