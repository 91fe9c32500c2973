//! The ACP agents that have a name: those in `catalog.json`, the registry's, and the user's own.

mod own;
pub mod registry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SpecError;
use crate::event::ToolKind;
use crate::event::text::{did_you_mean, one_line};

const BUNDLED: &str = include_str!("catalog.json");
/// These download a package, and run it.
const FETCHERS: [&str; 2] = ["npx", "uvx"];

/// In a row's texts, `${state}` is a folder of ours that the agent has to itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub id: String,
    pub name: String,
    pub description: String,
    pub author: Option<String>,
    pub tier: Tier,
    /// Empty if no way to start it is known.
    pub command: Vec<String>,
    pub install: Option<String>,
    pub login: Option<String>,
    pub url: Option<String>,
    /// The variables that it reads its own key from.
    pub key_env: Vec<String>,
    /// Others that would move a subscriber to billing by the token.
    pub metered_env: Vec<String>,
    /// Set for every start. A value that is not a string is passed as JSON.
    pub env: BTreeMap<String, Value>,
    /// Those whose key goes under `key_env`. `*`: it reads each provider's own variable.
    pub providers: Vec<String>,
    /// How it is pointed at a model, by `${base_url}`, `${model}` and `${key}`.
    pub model: Vec<Addition>,
    /// What makes it use its key if it has no login, at its first provider's `${base_url}`.
    /// `authenticate` would do that too, but would have it store the key.
    pub with_key: Option<Addition>,
    pub conduct: Conduct,
    /// The ids of the runtimes that are this agent.
    pub runtimes: Vec<String>,
    registry_id: Option<String>,
    #[serde(skip)]
    pub source: Source,
}

/// More for an agent's command line and environment.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Addition {
    /// For a model: the wire that it then speaks. `local` is chat, to the user's own servers alone.
    pub wire: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Value>,
    /// Written as JSON to `${file}`.
    pub file: Option<Value>,
}

/// What an agent was seen to do, when started as its row says.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conduct {
    /// The version that was watched.
    pub tested: Option<String>,
    /// What it always asks before. `None`: nobody knows.
    pub asks: Option<Vec<Asked>>,
    /// Where a project can have it run programs, or keep it from asking. `None`: nobody knows.
    pub project_config: Option<Vec<String>>,
    /// The switch that turns its shell off.
    pub no_shell: Option<Addition>,
    /// The session mode in which it asks.
    pub mode: Option<String>,
    /// The kinds of the tools that it only names.
    pub tools: BTreeMap<String, ToolKind>,
    /// What it cannot run without writing to. A folder ends in `/`.
    pub writes: Vec<String>,
    /// It writes a file itself, and at the same moment asks the client to.
    pub repeats_writes: bool,
    pub usage: UsageScope,
    /// It reports a failure as a last message that starts with this, and then ends the turn well.
    pub error_prefix: Option<String>,
    /// Or as the message after an update that has, at this JSON pointer, this value.
    pub error_mark: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asked {
    Reads,
    Edits,
    Commands,
    /// All but those that it takes for reads.
    ChangingCommands,
    Fetches,
}

impl Conduct {
    /// For an agent that is not started as its row says.
    pub fn doubt(&mut self) {
        (self.asks, self.no_shell) = (None, None);
    }
}

/// What the token counts in the answer to a prompt cover. The protocol leaves that open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UsageScope {
    #[default]
    Turn,
    Session,
    /// A part, which must not pass for the whole.
    LastRequest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Featured,
    Enterprise,
    #[default]
    All,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Featured => "featured",
            Self::Enterprise => "enterprise",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Bundled,
    Registry,
    User(PathBuf),
    /// A spec has only its command.
    Spec,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bundled => f.write_str("bundled"),
            Self::Registry => f.write_str("registry"),
            Self::Spec => f.write_str("spec"),
            Self::User(path) => path.display().fmt(f),
        }
    }
}

impl Agent {
    /// One that a spec starts by its command, and that no row describes.
    pub fn unknown(program: &str) -> Self {
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        Self {
            id: "unnamed".into(),
            name: one_line(&name, 80),
            source: Source::Spec,
            ..Self::default()
        }
    }

    /// What `--harness` and the pickers call it.
    pub fn harness(&self) -> String {
        format!("acp:{}", self.id)
    }

    pub fn summary(&self) -> String {
        match &self.author {
            _ if !self.description.is_empty() => one_line(&self.description, 200),
            Some(author) => format!("{}, an ACP agent by {author}", self.name),
            None => format!("{}, an ACP agent", self.name),
        }
    }

    /// Its command downloads it, so having that command does not mean that it is installed.
    pub fn is_downloaded_on_use(&self) -> bool {
        self.command.first().is_some_and(|program| FETCHERS.contains(&program.as_str()))
    }

    /// The words with which `install` or `url` tells a person what to do.
    pub fn how_to_install(&self) -> Option<String> {
        self.install.clone().or_else(|| Some(format!("see {}", self.url.as_ref()?)))
    }

    /// What we know of an agent holds wherever it is installed, but not with other arguments.
    pub fn is_started_by(&self, command: &[String]) -> bool {
        let program = |words: &[String]| Some(Path::new(words.first()?).file_name()?.to_owned());
        let (ours, theirs) = (self.command.get(1..), command.get(1..));
        ours.is_some() && ours == theirs && program(&self.command) == program(command)
    }

    /// Whether we set this variable to change how it behaves. One that only gives it a folder
    /// yields to the user's own.
    pub fn has_switch(&self, variable: &str) -> bool {
        self.env.get(variable).is_some_and(|value| value != "${state}")
    }

    /// For one whose project files are not known: every other agent's, since agents read each
    /// other's, and those named after it.
    pub fn likely_project_config(&self) -> Vec<String> {
        let program = self.command.first().and_then(|it| Path::new(it).file_stem()?.to_str());
        // SuperQode asks about its own files itself.
        let names = [self.id.as_str()].into_iter().chain(program).filter(|it| *it != "superqode");
        let own = names.flat_map(|name| {
            let endings = ["json", "jsonc", "toml", "yaml", "yml"];
            let files = endings.map(|end| [format!("{name}.{end}"), format!(".{name}.{end}")]);
            files.into_iter().flatten().chain([format!(".{name}")])
        });
        let others = bundled().into_iter().filter_map(|agent| agent.conduct.project_config);
        others.flatten().chain(own).collect()
    }

    fn answers_to(&self, name: &str) -> bool {
        let mut names = [&self.id].into_iter().chain(&self.registry_id);
        names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

pub struct Catalog {
    /// By id.
    agents: Vec<Agent>,
    /// When the registry was last fetched.
    pub refreshed: Option<DateTime<Utc>>,
    /// One for each file that was left out.
    pub warnings: Vec<String>,
    /// The ids that those files seem to define, with each one's fault.
    broken: Vec<(String, String)>,
}

impl Catalog {
    /// The user's definition of an id comes first, then ours, then the registry's.
    pub fn load(home: Option<&Path>) -> Self {
        let (warnings, broken) = Default::default();
        let mut catalog = Self { agents: bundled(), refreshed: None, warnings, broken };
        if let Some(home) = home {
            catalog.add_registry(home);
            catalog.add_own(home);
        }
        catalog.agents.sort_by(|a, b| a.id.cmp(&b.id));
        catalog
    }

    pub fn iter(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter()
    }

    /// By its id, or its id in the registry. A broken definition never falls through to ours.
    pub fn get(&self, name: &str) -> Result<&Agent, SpecError> {
        let name = name.trim();
        if let Some((_, fault)) = self.broken.iter().find(|(id, _)| id.eq_ignore_ascii_case(name)) {
            return Err(SpecError::Other(fault.clone()));
        }
        let exact = self.iter().find(|agent| agent.id.eq_ignore_ascii_case(name));
        exact.or_else(|| self.iter().find(|agent| agent.answers_to(name))).ok_or_else(|| {
            SpecError::Other(format!(
                "there is no agent `{}`.{} `superqode agents list --refresh` adds the registry's.",
                one_line(name, 80),
                did_you_mean(name, self.iter().map(|agent| agent.id.as_str()))
            ))
        })
    }

    /// Whether [`Self::get`] has more to say than that there is none.
    pub fn knows(&self, name: &str) -> bool {
        self.get(name).is_ok() || self.broken.iter().any(|(id, _)| id.eq_ignore_ascii_case(name))
    }

    fn add_registry(&mut self, home: &Path) {
        let (fetched, listed) = match registry::cached(home) {
            Ok(Some(cached)) => cached,
            Ok(None) => return,
            Err(fault) => return self.warnings.push(format!("{fault}. It is left out.")),
        };
        self.refreshed = Some(fetched);
        for agent in listed {
            match self.agents.iter_mut().find(|known| known.answers_to(&agent.id)) {
                Some(known) => known.description = agent.description,
                None => self.agents.push(agent),
            }
        }
    }

    fn add_own(&mut self, home: &Path) {
        for path in own::files(home) {
            if let Err(fault) = own::apply(&path, home, &mut self.agents) {
                self.warnings.push(format!("{fault}. The file is left out."));
                self.broken.push((own::seeming_id(&path), fault.to_string()));
            }
        }
    }
}

fn bundled() -> Vec<Agent> {
    // `agents list` is tested to have every row.
    serde_json::from_str(BUNDLED).unwrap_or_default()
}

/// An id is typed as a harness's name, and names a folder.
fn is_id(id: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    id.len() <= 64 && id.starts_with(|c: char| c.is_ascii_alphanumeric()) && id.chars().all(allowed)
}
