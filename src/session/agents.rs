//! Which ACP agents this machine has, whether they start, and fetching the registry's list of more.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use url::Url;

use crate::config::{self, Env, private};
use crate::harness::RunError;
use crate::harness::external::acp::{self, Acp, Probe};
use crate::harness::external::{Launcher, Route, Setting};
use crate::host::{Host, helper};
use crate::net::{Http, Request, read_body};
use crate::spec::agents::{Agent, registry};
use crate::spec::document::MAX_BYTES;
use crate::spec::{self, Backend, Spec, SpecError};

const REGISTRY: &str = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json";
const PATIENCE: Duration = Duration::from_secs(20);

/// Where the agent's command is. It is looked for, and not run.
pub fn program(agent: &Agent, env: &Env, workspace: &Path) -> Option<PathBuf> {
    helper::find_agent(agent.command.first()?, env, workspace)
}

pub fn is_installed(agent: &Agent, env: &Env, workspace: &Path) -> bool {
    !agent.is_downloaded_on_use() && program(agent, env, workspace).is_some()
}

fn harness(agent: &Agent) -> Result<Spec, SpecError> {
    Ok(spec::external(&agent.harness(), Backend::Acp, json!({"agent": agent.id}))?.spec)
}

/// How far our policy would reach into it in this workspace, as a sentence or two.
pub fn reach(agent: &Agent, env: &Arc<Env>, workspace: &Path) -> Option<String> {
    Some(Acp.facts(&Setting { spec: &harness(agent).ok()?, env, workspace }).ok()?.reach())
}

/// Starts it in an empty folder, where no repository's configuration can run, and ends it again.
pub async fn probe(agent: &Agent, env: &Arc<Env>, patience: Duration) -> Probe {
    let (mut found, secrets) = (Probe::default(), Arc::new(config::secrets(env)));
    let probed = async {
        let folder = tempfile::tempdir_in(env.temp_dir()).map_err(RunError::of)?;
        let spec = &harness(agent).map_err(RunError::of)?;
        let at = Setting { spec, env, workspace: folder.path() };
        let host = Host::unattended(folder.path().into(), env.clone(), secrets.clone());
        let launcher = Launcher::new(at, &host, &agent.name);
        let probed = tokio::time::timeout(patience, acp::probe(&at, &launcher, &mut found)).await;
        let late = |_| RunError::of(format!("{} gave no answer in {patience:?}.", agent.name));
        probed.map_err(late).flatten().map_err(|error| launcher.explain(error))
    };
    let error = probed.await.err().map(|error| secrets.mask(&error.to_string()).into_owned());
    Probe { error, ..found }
}

/// Replaces our copy of the registry, and returns how many agents it has. A failure changes nothing.
pub async fn refresh(env: &Env) -> Result<usize, String> {
    let path = registry::cache_path(env.home().ok_or("there is no home folder to keep it in")?);
    let url = Url::parse(env.get("SUPERQODE_ACP_REGISTRY_URL").unwrap_or(REGISTRY));
    let url = url.map_err(|error| format!("SUPERQODE_ACP_REGISTRY_URL: {error}"))?;
    let fetched = tokio::time::timeout(PATIENCE, fetch(url, env)).await;
    let answer = fetched.map_err(|_| format!("no answer in {} s", PATIENCE.as_secs()))??;
    let (text, count) = registry::to_keep(&answer)?;
    private::replace(&path, text.as_bytes())
        .map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(count)
}

async fn fetch(url: Url, env: &Env) -> Result<Vec<u8>, String> {
    let response = Http::new(|name| env.get(name)).send(Request::get(url)).await;
    let response = response.map_err(|error| error.to_string())?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    read_body(response, MAX_BYTES).await.map_err(|error| error.to_string())
}
