//! What the store costs the drain thread: `cargo bench -p jtally-profile --bench write`.

use std::sync::Arc;
use std::time::Instant;

use jtally_profile::events::{EXECUTION_SAMPLE, ThreadState, Value};
use jtally_profile::settings::{Origin, Settings};
use jtally_profile::stack::{Frame, FrameKind, Method, Stack, Thread};
use jtally_profile::store::Store;

const MILLISECOND: u64 = 1_000_000;
const SAMPLES: u64 = 100_000;

/// Stacks that all differ, over as many methods as javac has hot ones.
fn stacks(count: u64, depth: u64) -> Vec<Arc<Stack>> {
    let methods: Vec<_> = (0..8000)
        .map(|n| Method::java(&format!("com/example/Class{}", n / 8), &format!("method{n}"), "(I)V", 1))
        .collect();
    let frame = |n: u64| {
        let random = n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let method = Arc::clone(&methods[random as usize % methods.len()]);
        Frame { method, line: random as u16 % 2000, bci: random as u16 % 200, kind: FrameKind::Compiled }
    };
    (0..count).map(|n| Stack::new((n * depth..(n + 1) * depth).map(frame).collect::<Vec<_>>(), false)).collect()
}

fn measure(what: &str, stacks: &[Arc<Stack>]) {
    let folder = tempfile::tempdir().unwrap();
    let settings =
        Settings::default().apply(&format!("file={}/a.jfr", folder.path().display()), Origin::Launch).unwrap();
    let thread =
        Thread { os_name: "java".into(), os_id: 4711, java_name: Some("main".into()), java_id: 1, is_virtual: false };
    let start = Instant::now();
    let mut store = Store::open(&settings, 0).unwrap();
    let opening = start.elapsed();
    for (number, stack) in (1..=SAMPLES).zip(stacks.iter().cycle()) {
        let now = number * MILLISECOND;
        store.event(
            &EXECUTION_SAMPLE,
            now,
            &[Value::Thread(&thread), Value::Stack(stack), Value::ThreadState(ThreadState::Default)],
        );
        if number % 1000 == 0 {
            store.flush(now);
            if store.is_chunk_full(now) {
                store.rotate(now);
            }
        }
    }
    let (each, bytes) = ((start.elapsed() - opening) / SAMPLES as u32, store.stats().bytes / SAMPLES);
    println!("{what:32} {each:>8.0?} and {bytes:>4} bytes a sample; opening took {opening:.0?}");
}

fn main() {
    measure("100 stacks, again and again", &stacks(100, 60));
    measure("ever-new stacks of 60 frames", &stacks(SAMPLES, 60));
}
