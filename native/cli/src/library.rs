//! The agent library that this command carries, and where it is put for a JVM to load.

use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs, slice};

use anyhow::{Context, Result};

unsafe extern "C" {
    static JTALLY_LIBRARY: u8;
    static JTALLY_LIBRARY_SIZE: usize;
}

fn bytes() -> &'static [u8] {
    // SAFETY: build.rs defines the two symbols, in read-only data, as the library's first byte and its size.
    unsafe { slice::from_raw_parts(&raw const JTALLY_LIBRARY, JTALLY_LIBRARY_SIZE) }
}

/// Puts the library in the user's cache, under a name that follows from its content.
pub fn install() -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes());
    let home = env::home_dir().context("there is no home folder")?;
    let folder = home.join(format!(".cache/jtally/{:016x}", hasher.finish()));
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(bytes())?;
    let path = folder.join("libjtally.so");
    file.persist(&path)?;
    Ok(path)
}
