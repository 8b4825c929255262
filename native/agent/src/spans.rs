//! Turns the labels of samples into label events. Successive samples of a thread under the same labels share one.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use jtally_profile::events::{LABEL, Value};
use jtally_profile::store::Store;

use crate::output::Who;

struct Span {
    who: Who,
    start: u64,
    end: u64,
}

/// By the id of the Java thread.
#[derive(Default)]
pub struct Spans(HashMap<u64, Span>);

impl Spans {
    pub fn add(&mut self, who: &Who, time: u64, store: &mut Store) {
        if who.labels.is_none() && self.0.is_empty() {
            return;
        }
        if let Entry::Occupied(mut open) = self.0.entry(who.thread.java_id) {
            // A span cannot grow backwards: samples with other labels may lie there.
            if open.get().who == *who && time >= open.get().start {
                open.get_mut().end = time.max(open.get().end);
                return;
            }
            open.remove().write(store);
        }
        if who.labels.is_some() {
            self.0.insert(who.thread.java_id, Span { who: who.clone(), start: time, end: time });
        }
    }

    pub fn close(&mut self, store: &mut Store) {
        self.0.drain().for_each(|(_, span)| span.write(store));
    }
}

impl Span {
    fn write(self, store: &mut Store) {
        for (key, value) in self.who.labels.iter().flat_map(|labels| labels.iter()) {
            let duration = Value::unsigned(self.end - self.start);
            store.event(
                &LABEL,
                self.start,
                &[duration, Value::Thread(&self.who.thread), Value::Text(key), Value::Text(value)],
            );
        }
    }
}
