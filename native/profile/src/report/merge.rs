//! Merging and filtering into one JFR file.
//!
//! Chunks cannot just be joined: the JDK's reader takes a key to mean one thing in all of a file, and reads every
//! chunk by the first one's clock. So each chunk is encoded anew, in jtally's own event types.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::load::{Record, Sample, Selector, Setup, Writer, read_ledger, read_thread};
use super::names::bounded;
use super::recordings::{Consumer, Remarks};
use super::{Converted, Detail, Filter, LabelSet, Measure, Recordings, Result, Stacks};
use crate::events::{self, Event, EventType, FieldKind, Value};
use crate::jfr::read::{Chunk, Item, Object, RawFrame, StackVisitor};
use crate::jfr::write::Encoder;
use crate::stack::{Frame, Method, Stack, Thread};

/// The most CPU samples that one of the JDK's CPU-time samples turns into; what is left of it goes to the next.
const MAX_REPEATS: u64 = 100;
/// A chunk is encoded in memory, and overlapping labels can stand for far more text than they take.
const MAX_LABEL_BYTES: usize = 256 << 20;

/// The events that let the JDK's tools show safepoints.
static SAFEPOINT_PARTS: [&EventType; 4] =
    [&events::SAFEPOINT_BEGIN, &events::SAFEPOINT_SYNCHRONIZATION, &events::SAFEPOINT_END, &events::VM_OPERATION];

pub fn write(
    recordings: &Recordings,
    filter: &Filter,
    out: impl Write,
    mut progress: impl FnMut(u64),
) -> Result<Converted> {
    let whole = recordings.span();
    // Chunks with the same start in time and in ticks count as copies of each other. Two filters' results are not.
    let first_tick = (1 << 40) + FixedState::default().hash_one(format!("{filter:?}")) % (1 << 32);
    let output = Output { encoder: Encoder::new(whole.start, first_tick), epoch: whole.start, first_tick };
    let selector = Selector::new(filter, &whole, Detail { contexts: true, ..Detail::METHODS });
    let mut merger =
        Merger { selector, output, out, measures: BTreeSet::new(), notes: recordings.notes(), is_empty: true };
    let damage = recordings.feed(&mut merger, &mut progress)?;
    if merger.is_empty {
        // No reader opens a file without a chunk.
        merger.output.encoder.write_chunk(first_tick, 0, merger.out)?;
    }
    Ok(Converted { measures: Some(Vec::from_iter(merger.measures)), period: None, notes: merger.notes.0, damage })
}

struct Merger<'a, W> {
    selector: Selector<'a>,
    output: Output,
    out: W,
    measures: BTreeSet<Measure>,
    notes: Remarks,
    is_empty: bool,
}

impl<W: Write> Consumer for Merger<'_, W> {
    fn consume(&mut self, chunk: &mut Chunk, file: usize) -> io::Result<()> {
        self.selector.forget();
        let Some(setup) = self.selector.begin(chunk, file) else { return Ok(()) };
        if setup.writer != Writer::Jtally {
            self.notes.add("Of another profiler's events, a merged file keeps those that jtally reports on.".into());
        }
        self.output.open_chunk(&setup);
        let (constants, labelled) = Default::default();
        let mut copier =
            Copier { output: &mut self.output, setup: &setup, constants, labelled, label_bytes: 0, cpu_left: 0 };
        chunk.stacks(&mut copier.constants);
        let mut copied = vec![&events::GC_PAUSE, &events::CPU_LEDGER];
        copied.extend(SAFEPOINT_PARTS.iter().filter(|_| self.selector.filter.keeps_measure(Measure::Safepoint)));
        let copied_type = |name: &str| copied.iter().copied().find(|ty| ty.name == name);
        let span = self.selector.span.clone();
        let mut has_objects = BTreeMap::new();
        let is_wanted = |name: &str| copied_type(name).is_some();
        self.selector.visit(chunk, &setup, is_wanted, |record, event| match record {
            Record::Sample(sample, labels, stretch) => {
                self.measures.insert(sample.measure);
                has_objects.entry((sample.measure, sample.time)).and_modify(|has_objects| *has_objects = true);
                copier.labels(labels, stretch, event);
                copier.sample(&sample, event);
            }
            Record::Snapshot(measure, time) => _ = has_objects.entry((measure, time)).or_insert(false),
            Record::Other if *event.ty.name == *events::CPU_LEDGER.name => {
                if let Some((time, ledger)) = read_ledger(event, &span) {
                    let numbers = [(time.end - time.start) as i64, ledger.kernel].into_iter().chain(ledger.accounts);
                    let values: Vec<_> = numbers.chain([ledger.handler]).map(Value::Number).collect();
                    copier.output.event(&events::CPU_LEDGER, time.start, &values);
                }
            }
            Record::Other => {
                if let Some(ty) = copied_type(&event.ty.name).filter(|_| span.contains(&event.start())) {
                    copier.copy(ty, event, None);
                }
            }
        });
        if copier.label_bytes > MAX_LABEL_BYTES {
            return Err(io::Error::other(format!(
                "a chunk's labels exceed the limit of {} MiB",
                MAX_LABEL_BYTES >> 20
            )));
        }
        for ((measure, time), _) in has_objects.into_iter().filter(|(_, has_objects)| !has_objects) {
            // An event without a weight, so that an earlier snapshot does not pass for the latest.
            self.output.event(type_of(measure, ""), time, &[]);
        }
        self.is_empty = false;
        let start = self.output.ticks(setup.span.start);
        self.output.encoder.write_chunk(start, setup.span.end - setup.span.start, &mut self.out)
    }
}

/// The type that a sample is written as.
fn type_of(measure: Measure, source_type: &str) -> &'static EventType {
    let types = if measure == Measure::Unfreed { &[&events::OFF_HEAP_UNFREED] } else { measure.event().row().types };
    types.iter().find(|ty| ty.name == source_type).unwrap_or(&types[0])
}

/// The encoder, with times since the epoch.
struct Output {
    encoder: Encoder,
    epoch: u64,
    first_tick: u64,
}

impl Output {
    fn ticks(&self, time: u64) -> u64 {
        time.saturating_add(self.first_tick).saturating_sub(self.epoch)
    }

    fn event(&mut self, ty: &EventType, time: u64, values: &[Value]) {
        self.encoder.event(ty, self.ticks(time), values);
    }

    fn open_chunk(&mut self, setup: &Setup) {
        let time = setup.span.start;
        for event in Event::all() {
            let is_enabled = setup.enabled.iter().any(|measure| measure.event() == event).to_string();
            let period = match event {
                Event::Cpu => Some(period_text(setup.cpu_period)),
                Event::Wall => Some(period_text(setup.wall_period)),
                _ => None,
            };
            let settings = [Some(("enabled", &is_enabled)), Some("period").zip(period.as_ref())];
            for (name, value) in settings.into_iter().flatten() {
                for ty in event.row().types {
                    let values = [Value::Number(ty.id.into()), Value::Text(name), Value::Text(value)];
                    self.event(&events::ACTIVE_SETTING, time, &values);
                }
            }
        }
        let info = setup.info.iter().map(|(key, value)| (key.as_str(), value));
        for (key, value) in info.chain(setup.notes.iter().map(|note| ("note", note))) {
            self.event(&events::INFO, time, &[Value::Text(key), Value::Text(value)]);
        }
        if let Some(jvm) = &setup.jvm {
            let (name, version, null) = (Value::Text(&jvm.name), Value::Text(&jvm.version), Value::Null);
            let values = [name, version, null, null, null, Value::Number(jvm.start), Value::Number(jvm.pid)];
            self.event(&events::JVM_INFORMATION, time, &values);
        }
    }
}

fn period_text(nanos: u64) -> String {
    match nanos {
        _ if nanos.is_multiple_of(1_000_000) => format!("{} ms", nanos / 1_000_000),
        _ if nanos.is_multiple_of(1_000) => format!("{} us", nanos / 1_000),
        _ => format!("{nanos} ns"),
    }
}

/// Copies the events of one chunk.
struct Copier<'a> {
    output: &'a mut Output,
    setup: &'a Setup,
    constants: Constants,
    /// The stretches whose labels are written, by the thread's key and their start.
    labelled: HashSet<(u64, u64)>,
    label_bytes: usize,
    /// CPU time that has not made a whole period yet.
    cpu_left: u64,
}

impl Copier<'_> {
    /// Labels are written as samples need them, so that none are left of the samples that the filter refused.
    fn labels(&mut self, labels: &LabelSet, stretch: Range<u64>, event: Object) {
        let thread = event.at(event.ty.thread_slot());
        if stretch.is_empty() || !self.labelled.insert((thread.key(), stretch.start)) {
            return;
        }
        self.constants.learn(FieldKind::Thread, thread);
        let thread = self.constants.value(FieldKind::Thread, thread);
        let duration = Value::unsigned(stretch.end - 1 - stretch.start);
        for (key, value) in
            labels.iter().filter(|(key, value)| !self.setup.labels().any(|common| common == (key, value)))
        {
            self.label_bytes += key.len() + value.len();
            if self.label_bytes <= MAX_LABEL_BYTES {
                self.output.event(
                    &events::LABEL,
                    stretch.start,
                    &[duration, thread, Value::Text(key), Value::Text(value)],
                );
            }
        }
    }

    fn sample(&mut self, sample: &Sample, event: Object) {
        let mut repeats = 1;
        match sample.measure {
            Measure::Cpu => {
                self.cpu_left = self.cpu_left.saturating_add(sample.each);
                repeats = MAX_REPEATS.min(self.cpu_left / self.setup.cpu_period);
                self.cpu_left -= repeats * self.setup.cpu_period;
            }
            Measure::Safepoint if self.setup.writer != Writer::Jtally => self.copy(&events::VM_OPERATION, event, None),
            Measure::Lock | Measure::Safepoint if sample.each != event.field("duration").amount() => {
                self.output.event(&events::WEIGHT, sample.time, &[Value::unsigned(sample.each)]);
            }
            _ => {}
        }
        (0..repeats).for_each(|_| self.copy(type_of(sample.measure, &event.ty.name), event, Some(sample)));
    }

    /// Fills each field from the event's field of that name, unless the sample knows better.
    fn copy(&mut self, ty: &EventType, event: Object, sample: Option<&Sample>) {
        let item = |name| if name == "sampledThread" { event.at(event.ty.thread_slot()) } else { event.field(name) };
        ty.fields.iter().for_each(|&(name, kind)| self.constants.learn(kind, item(name)));
        let value = |&(name, kind): &(&'static str, FieldKind)| match (name, sample) {
            ("state", Some(sample)) => Value::ThreadState(sample.context.state),
            ("samples", Some(sample)) => Value::unsigned(sample.count),
            ("weight", Some(sample)) => Value::unsigned(sample.each),
            ("size" | "at", Some(sample)) if item(name).number().is_none() => Value::unsigned(sample.each),
            _ => self.constants.value(kind, item(name)),
        };
        let values: Vec<_> = ty.fields.iter().map(value).collect();
        self.output.event(ty, sample.map_or(event.start(), |sample| sample.time), &values);
    }
}

/// A chunk's constants as the encoder takes them.
#[derive(Default)]
struct Constants {
    methods: HashMap<u64, Arc<Method>>,
    frames: Vec<Frame>,
    /// Compactly, until an event needs one. By key, with whether each is truncated.
    packed: Stacks,
    packed_ids: HashMap<u64, (u32, bool)>,
    stacks: HashMap<u64, Arc<Stack>>,
    threads: HashMap<u64, Option<Thread>>,
}

impl Constants {
    /// Must precede [`Self::value`].
    fn learn(&mut self, kind: FieldKind, item: Item) {
        if kind == FieldKind::Thread {
            self.threads.entry(item.key()).or_insert_with(|| read_thread(item));
        } else if kind == FieldKind::Stack
            && let Some((stack, is_truncated)) = self.packed_ids.remove(&item.key())
        {
            let frames: Box<[_]> = self.packed.get(stack).iter().map(|&id| self.frames[id as usize].clone()).collect();
            self.stacks.insert(item.key(), Stack::new(frames, is_truncated));
        }
    }

    fn value<'a>(&'a self, kind: FieldKind, item: Item<'a>) -> Value<'a> {
        let value = match kind {
            FieldKind::Boolean => Some(Value::Boolean(item.key() != 0)),
            FieldKind::Int => Some(Value::Number((item.key() as i32).into())),
            FieldKind::Long | FieldKind::Epoch | FieldKind::Bytes | FieldKind::Address => {
                item.number().map(Value::Number)
            }
            FieldKind::Timespan => Some(item.signed().map_or(Value::UNKNOWN, Value::Number)),
            FieldKind::Text => item.text().map(|text| Value::Text(bounded(text))),
            FieldKind::VmOperation => item.text().map(|text| Value::VmOperation(bounded(text))),
            FieldKind::Class => item.field("name").text().map(|name| Value::Class(bounded(name))),
            FieldKind::Thread => self.threads.get(&item.key()).and_then(Option::as_ref).map(Value::Thread),
            FieldKind::Stack => self.stacks.get(&item.key()).map(|stack| Value::Stack(stack)),
            FieldKind::ThreadState => None,
        };
        value.unwrap_or(Value::Null)
    }
}

impl StackVisitor for Constants {
    fn frame(&mut self, frame: &RawFrame) -> u32 {
        let raw = frame.method;
        let method = self.methods.entry(raw.key()).or_insert_with(|| match raw.name() {
            Some(name) => Method::java(bounded(raw.class()), bounded(name), bounded(raw.descriptor()), raw.modifiers()),
            None => Method::native("", "[unknown]"),
        });
        let [line, bci] = [frame.line, frame.bci].map(|position| position.try_into().unwrap_or(0));
        self.frames.push(Frame { method: method.clone(), line, bci, kind: frame.kind });
        self.frames.len() as u32 - 1
    }

    fn stack(&mut self, key: u64, frames: &mut Vec<u32>, is_truncated: bool) {
        self.packed_ids.insert(key, (self.packed.intern(frames), is_truncated));
    }
}
