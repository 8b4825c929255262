//! A chunk's constant pools, and access to values by the names of their fields.

use foldhash::HashMap;

use super::bytes::{Bytes, Raw, Shape};
use super::metadata::{Field, Schema};
use super::{Header, Result, Slot, Type};

/// The pools that reports look into. Others are skipped.
const KEPT: [&str; 8] = [
    "java.lang.Class",
    "java.lang.String",
    "java.lang.Thread",
    "jdk.types.FrameType",
    "jdk.types.Method",
    "jdk.types.Symbol",
    "jdk.types.ThreadState",
    "jdk.types.VMOperationType",
];

pub struct Constants {
    pub header: Header,
    pub(super) schema: Schema,
    /// For each type, where in `values` the fields of each key begin.
    pools: Vec<HashMap<u64, usize>>,
    string_pool: Option<usize>,
    values: Vec<Raw>,
    texts: String,
}

impl Constants {
    pub(super) fn new(header: Header, schema: Schema) -> Self {
        let pools = vec![HashMap::default(); schema.types.len()];
        let string_pool = schema.index_named("java.lang.String");
        Self { header, schema, pools, string_pool, values: Vec::new(), texts: String::new() }
    }

    pub(super) fn keeps(ty: &Type) -> bool {
        KEPT.contains(&&*ty.name)
    }

    /// Reads one key and its value.
    pub(super) fn add(&mut self, pool: usize, layout: &[Shape], bytes: &mut Bytes) -> Result<()> {
        let key = bytes.varint()?;
        let start = self.values.len();
        for shape in layout {
            self.values.push(bytes.value(shape, &mut self.texts)?);
        }
        self.pools[pool].insert(key, start);
        Ok(())
    }

    pub fn declares(&self, type_name: &str) -> bool {
        self.schema.index_named(type_name).is_some()
    }

    pub fn type_by_id(&self, id: u64) -> Option<&Type> {
        self.schema.by_id(id).ok()
    }

    /// Only async-profiler knows kernel frames, and its own converter tells its files by them too.
    pub fn is_async_profiler(&self) -> bool {
        self.schema.index_named("jdk.types.FrameType").is_some_and(|pool| {
            self.pools[pool].values().any(|&start| self.text(self.values[start], &self.texts) == Some("Kernel"))
        })
    }

    fn text<'a>(&'a self, raw: Raw, texts: &'a str) -> Option<&'a str> {
        match raw {
            Raw::PooledText(key) => self.values[*self.pools[self.string_pool?].get(&key)?].text_in(&self.texts),
            _ => raw.text_in(texts),
        }
    }
}

/// An event, a frame or a constant.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub ty: &'a Type,
    pub constants: &'a Constants,
    pub(super) values: &'a [Raw],
    pub(super) texts: &'a str,
}

impl<'a> Object<'a> {
    /// A field that the type does not have reads as null.
    pub fn field(&self, name: &str) -> Item<'a> {
        self.at(self.ty.slot(name))
    }

    #[inline]
    pub fn at(&self, slot: Slot) -> Item<'a> {
        let field = slot.0.and_then(|index| self.ty.fields.get(index));
        let raw = slot.0.and_then(|index| self.values.get(index)).copied().unwrap_or(Raw::Null);
        Item { field, raw, constants: self.constants, texts: self.texts }
    }

    /// An event's start, in nanoseconds since the epoch.
    #[inline]
    pub fn start(&self) -> u64 {
        self.constants.header.instant(self.at(Slot(Some(0))).key())
    }
}

/// The value of one field.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    field: Option<&'a Field>,
    raw: Raw,
    constants: &'a Constants,
    texts: &'a str,
}

impl<'a> Item<'a> {
    #[inline]
    pub fn number(self) -> Option<i64> {
        let Raw::Number(number) = self.raw else { return None };
        Some(number as i64)
    }

    /// A key into a pool; 0 if there is none.
    #[inline]
    pub fn key(self) -> u64 {
        self.number().unwrap_or(0) as u64
    }

    /// A timespan in nanoseconds, or any other number as it is. Nothing if it is not known.
    #[inline]
    pub fn signed(self) -> Option<i64> {
        let number = self.number().filter(|&number| number != i64::MIN)?;
        Some(match self.field?.nanos_per_unit {
            Some(factor) => number.saturating_mul(factor),
            None => self.constants.header.nanos(number),
        })
    }

    /// The same, with 0 for what is negative or not known.
    #[inline]
    pub fn amount(self) -> u64 {
        self.signed().unwrap_or(0).max(0) as u64
    }

    /// The constant that a key stands for.
    pub fn object(self) -> Option<Object<'a>> {
        let constants = self.constants;
        let pool = constants.schema.index_of(self.field.filter(|field| field.is_pooled)?.type_id)?;
        let start = *constants.pools[pool].get(&(self.number()? as u64))?;
        let ty = &constants.schema.types[pool];
        Some(Object { ty, constants, values: &constants.values[start..], texts: &constants.texts })
    }

    /// A field of the constant that a key stands for.
    pub fn field(self, name: &str) -> Self {
        self.object().map_or(Self { raw: Raw::Null, ..self }, |object| object.field(name))
    }

    /// A string, or a constant that is just a string, such as a symbol.
    pub fn text(self) -> Option<&'a str> {
        match self.object() {
            Some(constant) => self.constants.text(*constant.values.first()?, constant.texts),
            None => self.constants.text(self.raw, self.texts),
        }
    }
}
