//! Reads DWARF's encodings from memory that may fail.

use gimli::{DwEhPe, Register, constants as dw};

use crate::memory::Memory;

pub struct Cursor<'a, M> {
    memory: &'a M,
    pub at: usize,
    /// The aligned word that was read last, and its address: a reader without the guard pays for each load.
    word: usize,
    word_at: usize,
}

impl<'a, M: Memory> Cursor<'a, M> {
    pub fn new(memory: &'a M, at: usize) -> Self {
        Self { memory, at, word: 0, word_at: usize::MAX }
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        let aligned = self.at & !7;
        if aligned != self.word_at {
            self.word = self.memory.word(aligned)?;
            self.word_at = aligned;
        }
        let byte = (self.word >> (self.at % 8 * 8)) as u8;
        self.at = self.at.wrapping_add(1);
        Some(byte)
    }

    #[inline]
    pub fn fixed<const WIDTH: usize>(&mut self) -> Option<usize> {
        let value = self.memory.load::<WIDTH>(self.at)?;
        self.at = self.at.wrapping_add(WIDTH);
        Some(value as usize)
    }

    /// A LEB128 number's bits, and how many there are.
    #[inline]
    fn leb128(&mut self) -> Option<(usize, u32)> {
        let (mut value, mut bits) = (0, 0);
        while bits < usize::BITS {
            let byte = self.u8()?;
            value |= usize::from(byte & 0x7f) << bits;
            bits += 7;
            if byte < 0x80 {
                return Some((value, bits));
            }
        }
        None
    }

    #[inline]
    pub fn unsigned(&mut self) -> Option<usize> {
        self.leb128().map(|(value, _)| value)
    }

    #[inline]
    pub fn signed(&mut self) -> Option<isize> {
        let (value, bits) = self.leb128()?;
        let spare = usize::BITS.saturating_sub(bits);
        Some((value << spare) as isize >> spare)
    }

    #[inline]
    pub fn register(&mut self) -> Option<Register> {
        u16::try_from(self.unsigned()?).ok().map(Register)
    }

    /// Skips bytes that begin with their length, and gives the address of that length.
    #[inline]
    pub fn block(&mut self) -> Option<usize> {
        let start = self.at;
        let length = self.unsigned()?;
        self.at = self.at.checked_add(length)?;
        Some(start)
    }

    /// A number in `encoding`'s format, whatever it is relative to.
    pub fn encoded(&mut self, encoding: DwEhPe) -> Option<usize> {
        match encoding.format() {
            dw::DW_EH_PE_sdata4 => self.fixed::<4>().map(|value| value as i32 as usize),
            dw::DW_EH_PE_udata4 => self.fixed::<4>(),
            dw::DW_EH_PE_absptr | dw::DW_EH_PE_udata8 | dw::DW_EH_PE_sdata8 => self.fixed::<8>(),
            _ => None,
        }
    }

    pub fn pointer(&mut self, encoding: DwEhPe) -> Option<usize> {
        let base = match encoding.application() {
            dw::DW_EH_PE_absptr => 0,
            dw::DW_EH_PE_pcrel => self.at,
            _ => return None,
        };
        Some(base.wrapping_add(self.encoded(encoding)?))
    }
}
