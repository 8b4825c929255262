//! The JVMTI agent: `libjtally.so`.

pub mod jvmti;
pub mod native;
