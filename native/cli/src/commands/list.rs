use std::io::Write;

use console::style;
use jtally_profile::text::inert;

use crate::jvm::{Jvm, Process};
use crate::terminal::{self, Outcome};

/// List the JVMs that can be attached to
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Outcome {
        let (open, closed): (Vec<Jvm>, _) = Jvm::all()?.into_iter().partition(|jvm| jvm.obstacle().is_none());
        if open.is_empty() {
            terminal::note("no JVM is running that this user can attach to");
        } else {
            terminal::print(|out| {
                writeln!(out, "{}", style(line(["PID", "USER", "JAVA", "AGENT", "MAIN"])).bold())?;
                open.iter().try_for_each(|jvm| writeln!(out, "{}", describe(jvm)))
            })?;
        }
        for jvm in closed {
            terminal::note(format_args!("{jvm} is left out: {}", jvm.obstacle().unwrap_or_default()));
        }
        if Process::all()?.any(|process| process.program == "java" && !process.is_in_reach()) {
            terminal::note("other users run JVMs too. Run jtally as root to see them.");
        }
        Ok(terminal::SUCCESS)
    }
}

fn describe(jvm: &Jvm) -> String {
    let agent = if jvm.has_agent() { "loaded" } else { "-" };
    let version = jvm.version().unwrap_or_else(|| "-".to_owned());
    line([&jvm.process.pid.to_string(), &jvm.process.user(), &version, agent, &jvm.main])
}

fn line(cells: [&str; 5]) -> String {
    let [pid, user, version, agent, main] = cells.map(inert);
    format!("{pid:<8} {user:<12} {version:<15} {agent:<7} {main}")
}
