//! The tables in which HotSpot describes its own structures.

use std::ffi::CStr;

use anyhow::{Context, Result};
use foldhash::HashMap;
use jtally_sampler::memory::Memory;

/// A field of one of HotSpot's classes.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// An offset, or a static field's address.
    pub place: usize,
    /// The address of the name of its C++ type, or 0.
    pub type_name: usize,
}

/// VMStructs, by name. Fields are named `Class::_field`.
pub struct Structs {
    fields: HashMap<Box<[u8]>, Field>,
    sizes: HashMap<Box<[u8]>, usize>,
}

impl Structs {
    /// `symbol` gives the address of a variable that libjvm exports.
    pub fn read(memory: &impl Memory, symbol: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        let variable = |name: &CStr| memory.word(symbol(name)?);
        let mut structs = Self { fields: HashMap::default(), sizes: HashMap::default() };
        let mut key = Vec::new();

        let class = variable(c"gHotSpotVMStructEntryTypeNameOffset")?;
        let name = variable(c"gHotSpotVMStructEntryFieldNameOffset")?;
        let type_name = variable(c"gHotSpotVMStructEntryTypeStringOffset")?;
        let is_static = variable(c"gHotSpotVMStructEntryIsStaticOffset")?;
        let offset = variable(c"gHotSpotVMStructEntryOffsetOffset")?;
        let address = variable(c"gHotSpotVMStructEntryAddressOffset")?;
        for row in rows(memory, variable(c"gHotSpotVMStructs")?, variable(c"gHotSpotVMStructEntryArrayStride")?, class)
        {
            key.clear();
            key.extend(c_string(memory, memory.word(row + class)?));
            key.extend(b"::");
            key.extend(c_string(memory, memory.word(row + name)?));
            let place = memory.word(row + if memory.u32(row + is_static)? == 0 { offset } else { address })?;
            structs.fields.insert(key.as_slice().into(), Field { place, type_name: memory.word(row + type_name)? });
        }

        let name = variable(c"gHotSpotVMTypeEntryTypeNameOffset")?;
        let size = variable(c"gHotSpotVMTypeEntrySizeOffset")?;
        for row in rows(memory, variable(c"gHotSpotVMTypes")?, variable(c"gHotSpotVMTypeEntryArrayStride")?, name) {
            key.clear();
            key.extend(c_string(memory, memory.word(row + name)?));
            structs.sizes.insert(key.as_slice().into(), memory.word(row + size)?);
        }
        (!structs.fields.is_empty()).then_some(structs)
    }

    /// `names` may hold several, separated by `|`, for a field that was renamed or moved.
    pub fn field(&self, names: &str) -> Result<Field> {
        look_up(&self.fields, names)
    }

    /// The offset of a field, or the address of a static one.
    pub fn place(&self, names: &str) -> Result<usize> {
        Ok(self.field(names)?.place)
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.contains_key(name.as_bytes())
    }

    /// The size of a type.
    pub fn size(&self, names: &str) -> Result<usize> {
        look_up(&self.sizes, names)
    }
}

fn look_up<T: Copy>(table: &HashMap<Box<[u8]>, T>, names: &str) -> Result<T> {
    let found = names.split('|').find_map(|name| table.get(name.as_bytes()));
    found.copied().with_context(|| format!("the JVM does not describe {names}"))
}

/// The addresses of a table's rows, up to the one whose name is null.
fn rows(memory: &impl Memory, first: usize, stride: usize, name: usize) -> impl Iterator<Item = usize> {
    (first..).step_by(stride.max(1)).take_while(move |row| memory.word(row + name).is_some_and(|name| name != 0))
}

/// The bytes before the NUL, or as many as can be read.
pub fn c_string(memory: &impl Memory, address: usize) -> impl Iterator<Item = u8> {
    (address..).map_while(|address| memory.u8(address)).take_while(|&byte| byte != 0)
}
