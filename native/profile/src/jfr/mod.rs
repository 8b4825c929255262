//! The JFR format.

pub mod write;
