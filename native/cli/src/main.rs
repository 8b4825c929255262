//! The `jtally` command.

mod commands;
mod library;
mod recordings;
mod table;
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
    Summary(summary::Args),
    Convert(convert::Args),
    Diff(diff::Args),
    AgentPath(agent_path::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Summary(args) => args.run(),
        Command::Convert(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::AgentPath(args) => args.run(),
        Command::Completions(args) => args.run(),
    };
    terminal::conclude(outcome)
}
