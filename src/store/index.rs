//! The user's own record of each session: where it is, and what they chose in it.
//!
//! A log lives in the workspace, where a repository or a command could have written it.
//! So a stored choice that widens what the agent may do counts only if it is here too.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{FORMAT, StoreError, at, modified};
use crate::config::private;
use crate::event::{SessionId, Setting};

pub type Settings = BTreeMap<Setting, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    format: u32,
    pub folder: PathBuf,
    pub cwd: PathBuf,
    pub title: String,
    pub settings: Settings,
}

impl Entry {
    pub fn new(folder: PathBuf, cwd: PathBuf, title: String, settings: Settings) -> Self {
        Self { format: FORMAT, folder, cwd, title, settings }
    }
}

/// A file for each session, so that processes never contend for one.
pub(super) struct Index(pub PathBuf);

impl Index {
    fn path(&self, id: &SessionId) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }

    pub fn get(&self, id: &SessionId) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.path(id)).ok()?).ok()?;
        (entry.format <= FORMAT).then_some(entry)
    }

    pub fn written_at(&self, id: &SessionId) -> Option<DateTime<Utc>> {
        modified(&self.path(id))
    }

    pub fn put(&self, id: &SessionId, entry: &Entry) -> Result<(), StoreError> {
        let path = self.path(id);
        let bytes = serde_json::to_vec(entry).map_err(io::Error::from);
        bytes.and_then(|bytes| private::replace(&path, &bytes)).map_err(at(&path))
    }

    pub fn remove(&self, id: &SessionId) -> Result<(), StoreError> {
        let path = self.path(id);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(at(&path)(error)),
            _ => Ok(()),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (SessionId, Entry)> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(|file| {
            let id = SessionId::from(file.file_name().to_str()?.strip_suffix(".json")?);
            let entry = self.get(&id)?;
            Some((id, entry))
        })
    }
}
