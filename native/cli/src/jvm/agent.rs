//! A connection to the agent inside a JVM.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jtally_profile::remote::{self, ATTACH_PREFIX, Request, Response, Status};
use jtally_profile::settings::{Origin, Settings};
use jtally_profile::store;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{Jvm, PATIENCE, hotspot};
use crate::{library, terminal};

/// For the requests that take as long as the recording is big.
const LONG_PATIENCE: Duration = Duration::from_secs(600);

pub struct Agent {
    pub jvm: Jvm,
    socket: UnixStream,
}

impl Agent {
    /// Loads the agent if the JVM does not have it, with those of `settings` that only count at a load.
    pub fn attach(jvm: Jvm, settings: &Settings) -> Result<Self> {
        let _spinner = terminal::spinner(format!("attaching to {jvm}"));
        let at_load = if settings.jmx { "" } else { "jmx=off" };
        let socket =
            jvm.process.as_owner(|| reach(&jvm, at_load)).with_context(|| format!("cannot attach to {jvm}"))?;
        Ok(Self { jvm, socket })
    }

    /// For commands that need a recording, and so have no reason to load the agent.
    pub fn attach_to_recording(target: &str) -> Result<Self> {
        let jvm = Jvm::find(target)?;
        let idle = format!("{jvm} is not recording. Begin with `jtally start {}`.", jvm.process.pid);
        if !jvm.has_agent() {
            bail!(idle);
        }
        let agent = Self::attach(jvm, &Settings::default())?;
        if agent.status()?.running { Ok(agent) } else { bail!(idle) }
    }

    /// The agent's refusal is an error.
    pub fn ask(&self, request: &Request, file: Option<&File>) -> Result<Response> {
        let jvm = &self.jvm;
        let is_slow = matches!(request, Request::Snapshot | Request::Stop);
        self.socket.set_read_timeout(Some(if is_slow { LONG_PATIENCE } else { PATIENCE }))?;
        match remote::send(&self.socket, request, file).and_then(|()| remote::receive(&self.socket)) {
            Ok((Response::Failed(reason), _)) => bail!("{jvm}: {reason}"),
            Ok((response, _)) => Ok(response),
            Err(error) => Err(match error.kind() {
                ErrorKind::WouldBlock => anyhow!("{jvm} does not answer. It may be stopped, or stuck at a safepoint."),
                _ if self.has_hung_up(Duration::ZERO) => anyhow!("{jvm} has hung up. It may have ended."),
                _ => anyhow!(error).context(format!("cannot talk to {jvm}")),
            }),
        }
    }

    pub fn status(&self) -> Result<Status> {
        match self.ask(&Request::Status, None)? {
            Response::Status(status) => Ok(status),
            other => Err(self.unexpected(&other)),
        }
    }

    /// The main recording's settings, or those that a start would build on.
    pub fn settings(&self) -> Result<Settings> {
        self.parse(&self.status()?.settings)
    }

    /// Where the main recording is meant to go, as the JVM sees it.
    pub fn file(&self) -> Result<PathBuf> {
        Ok(self.jvm.working_folder().join(store::expand_for(&self.settings()?.file, self.jvm.process.inner_pid)))
    }

    /// Begins a recording of this connection's own, and gives the settings in force.
    pub fn record(&self, settings: String, file: &File, chunk: Duration) -> Result<Settings> {
        match self.ask(&Request::Record { settings, chunk }, Some(file))? {
            Response::Recording(settings) => self.parse(&settings),
            other => Err(self.unexpected(&other)),
        }
    }

    /// Ends the main recording, and gives its file as the JVM sees it.
    pub fn stop(&self) -> Result<PathBuf> {
        match self.ask(&Request::Stop, None)? {
            Response::Path(path) => Ok(path),
            other => Err(self.unexpected(&other)),
        }
    }

    /// Waits up to `patience` for the JVM's end, or for a signal.
    pub fn has_hung_up(&self, patience: Duration) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        rustix::event::poll(&mut socket, Timespec::try_from(patience).ok().as_ref()).is_ok_and(|ready| ready > 0)
    }

    pub fn parse(&self, settings: &str) -> Result<Settings> {
        let parsed = Settings::default().apply(settings, Origin::CommandLine);
        parsed.with_context(|| format!("the agent in {} is of another version; use the jtally of that one", self.jvm))
    }

    fn unexpected(&self, response: &Response) -> anyhow::Error {
        anyhow!("{} gave the unexpected answer {response:?}", self.jvm)
    }
}

/// Runs with the JVM's rights.
fn reach(jvm: &Jvm, settings: &str) -> Result<UnixStream> {
    let process = &jvm.process;
    let tmp = jvm.root.descend("/tmp").context("cannot open its /tmp")?;
    // Containers can share a /tmp, and have the same pid in it.
    let name = format!(".jtally_pid{}_{}", process.inner_pid, process.started);
    if let Some(socket) = hotspot::connect(process, &tmp, &name)? {
        return Ok(socket);
    }
    if let Some(obstacle) = jvm.obstacle() {
        bail!("{obstacle}. Load the agent at launch, with -agentpath or `jtally run`, and use its MBean.");
    }
    let load = |library: &Path| hotspot::load(jvm, &tmp, library, &format!("{ATTACH_PREFIX}/tmp/{name},{settings}"));
    // Naming a library that the JVM already has spares it a second copy, and the warning about dynamic agents.
    let resident = jvm.agent_library().map(|library| load(Path::new(library))).transpose()?;
    if resident != Some(Ok(())) {
        load(&library::install_inside(&jvm.root, &jvm.working_folder())?)?.map_err(anyhow::Error::msg)?;
    }
    hotspot::connect(process, &tmp, &name)?.context("the agent was loaded, but does not listen")
}
