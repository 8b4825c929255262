//! An ELF symbol table, read in pieces from a file or from this process's memory.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use jtally_sampler::memory::{Live, Memory};
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::NoteIterator;
use object::{NativeEndian, pod};

pub const ENDIAN: NativeEndian = NativeEndian {};
pub type Symbol = Sym64<NativeEndian>;

const SYMBOL_SIZE: u64 = size_of::<Symbol>() as u64;
const SYMBOLS_A_READ: u64 = 2048;
/// The largest programs have a few million.
const MOST_SYMBOLS: u64 = 1 << 23;
/// Nearly all names fit the first; one that does not fit the last is given up on.
const NAME_READS: [u64; 2] = [256, 8192];

pub enum Source {
    /// The file stays open, so that it outlives an upgrade of its package.
    File(File, Stamp),
    /// Positions are addresses.
    Memory,
}

/// Tells a file from itself after a write, and from another that has been given its descriptor.
#[derive(PartialEq)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self(file.ino(), file.size(), file.mtime(), file.mtime_nsec())
    }
}

impl Source {
    pub fn bytes(&self, position: u64, length: u64) -> Option<Vec<u8>> {
        match self {
            Self::File(file, stamp) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, position).ok()?;
                (Stamp::of(&file.metadata().ok()?) == *stamp).then_some(bytes)
            }
            Self::Memory => {
                let memory = Live::new();
                // Whole aligned words, which never reach into another page.
                let (start, skipped) = (position as usize & !7, position as usize % 8);
                let words = (start..).step_by(8).map_while(|address| memory.word(address));
                let bytes: Vec<u8> = words.flat_map(usize::to_ne_bytes).skip(skipped).take(length as usize).collect();
                (bytes.len() == length as usize).then_some(bytes)
            }
        }
    }
}

pub struct Table {
    pub source: Source,
    pub symbols: Range<u64>,
    pub strings: Range<u64>,
}

impl Table {
    /// Whether it has local symbols too. Only the exported ones are mapped.
    pub fn is_full(&self) -> bool {
        matches!(self.source, Source::File(..))
    }

    /// Visits the symbols until one cannot be read.
    pub fn for_each(&self, mut visit: impl FnMut(&Symbol)) {
        let count = (self.symbols.end.saturating_sub(self.symbols.start) / SYMBOL_SIZE).min(MOST_SYMBOLS);
        for first in (0..count).step_by(SYMBOLS_A_READ as usize) {
            let length = (count - first).min(SYMBOLS_A_READ) * SYMBOL_SIZE;
            let Some(bytes) = self.source.bytes(self.symbols.start + first * SYMBOL_SIZE, length) else { return };
            pod::slice_from_all_bytes(&bytes).unwrap_or_default().iter().for_each(&mut visit);
        }
    }

    /// The name at `offset` in the string table, unless it is empty.
    pub fn name(&self, offset: u32) -> Option<String> {
        let start = self.strings.start.checked_add(offset.into())?;
        let available = self.strings.end.checked_sub(start)?;
        let name = NAME_READS.into_iter().find_map(|length| {
            let bytes = self.source.bytes(start, length.min(available))?;
            Some(std::ffi::CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy().into_owned())
        });
        name.filter(|name| !name.is_empty())
    }
}

pub fn build_id(notes: &[u8], alignment: u64) -> Option<Vec<u8>> {
    let mut notes =
        NoteIterator::<FileHeader64<NativeEndian>>::new(ENDIAN, alignment, notes).ok()?.map_while(Result::ok);
    let note = notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(ENDIAN) == elf::NT_GNU_BUILD_ID)?;
    Some(note.desc().to_vec())
}
