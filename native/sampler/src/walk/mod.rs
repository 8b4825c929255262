//! Stack walkers. A walk leaves words in a buffer, which the agent's resolver turns into names.

pub mod cpu;
pub mod native;

pub use cpu::Registers;
