//! Reports: the profile model, and all that is made from it.

pub mod diff;
mod findings;
pub mod html;
mod ledger;
mod model;
mod stacks;

use std::io::{self, Read, Write};
use std::path::Path;

pub use findings::{Finding, findings};
pub use ledger::{ACCOUNTS, Account, Ledger};
pub use model::*;
pub use stacks::Stacks;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} output is not supported")]
    Unsupported(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Jfr,
    Html,
    Collapsed,
    Pprof,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Jfr, Self::Html, Self::Collapsed, Self::Pprof];

    pub fn ending(self) -> &'static str {
        match self {
            Self::Jfr => ".jfr",
            Self::Html => ".html",
            Self::Collapsed => ".collapsed",
            Self::Pprof => ".pb.gz",
        }
    }

    /// The format that a file's ending asks for, in any letter case.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_ascii_lowercase();
        Self::ALL.into_iter().find(|format| name.ends_with(format.ending()))
    }
}

/// Converts all of one recording.
pub fn convert(mut input: impl Read, format: Format, mut out: impl Write) -> Result<(), Error> {
    if format != Format::Jfr {
        return Err(Error::Unsupported(format.ending()));
    }
    io::copy(&mut input, &mut out)?;
    Ok(out.flush()?)
}
