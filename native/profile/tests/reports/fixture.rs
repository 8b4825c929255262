use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use jtally_profile::events::*;
use jtally_profile::jfr::write::Encoder;
use jtally_profile::report::{Detail, Filter, Format, Measure, Options, Profile, Recordings};
use jtally_profile::stack::{Frame, FrameKind, Method, Stack, Thread};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub const MS: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MS;
/// 2026-05-04T13:30:00Z.
pub const EPOCH: u64 = 1_777_901_400 * SECOND;

pub fn seeded(cases: u32) -> Config {
    // PROPTEST_CASES and PROPTEST_RNG_SEED turn a test into a longer, different search.
    let config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_some() {
        config
    } else {
        Config { cases, rng_seed: RngSeed::Fixed(1), ..config }
    }
}

/// One JVM's file. Times count from its start.
pub struct Writer {
    encoder: Encoder,
    pid: i64,
    chunk_start: u64,
    pub bytes: Vec<u8>,
}

impl Writer {
    pub fn new(pid: i64) -> Self {
        Self { encoder: Encoder::new(EPOCH + pid as u64, 0), pid, chunk_start: 0, bytes: Vec::new() }
    }

    pub fn event(&mut self, ty: &EventType, time: u64, values: &[Value]) -> &mut Self {
        self.encoder.event(ty, time, values);
        self
    }

    pub fn setting(&mut self, ty: &EventType, name: &str, value: &str) -> &mut Self {
        self.event(&ACTIVE_SETTING, 0, &[Value::Number(ty.id.into()), Value::Text(name), Value::Text(value)])
    }

    pub fn info(&mut self, key: &str, value: &str) -> &mut Self {
        self.event(&INFO, 0, &[Value::Text(key), Value::Text(value)])
    }

    /// An event that begins with a thread and a stack.
    pub fn sample(&mut self, ty: &EventType, time: u64, name: &str, frames: &str, rest: &[Value]) -> &mut Self {
        self.event(ty, time, &[&[Value::Thread(&thread(name)), Value::Stack(&stack(frames))], rest].concat())
    }

    pub fn cpu(&mut self, time: u64, name: &str, frames: &str, count: u64) -> &mut Self {
        (0..count).for_each(|_| _ = self.sample(&EXECUTION_SAMPLE, time, name, frames, &[]));
        self
    }

    pub fn wall(&mut self, time: u64, frames: &str, state: ThreadState, count: i64) -> &mut Self {
        self.sample(&WALL_CLOCK_SAMPLE, time, "main", frames, &[Value::ThreadState(state), Value::Number(count)])
    }

    pub fn lock(&mut self, time: u64, frames: &str, duration: u64) -> &mut Self {
        let (thread, stack) = (thread("main"), stack(frames));
        let values = [Value::unsigned(duration), Value::Thread(&thread), Value::Stack(&stack), Value::Class("a/Lock")];
        self.event(&MONITOR_ENTER, time, &values)
    }

    pub fn live(&mut self, time: u64, frames: &str, weight: i64, age: u64) -> &mut Self {
        let rest = [Value::Class("[B"), Value::Number(16), Value::Number(weight), Value::unsigned(age)];
        self.sample(&LIVE_OBJECT, time, "main", frames, &rest)
    }

    pub fn safepoint(&mut self, time: u64, operation: &str, [reaching, at, leaving]: [u64; 3]) -> &mut Self {
        let head = [Value::unsigned(reaching + at + leaving), Value::Null, Value::Null, Value::Text(operation)];
        self.event(&SAFEPOINT, time, &[head, [0, reaching, at, leaving].map(Value::unsigned)].concat())
    }

    pub fn weight(&mut self, weight: u64) -> &mut Self {
        self.event(&WEIGHT, 0, &[Value::unsigned(weight)])
    }

    pub fn label(&mut self, from: u64, to: u64, thread: &Thread, key: &str, value: &str) -> &mut Self {
        self.event(
            &LABEL,
            from,
            &[Value::unsigned(to - from), Value::Thread(thread), Value::Text(key), Value::Text(value)],
        )
    }

    /// A second of the ledger.
    pub fn ledger(&mut self, time: u64, java: u64, jvm: u64) -> &mut Self {
        self.event(&CPU_LEDGER, time, &[SECOND, java + jvm, java, jvm].map(Value::unsigned))
    }

    /// Ends the chunk.
    pub fn chunk(&mut self, end: u64, cpu_period: &str) -> &mut Self {
        self.setting(&EXECUTION_SAMPLE, "period", cpu_period).setting(&EXECUTION_SAMPLE, "enabled", "true");
        let jvm =
            [&[Value::Text("VM"); 2][..], &[Value::Null; 3], &[Value::Number(1), Value::Number(self.pid)]].concat();
        self.event(&JVM_INFORMATION, 0, &jvm);
        self.encoder.write_chunk(self.chunk_start, end - self.chunk_start, &mut self.bytes).unwrap();
        self.chunk_start = end;
        self
    }

    pub fn profile(&self) -> Profile {
        Profile::read(&self.bytes[..]).unwrap()
    }
}

pub fn thread(name: &str) -> Thread {
    let java_id = name.bytes().map(u64::from).sum();
    Thread { os_name: name.into(), os_id: java_id as u32, java_name: Some(name.into()), java_id, is_virtual: false }
}

/// From `App.main|App.work`.
pub fn stack(frames: &str) -> Arc<Stack> {
    let frame = |name: &str| {
        let (class, method) = name.rsplit_once('.').unwrap();
        Frame { method: Method::java(class, method, "()V", 0), line: 7, bci: 0, kind: FrameKind::Compiled }
    };
    Stack::new(frames.rsplit('|').map(frame).collect::<Vec<_>>(), false)
}

/// Two chunks with every kind of event, in four seconds.
pub fn everything() -> Writer {
    let mut file = Writer::new(1);
    file.info("phase", "startup").info("label.service", "shop").cpu(500 * MS, "main", "App.main|App.load", 10);
    file.ledger(0, 100 * MS, 0).live(900 * MS, "App.main|App.load", 999, 0).chunk(SECOND, "10 ms");
    file.info("phase", "steady").info("label.service", "shop").setting(&WALL_CLOCK_SAMPLE, "period", "20 ms");
    file.cpu(1500 * MS, "http-1", "App.serve|a/Cart$Line.add", 30).cpu(2500 * MS, "http-2", "App.serve|App.pay", 50);
    file.label(1400 * MS, 1500 * MS, &thread("http-1"), "route", "/cart");
    file.wall(2 * SECOND, "App.main", ThreadState::Blocked, 100).wall(2 * SECOND, "App.main", ThreadState::Starved, 5);
    let allocated = [Value::Class("[I"), Value::Number(4096)];
    file.sample(&ALLOCATION_SAMPLE, 1450 * MS, "http-1", "App.serve", &allocated);
    file.weight(70 * MS).lock(2 * SECOND, "App.main", 7 * MS).lock(2 * SECOND, "App.main", 3 * MS);
    file.weight(24 * MS).safepoint(2 * SECOND, "Collect", [MS, 4 * MS, MS]).safepoint(
        3 * SECOND,
        "Collect",
        [0, MS, 0],
    );
    file.event(
        &GC_PAUSE,
        2 * SECOND,
        &[Value::unsigned(4 * MS), Value::Null, Value::Number(1), Value::Text("GC Pause")],
    );
    file.sample(&OFF_HEAP_ALLOCATION, 2 * SECOND, "main", "App.main", &[Value::Number(8), Value::Number(800)]);
    file.sample(&OFF_HEAP_UNFREED, 3 * SECOND, "main", "App.main", &[Value::Number(8), Value::Number(300)]);
    file.live(3 * SECOND, "App.main|App.cache", 100, SECOND).live(3 * SECOND, "App.main|App.cache", 300, 5 * SECOND);
    file.ledger(SECOND, 30 * MS, 10 * MS).ledger(2 * SECOND, 50 * MS, 10 * MS).chunk(4 * SECOND, "1 ms");
    file
}

/// Files in a folder.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn of(files: &[&[u8]]) -> Self {
        let folder = TempDir::new().unwrap();
        for (index, bytes) in files.iter().enumerate() {
            fs::write(folder.path().join(format!("{index}.jfr")), bytes).unwrap();
        }
        Self(folder)
    }

    pub fn open(&self) -> Recordings {
        Recordings::open(&[self.0.path()]).unwrap()
    }

    pub fn load(&self, filter: &Filter) -> Profile {
        self.open().load(filter, Detail::FULL, drop).unwrap()
    }

    pub fn convert(&self, options: &Options, format: Format) -> Vec<u8> {
        let mut out = Vec::new();
        self.open().convert(options, format, &mut out, drop).unwrap();
        out
    }
}

pub fn total(profile: &Profile, measure: Measure) -> u64 {
    profile.series(measure).map_or(0, |series| series.total.weight)
}

/// Every weight, under a text that names all that is known of it but its time.
pub fn contents(profile: &Profile) -> BTreeMap<String, u64> {
    let mut contents = BTreeMap::new();
    for series in &profile.series {
        for row in &series.rows {
            let context = profile.context_of(row);
            let frames =
                profile.frames_of(row.stack).map(|f| (&profile.methods[f.method as usize].name, f.line, f.kind));
            let what =
                (series.measure, frames.collect::<Vec<_>>(), context.subject.map(|id| &profile.subjects[id as usize]));
            let thread = &profile.threads[context.thread as usize];
            let whose = (thread, &profile.label_sets[context.labels as usize], context.phase, context.state);
            *contents.entry(format!("{what:?} {whose:?}")).or_default() += row.tally.weight;
        }
    }
    contents
}
