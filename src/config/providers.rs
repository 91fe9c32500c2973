//! The built-in providers, of which each reader takes the keys that it needs.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// With their ids, in the order of `providers.json`.
pub fn built_in_providers<T: Deserialize<'static>>() -> Vec<(String, T)> {
    let mut json = serde_json::Deserializer::from_str(include_str!("providers.json"));
    // `providers list` is tested to have every row.
    json.deserialize_map(Entries(PhantomData)).unwrap_or_default()
}

/// Only a tree of values keeps a map's order, and building one costs more than all else here.
struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = Vec<(String, T)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("providers by id")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect()
    }
}

/// A setting that is one name or a list of them.
pub fn one_or_more<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        More(Vec<String>),
        One(String),
    }
    Ok(match Names::deserialize(input)? {
        Names::More(names) => names,
        Names::One(name) => vec![name],
    })
}
