use std::io;

use jtally_profile::report::diff::{Basis, Pair, compare};
use jtally_profile::report::summary::Summary;
use jtally_profile::report::{Detail, Error, Filter, Format, Measure, Options, Profile};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::fixture::*;

/// Chunks with 1, 2 and 4 ms of CPU, and where each ends.
fn three_chunks() -> (Vec<u8>, [usize; 3]) {
    let mut file = Writer::new(1);
    let ends =
        [0, 1, 2].map(|n| file.cpu(n * SECOND, "main", "A.f", 1 << n).chunk((n + 1) * SECOND, "1 ms").bytes.len());
    (file.bytes, ends)
}

/// The milliseconds of CPU, and what is said of the damage.
fn read(bytes: &[u8]) -> (u64, String) {
    let profile = Folder::of(&[bytes]).load(&Filter::default());
    (total(&profile, Measure::Cpu) / MS, profile.damage.join("\n"))
}

#[test]
fn a_cut_file_gives_its_whole_chunks_and_says_so() {
    let (bytes, [_, second, third]) = three_chunks();
    for len in (second + 1..third).step_by(37) {
        let streamed = Profile::read(&bytes[..len]).unwrap();
        assert!([3 * MS, 7 * MS].contains(&total(&streamed, Measure::Cpu)) && !streamed.damage.is_empty(), "{len}");
    }
    let (cpu, damage) = read(&bytes[..third - 1]);
    assert!(cpu == 3 && damage.contains(&format!("the chunk at byte {second} is cut")), "{damage}");
}

#[test]
fn reading_goes_on_after_damage() {
    let (bytes, [first, second, _]) = three_chunks();
    let mut no_header = bytes.clone();
    no_header[first..first + 20].fill(0);
    let stray = [&bytes[..first], b"stray", &bytes[first..], b"bytes"].concat();
    let cut_and_joined = [&bytes[..first + 100], &bytes[second..]].concat();
    for (bytes, expected, cause) in
        [(no_header, 5, "no JFR chunk"), (stray, 7, "5 bytes"), (cut_and_joined, 5, "is cut")]
    {
        let (cpu, damage) = read(&bytes);
        assert!(cpu == expected && damage.contains(cause), "{cpu} ms, {damage}");
    }
}

#[test]
fn a_file_of_which_nothing_can_be_read_is_an_error_that_says_why() {
    let old = [b"FLR\0\0\0\0\x09".as_slice(), &[1; 100]].concat();
    for (bytes, cause) in [(&b""[..], "is empty"), (b"<html>", "not a JFR recording"), (&old, "version 0.9")] {
        let error = Folder::of(&[bytes]).open().load(&Filter::default(), Detail::FULL, drop).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

fn varint(value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(value as u64, &mut bytes);
    bytes
}

fn record(id: u8, body: &[u8]) -> Vec<u8> {
    let size = body.len() + 5;
    [&[size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8 | 0x80, (size >> 21) as u8, id], body].concat()
}

/// A chunk with hand-made metadata. In `root`, a byte is an index into `STRINGS` or a count.
fn chunk(root: &[u8], records: &[u8]) -> Vec<u8> {
    const STRINGS: [&str; 10] = ["metadata", "class", "field", "id", "name", "dimension", "1", "7", "8", "x"];
    let strings = STRINGS.map(|text| [&[3, text.len() as u8], text.as_bytes()].concat()).concat();
    let body = [record(0, &[&[0, 0, 0, STRINGS.len() as u8], &strings[..], root].concat()), records.into()].concat();
    let header = [68 + body.len() as u64, 0, 68, EPOCH, SECOND, 0, SECOND].map(u64::to_be_bytes);
    [b"FLR\0\0\x02\0\0", header.as_flattened(), &[0, 0, 0, 1], &body].concat()
}

#[test]
fn endless_nesting_and_counts_are_refused() {
    let nested_elements = Profile::read(&chunk(&[9, 0, 1].repeat(100_000), &[])[..]).unwrap_err();
    assert!(nested_elements.to_string().contains("exceeds a limit"), "{nested_elements}");
    assert!(matches!(Profile::read(&chunk(&[&[9, 0][..], &[0xff; 9]].concat(), &[])[..]), Err(Error::Unreadable(_))));

    // Type 7 has a field that is an array of type 7, or of type 8, which has no fields.
    for (item, cause) in [(7, "exceeds a limit"), (8, "metadata is missing or damaged")] {
        let types = [9, 0, 1, 0, 0, 2, 1, 2, 3, 7, 4, 9, 1, 2, 3, 4, 9, 1, item, 5, 6, 0, 1, 2, 3, 8, 4, 9, 0];
        let pool = [&[0, 0, 0, 0, 1, 7][..], &varint(1 << 50), &[1], &varint(1 << 50)].concat();
        let damage = Profile::read(&chunk(&types, &record(1, &pool))[..]).unwrap().damage.concat();
        assert!(damage.contains(cause), "{damage}");
    }
}

/// Everything that can be done with a file. None of it may panic or hang.
fn exercise(bytes: &[u8]) {
    if let Ok(profile) = Profile::read(bytes) {
        Summary::of(&profile, 10);
        compare(Pair { before: &profile, after: &profile }, Basis::Time);
    }
    let folder = Folder::of(&[bytes]);
    let options = Options { filter: Filter { from: "1ms".parse().ok(), ..Filter::default() }, ..Options::default() };
    for format in Format::ALL {
        let outcome = folder.open().convert(&options, format, io::sink(), drop);
        assert!(matches!(outcome, Ok(_) | Err(Error::Unreadable(_))));
    }
}

/// jtally's own file, or the one that JTALLY_FUZZ_FILE names.
fn original() -> Vec<u8> {
    std::env::var_os("JTALLY_FUZZ_FILE").map_or_else(|| everything().bytes, |path| std::fs::read(path).unwrap())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_damage_causes_a_panic(
        edits in prop::collection::vec((any::<Index>(), 0..3u8, any::<u8>(), 1..10usize), 1..6),
        cut in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let mut bytes = original();
        for (at, region, byte, len) in edits {
            // Most of a small file is metadata, so aim at the header and the last records too.
            let at = match region {
                0 => at.index(bytes.len()),
                1 => at.index(68),
                _ => bytes.len() - 1 - at.index(2000),
            };
            bytes[at..].iter_mut().take(len).for_each(|old| *old = byte);
        }
        exercise(&bytes[..cut.map_or(bytes.len(), |cut| cut.index(bytes.len()))]);
    }

    #[test]
    fn no_number_causes_a_panic(
        events in prop::collection::vec((any::<Index>(), extreme(), prop::collection::vec(extreme(), 14)), 1..20),
    ) {
        let mut file = Writer::new(1);
        for (ty, time, numbers) in events {
            let values: Vec<_> = numbers.into_iter().map(jtally_profile::events::Value::Number).collect();
            file.event(ty.get::<&_>(jtally_profile::events::TYPES), time as u64, &values);
        }
        exercise(&file.chunk(SECOND, "1 ms").bytes);
    }
}

fn extreme() -> impl Strategy<Value = i64> {
    prop_oneof![Just(0), Just(1), Just(-1), Just(i64::MAX), Just(i64::MIN), Just(i64::MIN + 1), 0..SECOND as i64]
}
