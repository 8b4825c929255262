//! JFR's primitive values.

use super::{Fault, Result};

/// A bit for each byte, set where its high bit is clear: there a varint ends, unless it has nine bytes.
#[inline(always)]
pub fn varint_ends(block: &[u8; 64]) -> u64 {
    const LOW_BITS: u64 = 0x0101_0101_0101_0101;
    // The multiplication moves the low bit of each byte into the top byte.
    let gather =
        |word: &[u8; 8]| ((!u64::from_le_bytes(*word) >> 7) & LOW_BITS).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    block.as_chunks().0.iter().enumerate().fold(0, |ends, (index, word)| ends | gather(word) << (8 * index))
}

/// How a value is laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Also a key into a pool.
    Varint,
    Byte,
    /// A float or a double.
    Fixed(usize),
    Text,
    /// This many varints in a row: the usual struct, which is skipped a block at a time.
    Varints(usize),
    Struct(Box<[Shape]>),
    Array(Box<Shape>),
}

/// A field's value. Floats, arrays and structs read as `Null`: no report needs them.
#[derive(Clone, Copy, Debug)]
pub enum Raw {
    Null,
    Number(u64),
    /// A range of the buffer that was passed to [`Bytes::value`].
    Text {
        start: usize,
        len: u32,
    },
    /// A key into the pool of strings.
    PooledText(u64),
}

impl Raw {
    pub fn text_in(self, texts: &str) -> Option<&str> {
        let Self::Text { start, len } = self else { return None };
        texts.get(start..start + len as usize)
    }
}

/// The bytes that are not yet read.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or(Fault::Short)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or(Fault::Short)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Ok(value | u64::from(self.byte()?) << 56)
    }

    /// The number of items that follow, each of which takes at least a byte.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.varint()?;
        if count > self.0.len() as u64 { Err(Fault::Short) } else { Ok(count as usize) }
    }

    pub fn value(&mut self, shape: &Shape, texts: &mut String) -> Result<Raw> {
        match shape {
            Shape::Varint => self.varint().map(Raw::Number),
            Shape::Byte => self.byte().map(|byte| Raw::Number(byte.into())),
            Shape::Text => self.text(texts),
            _ => self.skip(shape).map(|()| Raw::Null),
        }
    }

    /// Replaces `values` with those of a struct.
    #[inline(always)]
    pub fn values(&mut self, layout: &[Shape], values: &mut Vec<Raw>, texts: &mut String) -> Result<()> {
        values.clear();
        texts.clear();
        // A copy stays in registers.
        let mut rest = *self;
        for shape in layout {
            if let Shape::Varint = shape {
                values.push(Raw::Number(rest.varint()?));
            } else {
                *self = rest;
                values.push(self.value(shape, texts)?);
                rest = *self;
            }
        }
        *self = rest;
        Ok(())
    }

    pub fn text(&mut self, texts: &mut String) -> Result<Raw> {
        let start = texts.len();
        match self.byte()? {
            0 => return Ok(Raw::Null),
            1 => {}
            2 => return self.varint().map(Raw::PooledText),
            3 => texts.push_str(&String::from_utf8_lossy(self.counted()?)),
            4 => {
                let units = (0..self.count()?).map(|_| self.varint().map(|unit| unit as u16));
                texts.push_str(&String::from_utf16_lossy(&units.collect::<Result<Vec<_>>>()?));
            }
            5 => texts.extend(self.counted()?.iter().copied().map(char::from)),
            _ => return Err(Fault::Encoding),
        }
        Ok(Raw::Text { start, len: (texts.len() - start) as u32 })
    }

    fn counted(&mut self) -> Result<&'a [u8]> {
        let len = self.count()?;
        self.take(len)
    }

    pub fn skip(&mut self, shape: &Shape) -> Result<()> {
        match shape {
            Shape::Varint => self.varint().map(drop),
            Shape::Byte => self.byte().map(drop),
            Shape::Fixed(len) => self.take(*len).map(drop),
            Shape::Text => self.text(&mut String::new()).map(drop),
            Shape::Varints(count) => self.skip_varints(*count),
            Shape::Struct(fields) => self.skip_all(fields),
            Shape::Array(item) => {
                let count = self.count()?;
                match **item {
                    Shape::Varints(each) => self.skip_varints(count.saturating_mul(each)),
                    _ => (0..count).try_for_each(|_| self.skip(item)),
                }
            }
        }
    }

    pub fn skip_all(&mut self, layout: &[Shape]) -> Result<()> {
        layout.iter().try_for_each(|shape| self.skip(shape))
    }

    fn skip_varints(&mut self, mut count: usize) -> Result<()> {
        while count >= 8
            && let Some(block) = self.0.first_chunk()
        {
            let mut ends = varint_ends(block);
            let has_nine_bytes = [1, 2, 4].iter().fold(!ends, |runs, shift| runs & runs >> shift) != 0;
            if has_nine_bytes {
                self.varint()?;
                count -= 1;
            } else if let Some(left) = count.checked_sub(ends.count_ones() as usize) {
                self.take(ends.ilog2() as usize + 1)?;
                count = left;
            } else {
                (1..count).for_each(|_| ends &= ends - 1);
                return self.take(ends.trailing_zeros() as usize + 1).map(drop);
            }
        }
        (0..count).try_for_each(|_| self.varint().map(drop))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn text(mut bytes: Bytes) -> String {
        let mut texts = String::new();
        bytes.text(&mut texts).unwrap();
        texts
    }

    #[test]
    fn a_ninth_byte_carries_eight_bits() {
        assert_eq!(Bytes(&[0xff; 9]).varint(), Ok(u64::MAX));
        assert_eq!(Bytes(&[0x85, 0x80, 0x80, 0]).varint(), Ok(5));
        assert_eq!(Bytes(&[0xff; 8]).varint(), Err(Fault::Short));
    }

    #[test]
    fn reads_each_encoding_of_text() {
        assert_eq!(text(Bytes(b"\x03\x02\xc3\xb6")), "ö");
        assert_eq!(text(Bytes(b"\x04\x02\xbc\xb0\x03\x89\xbf\x03")), "🎉");
        assert_eq!(text(Bytes(b"\x05\x01\xf6")), "ö");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn skipping_varints_ends_where_reading_them_does(
            data in prop::collection::vec(prop_oneof![1 => 0..0x80u8, 1 => 0x80..=0xffu8], 0..300),
            count in 0..120usize,
        ) {
            let (mut skipped, mut read) = (Bytes(&data), Bytes(&data));
            let expected = (0..count).try_for_each(|_| read.varint().map(drop)).map(|()| read.0.len());
            prop_assert_eq!(skipped.skip_varints(count).map(|()| skipped.0.len()), expected);
        }
    }
}
