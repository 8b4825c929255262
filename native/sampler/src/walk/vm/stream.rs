//! HotSpot's compressed numbers, and the line tables made of them.

use crate::memory::Memory;

pub struct Stream<'a, M: ?Sized> {
    pub memory: &'a M,
    pub address: usize,
    /// What is added to each byte.
    pub excess: u8,
}

impl<M: Memory + ?Sized> Stream<'_, M> {
    #[inline]
    fn byte(&mut self) -> Option<u8> {
        let byte = self.memory.u8(self.address)?;
        self.address = self.address.wrapping_add(1);
        Some(byte)
    }

    /// Reads an UNSIGNED5.
    #[inline]
    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for index in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.excess)?) << (6 * index));
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|number| (number >> 1) as i32 ^ -((number & 1) as i32))
    }

    /// The next row of a line table, as its distance from the row before: bytecode index, then line.
    #[inline]
    pub fn line_step(&mut self) -> Option<(i32, i32)> {
        match self.byte()? {
            0 => None,
            0xff => Some((self.signed()?, self.signed()?)),
            both => Some((i32::from(both >> 3), i32::from(both & 7))),
        }
    }
}
