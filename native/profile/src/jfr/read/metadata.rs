//! A chunk's metadata: its types, and how each is laid out.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::bytes::{Bytes, Shape};
use super::{Fault, MAX_FIELDS, MAX_NESTING, MAX_TYPES, Result};

/// Longer than any name that matters here; the cut keeps a name that is used many times from filling memory.
const MAX_NAME_LEN: usize = 256;

/// The position of a field in its type, looked up once for many values. It may stand for no field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot(pub(super) Option<usize>);

#[derive(Debug)]
pub(super) struct Field {
    pub name: Box<str>,
    pub type_id: u64,
    pub is_pooled: bool,
    pub is_array: bool,
    /// For a timespan that is not in ticks.
    pub nanos_per_unit: Option<i64>,
}

#[derive(Debug)]
pub struct Type {
    pub id: u64,
    pub name: Box<str>,
    pub(super) fields: Vec<Field>,
    layout: OnceCell<Result<Rc<[Shape]>>>,
}

impl Type {
    pub fn slot(&self, name: &str) -> Slot {
        Slot(self.fields.iter().position(|field| *field.name == *name))
    }

    /// The field with the thread that an event is about.
    pub fn thread_slot(&self) -> Slot {
        Slot(self.slot("sampledThread").0.or(self.slot("eventThread").0))
    }
}

#[derive(Debug, Default)]
pub(super) struct Schema {
    pub types: Vec<Type>,
    indexes: HashMap<u64, usize>,
}

impl Schema {
    /// Parses the body of a metadata record.
    pub fn parse(bytes: &mut Bytes) -> Result<Self> {
        // The start, the duration and the metadata's id.
        bytes.skip(&Shape::Varints(3))?;
        let mut texts = String::new();
        let raws = (0..bytes.count()?).map(|_| bytes.text(&mut texts)).collect::<Result<Vec<_>>>()?;
        let strings: Vec<&str> = raws.iter().map(|raw| raw.text_in(&texts).unwrap_or_default()).collect();
        let root = Element::parse(bytes, &strings, 0)?;
        let classes = || root.children("metadata").flat_map(|metadata| metadata.children("class"));
        if classes().count() > MAX_TYPES {
            return Err(Fault::TooComplex);
        }
        let timespan = classes().find(|class| class.attribute("name") == Some("jdk.jfr.Timespan"));
        let timespan_id = timespan.and_then(|class| class.attribute("id"));
        let types = classes().map(|class| class.to_type(timespan_id)).collect::<Option<Vec<_>>>();
        let types = types.filter(|types| !types.is_empty()).ok_or(Fault::Metadata)?;
        Ok(Self { indexes: types.iter().enumerate().map(|(index, ty)| (ty.id, index)).collect(), types })
    }

    #[inline]
    pub fn index_of(&self, id: u64) -> Option<usize> {
        self.indexes.get(&id).copied()
    }

    pub fn by_id(&self, id: u64) -> Result<&Type> {
        self.index_of(id).map(|index| &self.types[index]).ok_or(Fault::UnknownType)
    }

    pub fn index_named(&self, name: &str) -> Option<usize> {
        self.types.iter().position(|ty| *ty.name == *name)
    }

    /// The shape of each field of a type; or, for a primitive, of the value itself.
    pub fn layout(&self, ty: &Type) -> Result<Rc<[Shape]>> {
        ty.layout.get_or_init(|| self.layout_within(ty, 0, &mut { MAX_FIELDS }).map(Rc::from)).clone()
    }

    fn layout_within(&self, ty: &Type, depth: usize, budget: &mut usize) -> Result<Vec<Shape>> {
        if let Some(shape) = primitive(&ty.name) {
            return Ok(vec![shape]);
        }
        *budget = budget.checked_sub(ty.fields.len()).filter(|_| depth < MAX_NESTING).ok_or(Fault::TooComplex)?;
        if ty.fields.is_empty() {
            // A value of no bytes would let a few bytes of counts stand for endless work.
            return Err(Fault::Metadata);
        }
        let shape_of = |field: &Field| {
            let item = match field.is_pooled {
                true => Shape::Varint,
                false => pack(self.layout_within(self.by_id(field.type_id)?, depth + 1, budget)?),
            };
            Ok(if field.is_array { Shape::Array(item.into()) } else { item })
        };
        ty.fields.iter().map(shape_of).collect()
    }
}

/// The shape of these values in a row.
fn pack(mut shapes: Vec<Shape>) -> Shape {
    match shapes.len() {
        1 => shapes.remove(0),
        count if shapes.iter().all(|shape| *shape == Shape::Varint) => Shape::Varints(count),
        _ => Shape::Struct(shapes.into()),
    }
}

fn primitive(name: &str) -> Option<Shape> {
    match name {
        "boolean" | "byte" => Some(Shape::Byte),
        "char" | "short" | "int" | "long" => Some(Shape::Varint),
        "float" => Some(Shape::Fixed(4)),
        "double" => Some(Shape::Fixed(8)),
        "java.lang.String" => Some(Shape::Text),
        _ => None,
    }
}

struct Element<'a> {
    name: &'a str,
    attributes: Box<[(&'a str, &'a str)]>,
    children: Box<[Element<'a>]>,
}

impl<'a> Element<'a> {
    fn parse(bytes: &mut Bytes, strings: &[&'a str], depth: usize) -> Result<Self> {
        if depth > MAX_NESTING {
            return Err(Fault::TooComplex);
        }
        let string = |bytes: &mut Bytes| {
            let string = strings.get(bytes.varint()? as usize).ok_or(Fault::Metadata)?;
            Ok::<_, Fault>(crate::text::prefix(string, MAX_NAME_LEN))
        };
        let name = string(bytes)?;
        let attributes = (0..bytes.count()?).map(|_| Ok((string(bytes)?, string(bytes)?))).collect::<Result<_>>()?;
        let children = (0..bytes.count()?).map(|_| Self::parse(bytes, strings, depth + 1)).collect::<Result<_>>()?;
        Ok(Self { name, attributes, children })
    }

    fn attribute(&self, key: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|&(_, value)| value)
    }

    fn children(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn to_type(&self, timespan_id: Option<&str>) -> Option<Type> {
        Some(Type {
            id: self.attribute("id")?.parse().ok()?,
            name: self.attribute("name")?.into(),
            fields: self.children("field").map(|field| field.to_field(timespan_id)).collect::<Option<_>>()?,
            layout: OnceCell::new(),
        })
    }

    fn to_field(&self, timespan_id: Option<&str>) -> Option<Field> {
        let timespan = self.children("annotation").find(|annotation| annotation.attribute("class") == timespan_id);
        let nanos_per_unit = match timespan.and_then(|annotation| annotation.attribute("value")) {
            Some("TICKS") => None,
            Some("SECONDS") => Some(1_000_000_000),
            Some("MILLISECONDS") => Some(1_000_000),
            Some("MICROSECONDS") => Some(1_000),
            _ => Some(1),
        };
        Some(Field {
            name: self.attribute("name")?.into(),
            type_id: self.attribute("class")?.parse().ok()?,
            is_pooled: self.attribute("constantPool").is_some_and(|value| value != "false"),
            is_array: self.attribute("dimension").is_some_and(|value| value != "0"),
            nanos_per_unit,
        })
    }
}
