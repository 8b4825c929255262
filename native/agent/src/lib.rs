//! The JVMTI agent: `libjtally.so`.

pub mod jvmti;
