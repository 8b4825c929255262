//! A file of chunks whose last chunk grows, and which every reader accepts if the process is killed meanwhile.
//!
//! The open chunk reaches to the end of the file, and a *pad*, a record that readers skip, covers its unused part. New
//! records are written behind the pad's head, where nobody sees them, and appear when that head is overwritten.
//!
//! The file's length and the chunk's header cannot change in one call. Where both must, the order of the calls leaves
//! nothing worse between them than stray bytes after the last chunk.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::jfr::write::{Encoder, HEADER_SIZE, Header, PAD_SIZE, pad};

/// A kill cannot tear a write that lies within one page.
const PAGE: u64 = 4096;

/// What a segment needs of its file; tests stop it or fail it between the calls.
pub(super) trait Disk {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn resize(&self, len: u64) -> io::Result<()>;
}

impl Disk for Arc<File> {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn resize(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }
}

pub(super) struct Segment<D = Arc<File>> {
    pub disk: D,
    /// The offset of the open chunk, and the header that it would have without its pad.
    open: Option<(u64, Header)>,
    /// Where the records end.
    end: u64,
    /// The file's length, at most.
    len: u64,
}

impl<D: Disk> Segment<D> {
    /// `disk` is empty.
    pub fn new(disk: D) -> Self {
        Self { disk, open: None, end: 0, len: 0 }
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// The length of the finished chunks, which never change again.
    pub fn finished_len(&self) -> u64 {
        self.open.map_or(self.end, |(offset, _)| offset)
    }

    /// The file's length, at most, once `records` more bytes are written.
    pub fn len_after(&self, records: u64, reserve: u64) -> u64 {
        self.len.max(self.end + records + 3 * HEADER_SIZE as u64 + reserve)
    }

    /// Adds what the encoder holds to the open chunk, or begins a chunk with it. If the file must grow, it takes
    /// `reserve` bytes more. After a failure, [`Self::seal`] takes the file back to what it held.
    pub fn write(&mut self, encoder: &mut Encoder, chunk_start: u64, now: u64, reserve: u64) -> io::Result<()> {
        let (offset, mut records) = (self.finished_len(), Vec::new());
        let mut header = encoder.take(chunk_start, now, &mut records);
        // The next pad or header must not straddle two pages.
        let left_in_page = (PAGE - (offset + header.size) % PAGE) as usize;
        if left_in_page < HEADER_SIZE {
            header = encoder.fill(left_in_page.max(PAD_SIZE), &mut records);
        }
        match self.open {
            Some((_, old)) => self.extend(offset, old, header, &records, reserve)?,
            None => self.begin(header, &records)?,
        }
        self.open = Some((offset, header));
        self.end = offset + header.size;
        Ok(())
    }

    fn begin(&mut self, header: Header, records: &[u8]) -> io::Result<()> {
        self.len = self.end + header.size;
        self.disk.write_at(self.end + HEADER_SIZE as u64, records)?;
        self.disk.write_at(self.end, &header.to_bytes())
    }

    fn extend(&mut self, offset: u64, old: Header, new: Header, records: &[u8], reserve: u64) -> io::Result<()> {
        let Some((head, rest)) = records.split_first_chunk::<PAD_SIZE>() else {
            return self.write_header(offset, new);
        };
        let new_end = self.end + records.len() as u64;
        if new_end + PAD_SIZE as u64 > self.len {
            self.grow(offset, old, new_end + 2 * PAD_SIZE as u64 + reserve)?;
        }
        self.disk.write_at(self.end + PAD_SIZE as u64, rest)?;
        self.disk.write_at(new_end, &pad(self.len - new_end))?;
        // Readers follow the header to the checkpoint, hidden or not, so the constants are there before their events.
        self.write_header(offset, new)?;
        self.disk.write_at(self.end, head)
    }

    fn grow(&mut self, offset: u64, header: Header, len: u64) -> io::Result<()> {
        let old_len = std::mem::replace(&mut self.len, len);
        self.disk.resize(len)?;
        self.disk.write_at(old_len, &pad(len - old_len))?;
        self.write_header(offset, header)?;
        // The two pads become one.
        self.disk.write_at(self.end, &pad(len - self.end))
    }

    fn write_header(&self, offset: u64, header: Header) -> io::Result<()> {
        self.disk.write_at(offset, &Header { size: self.len - offset, ..header }.to_bytes())
    }

    /// Ends the open chunk, and cuts off its pad and whatever a failed write has left.
    pub fn seal(&mut self) -> io::Result<()> {
        if let Some((offset, header)) = self.open {
            self.disk.write_at(offset, &header.to_bytes())?;
        }
        if self.len > self.end {
            self.disk.resize(self.end)?;
        }
        self.open = None;
        self.len = self.end;
        Ok(())
    }
}
