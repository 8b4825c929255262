//! Settings, the recording format and the reports made from it. Nothing here needs a JVM.

#![forbid(unsafe_code)]

pub mod events;

pub mod stack;

pub mod report;

pub mod text;
