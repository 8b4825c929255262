use std::path::PathBuf;

use anyhow::Result;
use jtally_profile::remote::Request;

use crate::arguments::Target;
use crate::jvm::Agent;
use crate::output::Output;
use crate::terminal::{self, Outcome};

/// Write what a JVM has recorded so far, and let it go on
#[derive(clap::Args)]
#[command(after_help = terminal::examples(&["jtally dump MyApp -o now.html"]))]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The same as --output
    #[arg(conflicts_with = "output")]
    file: Option<PathBuf>,
    /// The file to write: .jfr, .html, .collapsed or .pb.gz [default: jtally-%p-%t.jfr]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let agent = Agent::attach_to_recording(&self.target.name)?;
        let output = Output::new(self.output.or(self.file).as_deref(), agent.jvm.process.pid)?;
        fetch(&agent, output)?;
        Ok(terminal::SUCCESS)
    }
}

pub fn fetch(agent: &Agent, output: Output) -> Result<()> {
    let (parts, part) = output.one_part()?;
    let spinner = terminal::spinner(format!("fetching the recording of {}", agent.jvm));
    agent.ask(&Request::Snapshot, Some(&part))?;
    drop(spinner);
    output.finish(parts, agent.jvm.process.pid)
}
