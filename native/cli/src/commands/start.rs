use std::env;
use std::path::Path;

use anyhow::Result;
use jtally_profile::remote::Request;
use jtally_profile::settings::{self, Settings};
use jtally_profile::store;

use crate::arguments::{self, Items, Target};
use crate::jvm::{Agent, Jvm};
use crate::terminal::{self, Outcome};

const EXAMPLES: &[&str] = &[
    "jtally start MyApp alloc lock",
    "jtally start 4711 maxage=30m 'trigger=cpu>80%:30s' dir=/var/tmp      # a flight recorder",
];

/// Have a running JVM record by itself, until `jtally stop`
///
/// The JVM writes the file, with its own rights. It goes into this folder if the JVM can write here, and else into the
/// JVM's /tmp. `jtally dump` and `jtally stop` bring the recording to your side.
#[derive(clap::Args)]
#[command(
    after_help = terminal::examples(EXAMPLES),
    after_long_help = arguments::long_help(EXAMPLES, |key| key != "start"),
)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    items: Items,
}

impl Args {
    pub fn run(self) -> Outcome {
        let asked = self.items.over(&Settings::default())?;
        let agent = Agent::attach(Jvm::find(&self.target.name)?, &asked)?;
        let base = agent.settings()?;
        let mut text = request_text(&agent.jvm, &self.items, &base)? + ",start=on";
        if self.items.over(&base)?.file == Settings::default().file {
            let here = env::current_dir()?;
            let is_usable = agent.jvm.shares(&here) && agent.jvm.can_write_in(&here);
            let folder = if is_usable { &here } else { Path::new("/tmp") };
            text += &format!(",{}", file_item(folder, &Settings::default().file));
        }
        agent.ask(&Request::Start(text), None)?;
        let (jvm, pid, file) = (&agent.jvm, agent.jvm.process.pid, agent.file()?);
        let folder = store::folder_of(&file).display();
        terminal::note(format_args!("{jvm} is recording, in {folder}. Next: jtally status|dump|stop {pid}"));
        Ok(terminal::SUCCESS)
    }
}

/// The items for the agent. A relative path among them is meant from this folder, if the JVM sees that.
pub fn request_text(jvm: &Jvm, items: &Items, base: &Settings) -> Result<String> {
    let resolved = items.over(base)?;
    let mut text = vec![items.text(&resolved)];
    if let Some(here) = env::current_dir().ok().filter(|here| jvm.shares(here)) {
        if resolved.file != base.file {
            text.push(file_item(&here, &resolved.file));
        }
        if let Some(dir) = resolved.dir.filter(|dir| Some(dir) != base.dir.as_ref()) {
            text.push(settings::item("dir", &here.join(dir).to_string_lossy()));
        }
    }
    Ok(text.join(","))
}

fn file_item(folder: &Path, pattern: &Path) -> String {
    settings::item("file", &Path::new(&store::literal(folder)).join(pattern).to_string_lossy())
}
