//! One module for each command: its `Args`, whose doc comment is its help, and `Args::run`.

pub mod agent_path;
pub mod completions;
pub mod configure;
pub mod convert;
pub mod diff;
pub mod dump;
pub mod list;
pub mod record;
pub mod run;
pub mod start;
pub mod status;
pub mod stop;
pub mod summary;
pub mod top;
