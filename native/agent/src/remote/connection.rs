//! Serves one `jtally` command, on a thread of its own.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow};
use jtally_profile::remote::{self, Request, Response, Status};
use jtally_profile::settings::Origin;

use crate::control::{self, Command, Reply};

/// A recording that ends with its connection, however the command ends.
#[derive(Default)]
struct Lease(Option<u64>);

impl Lease {
    fn end(&mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |id| execute(Command::EndRecord(id)).map(drop))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log::debug!("after the command left: {error:#}");
        }
    }
}

pub fn serve(socket: &UnixStream) {
    let mut lease = Lease::default();
    loop {
        let outcome = match remote::receive(socket) {
            Ok((request, file)) => answer(request, file, &mut lease),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Err(anyhow!("its agent, version {}, does not know this request: {error}", env!("CARGO_PKG_VERSION")))
            }
            Err(_) => return,
        };
        let response = outcome.unwrap_or_else(|error| Response::Failed(format!("{error:#}")));
        if remote::send(socket, &response, None).is_err() {
            return;
        }
    }
}

fn answer(request: Request, mut file: Option<File>, lease: &mut Lease) -> Result<Response> {
    let mut take_file = || file.take().context("the file did not arrive; the JVM may be out of file descriptors");
    let command = match request {
        Request::Start(settings) => Command::Start(settings),
        Request::Configure(settings) => Command::Configure(settings),
        Request::Stop => Command::Stop,
        Request::Status => Command::Status,
        Request::Snapshot => Command::Snapshot,
        Request::Record { settings, chunk } => {
            lease.end()?;
            Command::Record { settings, file: take_file()?, chunk }
        }
        Request::EndRecord => return lease.end().map(|()| Response::Done),
    };
    Ok(match execute(command)? {
        Reply::Path(path) => Response::Path(path),
        Reply::Status(status) => {
            let (settings, report) = (status.settings.to_string(), status.to_string());
            Response::Status(Status { running: status.running, settings, report })
        }
        Reply::Snapshot(mut snapshot) => {
            io::copy(&mut snapshot, &mut take_file()?).context("cannot copy the recording")?;
            Response::Done
        }
        Reply::Recording { id, settings } => {
            lease.0 = Some(id);
            Response::Recording(settings.to_string())
        }
        _ => Response::Done,
    })
}

fn execute(command: Command) -> Result<Reply> {
    control::execute(command, Origin::CommandLine)
}
