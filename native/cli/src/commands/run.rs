use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use jtally_profile::remote::{RUN_PREFIX, RUN_SETTINGS};
use jtally_profile::settings::{self, Settings};

use crate::arguments::{self, Items};
use crate::jvm::{Agent, Jvm, Process};
use crate::library;
use crate::output::{Output, Parts};
use crate::signals::Relay;
use crate::terminal::{self, Outcome, Usage};

/// The one variable that every JVM reads, however it is launched.
const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
/// After Ctrl-C, a script can be gone before its JVM is.
const GRACE: Duration = Duration::from_secs(2);

const EXAMPLES: &[&str] =
    &["jtally run -o app.html -- java -jar app.jar", "jtally run -o tests.jfr cpu=1ms alloc lock -- mvn test"];

/// Profile a command's JVMs from launch
///
/// Every JVM that the command starts is recorded, and the recordings are merged into one file. Signals and the exit
/// code pass through, and Ctrl-C still gives the file.
#[derive(clap::Args)]
#[command(
    after_help = terminal::examples(EXAMPLES),
    after_long_help = arguments::long_help(EXAMPLES, |_| true),
    override_usage = "jtally run [-o FILE] [SETTING]... -- COMMAND...",
)]
pub struct Args {
    /// The file to write: .jfr, .html, .collapsed or .pb.gz [default: jtally-%p.jfr]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    items: Items,
    /// The command and its arguments
    #[arg(last = true, value_hint = clap::ValueHint::CommandName)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Outcome {
        let Some((program, arguments)) = self.command.split_first() else {
            bail!(Usage(format!("the command goes after `--`, as in: {}", EXAMPLES[0])));
        };
        let asked = self.items.over(&Settings::default())?;
        let file = arguments::output(self.output.as_deref(), &asked)?.unwrap_or(&asked.file);
        let output = Output::new(Some(file), process::id())?;
        // Out of the way of a command that may list or clean its folder.
        let parts = Parts::new_in(&env::temp_dir())?;
        // Dumps go beside the output, not among the parts that are merged into it.
        let dir = std::path::absolute(asked.dir.as_deref().unwrap_or(output.folder()))?;
        let text = format!("{},{}", self.items.text(&asked), settings::item("dir", &dir.to_string_lossy()));
        let handover = parts.folder().join(RUN_SETTINGS);
        fs::write(&handover, text).with_context(|| format!("cannot write {}", handover.display()))?;
        let option = agent_option(parts.folder())?;
        let mut options = env::var_os(VARIABLE).unwrap_or_default();
        options.push(if options.is_empty() { "" } else { " " });
        options.push(&option);

        let mut relay = Relay::new()?;
        let mut child = match Command::new(program).args(arguments).env(VARIABLE, options).spawn() {
            Ok(child) => child,
            Err(error) => {
                // The codes of a shell.
                let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
                terminal::error(format_args!("cannot run {}: {error}", program.display()));
                return Ok(ExitCode::from(code));
            }
        };
        let status = relay.wait_for(&mut child)?;
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;

        fs::remove_file(handover).ok();
        match collect(output, parts, &option, child.id()) {
            // The command's own failure is the likelier cause, and what a script needs to know.
            Err(error) if code != 0 => terminal::error(format_args!("{error:#}")),
            outcome => outcome?,
        }
        Ok(ExitCode::from(code))
    }
}

/// HotSpot splits the variable at blanks outside quotes, and knows no escapes.
fn agent_option(folder: &Path) -> Result<String> {
    let library = library::install()?;
    let (Some(library), Some(folder)) = (library.to_str(), folder.to_str()) else {
        bail!("the paths {} and {} must be UTF-8", library.display(), folder.display());
    };
    let option = format!("-agentpath:{library}={RUN_PREFIX}{folder}");
    if option.contains(|each: char| each.is_whitespace() || each == '"' || each == '\'') {
        return Ok(format!("\"{}\"", option.replace('"', r#""'"'""#)));
    }
    Ok(option)
}

fn collect(output: Output, parts: Parts, option: &str, pid: u32) -> Result<()> {
    let files = parts.files()?;
    if files.is_empty() {
        bail!(
            "the command started no JVM, so nothing was recorded. If it hands its work to a daemon or a container, \
             or clears {VARIABLE}, use `jtally record`."
        );
    }
    let deadline = Instant::now() + GRACE;
    for process in files.iter().filter_map(|part| writer_of(part, option)) {
        while process.again().is_some() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
        end_recording(&process);
    }
    output.finish(parts, pid)
}

/// The JVM whose file `part` is, if it still runs.
fn writer_of(part: &Path, option: &str) -> Option<Process> {
    let process = Process::read(part.file_name()?.to_str()?.split_once('-')?.0.parse().ok()?)?;
    process.file("environ").ok()?.contains(option).then_some(process)
}

/// A JVM that outlives the command would fill the disk with a file that nobody can see.
fn end_recording(process: &Process) {
    let pid = process.pid;
    let stop = || {
        let agent = Agent::attach(Jvm::find(&pid.to_string())?, &Settings::default())?;
        agent.status()?.running.then(|| agent.stop()).transpose()
    };
    match process.again().map(|_| stop()) {
        Some(Ok(_)) => terminal::note(format_args!("JVM {pid} outlives the command. Its recording ends here.")),
        Some(Err(error)) if process.again().is_some() => {
            terminal::warn(format_args!("JVM {pid} outlives the command, and still records: {error:#}"));
        }
        _ => {}
    }
}
