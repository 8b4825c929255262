//! Replays walks over memory that was captured from each JDK, as it was and corrupted.

mod capture;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use jtally_sampler::memory::Memory;
use jtally_sampler::walk::cpu::Context;
use jtally_sampler::walk::dictionary::Dictionary;
use jtally_sampler::walk::layout::Layout;
use jtally_sampler::walk::vm::{Reader, Start, Walker};
use jtally_sampler::walk::words::Word;
use jtally_sampler::walk::{Scratch, Target};
use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use super::records;

const JDKS: [u32; 5] = [8, 11, 17, 21, 25];
const OUT_WORDS: usize = 512;
/// About what a walk reads if each frame that fits has a line table of the greatest length.
const MOST_READS: usize = 50_000_000;
/// Each fixture has a frame that ends in each of these.
const KINDS: [&str; 5] = ["Interpreted", "C1", "Compiled", "Inlined", "callBack:0 NativeMethod"];

#[derive(Serialize, Deserialize)]
struct Fixture {
    layout: Layout,
    cases: Vec<Case>,
}

#[derive(Serialize, Deserialize)]
struct Case {
    context: Context,
    env: usize,
    /// The aligned words that the live walk read.
    memory: BTreeMap<usize, u64>,
    /// What it made of them.
    frames: Vec<String>,
}

impl Case {
    fn has(&self, kind: &str) -> bool {
        self.frames.iter().any(|frame| frame.ends_with(kind))
    }
}

fn path(jdk: u32) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "fixtures", &format!("{}-jdk{jdk}.json.gz", std::env::consts::ARCH)].iter().collect()
}

fn load(jdk: u32) -> Fixture {
    serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(File::open(path(jdk)).unwrap()))).unwrap()
}

/// Memory made of aligned words, which counts its reads.
struct Words<F> {
    word_at: F,
    reads: Cell<usize>,
}

impl<F: Fn(usize) -> Option<u64>> Words<F> {
    fn new(word_at: F) -> Self {
        Self { word_at, reads: Cell::new(0) }
    }
}

impl<F: Fn(usize) -> Option<u64>> Memory for Words<F> {
    fn load<const WIDTH: usize>(&self, address: usize) -> Option<u64> {
        self.reads.set(self.reads.get() + 1);
        assert!(self.reads.get() < MOST_READS, "the walk does not end");
        let (first, skipped) = (address & !7, address % 8);
        let high = if skipped + WIDTH > 8 { (self.word_at)(first.checked_add(8)?)? } else { 0 };
        let both = u128::from(high) << 64 | u128::from((self.word_at)(first)?);
        Some((both >> (8 * skipped)) as u64 & u64::MAX >> (64 - 8 * WIDTH))
    }
}

/// Walks twice with one new dictionary, so that the second walk comes from the caches.
fn walk_twice(memory: &impl Memory, layout: &Layout, context: &Context, env: usize) -> [Vec<String>; 2] {
    let zeroes = MmapMut::map_anon(size_of::<Dictionary>()).unwrap();
    // SAFETY: the mapping is aligned to a page, and all zeroes is an empty dictionary.
    let dictionary = unsafe { &*zeroes.as_ptr().cast::<Dictionary>() };
    [(); 2].map(|()| {
        let (mut scratch, mut out) = (Scratch::default(), [0; OUT_WORDS]);
        let walker = Walker::new(Reader::new(memory, layout, dictionary), Target { env }, &mut scratch, &mut out);
        let walk = walker.walk(Start::Interrupted(context));
        let (thread, words) = records::split_thread(&out[..walk.len]);
        let thread = thread.map(|thread| format!("on {} ({})", thread.name, walk.virtual_id));
        thread.into_iter().chain(words.iter().flat_map(|&word| describe(dictionary, word))).collect()
    })
}

fn describe(dictionary: &Dictionary, word: u64) -> Vec<String> {
    match Word::decode(word) {
        Word::Java { tier, method, bci } => {
            let frame = records::read_method(dictionary, method).expect("a walk's record is whole").frame(tier, bci);
            vec![format!("{}.{}:{} {:?}", frame.method.class, frame.method.name, frame.line, frame.kind)]
        }
        Word::Inlining(record) => {
            let words = records::read_words(dictionary, record).expect("a walk's record is whole");
            words.into_iter().flat_map(|word| describe(dictionary, word)).collect()
        }
        other => vec![format!("{other:?}")],
    }
}

#[test]
fn captured_stacks_come_out_as_they_did_live() {
    for jdk in JDKS {
        let Fixture { layout, cases } = load(jdk);
        for case in &cases {
            let memory = Words::new(|address| case.memory.get(&address).copied());
            for frames in walk_twice(&memory, &layout, &case.context, case.env) {
                assert_eq!(frames, case.frames, "JDK {jdk}");
            }
        }
        let frozen = (jdk >= 21).then_some("Frozen");
        for wanted in KINDS.into_iter().chain(frozen) {
            assert!(cases.iter().any(|case| case.has(wanted)), "{jdk}: {wanted}");
        }
    }
}

#[test]
fn corrupt_memory_makes_no_walk_fault_or_loop() {
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    let (mut walks, mut changed) = (0, 0);
    for Fixture { layout, cases } in JDKS.map(load) {
        for case in cases.iter().cycle().take(1500) {
            let words: Vec<(usize, u64)> = case.memory.iter().map(|(&address, &word)| (address, word)).collect();
            let mut damage = BTreeMap::new();
            for _ in 0..1 + random() % 16 {
                let [(address, word), (other_address, other_word)] =
                    [random(), random()].map(|index| words[index as usize % words.len()]);
                let flipped = word ^ 1 << (random() % 64);
                let choices = [0, u64::MAX, random(), flipped, other_word, other_address as u64, address as u64];
                damage.insert(address, choices[random() as usize % choices.len()]);
            }
            // In a live process, a wild pointer often finds something to read.
            let filler = [None, Some(0), Some(words[random() as usize % words.len()].1)][random() as usize % 3];
            let memory = Words::new(|address| damage.get(&address).or(case.memory.get(&address)).copied().or(filler));
            let [frames, _] = walk_twice(&memory, &layout, &case.context, case.env);
            walks += 1;
            changed += usize::from(frames != case.frames);
        }
    }
    assert!(changed > walks / 2, "only {changed} of {walks} walks met the damage");
}
