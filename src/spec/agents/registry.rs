//! The official ACP registry's list, and our copy of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, Source, is_id};
use crate::event::text::one_line;
use crate::spec::{SpecError, document};

const FORMAT: u64 = 1;

#[derive(Deserialize)]
struct Entry {
    id: String,
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    authors: Vec<String>,
    website: Option<String>,
    repository: Option<String>,
    distribution: Distribution,
}

#[derive(Deserialize)]
struct Distribution {
    npx: Option<Launcher>,
    uvx: Option<Launcher>,
    /// By platform.
    #[serde(default)]
    binary: BTreeMap<String, Launcher>,
}

#[derive(Deserialize)]
struct Launcher {
    /// For a binary, its path in the archive.
    #[serde(alias = "cmd")]
    package: String,
    archive: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, Value>,
}

pub fn cache_path(home: &Path) -> PathBuf {
    home.join(".superqode/acp-registry.json")
}

/// The text to keep for the registry's answer, and how many agents it lists.
pub fn to_keep(answer: &[u8]) -> Result<(String, usize), String> {
    let answer: Value = serde_json::from_slice(answer)
        .map_err(|error| format!("the answer is not JSON: {error}"))?;
    let kept =
        json!({"format": FORMAT, "fetched": Utc::now().timestamp(), "agents": answer["agents"]});
    match agents(&kept).len() {
        0 => Err("the answer lists no agents".into()),
        count => Ok((kept.to_string(), count)),
    }
}

/// When it was fetched, and what it lists.
type Listing = (DateTime<Utc>, Vec<Agent>);

pub(super) fn cached(home: &Path) -> Result<Option<Listing>, SpecError> {
    let path = cache_path(home);
    if !path.exists() {
        return Ok(None);
    }
    let kept: Value = serde_json::from_str(&document::read_text(&path)?).unwrap_or_default();
    let fetched = kept["fetched"].as_i64().and_then(DateTime::from_timestamp_secs);
    let advice = "is not a copy of the registry that this release can read";
    let fetched = fetched.filter(|_| kept["format"] == FORMAT);
    let fetched =
        fetched.ok_or_else(|| SpecError::Other(format!("{} {advice}", path.display())))?;
    Ok(Some((fetched, agents(&kept))))
}

/// An entry in a form that we do not know costs only itself.
fn agents(kept: &Value) -> Vec<Agent> {
    let entries = kept["agents"].as_array().into_iter().flatten();
    let entries = entries.filter_map(|entry| Entry::deserialize(entry).ok());
    entries.filter(|entry| is_id(&entry.id)).map(agent).collect()
}

fn agent(entry: Entry) -> Agent {
    let Distribution { npx, uvx, mut binary } = entry.distribution;
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let binary = binary.remove(&format!("{system}-{}", std::env::consts::ARCH));
    let through = |fetcher: &[&str], launcher: Option<Launcher>| {
        let launcher = launcher.filter(|it| !it.package.starts_with('-'))?;
        let words = fetcher.iter().map(|word| (*word).to_owned()).chain([launcher.package.clone()]);
        Some((words.collect(), launcher))
    };
    let start = through(&["npx", "-y"], npx).or_else(|| through(&["uvx"], uvx)).or_else(|| {
        let binary = binary?;
        Some((vec![binary.package.rsplit(['/', '\\']).next()?.to_owned()], binary))
    });
    let mut agent = Agent {
        id: entry.id.to_lowercase(),
        name: one_line(&entry.name, 80),
        description: entry.description,
        author: entry.authors.first().map(|author| one_line(author, 80)),
        url: entry.website.or(entry.repository).map(|url| one_line(&url, 300)),
        source: Source::Registry,
        ..Agent::default()
    };
    if let Some((words, launcher)) = start {
        let unpack = |archive: String| format!("unpack {} onto PATH", one_line(&archive, 300));
        agent.install = launcher.archive.map(unpack);
        agent.command = [words, launcher.args].concat();
        agent.env = launcher.env;
    }
    agent
}
