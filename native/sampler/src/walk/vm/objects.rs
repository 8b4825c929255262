//! Reads objects on the Java heap, for virtual threads.
//!
//! A collector may move an object at any time. What is left behind is either a true copy or soon overwritten, so each
//! object's class is checked, and then each frame that is read from it.

use super::Reader;
use crate::memory::Memory;
use crate::walk::cpu;
use crate::walk::layout::{Class, Continuations, Objects, References};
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

    pub(super) fn is_instance(&self, objects: &Objects, object: usize, class: Class) -> bool {
        let found = self.memory.word(object + objects.class_word).map(|word| word & objects.class_mask);
        found.is_some() && found == objects.classes.get(class as usize).copied()
    }

    /// ZGC mends a reference only when it is next used, and by then the object's old place may hold another.
    fn is_stale(&self, objects: &Objects, field: usize) -> bool {
        let mask = objects.stale_mask.and_then(|mask| self.memory.word(mask));
        mask.is_some_and(|mask| self.memory.word(field).is_none_or(|reference| reference & mask != 0))
    }

    /// The id of the virtual thread that runs on `thread`. Its name goes to `out`.
    #[inline]
    pub(in crate::walk) fn virtual_thread(&self, thread: usize, out: &mut Output) -> Option<u64> {
        let layout = self.layout.continuations.as_ref()?;
        self.pointer(thread, layout.entry)?;
        let object = self.handle(&layout.objects, self.pointer(thread, layout.mounted)?)?;
        if !self.is_instance(&layout.objects, object, Class::VirtualThread) {
            return None;
        }
        let id = self.memory.load::<8>(object + layout.fields.thread_id)?;
        let start = out.len;
        if self.copy_name(layout, object, id, out).is_none() {
            out.len = start;
            out.push(Word::Name { bytes: 0, is_utf16: false, is_doubtful: true }).and(out.push_raw(id)).ok()?;
        }
        Some(id)
    }

    fn copy_name(&self, layout: &Continuations, thread: usize, id: u64, out: &mut Output) -> Option<()> {
        let (objects, fields) = (&layout.objects, &layout.fields);
        let instance =
            |field, class| self.reference(objects, field).filter(|&found| self.is_instance(objects, found, class));
        let string = instance(thread + fields.thread_name, Class::String)?;
        let array = instance(string + fields.string_bytes, Class::Bytes)?;
        let bytes = (self.memory.u32(array + fields.array_length)? as usize).min(NAME_BYTES);
        let is_utf16 = self.memory.u8(string + fields.string_coder)? != 0;
        let is_doubtful =
            self.is_stale(objects, thread + fields.thread_name) || self.is_stale(objects, string + fields.string_bytes);
        let mut fits =
            out.push(Word::Name { bytes: bytes as u16, is_utf16, is_doubtful }).and(out.push_raw(id)).is_ok();
        self.memory.copy(array + fields.array_bytes, bytes, |word| fits &= out.push_raw(word).is_ok())?;
        fits.then_some(())
    }
}
