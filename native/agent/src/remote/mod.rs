//! The agent's end of the `jtally` command. `jtally_profile::remote` describes what they say to each other.

mod connection;
mod listener;
mod run;

use anyhow::Result;
use jni::{Env, JavaVM};
use jtally_profile::remote::ATTACH_PREFIX;
use jtally_profile::settings::Origin;

pub use self::listener::close;
pub use self::run::launch_options;

/// `Agent_OnAttach`. Plain settings are welcome too, as `jcmd JVMTI.agent_load` would give them.
pub fn on_attach(vm: &JavaVM, env: &mut Env, options: &str) -> Result<()> {
    let Some(ours) = options.strip_prefix(ATTACH_PREFIX) else {
        return crate::load(vm, options, Origin::CommandLine, Some(env));
    };
    let (socket, settings) = ours.split_once(',').unwrap_or((ours, ""));
    crate::load(vm, &format!("{settings},start=off"), Origin::CommandLine, Some(env))?;
    listener::listen(socket.as_ref())
}
