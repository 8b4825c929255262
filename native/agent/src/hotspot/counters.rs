//! HotSpot's performance counters, which `jstat` shows. `-XX:-UsePerfData` turns them off.

use jtally_sampler::memory::Memory;

use super::Structs;
use super::structs::c_string;

/// The address of a counter's value.
pub fn find(memory: &impl Memory, structs: &Structs, wanted: &str) -> Option<usize> {
    let number = |base: usize, field| Some(memory.u32(base + structs.place(field).ok()?)? as usize);
    let prologue = memory.word(structs.place("PerfMemory::_prologue").ok()?)?;
    let mut entry = prologue + number(prologue, "PerfDataPrologue::entry_offset")?;
    for _ in 0..number(prologue, "PerfDataPrologue::num_entries")? {
        if c_string(memory, entry + number(entry, "PerfDataEntry::name_offset")?).eq(wanted.bytes()) {
            return Some(entry + number(entry, "PerfDataEntry::data_offset")?);
        }
        entry += number(entry, "PerfDataEntry::entry_length")?;
    }
    None
}
