//! The frames of a virtual thread that are still on the heap. After a yield, only the top few come back to the stack.

use super::Walker;
use super::frames::Cursor;
use crate::memory::Memory;
use crate::walk::cpu::{self, Registers};
use crate::walk::layout::Continuations;
use crate::walk::words::{Cut, Word};

/// In `ContinuationEntry`, which the JVM does not describe.
const ENTRY_PARENT: usize = 0;
const ENTRY_CONTINUATION: usize = 8;
/// Bounds for corrupt data.
const MOST_ENTRIES: usize = 64;
const MOST_CHUNKS: usize = 1 << 12;

impl<M: Memory> Walker<'_, M> {
    /// Adds the frozen callers of the frame below `sp`, and gives the frame that runs the continuation.
    #[inline(never)]
    pub(super) fn frozen_frames(&mut self, sp: usize) -> Result<Registers, Cut> {
        let layout = self.reader.layout.continuations.as_ref().ok_or(Cut::FrozenFrames)?;
        let entry =
            core::iter::successors(self.thread_field(layout.entry), |&entry| self.reader.pointer(entry, ENTRY_PARENT))
                .take(MOST_ENTRIES)
                .find(|&entry| entry >= sp)
                .ok_or(Cut::FrozenFrames)?;
        self.out.push(Word::Frozen)?;
        self.chunks(layout, entry).map_err(|cut| if cut == Cut::Depth { cut } else { Cut::FrozenFrames })?;
        self.out.push(Word::ContinuationEntry)?;
        cpu::caller_above(self.reader.memory, entry + cpu::CONTINUATION_ENTRY_BYTES, false).ok_or(Cut::FrozenFrames)
    }

    fn chunks(&mut self, layout: &Continuations, entry: usize) -> Result<(), Cut> {
        let (objects, fields) = (&layout.objects, &layout.fields);
        let continuation =
            self.reader.pointer(entry, ENTRY_CONTINUATION).and_then(|raw| self.reader.follow(objects, raw));
        let mut link = continuation.ok_or(Cut::FrozenFrames)? + fields.last_chunk;
        for _ in 0..MOST_CHUNKS {
            let chunk = self.reader.reference(objects, link).ok_or(Cut::FrozenFrames)?;
            if chunk == 0 {
                return Ok(());
            }
            let (sp, end) = self.used_part(layout, chunk).ok_or(Cut::FrozenFrames)?;
            self.chunk(sp, end)?;
            link = chunk + fields.chunk_parent;
        }
        Err(Cut::FrozenFrames)
    }

    fn used_part(&self, layout: &Continuations, chunk: usize) -> Option<(usize, usize)> {
        let (objects, fields) = (&layout.objects, &layout.fields);
        let number = |field: usize| self.reader.memory.u32(chunk + field).map(|number| number as usize);
        let (size, sp, end) = (number(fields.chunk_size)?, number(fields.chunk_sp)?, number(fields.chunk_end)?);
        let end = if fields.chunk_end_is_gap { size.checked_sub(end)? } else { end };
        let start = chunk + objects.chunk_frames;
        let is_sound = self.reader.is_instance(objects, chunk, objects.chunk_class) && sp <= size && end <= size;
        is_sound.then_some((start + sp * 8, start + end * 8))
    }

    fn chunk(&mut self, sp: usize, end: usize) -> Result<(), Cut> {
        if sp >= end {
            return Ok(());
        }
        let memory = self.reader.memory;
        let mut cursor = Cursor::new(cpu::caller_above(memory, sp, true).ok_or(Cut::FrozenFrames)?, false);
        cursor.is_frozen = true;
        loop {
            let at = cursor.at;
            let is_interpreted = self.reader.layout.interpreter.code.contains(&at.pc);
            if !self.java_frame(&mut cursor)? {
                self.other_frame(&mut cursor)?;
            }
            if cpu::is_last_in_chunk(memory, is_interpreted.then_some(at.fp), cursor.at.sp, end) {
                return Ok(());
            }
            if cursor.at.sp <= at.sp && !is_interpreted {
                return Err(Cut::FrozenFrames);
            }
        }
    }
}
