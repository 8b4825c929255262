//! HotSpot's `-XX` flags, through its own table.

use jtally_sampler::memory::Memory;

use super::Structs;
use super::structs::c_string;

/// The bits of a flag's attributes that say who set it; 0 is nobody.
const ORIGIN: u32 = 0xf;

pub struct Flag {
    /// Where the value is.
    pub address: usize,
    pub is_default: bool,
}

pub fn find(memory: &impl Memory, structs: &Structs, wanted: &str) -> Option<Flag> {
    let place = |field: &str| structs.place(&format!("JVMFlag::{field}|Flag::{field}")).ok();
    let (first, count) = (memory.word(place("flags")?)?, memory.word(place("numFlags")?)?);
    let (name, size) = (place("_name")?, structs.size("JVMFlag|Flag").ok()?);
    let row = (0..count)
        .map(|index| first + index * size)
        .find(|row| memory.word(row + name).is_some_and(|name| c_string(memory, name).eq(wanted.bytes())))?;
    Some(Flag {
        address: memory.word(row + place("_addr")?)?,
        is_default: memory.u32(row + place("_flags")?)? & ORIGIN == 0,
    })
}

/// False for a flag that this JVM does not have.
pub fn is_on(memory: &impl Memory, structs: &Structs, name: &str) -> bool {
    find(memory, structs, name).is_some_and(|flag| memory.u8(flag.address) == Some(1))
}
