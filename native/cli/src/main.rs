//! The `jtally` command.

mod commands;
mod library;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::*;

/// A sampling profiler for the JVM whose profile adds up
#[derive(Parser)]
#[command(version, styles = terminal::HELP_STYLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    AgentPath(agent_path::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::AgentPath(args) => args.run(),
        Command::Completions(args) => args.run(),
    };
    terminal::conclude(outcome)
}
