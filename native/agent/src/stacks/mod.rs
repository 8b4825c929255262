//! Chooses the walker, and turns its words into stacks.

use std::sync::Arc;

use anyhow::{Context, Result};
use jni::{Env, JavaVM};
use jtally_profile::stack::Stack;

use crate::hotspot;
use crate::native::Libraries;

pub fn on_load(vm: &JavaVM, _attaching: bool) -> Result<()> {
    hotspot::on_load(vm).map(drop)
}

pub fn on_vm_ready(env: &mut Env) -> Result<()> {
    hotspot::on_vm_ready(env, hotspot::jvm().context("the agent is not loaded")?).map(drop)
}

pub fn configure<S>(_: &mut Env, _: &S) -> Result<&'static str> {
    Ok("leaf")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Java,
    NoJava,
    Failed,
}

pub struct Resolved {
    pub stack: Arc<Stack>,
    pub outcome: Outcome,
    pub virtual_name: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Resolver {
    libraries: Libraries,
}

impl Resolver {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn maintain(&mut self, _: &mut Env) {
        self.libraries.refresh();
    }

    pub fn resolve(&mut self, _: &mut Env, words: &[u64]) -> Resolved {
        let frames: Vec<_> = words.iter().map(|&pc| self.libraries.frame(pc as usize)).collect();
        Resolved { stack: Stack::new(frames, true), outcome: Outcome::NoJava, virtual_name: None }
    }
}
