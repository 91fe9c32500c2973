//! Where a setting was written, and what is wrong with it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(Arc<Path>),
    Template(&'static str),
    /// What we write for a harness that is only named, such as `acp:opencode`.
    Runtime(&'static str),
}

impl Source {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Template(_) | Self::Runtime(_) => None,
        }
    }

    pub(super) fn at(&self, line: u64) -> Place {
        Place { source: self.clone(), line }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Template(name) => write!(f, "template:{name}"),
            Self::Runtime(name) => write!(f, "the {name} runtime"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub source: Source,
    pub line: u64,
}

impl Place {
    pub(super) fn fault(&self, cause: impl Into<String>) -> SpecError {
        SpecError::At { place: self.clone(), cause: cause.into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            Source::File(_) => write!(f, "{}:{}", self.source, self.line),
            Source::Template(_) | Source::Runtime(_) => self.source.fmt(f),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SpecError {
    #[error("{place}: {cause}")]
    At { place: Place, cause: String },
    #[error("{}: {cause}", path.display())]
    Unreadable { path: Box<Path>, cause: std::io::Error },
    /// A fault that belongs to no line of a file.
    #[error("{0}")]
    Other(String),
}

impl SpecError {
    pub(super) fn unreadable(path: &Path, cause: std::io::Error) -> Self {
        Self::Unreadable { path: path.into(), cause }
    }
}

impl serde::de::Error for SpecError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::Other(cause.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Other(format!("`{field}` is missing"))
    }
}
