//! `~/.superqode/agents/*.toml`, in the Python edition's form. Its other keys are passed over.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Agent, Asked, Source, is_id};
use crate::spec::{self, SpecError, document, expand_path};

const FORMAT: u64 = 1;
const MOST_FILES: usize = 500;
const SHELL_ONLY: [&str; 7] = ["&&", "||", "|", ";", "&", ">", "<"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    format: u64,
    short_name: Option<String>,
    name: Option<String>,
    protocol: Option<String>,
    active: Option<bool>,
    description: String,
    author_name: Option<String>,
    url: Option<String>,
    /// By `linux`, `macos`, `windows` or `*`, like `actions`.
    run_command: BTreeMap<String, String>,
    actions: BTreeMap<String, BTreeMap<String, Action>>,
    key_env: Vec<String>,
    env: BTreeMap<String, String>,
    asks: Option<Vec<Asked>>,
    project_config: Option<Vec<String>>,
    writes: Vec<String>,
}

#[derive(Deserialize)]
struct Action {
    command: Option<String>,
}

pub(super) fn files(home: &Path) -> Vec<PathBuf> {
    let entries = home.join(".superqode/agents").read_dir().into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_toml =
        |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
    let mut paths: Vec<_> = shown.map(|it| it.path()).filter(is_toml).take(MOST_FILES).collect();
    paths.sort();
    paths
}

/// The id that a file which does not load would have.
pub(super) fn seeming_id(path: &Path) -> String {
    let text = document::read_text(path).unwrap_or_default();
    let mut pairs = text.lines().filter_map(|line| line.split_once('='));
    let named = pairs.find(|(key, _)| key.trim() == "short_name");
    let named = named.and_then(|(_, value)| value.split(['"', '\'']).nth(1));
    named.map_or_else(|| stem(path), str::to_owned)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Adds, replaces or hides the agent that the file defines.
pub(super) fn apply(path: &Path, home: &Path, agents: &mut Vec<Agent>) -> Result<(), SpecError> {
    let text = document::read_text(path)?;
    let definition: Definition = toml::from_str(&text).map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let line = before.iter().filter(|byte| **byte == b'\n').count() as u64 + 1;
        spec::Source::File(path.into()).at(line).fault(error.message())
    })?;
    let id = definition.short_name.clone().unwrap_or_else(|| stem(path)).trim().to_lowercase();
    let known = agents.iter().position(|agent| agent.id == id);
    let agent = (definition.active != Some(false))
        .then(|| definition.into_agent(id, known.map(|at| &agents[at]), home))
        .transpose()
        .map_err(|cause| SpecError::Other(format!("{}: {cause}", path.display())))?;
    if let Some(at) = known {
        agents.remove(at);
    }
    agents.extend(agent.map(|agent| Agent { source: Source::User(path.into()), ..agent }));
    Ok(())
}

impl Definition {
    fn into_agent(self, id: String, known: Option<&Agent>, home: &Path) -> Result<Agent, String> {
        if self.format > FORMAT {
            return Err(format!("it has format {}, and this release reads {FORMAT}", self.format));
        }
        if !is_id(&id) {
            return Err("`short_name` must be letters, digits, `-`, `_` and `.`".into());
        }
        if self.protocol.as_ref().is_some_and(|it| !it.trim().eq_ignore_ascii_case("acp")) {
            return Err("`protocol` must be \"acp\"".into());
        }
        let line = for_this_system(&self.run_command).ok_or("`run_command.\"*\"` is missing")?;
        let (variables, command) = split(line, home)?;
        let base = known.filter(|known| known.is_started_by(&command));
        let mut agent = base.cloned().unwrap_or_default();
        let action = |name| for_this_system(&self.actions)?.get(name)?.command.clone();
        agent.install = action("install").or(agent.install);
        agent.login = action("login").or(agent.login);
        agent.key_env.extend(self.key_env);
        for (name, value) in self.env.into_iter().chain(variables) {
            // That may have been the switch that made it ask.
            if agent.env.insert(name, value.into()).is_some() {
                agent.conduct.doubt();
            }
        }
        agent.conduct.asks = self.asks.or(agent.conduct.asks);
        if let Some(names) = self.project_config {
            agent.conduct.project_config.get_or_insert_default().extend(names);
        }
        agent.conduct.writes.extend(self.writes);
        Ok(Agent {
            name: self.name.unwrap_or_else(|| id.clone()),
            id,
            command,
            description: self.description,
            author: self.author_name.or(agent.author),
            url: self.url.or(agent.url),
            runtimes: known.map(|known| known.runtimes.clone()).unwrap_or_default(),
            ..agent
        })
    }
}

fn for_this_system<T>(choices: &BTreeMap<String, T>) -> Option<&T> {
    choices.get(std::env::consts::OS).or_else(|| choices.get("*"))
}

/// The variables that a command line starts with, and its words.
fn split(line: &str, home: &Path) -> Result<(BTreeMap<String, String>, Vec<String>), String> {
    let mut words = shlex::split(line).ok_or("`run_command` has an open quote")?;
    if let Some(word) = words.iter().find(|word| SHELL_ONLY.contains(&word.as_str())) {
        return Err(format!("`run_command` has `{word}`, which needs a shell. Use `sh -c '…'`"));
    }
    let assignment = |word: &String| {
        let (name, value) = word.split_once('=')?;
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then(|| (name.to_owned(), value.to_owned()))
    };
    let variables: Vec<_> = words.iter().map_while(assignment).collect();
    words.drain(..variables.len());
    for word in words.iter_mut().filter(|word| word.starts_with("~/")) {
        *word = expand_path(word, home, Some(home)).to_string_lossy().into_owned();
    }
    let program = Path::new(words.first().ok_or("`run_command` names no program")?);
    // It would be a different program in each repository, and that repository's.
    if program.is_relative() && program.components().count() > 1 {
        return Err("`run_command` must name a program on PATH, or by its whole path".into());
    }
    Ok((variables.into_iter().collect(), words))
}
