//! The counters that HotSpot publishes in `/tmp/hsperfdata_USER/PID`, unless it was told not to.

use std::collections::HashMap;

const MAGIC: [u8; 4] = [0xca, 0xfe, 0xc0, 0xc0];

/// The JVM is on this machine, so its numbers are in our byte order.
pub struct Counters(HashMap<String, Vec<u8>>);

impl Counters {
    /// Takes the entries that are whole: the JVM may be adding one.
    pub fn parse(file: &[u8]) -> Self {
        let mut counters = HashMap::new();
        let first = number(file, 24).filter(|_| file.starts_with(&MAGIC));
        let mut rest = first.and_then(|offset| file.get(offset..)).unwrap_or_default();
        while let Some((entry, next)) = number(rest, 0).and_then(|length| rest.split_at_checked(length)) {
            let part = |field| entry.get(number(entry, field)?..);
            let (Some(name), Some(value)) = (part(4), part(16)) else { break };
            counters.insert(text(name), value.to_vec());
            rest = next;
        }
        Self(counters)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| text(value)).filter(|text| !text.is_empty())
    }

    pub fn is_nonzero(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value.iter().any(|&byte| byte != 0))
    }
}

fn number(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_file_gives_its_whole_entries() {
        let mut file = [&MAGIC[..], &[0; 20], &32u32.to_ne_bytes(), &[0; 4]].concat();
        for name in [b"one\0", b"two\0"] {
            file.extend([28u32, 20, 4, 0, 24].map(u32::to_ne_bytes).concat());
            file.extend(name.iter().chain(b"App\0"));
        }
        for length in 0..=file.len() {
            let counters = Counters::parse(&file[..length]);
            assert_eq!(counters.text("one").as_deref(), (length >= 60).then_some("App"));
            assert_eq!(counters.is_nonzero("two"), length == 88);
        }
    }
}
