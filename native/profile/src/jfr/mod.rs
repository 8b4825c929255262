//! The JFR format.

pub mod read;
pub mod write;
