//! Reads objects on the Java heap, for virtual threads.
//!
//! A collector may move an object at any time. What is left behind is either a true copy or soon overwritten, so each
//! object's class is checked, and then each frame that is read from it.

use super::Reader;
use crate::memory::Memory;
use crate::walk::cpu;
use crate::walk::layout::{Continuations, Objects, References};
use crate::walk::words::{NAME_BYTES, Output, Word};

/// The lock bits of a header that holds the object's new address.
const FORWARDED: usize = 0b11;

impl<M: Memory> Reader<'_, M> {
    /// The object that a field refers to, or 0.
    pub(super) fn reference(&self, objects: &Objects, address: usize) -> Option<usize> {
        let References::Compressed { base, shift } = objects.references else { return self.handle(objects, address) };
        let compressed = self.memory.u32(address)? as usize;
        if compressed == 0 { Some(0) } else { self.follow(objects, base.wrapping_add(compressed << shift)) }
    }

    /// The object that one of the JVM's own slots refers to, or 0. Those are never compressed.
    fn handle(&self, objects: &Objects, address: usize) -> Option<usize> {
        let word = self.memory.word(address)?;
        self.follow(
            objects,
            if matches!(objects.references, References::Coloured) { cpu::uncolour(word) } else { word },
        )
    }

    pub(super) fn follow(&self, objects: &Objects, object: usize) -> Option<usize> {
        let header = if objects.is_forwarded && object != 0 { self.memory.word(object)? } else { 0 };
        Some(if header & FORWARDED == FORWARDED { header & !FORWARDED } else { object })
            .filter(|&object| object < 1 << 48)
    }

    pub(super) fn is_instance(&self, objects: &Objects, object: usize, class: usize) -> bool {
        self.memory.word(object + objects.class_word).is_some_and(|word| word & objects.class_mask == class)
    }

    /// The id of the virtual thread that runs on `thread`. Its name goes to `out`.
    #[inline]
    pub(in crate::walk) fn virtual_thread(&self, thread: usize, out: &mut Output) -> Option<u64> {
        let layout = self.layout.continuations.as_ref()?;
        self.pointer(thread, layout.entry)?;
        let object = self.handle(&layout.objects, self.pointer(thread, layout.mounted)?)?;
        if !self.is_instance(&layout.objects, object, layout.objects.virtual_thread_class) {
            return None;
        }
        let start = out.len;
        if self.copy_name(layout, object, out).is_none() {
            out.len = start;
        }
        self.memory.load::<8>(object + layout.fields.thread_id)
    }

    fn copy_name(&self, layout: &Continuations, thread: usize, out: &mut Output) -> Option<()> {
        let (objects, fields) = (&layout.objects, &layout.fields);
        let string = self.reference(objects, thread + fields.thread_name)?;
        let array = self.reference(objects, string + fields.string_bytes)?;
        let bytes = (self.memory.u32(array + fields.array_length)? as usize).min(NAME_BYTES);
        let is_utf16 = self.memory.u8(string + fields.string_coder)? != 0;
        out.push(Word::Name { bytes: bytes as u16, is_utf16 }).ok()?;
        let mut fits = true;
        self.memory.copy(array + fields.array_bytes, bytes, |word| fits &= out.push_raw(word).is_ok())?;
        fits.then_some(())
    }
}
