//! Exclusive access that nobody waits for: a signal handler that finds it taken goes elsewhere.

use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicBool, Ordering};

#[derive(Default)]
pub struct Claimable<T> {
    claimed: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Claim`, of which there is one at a time.
unsafe impl<T: Send> Sync for Claimable<T> {}

impl<T> Claimable<T> {
    pub const fn new(value: T) -> Self {
        Self { claimed: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub fn try_claim(&self) -> Option<Claim<'_, T>> {
        // Acquire pairs with the Release in `drop`.
        if self.claimed.swap(true, Ordering::Acquire) { None } else { Some(Claim(self)) }
    }
}

pub struct Claim<'a, T>(&'a Claimable<T>);

impl<T> Deref for Claim<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this is the only claim.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Claim<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only claim.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        self.0.claimed.store(false, Ordering::Release);
    }
}
