//! One module for each command: its `Args`, whose doc comment is its help, and `Args::run`.

pub mod agent_path;
pub mod completions;
pub mod convert;
pub mod diff;
pub mod summary;
