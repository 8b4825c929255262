//! The `signal` setting: which signals can sample.

use super::codec::Codec;

const USABLE: [(&str, i32); 8] = [
    ("SIGSTKFLT", libc::SIGSTKFLT),
    ("SIGPWR", libc::SIGPWR),
    ("SIGPROF", libc::SIGPROF),
    ("SIGVTALRM", libc::SIGVTALRM),
    ("SIGALRM", libc::SIGALRM),
    ("SIGUSR1", libc::SIGUSR1),
    ("SIGURG", libc::SIGURG),
    ("SIGIO", libc::SIGIO),
];

const TAKEN_BY_JVM: [(&str, i32); 11] = [
    ("SIGHUP", libc::SIGHUP),
    ("SIGINT", libc::SIGINT),
    ("SIGQUIT", libc::SIGQUIT),
    ("SIGILL", libc::SIGILL),
    ("SIGBUS", libc::SIGBUS),
    ("SIGFPE", libc::SIGFPE),
    ("SIGSEGV", libc::SIGSEGV),
    ("SIGUSR2", libc::SIGUSR2),
    ("SIGPIPE", libc::SIGPIPE),
    ("SIGTERM", libc::SIGTERM),
    ("SIGXFSZ", libc::SIGXFSZ),
];

pub(super) fn codec() -> Codec<i32> {
    let words = USABLE.map(|(name, _)| name).to_vec();
    let codec = Codec::new(format!("the name or number of {} or SIGRTMIN+N", words.join(", ")), parse, show);
    Codec { words, ..codec }
}

fn parse(text: &str) -> Result<i32, String> {
    // NIO wakes threads with SIGRTMAX-2.
    let is_taken = |signal| signal == libc::SIGRTMAX() - 2 || TAKEN_BY_JVM.iter().any(|&(_, taken)| taken == signal);
    let is_usable = |signal| {
        (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(&signal) || USABLE.iter().any(|&(_, usable)| usable == signal)
    };
    match number(text) {
        Some(signal) if is_taken(signal) => Err("the JVM uses this signal".into()),
        Some(signal) if is_usable(signal) => Ok(signal),
        _ => Err("not a signal that can sample".into()),
    }
}

fn number(text: &str) -> Option<i32> {
    let text = text.replace(' ', "").to_ascii_uppercase();
    let name = text.strip_prefix("SIG").unwrap_or(&text);
    for (base, signal) in [("RTMIN", libc::SIGRTMIN()), ("RTMAX", libc::SIGRTMAX())] {
        if let Some(offset) = name.strip_prefix(base) {
            return signal.checked_add(if offset.is_empty() { 0 } else { offset.parse().ok()? });
        }
    }
    let named = USABLE.iter().chain(&TAKEN_BY_JVM).find(|(known, _)| known.strip_prefix("SIG") == Some(name));
    named.map(|&(_, signal)| signal).or_else(|| text.parse().ok())
}

fn show(signal: &i32) -> String {
    USABLE
        .iter()
        .find(|(_, usable)| usable == signal)
        .map_or_else(|| signal.to_string(), |(name, _)| (*name).to_owned())
}
