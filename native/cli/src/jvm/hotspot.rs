//! HotSpot's attach protocol, as far as it takes to load an agent. All of it runs with the JVM's own rights.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jtally_profile::remote;
use rustix::fs::{FlockOperation, OFlags};
use rustix::process::Signal;

use super::{Jvm, PATIENCE, Process};
use crate::folder::Folder;

/// HotSpot hangs up on a longer one.
const MAX_ARGUMENT: usize = 1024;
const MAX_REPLY: u64 = 16 << 10;

/// Connects to a socket in the JVM's `/tmp`, and makes sure that it is the JVM that listens.
pub fn connect(process: &Process, tmp: &Folder, name: &str) -> Result<Option<UnixStream>> {
    let socket = tmp.connect(name).with_context(|| format!("cannot connect to its /tmp/{name}"))?;
    if let Some(socket) = &socket {
        let is_jvm = remote::peer(socket).is_ok_and(|peer| peer.pid() as u32 == process.pid);
        ensure!(is_jvm, "another process listens on its /tmp/{name}. Remove that file and try again.");
    }
    Ok(socket)
}

/// Has the JVM load `library` and call its `Agent_OnAttach`. The inner error is the JVM's refusal.
pub fn load(jvm: &Jvm, tmp: &Folder, library: &Path, options: &str) -> Result<Result<(), String>> {
    let library = library.as_os_str().as_bytes();
    ensure!(library.len() <= MAX_ARGUMENT, "the library's path is longer than the {MAX_ARGUMENT} bytes that it takes");
    let mut socket = open(jvm, tmp)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    let request = [b"1", &b"load"[..], library, b"true", options.as_bytes(), b""].join(&0);
    let mut reply = Vec::new();
    let exchange = socket.write_all(&request).and_then(|()| socket.take(MAX_REPLY).read_to_end(&mut reply));
    exchange.context("it gave no answer. It may be stuck at a safepoint, or run under another group than you")?;
    ensure!(!reply.is_empty(), "it hung up. It may be exiting, or run under another group than you.");
    Ok(verdict(&String::from_utf8_lossy(&reply)))
}

/// The first line is the operation's status, but JDK 21 and later say 0 there even if the library was not found.
fn verdict(reply: &str) -> Result<(), String> {
    let (status, rest) = reply.split_once('\n').unwrap_or((reply, ""));
    match (status, rest.trim().trim_start_matches("return code: ").parse::<i32>()) {
        ("0", Ok(0)) => Ok(()),
        (_, Ok(_)) => Err("the agent failed to start, and says why on the JVM's standard error".to_owned()),
        _ if rest.trim().is_empty() => Err("the library was not loaded; it may need a newer C library".to_owned()),
        _ => Err(rest.trim().replace('\n', " ")),
    }
}

/// Connects to the attach listener. HotSpot starts it when it gets SIGQUIT and finds a trigger file.
fn open(jvm: &Jvm, tmp: &Folder) -> Result<UnixStream> {
    let process = &jvm.process;
    let socket_name = format!(".java_pid{}", process.inner_pid);
    if let Some(socket) = connect(process, tmp, &socket_name)? {
        return Ok(socket);
    }
    let trigger_name = format!(".attach_pid{}", process.inner_pid);
    let trigger = tmp.open(&trigger_name, OFlags::CREATE | OFlags::RDWR).context("cannot write in its /tmp")?;
    // HotSpot would ignore the file, and print a thread dump.
    ensure!(trigger.metadata()?.uid() == process.uid, "its /tmp/{trigger_name} is another user's. Remove that file.");
    let socket = (|| {
        // So would it at a second signal, so commands that attach at the same moment take turns.
        wait_for(process, || Ok(rustix::fs::flock(&trigger, FlockOperation::NonBlockingLockExclusive).ok()))?;
        if let Some(socket) = connect(process, tmp, &socket_name)? {
            return Ok(socket);
        }
        send_quit(jvm)?;
        wait_for(process, || connect(process, tmp, &socket_name))
    })();
    // Another command may have removed it.
    let _ = fs::remove_file(tmp.handle().join(trigger_name));
    socket
}

/// SIGQUIT kills a process that does not catch it, and under `-Xrs` any handler is not the JVM's.
fn send_quit(jvm: &Jvm) -> Result<()> {
    let process = jvm.process.again().context("it has ended")?;
    ensure!(
        process.catches(libc::SIGQUIT) && !jvm.leaves_signals_alone(),
        "it does not handle SIGQUIT (as under -Xrs), and its socket /tmp/.java_pid{} is gone. Only a restart helps.",
        process.inner_pid
    );
    process.signal(Signal::QUIT).context("cannot signal it")
}

fn wait_for<T>(process: &Process, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(result) = attempt()? {
            return Ok(result);
        }
        process.again().context("it has ended")?;
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(50)));
    }
    bail!(
        "it did not open its attach socket in {} s. It may be stuck at a safepoint or have attaching disabled; \
         JDK 8 also cannot make the socket again once it is removed from /tmp.",
        PATIENCE.as_secs()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_return_code_of_zero_is_success() {
        assert_eq!(verdict("0\n0\n"), Ok(()));
        assert_eq!(verdict("0\nreturn code: 0\n"), Ok(()));
        assert_eq!(verdict("0\nx.so was not loaded.\nNo such file\n"), Err("x.so was not loaded. No such file".into()));
        for failure in ["0\n-1\n", "0\nreturn code: 1\n", "-1\n", "0\n", "101\n"] {
            assert!(verdict(failure).is_err(), "{failure:?}");
        }
    }
}
