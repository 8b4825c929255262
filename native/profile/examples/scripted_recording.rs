//! Writes the recording that a script describes: `scripted_recording OUT.jfr < SCRIPT`.
//!
//! The page's tests use it to get recordings whose true profile they know.

use std::collections::HashMap;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use jtally_profile::events::{FieldKind, TYPES, ThreadState, Value};
use jtally_profile::jfr::write::Encoder;
use jtally_profile::stack::{Frame, FrameKind, Method, Stack, Thread};
use serde::Deserialize;
use serde_json::Value as Json;

/// One line of JSON. Frames and stacks are numbered from 0, and times are nanoseconds from the start.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    /// The class or library, the name, the line and the `FrameKind`.
    Frame(String, String, u16, String),
    /// From the root.
    Stack(Vec<usize>),
    /// The type, the start and the fields. A thread is given by its name.
    Event(String, u64, HashMap<String, Json>),
    /// Ends a chunk.
    End(u64),
}

#[derive(Default)]
struct Known {
    frames: Vec<Frame>,
    stacks: Vec<Arc<Stack>>,
    threads: HashMap<String, Thread>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = File::create(std::env::args().nth(1).ok_or("usage: scripted_recording OUT.jfr < SCRIPT")?)?;
    let mut encoder = Encoder::new(UNIX_EPOCH.elapsed()?.as_nanos().try_into()?, 0);
    let mut known = Known::default();
    let mut chunk_start = 0;
    for line in io::stdin().lock().lines() {
        match serde_json::from_str(&line?)? {
            Line::Frame(owner, name, line, kind) => {
                let kind =
                    named(&kind, [FrameKind::Interpreted, FrameKind::Compiled, FrameKind::Inlined, FrameKind::Native]);
                let method = match kind {
                    FrameKind::Native => Method::native(&owner, &name),
                    _ => Method::java(&owner, &name, "()V", 0),
                };
                known.frames.push(Frame { method, line, bci: line, kind });
            }
            Line::Stack(frames) => {
                let frames: Vec<Frame> = frames.iter().rev().map(|&frame| known.frames[frame].clone()).collect();
                known.stacks.push(Stack::new(frames, false));
            }
            Line::Event(name, start, fields) => {
                let kind = TYPES.iter().find(|kind| kind.name == name).ok_or("no such event type")?;
                let thread_fields = kind.fields.iter().filter(|(_, kind)| *kind == FieldKind::Thread);
                thread_fields.filter_map(|(key, _)| fields.get(*key)?.as_str()).for_each(|name| known.meet(name));
                let values: Vec<Value> =
                    kind.fields.iter().map(|&(key, kind)| known.value(kind, fields.get(key))).collect();
                encoder.event(kind, start, &values);
            }
            Line::End(end) => {
                encoder.write_chunk(chunk_start, end - chunk_start, &out)?;
                chunk_start = end;
            }
        }
    }
    Ok(())
}

fn named<T: std::fmt::Debug>(name: &str, choices: impl IntoIterator<Item = T>) -> T {
    choices.into_iter().find(|choice| format!("{choice:?}") == name).unwrap_or_else(|| panic!("no such value: {name}"))
}

impl Known {
    fn meet(&mut self, name: &str) {
        let id = self.threads.len() as u32 + 1;
        self.threads.entry(name.into()).or_insert_with(|| Thread {
            os_name: name.into(),
            os_id: id,
            java_name: Some(name.into()),
            java_id: id.into(),
            is_virtual: false,
        });
    }

    fn value<'a>(&'a self, kind: FieldKind, given: Option<&'a Json>) -> Value<'a> {
        let number = given.and_then(Json::as_f64).map(|number| number.round() as i64);
        let text = given.and_then(Json::as_str);
        let value = match kind {
            FieldKind::Thread => text.map(|name| Value::Thread(&self.threads[name])),
            FieldKind::Stack => number.map(|stack| Value::Stack(&self.stacks[stack as usize])),
            FieldKind::Text => text.map(Value::Text),
            FieldKind::Class => text.map(Value::Class),
            FieldKind::ThreadState => {
                let states = [ThreadState::Default, ThreadState::Running, ThreadState::Blocked];
                Some(Value::ThreadState(named(text.unwrap_or("Default"), states)))
            }
            _ => Some(Value::Number(number.unwrap_or(0))),
        };
        value.unwrap_or(Value::Null)
    }
}
