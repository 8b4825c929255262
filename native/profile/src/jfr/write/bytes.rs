//! JFR's encodings of numbers, strings and records.

use crate::text;

pub const METADATA: u64 = 0;
pub const CHECKPOINT: u64 = 1;

/// The tags that strings begin with.
const NULL: u8 = 0;
const EMPTY: u8 = 1;
pub const UTF8: u8 = 3;

/// Longer texts are cut, so that no name can make a record large.
const MAX_TEXT: usize = 64 << 10;

pub trait Put {
    fn varint(&mut self, value: u64);
    fn text(&mut self, text: Option<&str>);
    /// Appends a record: its size, its type, and what `body` appends.
    fn record(&mut self, type_id: u64, body: impl FnOnce(&mut Self));
}

impl Put for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        // A ninth byte carries eight bits.
        for _ in 0..8 {
            if value < 0x80 {
                break;
            }
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn text(&mut self, text: Option<&str>) {
        let text = match text {
            None => return self.push(NULL),
            Some("") => return self.push(EMPTY),
            Some(text) => text::prefix(text, MAX_TEXT),
        };
        self.push(UTF8);
        self.varint(text.len() as u64);
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn record(&mut self, type_id: u64, body: impl FnOnce(&mut Self)) {
        let start = self.len();
        self.push(0);
        self.varint(type_id);
        body(self);
        match self.len() - start {
            size @ ..0x80 => self[start] = size as u8,
            size => drop(self.splice(start..=start, wide_size(size as u64 + 4))),
        }
    }
}

/// A record's size in five bytes, however small it is.
fn wide_size(size: u64) -> [u8; 5] {
    std::array::from_fn(|index| (size >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 })
}

pub const PAD_SIZE: usize = 6;

/// The head of a record of `size` bytes that every reader skips.
pub fn pad(size: u64) -> [u8; PAD_SIZE] {
    let [a, b, c, d, e] = wide_size(size);
    [a, b, c, d, e, METADATA as u8]
}
