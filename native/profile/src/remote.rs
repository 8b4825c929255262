//! What the command line and the agent say to each other.
//!
//! The command has HotSpot load the agent with the options `remote:SOCKET`. From then on the agent listens on that
//! Unix socket, so later commands need neither a signal nor a load. A message is a length and JSON, and may carry a
//! file's descriptor, through which the agent writes on the caller's side whatever namespaces and users lie between.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::socket::{UnixCredentials, getsockopt, sockopt};
use rustix::io::retry_on_intr;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Begins the agent's options when the command attaches. The socket's path follows.
pub const ATTACH_PREFIX: &str = "remote:";
/// Begins the agent's options under `jtally run`. A folder follows, which holds [`RUN_SETTINGS`] while the run lasts
/// and takes each JVM's recording, as `PID-RANDOM.jfr`.
pub const RUN_PREFIX: &str = "run:";
pub const RUN_SETTINGS: &str = "settings";

/// The name of the agent's drain thread. It shows that a JVM has the agent, whatever file that came from.
pub const AGENT_THREAD: &CStr = c"jtally";

const MAX_MESSAGE: usize = 1 << 20;

/// A JVM keeps the first version of the agent that it loaded, so variants and their fields only ever get added.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Start(String),
    Configure(String),
    Stop,
    Status,
    /// Copies the main recording into the file that comes with the request.
    Snapshot,
    /// Records into the file that comes with the request, until `EndRecord` or the end of the connection.
    Record {
        settings: String,
        chunk: Duration,
    },
    EndRecord,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    Done,
    /// As the JVM sees it.
    Path(PathBuf),
    Status(Status),
    /// The settings in force.
    Recording(String),
    Failed(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub running: bool,
    /// The main recording's, or those that a start would build on.
    pub settings: String,
    /// One `key: value` a line.
    pub report: String,
}

/// The process at the other end, with ids as the caller's namespaces have them.
pub fn peer(socket: &UnixStream) -> io::Result<UnixCredentials> {
    // Seen from inside a container the pid is 0, which rustix's type for it cannot hold.
    Ok(getsockopt(socket, sockopt::PeerCredentials)?)
}

pub fn send(socket: &UnixStream, message: &impl Serialize, file: Option<&File>) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let bytes = [&(body.len() as u32).to_le_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let descriptor = file.map(File::as_fd);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    let mut rest = bytes.as_slice();
    while !rest.is_empty() {
        // A JVM inside another program may not have been made safe from SIGPIPE.
        let sent = retry_on_intr(|| net::sendmsg(socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL))?;
        rest = &rest[sent..];
        control.clear();
    }
    Ok(())
}

/// A closed connection is `UnexpectedEof`, and a message that is not understood `InvalidData`.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Option<File>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next().map(File::from),
        _ => None,
    });
    socket.read_exact(&mut length[received.bytes..])?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_MESSAGE {
        return Err(io::Error::new(ErrorKind::InvalidData, format!("a message is over {MAX_MESSAGE} bytes long")));
    }
    let mut body = vec![0; length];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, file))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_travels_with_its_own_message() -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        let file = tempfile::tempfile()?;
        send(&ours, &Request::Status, None)?;
        send(&ours, &Request::Snapshot, Some(&file))?;
        drop(ours);

        assert!(matches!(receive(&theirs)?, (Request::Status, None)));
        let (request, passed) = receive::<Request>(&theirs)?;
        assert_eq!(request, Request::Snapshot);
        passed.expect("a file").write_all(b"FLR")?;
        assert_eq!(file.metadata()?.len(), 3);
        assert_eq!(receive::<Request>(&theirs).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        Ok(())
    }

    #[test]
    fn refuses_what_it_does_not_know_or_cannot_hold() -> io::Result<()> {
        let (mut ours, theirs) = UnixStream::pair()?;
        send(&ours, &"FromALaterVersion", None)?;
        ours.write_all(&u32::MAX.to_le_bytes())?;
        for _ in 0..2 {
            assert_eq!(receive::<Request>(&theirs).unwrap_err().kind(), ErrorKind::InvalidData);
        }
        Ok(())
    }
}
