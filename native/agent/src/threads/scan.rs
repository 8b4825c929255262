//! Finds the threads that JVMTI does not report: the collector's, the compilers' and those of native libraries.

use std::os::unix::fs::MetadataExt;

use foldhash::HashSet;
use jtally_sampler::clock;

use super::REGISTRY;
use crate::cpu;

const TASKS: &str = "/proc/self/task";

/// Whether the kernel counts other threads than we do. One system call, however many there are.
pub fn is_stale() -> bool {
    // A folder has two links and one for each folder in it.
    std::fs::metadata(TASKS).is_ok_and(|tasks| tasks.nlink() != 2 + REGISTRY.lock().threads.len() as u64)
}

/// The kernel's list, oldest first.
pub fn tids() -> Option<impl Iterator<Item = u32>> {
    Some(std::fs::read_dir(TASKS).ok()?.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok()))
}

pub fn scan() {
    let start = clock::now();
    let Some(listed) = tids().map(HashSet::from_iter) else { return };
    let (new, missing): (Vec<u32>, Vec<_>) = {
        let mut registry = REGISTRY.lock();
        registry.departed.retain(|tid, time| *time >= start || listed.contains(tid));
        (
            listed.iter().copied().filter(|tid| !registry.threads.contains_key(tid)).collect(),
            registry.threads.values().filter(|thread| !listed.contains(&thread.tid)).cloned().collect(),
        )
    };
    for thread in new.into_iter().filter_map(super::register) {
        cpu::welcome_late(&thread);
    }
    // A thread may be missing because it is newer than the list.
    for thread in missing.iter().filter(|thread| clock::thread_cpu(thread.tid).is_none()) {
        super::remove(thread);
    }
}
