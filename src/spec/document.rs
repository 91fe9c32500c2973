//! Reading a spec or another hand-written file, within limits.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::decode::{UnknownKey, decode};
use super::error::{Source, SpecError};
use super::node::{Kind, Node};

pub const MAX_BYTES: usize = 1 << 20;

/// A YAML or JSON file as a value, with a warning for each unknown key.
/// A file that holds only comments is an empty mapping.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<(T, Vec<String>), SpecError> {
    parse(&read_text(path)?, path)
}

/// As [`read`], for text that is already in hand.
pub fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<(T, Vec<String>), SpecError> {
    Document::parse(text, path)?.decode()
}

/// A parsed file, for a reader whose own checks must name a line.
/// Its keys are written as in errors: `tasks[2].id`.
pub struct Document(Node);

/// One text or a list of them, each as it is written.
#[derive(Clone, Debug, Deserialize)]
pub struct Texts(pub Vec<String>);

impl Document {
    pub fn open(path: &Path) -> Result<Self, SpecError> {
        Self::parse(&read_text(path)?, path)
    }

    fn parse(text: &str, path: &Path) -> Result<Self, SpecError> {
        let mut node = Node::parse(text, &Source::File(path.into()))?;
        node.drop_repeats("", &mut Vec::new());
        Ok(Self(node))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<(T, Vec<String>), SpecError> {
        let (value, unknown) = decode(&self.0)?;
        Ok((value, unknown.iter().map(UnknownKey::warning).collect()))
    }

    pub fn decode_at<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, SpecError> {
        self.find(key).map_or(Ok(None), |node| Ok(decode(node)?.0))
    }

    /// On the key's line, or on that of the section which lacks it.
    pub fn fault(&self, key: &str, cause: impl Display) -> SpecError {
        self.find(key).unwrap_or_else(|section| section).place.fault(format!("{key}: {cause}"))
    }

    fn find(&self, key: &str) -> Result<&Node, &Node> {
        let mut steps = key.split(['.', '[', ']']).filter(|step| !step.is_empty());
        steps.try_fold(&self.0, |node, step| match &node.kind {
            Kind::List(items) => step.parse().ok().and_then(|at: usize| items.get(at)).ok_or(node),
            _ => node.get(step).ok_or(node),
        })
    }
}

/// The text of a file of at most [`MAX_BYTES`], in UTF-8 or, with a byte order mark, UTF-16.
pub fn read_text(path: &Path) -> Result<String, SpecError> {
    let bytes = read_head(path, MAX_BYTES + 1).map_err(|e| SpecError::unreadable(path, e))?;
    if bytes.len() > MAX_BYTES {
        return Err(SpecError::unreadable(
            path,
            io::Error::other("larger than the limit of 1 MiB"),
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let lines = text.split(char::REPLACEMENT_CHARACTER).take(1).flat_map(|t| t.matches('\n'));
        let place = Source::File(path.into()).at(lines.count() as u64 + 1);
        return Err(place.fault("this is not UTF-8 text"));
    }
    Ok(text.into_owned())
}

/// Up to `limit` bytes. A pipe or a device is refused unopened, since reading it could block.
pub fn read_head(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|it| nests_deeper(it, levels - 1)),
        Value::Object(map) => levels == 0 || map.values().any(|it| nests_deeper(it, levels - 1)),
        _ => false,
    }
}
