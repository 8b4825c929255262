use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use crate::library;
use crate::terminal::{self, Outcome};

/// Print the path of the agent library, for -agentpath
#[derive(clap::Args)]
#[command(after_help = terminal::examples(&[
    r#"java "-agentpath:$(jtally agent-path)" App"#,
    r#"java "-agentpath:$(jtally agent-path)=cpu=1ms,file=app.html" App"#,
]))]
pub struct Args {}

impl Args {
    pub fn run(self) -> Outcome {
        let path = library::install()?;
        terminal::print(|out| out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat()))?;
        Ok(terminal::SUCCESS)
    }
}
