//! The manners that every command shares: output, messages, colour, progress and exit codes.
//!
//! Results go to standard output and all else to standard error. Colour comes from `console::style`, which heeds
//! `NO_COLOR` and leaves a pipe plain.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style, Styles};
use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jtally_profile::text::inert;

/// What a command returns. An error exits with 1, or with 2 if it is a [`Usage`].
pub type Outcome = Result<ExitCode>;

pub const SUCCESS: ExitCode = ExitCode::SUCCESS;

const HEADING: Style = Style::new().bold();
pub const HELP_STYLES: Styles = Styles::styled().header(HEADING).usage(HEADING).literal(AnsiColor::Cyan.on_default());

/// A mistake in what was typed, found after the arguments were parsed.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Usage {}

/// The reader of standard output has left, as `head` does.
#[derive(Debug)]
struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        "standard output is closed".fmt(formatter)
    }
}

/// Writes to standard output. Unlike `println!`, it ends the command quietly if the pipe is closed.
pub fn print(body: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    body(&mut out).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => anyhow::Error::msg(ClosedPipe),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    })
}

pub fn note(message: impl Display) {
    say(style("jtally:").dim(), message);
}

pub fn warn(message: impl Display) {
    say(style("jtally: warning:").yellow().bold(), message);
}

pub fn error(message: impl Display) {
    say(style("jtally: error:").red().bold(), message);
}

fn say(prefix: console::StyledObject<&str>, message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(|line| inert(line).to_string()).collect();
    // There is nowhere left to report a failure to report.
    let _ = writeln!(io::stderr(), "{} {}", prefix.for_stderr(), lines.join("\n"));
}

/// A bar for work of a known length. It is drawn only on a terminal, and vanishes when it is dropped.
pub fn progress(message: impl Into<String>, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30.cyan/dim} {percent:>3}% {wide_msg}").expect("a valid template");
    ProgressBar::new(length)
        .with_style(style.progress_chars("━╸─"))
        .with_message(message.into())
        .with_finish(ProgressFinish::AndClear)
}

/// Like [`progress`], for work that has no known end.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3} {wide_msg}").expect("a valid template");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner.with_message(message.into())
}

/// A section of a command's help.
pub fn section(title: &str, lines: &[impl Borrow<str>]) -> String {
    format!("{HEADING}{title}:{HEADING:#}\n  {}", lines.join("\n  "))
}

pub fn examples(lines: &[&str]) -> String {
    section("Examples", lines)
}

/// Reports a command's failure, and gives the exit code.
pub fn conclude(outcome: Outcome) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        if error.is::<ClosedPipe>() {
            // What a shell shows for a program that SIGPIPE ended.
            return ExitCode::from(128 + libc::SIGPIPE as u8);
        }
        self::error(format_args!("{error:#}"));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}
