//! Any agent that speaks ACP. What sets one apart from another is a row of `spec::agents`.
//!
//! Messages are read as plain JSON, since agents add fields and leave others out.

mod calls;
mod files;
mod launch;
mod mcp;
mod model;
mod open;
mod permission;
mod terminals;
mod turn;
mod updates;
mod usage;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
pub use open::{Probe, probe};

use super::{Asks, Commands, Connector, Control, Facts, Missing, Route, Setting};
use crate::config::Env;
use crate::harness::RunError;
use crate::host::repository_root;
use crate::spec::agents::{Agent, Asked, Catalog};
use crate::spec::{Backend, Credentials, Spec};

/// The error codes that ACP adds to those of JSON-RPC.
const AUTH_REQUIRED: i64 = -32000;
const NOT_FOUND: i64 = -32002;
const CANCELLED: i64 = -32800;

pub struct Acp;

#[async_trait]
impl Route for Acp {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        let Agent { name, conduct, .. } = agent(at)?;
        let mut facts = Facts::local(&name, Control::Brokered, conduct.asks.as_deref().map(asks));
        facts.uses_model = at.spec.runtime.config.credentials == Credentials::Model;
        facts.switches.no_shell = conduct.no_shell.is_some();
        Ok(facts)
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        match agent(at) {
            Ok(agent) => launch::missing(&agent, at),
            Err(why) => Some(Missing { why, install: None }),
        }
    }

    fn connector(&self, at: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::new(turn::Client::new(agent(at).map_err(RunError::Failed)?)))
    }
}

/// The agent that a spec means, with only those facts that hold for it here.
fn agent(at: &Setting<'_>) -> Result<Agent, String> {
    let mut agent = named(at.spec, at.env)?;
    let is_overridden = at.spec.runtime.config.env.keys().any(|name| agent.has_switch(name));
    let names = agent.conduct.project_config.as_deref().unwrap_or_default();
    if is_overridden || !project_files(names, at.workspace, at.env).is_empty() {
        agent.conduct.doubt();
    }
    Ok(agent)
}

/// The agent that a spec means. It is an error for a spec on any other kind of harness.
pub fn named(spec: &Spec, env: &Env) -> Result<Agent, String> {
    let (catalog, config) = (Catalog::load(env.home()), &spec.runtime.config);
    let runs = |agent: &&Agent| agent.runtimes.iter().any(|id| id.parse().ok() == spec.backend());
    let known = match spec.backend() {
        Some(Backend::Acp) if config.agent.trim().is_empty() => {
            catalog.iter().find(|agent| agent.is_started_by(&config.command))
        }
        Some(Backend::Acp) => Some(catalog.get(&config.agent).map_err(|it| it.to_string())?),
        _ => {
            let none = || format!("No agent is the runtime `{}`.", spec.runtime.backend);
            Some(catalog.iter().find(runs).ok_or_else(none)?)
        }
    };
    let mut agent = match (known, config.command.first()) {
        (Some(known), _) => known.clone(),
        (None, Some(program)) => Agent::unknown(program),
        (None, None) => {
            let advice = "`runtime.config.agent` (see `superqode agents list`) or `.command`";
            return Err(format!("The harness `{}` names no agent. Set {advice}.", spec.name));
        }
    };
    if !config.command.is_empty() {
        if !agent.is_started_by(&config.command) {
            agent.conduct.doubt();
        }
        agent.command.clone_from(&config.command);
    }
    Ok(agent)
}

/// Those of these files that the project has, from the workspace up to its repository's root.
/// Outside a repository, as in an archive, agents look further up. Those in the home folder are
/// the user's own.
pub fn project_files(names: &[impl AsRef<Path>], workspace: &Path, env: &Env) -> Vec<PathBuf> {
    let top = repository_root(workspace);
    let home = env.home().and_then(|home| home.canonicalize().ok());
    let roots = workspace.ancestors().take_while(|folder| {
        top.is_none_or(|top| folder.starts_with(top)) && Some(*folder) != home.as_deref()
    });
    let paths = roots.flat_map(|root| names.iter().map(|name| root.join(name)));
    paths.filter(|path| path.exists()).collect()
}

fn asks(asked: &[Asked]) -> Asks {
    let has = |what| asked.contains(&what);
    let commands = match (has(Asked::Commands), has(Asked::ChangingCommands)) {
        (true, _) => Commands::Every,
        (false, true) => Commands::Changing,
        (false, false) => Commands::Never,
    };
    let (reads, edits, fetches) = (has(Asked::Reads), has(Asked::Edits), has(Asked::Fetches));
    Asks { reads, edits, commands, fetches, names_mcp_tools: false }
}
