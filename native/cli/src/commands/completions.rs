use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::terminal::{self, Outcome};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = terminal::examples(&[
    "source <(jtally completions bash)",
    "jtally completions fish > ~/.config/fish/completions/jtally.fish",
]))]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        // The generator panics when a write fails, so it does not get the pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "jtally", &mut script);
        terminal::print(|out| out.write_all(&script))?;
        Ok(terminal::SUCCESS)
    }
}
