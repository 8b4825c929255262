//! Settings from JFR's `.jfc` files.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{Origin, Settings, codec, table, units};
use crate::events::Event;
use crate::store;

const MAX_BYTES: u64 = 1 << 20;

/// JDK 25's sampler of CPU time. Its `throttle` is a period, or a rate for the whole machine.
const CPU_TIME_SAMPLE: &str = "jdk.CPUTimeSample";

/// What the JDK's two files say, by the names that `-XX:StartFlightRecording` knows them by.
const PRESETS: [(&str, &str); 2] = [
    ("default", "cpu=20ms,alloc,alloc.throttle=150/s,lock=20ms,safepoint"),
    ("profile", "cpu=10ms,alloc,alloc.throttle=300/s,lock=10ms,safepoint"),
];

/// Takes what the file or preset `name` says. Events that it does not mention stay as they are.
pub(super) fn apply(settings: &mut Settings, name: &str, origin: Origin) -> Result<(), String> {
    let was_asked_for = |event| settings.interval(event).is_some() && !settings.is_optional(event);
    let asked_for: Vec<Event> = Event::all().filter(|&event| was_asked_for(event)).collect();

    let mut path = table::typed_path(name);
    if origin == Origin::Jmx && path.is_relative() {
        path = store::expand(settings.dir()).join(path);
    }
    let stem = name.strip_suffix(".jfc").filter(|_| !path.exists()).unwrap_or(name);
    match PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(stem)) {
        Some((_, items)) => *settings = settings.apply(items, origin).map_err(|error| error.to_string())?,
        None => {
            let file = Configuration::parse(&read(&path, settings.dir(), origin)?)?;
            Event::all().try_for_each(|event| file.apply(event, settings))?;
        }
    }
    for event in Event::all() {
        settings.events[event as usize].is_optional = settings.interval(event).is_some() && !asked_for.contains(&event);
    }
    Ok(())
}

fn read(path: &Path, dir: &Path, origin: Origin) -> Result<String, String> {
    // Opening a pipe would wait for a writer.
    let mut flags = libc::O_NONBLOCK;
    if origin == Origin::Jmx {
        let is_jfc = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jfc"));
        if !is_jfc || store::confine(&store::expand(dir), path).is_err() {
            return Err("the MBean reads only .jfc files that lie directly in dir".into());
        }
        flags |= libc::O_NOFOLLOW;
    }
    let mut bytes = Vec::new();
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path);
    file.and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the file: {error}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("the file is larger than {}", units::format_size(MAX_BYTES)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The text and line of each setting, by its event's name and its own, both in lower case.
struct Configuration(HashMap<(String, String), (String, usize)>);

impl Configuration {
    fn parse(text: &str) -> Result<Self, String> {
        // XML allows nothing before its declaration, but pasted files begin with blank lines.
        let xml = text.trim_start();
        let skipped = text.len() - xml.len();
        let document = roxmltree::Document::parse(xml).map_err(|error| format!("the file is not XML: {error}"))?;
        let root = document.root_element();
        if !root.has_tag_name("configuration") {
            return Err("not a .jfc file: its root element is not <configuration>".into());
        }
        if root.attribute("version").is_some_and(|version| version.trim().split('.').next() != Some("2")) {
            return Err("only version 2 of the .jfc format is known, which is that of JDK 8u262 and later".into());
        }

        let line_starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let name_of = |node: roxmltree::Node| node.attribute("name").unwrap_or_default().trim().to_ascii_lowercase();
        let mut values = HashMap::new();
        // Mission Control groups events in <category> elements.
        for event in root.descendants().filter(|node| node.has_tag_name("event")) {
            for setting in event.children().filter(|node| node.has_tag_name("setting")) {
                let value: String =
                    setting.children().filter(|node| node.is_text()).filter_map(|node| node.text()).collect();
                let line = 1 + line_starts.partition_point(|&at| at < skipped + setting.range().start);
                values.insert((name_of(event), name_of(setting)), (value.trim().to_owned(), line));
            }
        }
        Ok(Self(values))
    }

    fn get<T>(
        &self,
        event: &str,
        setting: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let found = self.0.get(&(event.to_ascii_lowercase(), setting.to_owned()));
        let parsed = found.map(|(value, line)| {
            parse(value).map_err(|problem| format!("line {line}, {event}#{setting} is '{value:.40}': {problem}"))
        });
        parsed.transpose()
    }

    fn is_enabled(&self, event: &str) -> Result<Option<bool>, String> {
        self.get(event, "enabled", |text| (codec::switch().parse)(text).map_err(|_| "it must be true or false".into()))
    }

    /// Where several of the file's events stand for one of ours, the one that asks for most wins.
    fn apply(&self, event: Event, settings: &mut Settings) -> Result<(), String> {
        let sampling = table::sampling(event);
        let names = event.row().types.iter().map(|kind| kind.name).chain(sampling.jfc_aliases.iter().copied());
        let current = settings.interval(event);
        let mut intervals = Vec::new();
        for name in names {
            let is_enabled = self.is_enabled(name)?;
            if is_enabled.unwrap_or(current.is_some()) {
                let usual = is_enabled.map(|_| current.or(Some(table::usual_interval(event))));
                intervals.extend(self.get(name, sampling.jfc_interval, |text| interval(event, text))?.or(usual));
            } else if is_enabled.is_some() {
                intervals.push(None);
            }
            if let Some(throttle) = self.get(name, "throttle", codec::rate().or("off").parse)? {
                settings.events[event as usize].throttle = throttle;
            }
        }
        if event == Event::Cpu && self.is_enabled(CPU_TIME_SAMPLE)? == Some(true) {
            // `jfr configure method-profiling=high` enables it in passing, with a rate that nobody chose.
            let has_period = self.get(CPU_TIME_SAMPLE, "throttle", |text| Ok(!text.contains('/')))? == Some(true);
            if has_period || intervals.iter().all(Option::is_none) {
                let usual = current.or(Some(table::usual_interval(event)));
                intervals = vec![self.get(CPU_TIME_SAMPLE, "throttle", cpu_time_period)?.unwrap_or(usual)];
            }
        }
        if !intervals.is_empty() {
            settings.set_interval(event, intervals.into_iter().flatten().min());
        }
        Ok(())
    }
}

fn interval(event: Event, text: &str) -> Result<Option<u64>, String> {
    // The JDK's two ways to say never.
    if text.eq_ignore_ascii_case("infinity") || units::parse_nanoseconds(text) == units::parse_nanoseconds("999 d") {
        return Ok(None);
    }
    let codec = table::interval_codec(event);
    let interval =
        (codec.parse)(text).map_err(|problem| format!("{problem} ({} takes {})", event.key(), codec.allowed))?;
    Ok(interval.map(|interval| interval.max(1)))
}

fn cpu_time_period(text: &str) -> Result<Option<u64>, String> {
    if !text.contains('/') {
        return interval(Event::Cpu, text);
    }
    // As in the JDK: the period at which the rate is reached when every CPU is busy.
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    interval(Event::Cpu, &format!("{:.0}ns", cpus as f64 * 1e9 / units::parse_rate(text)?))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const CLEAN: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0" label="Test">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting>
    <setting name="period" control="some-id">20 ms</setting>
  </event>
  <event name="jdk.ObjectAllocationInNewTLAB"><setting name="enabled">false</setting></event>
  <event name="jdk.ObjectAllocationSample">
    <setting name="enabled">true</setting>
    <setting name="throttle">150/s</setting>
  </event>
  <event name="jdk.JavaMonitorEnter"><setting name="enabled">true</setting><setting name="threshold">8 ms</setting></event>
  <event name="jdk.ThreadPark"><setting name="enabled">true</setting><setting name="threshold">5 ms</setting></event>
  <event name="jdk.CPUTimeSample"><setting name="enabled">false</setting><setting name="throttle">2ms</setting></event>
  <control><text name="some-id">999 d</text></control>
</configuration>
"#;
    const MEANING: &str = "cpu=20ms,alloc,alloc.throttle=150/s,lock=5ms";

    /// Applies `text`, in which FILE stands for a file that holds `xml`.
    fn load(xml: impl AsRef<[u8]>, text: &str) -> Result<Settings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, xml).unwrap();
        let text = text.replace("FILE", file.path().to_str().unwrap());
        Settings::default().apply(&text, Origin::Launch).map_err(|error| error.to_string())
    }

    #[track_caller]
    fn assert_means(xml: impl AsRef<[u8]>, items: &str) {
        assert_eq!(load(xml, "settings=FILE").unwrap().to_string(), load("", items).unwrap().to_string());
    }

    #[test]
    fn a_file_as_people_save_it_means_the_same() {
        assert_means(CLEAN, MEANING);
        assert_means(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), MEANING);
        assert_means(format!("\u{feff}\r\n{}", CLEAN.replace('\n', "\r\n")), MEANING);
        assert_means(
            CLEAN.replace(">20 ms<", ">\n\t<!-- was 10 -->2<!-- -->0MS <").replace(">true<", "> TRUE <"),
            MEANING,
        );
        assert_means(CLEAN.replace("<event", "<category><event").replace("</event>", "</event></category>"), MEANING);
    }

    #[test]
    fn events_can_be_switched_off() {
        assert_means(CLEAN.replace(">true<", ">false<"), "cpu=off,alloc.throttle=150/s");
        assert_means(
            CLEAN.replace("20 ms", "999 d").replace("5 ms", "infinity"),
            &format!("{MEANING},cpu=off,lock=8ms"),
        );
        assert_means("<configuration/>", "");
    }

    #[test]
    fn the_cpu_time_sampler_decides_with_a_period_or_when_it_is_alone() {
        let enabled = CLEAN.replace(">false<", ">true<");
        assert_means(&enabled, &format!("{MEANING},cpu=2ms"));
        let cpus = std::thread::available_parallelism().unwrap();
        let with_rate = enabled.replace("2ms", "50/s");
        assert_means(&with_rate, MEANING);
        assert_means(with_rate.replacen(">true<", ">false<", 1), &format!("{MEANING},cpu={}ms", 20 * cpus.get()));
    }

    #[test]
    fn items_override_the_file_and_make_its_events_required() {
        let settings = load(CLEAN, "lock=2ms,settings=FILE,cpu=1ms").unwrap();
        assert_eq!(settings.to_string(), load("", &format!("{MEANING},lock=2ms,cpu=1ms")).unwrap().to_string());
        assert_eq!(Event::all().filter(|&event| settings.is_optional(event)).collect::<Vec<_>>(), [Event::Alloc]);
        assert!(!load(CLEAN, "live,settings=FILE").unwrap().is_optional(Event::Alloc));
    }

    #[test]
    fn a_wrong_file_is_refused_with_the_place() {
        for (xml, part) in [
            (CLEAN.replace("20 ms", "20"), "line 5, jdk.ExecutionSample#period is '20': a duration needs"),
            (
                format!("\n{}", CLEAN.replace("20 ms", "1 us")),
                "line 6, jdk.ExecutionSample#period is '1 us': too small",
            ),
            (CLEAN.replace("true", "ture"), "line 4, jdk.ExecutionSample#enabled is 'ture'"),
            (CLEAN.replace("</configuration>", ""), "not XML"),
            (CLEAN.replace("2.0", "1.0"), "only version 2"),
            ("<project/>".into(), "not a .jfc file"),
            (" ".repeat(2 << 20), "larger than 1m"),
            ("<a>".repeat(300_000), "not XML"),
        ] {
            let message = load(xml, "settings=FILE").unwrap_err();
            assert!(message.contains(part), "{message}");
        }
        assert!(load("", "settings=FILE.jfc").unwrap_err().contains("No such file"));
    }

    #[test]
    fn the_mbean_reads_only_jfc_files_in_dir() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("dir");
        fs::create_dir(&dir).unwrap();
        for name in ["outside.jfc", "dir/inside.jfc", "dir/inside.xml"] {
            fs::write(root.path().join(name), CLEAN).unwrap();
        }
        std::os::unix::fs::symlink("../outside.jfc", dir.join("link.jfc")).unwrap();
        let launched = Settings { dir: Some(dir), ..Settings::default() };
        let read =
            |name: &str| launched.apply(&format!("settings={name}"), Origin::Jmx).map_err(|error| error.to_string());

        assert_eq!(read("inside.jfc").unwrap().interval(Event::Cpu), Some(20_000_000));
        assert!(read("link.jfc").is_err());
        // The same answer whether or not the file is there.
        for name in ["../outside.jfc", "../absent.jfc", "inside.xml", root.path().join("outside.jfc").to_str().unwrap()]
        {
            assert!(read(name).unwrap_err().contains("only .jfc files that lie directly in dir"), "{name}");
        }
    }
}
