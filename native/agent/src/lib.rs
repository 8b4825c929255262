//! The JVMTI agent: `libjtally.so`.

pub mod hotspot;
pub mod jvmti;
pub mod native;
pub mod stacks;
