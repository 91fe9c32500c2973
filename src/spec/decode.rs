//! From a located tree to typed values. Merging comes before typing, so the parser cannot do this.

use std::cell::RefCell;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;
use serde_json::Value;

use super::error::{Place, SpecError};
use super::node::{Kind, Node, dotted};
use crate::event::text::{did_you_mean, one_line};

const LIST: &str = "a list";
const MAPPING: &str = "`key: value` lines";
const TEXT: &str = "text";

pub(super) struct UnknownKey {
    pub section: String,
    pub name: String,
    pub place: Place,
    pub known: &'static [&'static str],
}

impl UnknownKey {
    pub fn describe(&self) -> String {
        let hint = did_you_mean(&self.name, self.known.iter().copied());
        format!("unknown key `{}`.{hint}", dotted(&self.section, &self.name))
    }

    pub fn warning(&self) -> String {
        format!("{}: {}", self.place, self.describe())
    }
}

pub(super) fn decode<T: DeserializeOwned>(node: &Node) -> Result<(T, Vec<UnknownKey>), SpecError> {
    let unknown = RefCell::default();
    let value = T::deserialize(Decoder { node, key: String::new(), unknown: &unknown })?;
    Ok((value, unknown.into_inner()))
}

#[derive(Clone)]
struct Decoder<'a> {
    node: &'a Node,
    key: String,
    unknown: &'a RefCell<Vec<UnknownKey>>,
}

type Decoded<'de, V> = Result<<V as Visitor<'de>>::Value, SpecError>;

impl<'a> Decoder<'a> {
    fn child(&self, key: String, node: &'a Node) -> Self {
        Self { node, key, unknown: self.unknown }
    }

    fn locate(&self, error: SpecError) -> SpecError {
        match error {
            SpecError::Other(cause) if self.key.is_empty() => self.node.place.fault(cause),
            SpecError::Other(cause) => self.node.place.fault(format!("{}: {cause}", self.key)),
            located => located,
        }
    }

    fn expected(&self, wanted: &str) -> SpecError {
        let found = match &self.node.kind {
            Kind::Null => "nothing".to_owned(),
            Kind::Scalar { written, .. } => format!("`{}`", one_line(written, 60)),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a mapping".to_owned(),
        };
        let fix = match (&self.node.kind, wanted) {
            (Kind::Scalar { written, .. }, LIST) => {
                // In quotes, it is right in JSON too.
                format!(". Write it as `[{}]`", Value::from(one_line(written, 60)))
            }
            (Kind::Map(_), LIST) => ". Start each item with `- `".to_owned(),
            (Kind::Scalar { written, .. }, MAPPING) if written.contains(':') => {
                ". Put a space after the `:`".to_owned()
            }
            (Kind::Map(_) | Kind::List(_), TEXT) => ". Put the text in quotes".to_owned(),
            _ => String::new(),
        };
        self.locate(SpecError::Other(format!("expected {wanted}, found {found}{fix}")))
    }

    /// A number, also one in quotes.
    fn number(&self) -> Option<serde_json::Number> {
        match &self.node.kind {
            Kind::Scalar { value: Value::Number(number), .. } => Some(number.clone()),
            _ => self.node.text()?.trim().parse().ok(),
        }
    }

    /// A key with no value counts as not written.
    fn mapping<'de, V: Visitor<'de>>(
        &self,
        visitor: V,
        keep: impl Fn(&str, &Node) -> bool,
    ) -> Decoded<'de, V> {
        let entries = match &self.node.kind {
            Kind::Map(entries) => entries.as_slice(),
            Kind::Null if self.key.is_empty() => &[],
            _ => return Err(self.expected(MAPPING)),
        };
        let entries = entries
            .iter()
            .filter(|(key, node)| keep(key, node) && !matches!(node.kind, Kind::Null))
            .map(|(key, node)| (key.as_str(), self.child(dotted(&self.key, key), node)));
        visitor.visit_map(MapDeserializer::new(entries)).map_err(|error| self.locate(error))
    }
}

impl<'de> IntoDeserializer<'de, SpecError> for Decoder<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = SpecError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        match &self.node.kind {
            Kind::Null => visitor.visit_unit().map_err(|error| self.locate(error)),
            Kind::Scalar { value, .. } => (value.clone().deserialize_any(visitor))
                .map_err(|error| self.locate(SpecError::Other(error.to_string()))),
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        let value = self.node.text().and_then(boolean);
        visitor.visit_bool(value.ok_or_else(|| self.expected("true or false"))?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        let value = self.number().and_then(|number| u32::try_from(number.as_u64()?).ok());
        let wanted = "a whole number from 0 to 4294967295";
        visitor.visit_u32(value.ok_or_else(|| self.expected(wanted))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        let value = self.number().and_then(|number| number.as_f64());
        visitor.visit_f64(value.ok_or_else(|| self.expected("a number"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        visitor.visit_str(self.node.text().ok_or_else(|| self.expected(TEXT))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        match self.node.kind {
            Kind::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        let Kind::List(items) = &self.node.kind else { return Err(self.expected(LIST)) };
        let item = |(at, node)| self.child(format!("{}[{at}]", self.key), node);
        let items = SeqDeserializer::new(items.iter().enumerate().map(item));
        visitor.visit_seq(items).map_err(|error| self.locate(error))
    }

    /// `document::Texts`, the one newtype: a single value stands for a list of it.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Decoded<'de, V> {
        match self.node.kind {
            Kind::List(_) => visitor.visit_newtype_struct(self),
            _ => visitor.visit_newtype_struct(SeqDeserializer::new(std::iter::once(self))),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        self.mapping(visitor, |_, _| true)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Decoded<'de, V> {
        self.mapping(visitor, |name, node| {
            if !known.contains(&name) {
                let (section, place) = (self.key.clone(), node.place.clone());
                let unknown = UnknownKey { section, name: name.to_owned(), place, known };
                self.unknown.borrow_mut().push(unknown);
            }
            known.contains(&name)
        })
    }

    /// A word of a fixed set: going through here puts its fault on its own line.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<'de, V> {
        self.clone().deserialize_string(visitor).map_err(|error| self.locate(error))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u64 f32 char bytes byte_buf unit unit_struct
        tuple tuple_struct enum identifier ignored_any
    }
}

/// The booleans of YAML 1.1.
pub(super) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
