//! The events of a chunk that give its samples their meaning: periods, the phase, labels and the JVM.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::labels::Spans;
use super::rules::{CPU_TIME_SAMPLE, RULES, Rule};
use crate::events::{ACTIVE_SETTING, CPU_LEDGER, EXECUTION_SAMPLE, INFO, JVM_INFORMATION, LABEL, WALL_CLOCK_SAMPLE};
use crate::jfr::read::{Chunk, Object};
use crate::report::names::bounded;
use crate::report::{Measure, Phase};
use crate::settings::parse_duration;
use crate::text::{prefix, time};

const USUAL_CPU_PERIOD: u64 = 10_000_000;
const USUAL_WALL_PERIOD: u64 = 50_000_000;
const MAX_FACTS: usize = 256;
const MAX_FACT_LEN: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Jtally,
    Jdk,
    AsyncProfiler,
}

impl Writer {
    fn name(self) -> &'static str {
        match self {
            Self::Jtally => "jtally",
            Self::Jdk => "JDK Flight Recorder",
            Self::AsyncProfiler => "async-profiler",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Jvm {
    pub name: String,
    pub version: String,
    /// Milliseconds since the epoch.
    pub start: i64,
    pub pid: i64,
}

/// What other profilers say only in the first chunk of a file.
#[derive(Default)]
pub struct Lasting {
    /// By event type and name. async-profiler's names stand alone, and have the type "".
    settings: HashMap<(&'static str, &'static str), String>,
    jvm: Option<Jvm>,
}

impl Lasting {
    fn get(&self, ty: &'static str, name: &'static str) -> Option<&str> {
        self.settings.get(&(ty, name)).map(String::as_str)
    }

    fn duration(&self, ty: &'static str, name: &'static str) -> Option<u64> {
        let nanos = parse_duration(self.get(ty, name)?).ok()?.as_nanos();
        nanos.try_into().ok().filter(|&nanos| nanos > 0)
    }

    /// async-profiler writes 0 for its default.
    fn number(&self, name: &'static str) -> Option<u64> {
        self.get("", name)?.parse().ok().filter(|&number| number > 0)
    }

    fn add_setting(&mut self, rule: Option<&'static Rule>, event: Object) {
        let name = event.field("name").text();
        let find = |names: [&'static str; 3]| names.into_iter().find(|known| name == Some(known));
        let of_type = rule.map(|rule| rule.name).zip(find(["enabled", "period", "throttle"]));
        if let Some(key) = of_type.or(Some("").zip(find(["event", "interval", "wall"]))) {
            self.settings.insert(key, text(event, "value"));
        }
    }
}

pub struct Setup {
    pub writer: Writer,
    /// The time that the chunk covers.
    pub span: Range<u64>,
    pub cpu_period: u64,
    pub wall_period: u64,
    /// The measures that were switched on, whether or not they have samples.
    pub enabled: Vec<Measure>,
    pub phase: Phase,
    pub jvm: Option<Jvm>,
    /// The `jtally.Info` events but the notes.
    pub info: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

impl Setup {
    pub(super) fn read(chunk: &mut Chunk, lasting: &mut Lasting, labels: &mut Spans) -> Self {
        let header = chunk.constants.header;
        let writer = match chunk.constants.declares(CPU_LEDGER.name) {
            true => Writer::Jtally,
            false if chunk.constants.is_async_profiler() => Writer::AsyncProfiler,
            false => Writer::Jdk,
        };
        if writer == Writer::Jtally {
            // Its chunks stand alone, and those of a merged file come from different JVMs.
            *lasting = Lasting::default();
        }
        let mut setup = Self {
            writer,
            span: header.start..chunk.end(),
            cpu_period: USUAL_CPU_PERIOD,
            wall_period: USUAL_WALL_PERIOD,
            enabled: Vec::new(),
            phase: Phase::Steady,
            jvm: None,
            info: BTreeMap::new(),
            notes: Vec::new(),
        };
        setup.read_events(chunk, lasting, labels);
        setup.find_periods(chunk, lasting);
        let enabled = RULES.iter().filter(|rule| lasting.get(rule.name, "enabled") == Some("true"));
        setup.enabled = enabled.map(|rule| rule.measure).collect();
        setup.phase = setup.info.get("phase").and_then(|phase| phase.parse().ok()).unwrap_or_default();
        setup.info.entry("profiler".into()).or_insert(writer.name().into());
        setup.jvm = lasting.jvm.clone();
        setup
    }

    fn read_events(&mut self, chunk: &mut Chunk, lasting: &mut Lasting, labels: &mut Spans) {
        enum Kind {
            Setting,
            Info,
            Jvm,
            Label,
            Span,
            Lost,
        }
        let choose = |name: &str| match name {
            _ if name == ACTIVE_SETTING.name => Some(Kind::Setting),
            _ if name == INFO.name => Some(Kind::Info),
            _ if name == JVM_INFORMATION.name => Some(Kind::Jvm),
            _ if name == LABEL.name => Some(Kind::Label),
            "profiler.Span" => Some(Kind::Span),
            "jdk.CPUTimeSamplesLost" => Some(Kind::Lost),
            _ => None,
        };
        let mut has_lost = false;
        chunk.events(
            |ty| choose(&ty.name),
            |kind, event| match kind {
                Kind::Setting => {
                    let ty = event.constants.type_by_id(event.field("id").key());
                    lasting.add_setting(ty.and_then(|ty| Rule::named(&ty.name)), event);
                }
                Kind::Info => self.add_fact(text(event, "key"), text(event, "value")),
                Kind::Jvm => {
                    lasting.jvm = Some(Jvm {
                        name: text(event, "jvmName"),
                        version: text(event, "jvmVersion"),
                        start: event.field("jvmStartTime").number().unwrap_or(0),
                        pid: event.field("pid").number().unwrap_or(0),
                    });
                }
                Kind::Label => labels.add(event, event.field("key").text(), event.field("value").text()),
                Kind::Span => labels.add(event, Some("tag"), event.field("tag").text()),
                Kind::Lost => has_lost = true,
            },
        );
        if has_lost {
            self.notes.push("The JDK lost CPU-time samples; `jfr view cpu-time-statistics` counts them.".into());
        }
    }

    fn add_fact(&mut self, key: String, value: String) {
        if self.notes.len() + self.info.len() >= MAX_FACTS {
            return;
        }
        if key == "note" {
            self.notes.push(value);
        } else {
            self.info.insert(bounded(&key).into(), value);
        }
    }

    fn find_periods(&mut self, chunk: &Chunk, lasting: &Lasting) {
        let (cpu, wall) = if self.writer == Writer::AsyncProfiler {
            let event = lasting.get("", "event").unwrap_or("cpu");
            let interval = lasting.number("interval");
            if !["cpu", "cpu-clock", "ctimer", "itimer", "wall", "null"].contains(&event) {
                self.notes
                    .push(format!("async-profiler sampled `{event}`: what is shown as CPU time counts that event."));
            }
            (interval.or(Some(USUAL_CPU_PERIOD)), lasting.number("wall").or(interval.filter(|_| event == "wall")))
        } else if chunk.has_events(CPU_TIME_SAMPLE) {
            (lasting.duration(CPU_TIME_SAMPLE, "throttle").or(Some(USUAL_CPU_PERIOD)), None)
        } else {
            if self.writer == Writer::Jdk && chunk.has_events(EXECUTION_SAMPLE.name) {
                let note = "The JDK samples only a few threads in each period, and only in Java code: \
                            its shares are a guide, but its times fall short of the CPU that was used.";
                self.notes.push(note.into());
            }
            (lasting.duration(EXECUTION_SAMPLE.name, "period"), lasting.duration(WALL_CLOCK_SAMPLE.name, "period"))
        };
        if cpu.is_none() && chunk.has_events(EXECUTION_SAMPLE.name) {
            self.notes.push(format!("The recording gives no CPU period; {} is assumed.", time(USUAL_CPU_PERIOD)));
        }
        self.cpu_period = cpu.unwrap_or(USUAL_CPU_PERIOD);
        self.wall_period = wall.unwrap_or(USUAL_WALL_PERIOD);
    }

    /// The labels of the whole recording.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.info.iter().filter_map(|(key, value)| Some((key.strip_prefix("label.")?, bounded(value))))
    }
}

fn text(event: Object, field: &str) -> String {
    prefix(event.field(field).text().unwrap_or_default(), MAX_FACT_LEN).into()
}
