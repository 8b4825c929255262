//! Stack traces, which are most of a file's bytes and so most of the reader's time.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::bytes::{Bytes, Raw, Shape, varint_ends};
use super::window::Window;
use super::{Constants, Fault, Item, Object, Result, Slot, Type};
use crate::stack::FrameKind;

pub(super) struct StackPool {
    pub type_id: u64,
    /// Whole entries only.
    pub bytes: Range<u64>,
}

pub struct RawFrame<'a> {
    pub method: RawMethod<'a>,
    /// 0 if unknown.
    pub line: u32,
    pub bci: u32,
    pub kind: FrameKind,
}

/// A method whose names are looked up only when they are asked for.
#[derive(Clone, Copy)]
pub struct RawMethod<'a>(Item<'a>);

impl<'a> RawMethod<'a> {
    /// Its key in the chunk.
    pub fn key(self) -> u64 {
        self.0.key()
    }

    /// A class with slashes, or a library.
    pub fn class(self) -> &'a str {
        self.0.field("type").field("name").text().unwrap_or_default()
    }

    /// Nothing if the chunk has lost the method.
    pub fn name(self) -> Option<&'a str> {
        self.0.field("name").text()
    }

    pub fn descriptor(self) -> &'a str {
        self.0.field("descriptor").text().unwrap_or_default()
    }

    pub fn modifiers(self) -> u16 {
        self.0.field("modifiers").key() as u16
    }
}

pub trait StackVisitor {
    /// Gives a frame an id. It is called about once for each distinct frame of a chunk.
    fn frame(&mut self, frame: &RawFrame) -> u32;

    /// `frames` are ids, from the leaf. The visitor may change them.
    fn stack(&mut self, key: u64, frames: &mut Vec<u32>, is_truncated: bool);
}

pub(super) fn read(
    window: &mut Window,
    constants: &Constants,
    pools: &[StackPool],
    visitor: &mut impl StackVisitor,
) -> Result<()> {
    let Some(first) = pools.first() else { return Ok(()) };
    let schema = &constants.schema;
    let ty = schema.by_id(first.type_id)?;
    let layout = schema.layout(ty)?;
    let truncated_at = ty.slot("truncated").0;
    let frames_at = ty.slot("frames").0.filter(|&at| ty.fields[at].is_array && !ty.fields[at].is_pooled);
    let frames_at = frames_at.ok_or(Fault::Metadata)?;
    let mut reader = FrameReader::new(constants, schema.by_id(ty.fields[frames_at].type_id)?)?;
    let mut frames = Vec::new();
    for pool in pools {
        let mut rest = pool.bytes.clone();
        while !rest.is_empty() {
            let (key, is_truncated) = window.parse(&mut rest, |bytes| {
                let key = bytes.varint()?;
                let mut is_truncated = false;
                for (at, shape) in layout.iter().enumerate() {
                    if at == frames_at {
                        reader.read_all(bytes, visitor, &mut frames)?;
                    } else if let Raw::Number(1..) = bytes.value(shape, &mut String::new())? {
                        is_truncated |= Some(at) == truncated_at;
                    }
                }
                Ok((key, is_truncated))
            })?;
            visitor.stack(key, &mut frames, is_truncated);
        }
    }
    Ok(())
}

/// A frame's bytes, if they are four varints as in every known file, padded with zeroes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct FrameBytes([u8; FrameBytes::LEN]);

impl FrameBytes {
    /// With an id that makes 16 bytes.
    const LEN: usize = 12;

    fn of(bytes: &[u8]) -> Option<Self> {
        let is_usual = bytes.iter().filter(|&&byte| byte < 0x80).count() == 4 && *bytes.last()? < 0x80;
        let mut padded = [0; Self::LEN];
        padded.get_mut(..bytes.len())?.copy_from_slice(bytes);
        is_usual.then_some(Self(padded))
    }

    /// The first `len` bytes, without a branch that depends on it.
    #[inline(always)]
    fn cut(bytes: &[u8; 16], len: usize) -> Option<Self> {
        const MASKS: [[u8; FrameBytes::LEN]; 3] = [[0xff; FrameBytes::LEN], [0; FrameBytes::LEN], [0; FrameBytes::LEN]];
        let mask = MASKS.as_flattened()[Self::LEN.checked_sub(len)?..].first_chunk()?;
        (u128::from_le_bytes(*bytes) & u128::from_le_bytes(*mask)).to_le_bytes().first_chunk().copied().map(Self)
    }
}

impl Hash for FrameBytes {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mut padded = [0; 16];
        padded[..Self::LEN].copy_from_slice(&self.0);
        hasher.write_u128(u128::from_le_bytes(padded));
    }
}

struct FrameReader<'a> {
    constants: &'a Constants,
    ty: &'a Type,
    layout: Rc<[Shape]>,
    /// The method, line, bytecode index and kind.
    slots: [Slot; 4],
    /// async-profiler calls C code `Native`, and the JDK a Java method that is declared so.
    native_kind: FrameKind,
    /// Ids by the frames' very bytes, so that a frame that was seen before is not even decoded.
    seen: HashMap<FrameBytes, u32>,
    values: Vec<Raw>,
}

impl<'a> FrameReader<'a> {
    fn new(constants: &'a Constants, ty: &'a Type) -> Result<Self> {
        Ok(Self {
            constants,
            ty,
            layout: constants.schema.layout(ty)?,
            slots: ["method", "lineNumber", "bytecodeIndex", "type"].map(|name| ty.slot(name)),
            native_kind: if constants.is_async_profiler() { FrameKind::Native } else { FrameKind::NativeMethod },
            seen: HashMap::default(),
            values: Vec::new(),
        })
    }

    fn read_all(&mut self, bytes: &mut Bytes, visitor: &mut impl StackVisitor, frames: &mut Vec<u32>) -> Result<()> {
        frames.resize(bytes.count()?, 0);
        let mut rest = &mut frames[..];
        while !rest.is_empty() {
            let (mut count, len) = bytes.0.first_chunk().map_or((0, 0), |block| self.recognise(block, rest));
            bytes.take(len)?;
            if count == 0 {
                rest[0] = self.decode(bytes, visitor)?;
                count = 1;
            }
            rest = &mut rest[count..];
        }
        Ok(())
    }

    /// Fills in the ids of the known frames that a block begins with, and gives their number and length. Their ends
    /// are all found at once, so that the CPU can look up several frames at a time.
    #[inline(never)]
    fn recognise(&self, block: &[u8; 80], ids: &mut [u32]) -> (usize, usize) {
        let mut ends = block.first_chunk().map_or(0, varint_ends);
        let mut start = 0;
        for (count, id) in ids.iter_mut().enumerate() {
            (0..3).for_each(|_| ends &= ends.wrapping_sub(1));
            let end = ends.trailing_zeros() as usize + 1;
            let bytes = block[start..]
                .first_chunk()
                .filter(|_| ends != 0)
                .and_then(|bytes| FrameBytes::cut(bytes, end - start));
            let Some(&known) = bytes.and_then(|bytes| self.seen.get(&bytes)) else { return (count, start) };
            *id = known;
            ends &= ends - 1;
            start = end;
        }
        (ids.len(), start)
    }

    #[inline(never)]
    fn decode(&mut self, bytes: &mut Bytes, visitor: &mut impl StackVisitor) -> Result<u32> {
        let (before, mut texts) = (bytes.0, String::new());
        bytes.values(&self.layout, &mut self.values, &mut texts)?;
        let frame = Object { ty: self.ty, constants: self.constants, values: &self.values, texts: &texts };
        let [method, line, bci, kind] = self.slots.map(|slot| frame.at(slot));
        let position = |item: Item| (item.key() as i32).max(0) as u32;
        let kind = match kind.text() {
            Some("JIT compiled") => FrameKind::Compiled,
            Some("C1 compiled") => FrameKind::C1,
            Some("Inlined") => FrameKind::Inlined,
            Some("Native") => self.native_kind,
            Some("C++" | "Kernel") => FrameKind::Native,
            _ => FrameKind::Interpreted,
        };
        let id = visitor.frame(&RawFrame { method: RawMethod(method), line: position(line), bci: position(bci), kind });
        self.seen.extend(FrameBytes::of(&before[..before.len() - bytes.0.len()]).map(|bytes| (bytes, id)));
        Ok(id)
    }
}
