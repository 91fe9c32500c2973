//! A YAML or JSON document as a tree in which every value knows its file and line.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Options, Spanned, UserMessageFormatter};

use super::error::{Place, Source, SpecError};

pub(super) const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 4 << 20;

/// A part of the parser's message, and what most often puts it right.
const FIXES: [(&str, &str); 4] = [
    ("escape", "Put a path with backslashes in single quotes"),
    ("tab", "Indent with spaces"),
    ("mapping values are not allowed", "Check the indentation, or put the text in quotes"),
    ("reference to unknown", "Put a value that starts with `*` in quotes"),
];

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Null,
    /// `written` is what the value is where text is wanted: `3.10` must not become `3.1`.
    Scalar {
        value: Value,
        written: String,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn parse(text: &str, source: &Source) -> Result<Self, SpecError> {
        if source.path().is_some_and(is_json) {
            return super::json::parse(text, source);
        }
        let raw: Option<Spanned<Raw>> = serde_saphyr::from_str_with_options(text, options())
            .map_err(|error| syntax_error(&error, source))?;
        Ok(match raw {
            Some(raw) => Self::locate(raw, text, source),
            None => Self { place: source.at(1), kind: Kind::Null },
        })
    }

    fn locate(raw: Spanned<Raw>, text: &str, source: &Source) -> Self {
        let entry = |(key, value): (Spanned<String>, _)| {
            let place = source.at(key.referenced.line());
            (key.value, Self { place, ..Self::locate(value, text, source) })
        };
        let kind = match raw.value {
            Raw::Scalar(Value::Null) => Kind::Null,
            Raw::Scalar(Value::String(written)) => {
                Kind::Scalar { value: Value::String(written.clone()), written }
            }
            Raw::Scalar(value) => {
                let written = spanned_text(text, raw.defined.span());
                Kind::Scalar {
                    written: written.map_or_else(|| value.to_string(), Into::into),
                    value,
                }
            }
            Raw::List(items) => {
                Kind::List(items.into_iter().map(|item| Self::locate(item, text, source)).collect())
            }
            Raw::Map(entries) => Kind::Map(entries.into_iter().map(entry).collect()),
        };
        Self { place: source.at(raw.referenced.line()), kind }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { written, .. } => Some(written),
            _ => None,
        }
    }

    /// The value at a dotted key.
    pub fn get(&self, key: &str) -> Option<&Self> {
        key.split('.').try_fold(self, |node, name| match &node.kind {
            Kind::Map(entries) => {
                entries.iter().rfind(|(key, _)| key == name).map(|(_, node)| node)
            }
            _ => None,
        })
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        key.split('.').try_fold(self, |node, name| match &mut node.kind {
            Kind::Map(entries) => {
                entries.iter_mut().rfind(|(key, _)| key == name).map(|(_, node)| node)
            }
            _ => None,
        })
    }

    /// Removes a key of this mapping.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Kind::Map(entries) = &mut self.kind else { return None };
        let at = entries.iter().position(|(name, _)| name == key)?;
        Some(entries.remove(at).1)
    }

    /// Removes `key` from the mapping at the path `section`.
    pub fn remove(&mut self, section: &[&str], key: &str) {
        let Kind::Map(entries) = &mut self.kind else { return };
        let [first, rest @ ..] = section else { return entries.retain(|(name, _)| name != key) };
        for (_, node) in entries.iter_mut().filter(|(name, _)| name == first) {
            node.remove(rest, key);
        }
    }

    /// Renames `alias` in the mapping at the path `section`.
    pub fn rename(&mut self, section: &[&str], alias: &str, name: &str) {
        let Kind::Map(entries) = &mut self.kind else { return };
        for (key, node) in entries {
            match section {
                [] if key == alias => name.clone_into(key),
                [first, rest @ ..] if key == first => node.rename(rest, alias, name),
                _ => {}
            }
        }
    }

    /// Keeps the last of each repeated key, and reports the dotted key and the place of the others.
    pub fn drop_repeats(&mut self, key: &str, dropped: &mut Vec<(String, Place)>) {
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| item.drop_repeats(key, dropped)),
            Kind::Map(entries) => {
                let last = positions(entries);
                for (at, (name, mut node)) in std::mem::take(entries).into_iter().enumerate() {
                    if last.get(&name) == Some(&at) {
                        node.drop_repeats(&dotted(key, &name), dropped);
                        entries.push((name, node));
                    } else {
                        dropped.push((dotted(key, &name), node.place));
                    }
                }
            }
            Kind::Null | Kind::Scalar { .. } => {}
        }
    }

    /// Lays a child over its parent: mappings merge by key, a blank changes nothing,
    /// and anything else replaces.
    pub fn overlay(&mut self, child: Self) {
        match (&mut self.kind, child.kind) {
            (_, Kind::Null) => return,
            (Kind::Map(entries), Kind::Map(overrides)) => {
                let known = positions(entries);
                for (key, node) in overrides {
                    match known.get(&key) {
                        Some(&at) => entries[at].1.overlay(node),
                        None => entries.push((key, node)),
                    }
                }
            }
            (kind, other) => *kind = other,
        }
        self.place = child.place;
    }
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Key paths appear in messages only, so a huge key is cut short.
pub(super) fn dotted(section: &str, key: &str) -> String {
    let key = crate::event::text::head(key, 80);
    if section.is_empty() { key.to_owned() } else { format!("{section}.{key}") }
}

fn positions(entries: &[(String, Node)]) -> HashMap<String, usize> {
    entries.iter().enumerate().map(|(at, (key, _))| (key.clone(), at)).collect()
}

fn spanned_text(text: &str, span: serde_saphyr::Span) -> Option<&str> {
    let start = usize::try_from(span.byte_offset()?).ok()?;
    text.get(start..start + usize::try_from(span.byte_len()?).ok()?)
}

fn options() -> Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_VALUES;
    budget.max_total_scalar_bytes = MAX_EXPANDED_BYTES;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_VALUES;
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    // `off` is a word for `reasoning` and a boolean for `allow_shell`: the key decides.
    options.strict_booleans = true;
    options.emit_comments = false;
    options.with_snippet = false;
    options
}

pub(super) fn too_deep() -> String {
    format!("nested past the depth limit of {MAX_DEPTH}")
}

fn syntax_error(error: &serde_saphyr::Error, source: &Source) -> SpecError {
    use serde_saphyr::Error::{AliasReplayLimitExceeded, Budget};
    let mut cause = match error.original_error() {
        Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Budget { breach: BudgetBreach::ScalarBytes { .. }, .. } => {
            "its aliases expand past the limit of 4 MiB".to_owned()
        }
        Budget { breach: BudgetBreach::Nodes { .. }, .. } | AliasReplayLimitExceeded { .. } => {
            "past the limit of 100,000 values, with aliases expanded".to_owned()
        }
        other => UserMessageFormatter.format_message(other).into_owned(),
    };
    if cause.contains("recursion limit") {
        cause = too_deep();
    } else if let Some((_, fix)) = FIXES.iter().find(|(sign, _)| cause.contains(sign)) {
        cause = format!("{cause}. {fix}");
    }
    source.at(error.location().map_or(1, |location| location.line().max(1))).fault(cause)
}

enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),+) => {
        $(fn $method<E: de::Error>(self, value: $kind) -> Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        })+
    };
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain value, a list or a mapping")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Raw::Map)
    }
}
