//! What the kernel says is mapped at an address.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Mapping {
    pub range: Range<usize>,
    pub is_writable: bool,
    pub inode: u64,
    /// Absolute and free of links. It ends in ` (deleted)` once the file has been removed or replaced.
    pub path: PathBuf,
}

impl Mapping {
    pub fn at(address: usize) -> Option<Self> {
        let lines = BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n').map_while(Result::ok);
        lines.filter_map(|line| Self::parse(&line)).find(|mapping| mapping.range.contains(&address))
    }

    /// `start-end permissions offset device inode path`
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = |skipped: usize| str::from_utf8(fields.nth(skipped)?).ok();
        let (start, end) = field(0)?.split_once('-')?;
        Some(Self {
            range: usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
            is_writable: field(0)?.contains('w'),
            inode: field(2)?.parse().ok()?,
            path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
        })
    }
}
