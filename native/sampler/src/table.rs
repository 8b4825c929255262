//! A table that the agent makes once and the signal handler reads.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

pub struct Table<T> {
    start: AtomicPtr<T>,
    len: AtomicUsize,
}

impl<T: Sync> Table<T> {
    pub(crate) const fn empty() -> Self {
        Self { start: AtomicPtr::new(ptr::dangling_mut()), len: AtomicUsize::new(0) }
    }

    /// Only the first call counts.
    pub fn publish(&self, items: &'static [T]) {
        let start = items.as_ptr().cast_mut();
        if self.start.compare_exchange(ptr::dangling_mut(), start, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            self.len.store(items.len(), Ordering::Release);
        }
    }

    pub fn items(&self) -> &'static [T] {
        let len = self.len.load(Ordering::Acquire);
        // SAFETY: a length above zero is stored after the start of its slice, which is never freed or replaced.
        unsafe { core::slice::from_raw_parts(self.start.load(Ordering::Relaxed), len) }
    }
}
