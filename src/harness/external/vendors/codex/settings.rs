//! How Codex is started, and what that makes it ask.
//!
//! Codex runs an approved command outside its sandbox if it fails inside. So it either asks before
//! every command, or stays in its sandbox and asks before none.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::NAME;
use crate::harness::RunError;
use crate::harness::external::terms::{offline, remedy};
use crate::harness::external::vendors::{command, credentials, named_model};
use crate::harness::external::{Asks, Commands, Control, Facts, Launch, Relay, Setting, Switches};
use crate::model;
use crate::spec::{Ability, Credentials, McpServer, Profile, SandboxMode, document, expand_path};

const METERED: [&str; 3] = ["OPENAI_API_KEY", "CODEX_API_KEY", "OPENAI_BASE_URL"];
const LENT_PROVIDER: &str = "superqode";

/// The `features` that are always off.
const OFF: [&str; 4] = [
    // What is typed into a terminal is not asked about.
    "unified_exec_tty",
    // It starts turns by itself.
    "goals",
    // A repository's skill could have a server installed.
    "skill_mcp_dependency_install",
    // With the server down, the run would never end.
    "unbounded_connection_retries",
];

pub fn facts(at: &Setting<'_>) -> Result<Facts, String> {
    let no_shell = !at.spec.allows(Ability::Shell);
    let asks_first = no_shell || !has_allow_rules(at);
    let profile = at.spec.execution_policy.approval_profile;
    let (asks, switches) = match offline(at.spec).filter(|_| asks_first && !no_shell) {
        // A restriction must not take away the questions that the user would have had.
        Some(key) if profile.latitude() < Profile::Sandboxed.latitude() => {
            return Err(format!(
                "Codex can keep `{key}` only in its own sandbox, where it acts without asking. \
                 Set `approval_profile: sandboxed` for that, or `allow_shell: false`. {}.",
                remedy(&key)
            ));
        }
        Some(_) => {
            let all = Switches { read_only: true, no_shell: true, no_network: true, sandbox: true };
            (Asks { fetches: true, ..Asks::default() }, all)
        }
        None => {
            let commands = if asks_first { Commands::Every } else { Commands::Never };
            let has = Switches { no_shell: true, ..Switches::default() };
            let has = Switches { read_only: no_shell, no_network: no_shell, ..has };
            (Asks { edits: true, commands, ..Asks::default() }, has)
        }
    };
    let uses_model = credentials(at) == Credentials::Model;
    Ok(Facts { uses_model, switches, ..Facts::local(NAME, Control::Brokered, Some(asks)) })
}

fn home(at: &Setting<'_>) -> Option<PathBuf> {
    let written = at.spec.runtime.config.env.get("CODEX_HOME").map(|it| at.env.expand(it).into());
    let named = written.or_else(|| at.env.get("CODEX_HOME").map(PathBuf::from));
    named.or_else(|| Some(at.env.home()?.join(".codex")))
}

/// A command that the user once allowed for good in Codex runs unasked, and unconfined.
fn has_allow_rules(at: &Setting<'_>) -> bool {
    let files = home(at).and_then(|home| home.join("rules").read_dir().ok()).into_iter().flatten();
    let mut texts = files.flatten().filter_map(|file| document::read_text(&file.path()).ok());
    // A rule with no decision allows.
    texts.any(|text| {
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let code = code.flat_map(str::split_whitespace).collect::<String>().replace('\'', "\"");
        let asks = |rule: &str| {
            rule.contains("decision=\"forbidden\"") || rule.contains("decision=\"prompt\"")
        };
        !code.split("prefix_rule(").skip(1).all(asks)
    })
}

/// Not if it is lent our model, or the user's configuration names a provider.
pub fn needs_login(at: &Setting<'_>) -> bool {
    let config = || document::read_text(&home(at)?.join("config.toml")).ok();
    match credentials(at) {
        Credentials::Model => false,
        Credentials::Subscription => true,
        Credentials::Own => config().is_none_or(|text| !text.contains("model_provider")),
    }
}

pub fn launch(at: &Setting<'_>) -> Launch {
    // Left alone, Codex trusts the folder of a new thread, and records that for good.
    let distrust = |folder: &std::path::Path| {
        format!("{}={{trust_level=\"untrusted\"}}", json!(folder.to_string_lossy()))
    };
    let folders: Vec<_> = at.workspace.ancestors().map(distrust).collect();
    let mut settings = vec![format!("projects={{{}}}", folders.join(","))];
    if credentials(at) == Credentials::Subscription {
        settings.push("forced_login_method=\"chatgpt\"".into());
        settings.push("model_provider=\"openai\"".into());
    }
    let mut command = command(at, "codex", Some("app-server"));
    command.extend(settings.into_iter().flat_map(|setting| ["-c".into(), setting]));
    Launch {
        command,
        install: Some("npm install -g @openai/codex".into()),
        variables: vec![("NO_COLOR".into(), "1".into())],
        strip_env: METERED.map(String::from).into(),
        homes: home(at).iter().map(|home| format!("{}/", home.display())).collect(),
        ..Launch::default()
    }
}

/// Whether its sandbox is what keeps the spec, so that nothing may be let out of it.
pub fn is_confined(relay: &Relay<'_>) -> bool {
    let switches = relay.terms().switches;
    switches.no_network && !switches.no_shell
}

/// The parameters that start or resume a thread.
pub async fn thread(relay: &Relay<'_>, lent: Option<&model::Route>) -> Result<Value, RunError> {
    let (terms, policy) = (relay.terms(), &relay.at.spec.execution_policy);
    let sandbox = if terms.switches.read_only {
        "read-only"
    } else if is_confined(relay) || !terms.sandboxed && policy.sandbox != SandboxMode::Unconfined {
        "workspace-write"
    } else {
        "danger-full-access"
    };
    let mut thread = json!({
        "cwd": relay.at.workspace.to_string_lossy(),
        "approvalPolicy": if is_confined(relay) { "on-request" } else { "untrusted" },
        "approvalsReviewer": "user",
        "sandbox": sandbox,
        "config": config(relay),
        "model": lent.map(|route| route.model.as_str()).or(named_model(&relay.at)),
        // It does not read AGENTS.md in a folder that it does not trust.
        "developerInstructions": Some(relay.instructions()).filter(|text| !text.is_empty()),
    });
    if let Some(route) = lent {
        thread["modelProvider"] = LENT_PROVIDER.into();
        thread["config"][format!("model_providers.{LENT_PROVIDER}")] = provider(route).await?;
    } else if credentials(&relay.at) == Credentials::Subscription {
        thread["modelProvider"] = "openai".into();
    }
    Ok(thread)
}

fn config(relay: &Relay<'_>) -> Map<String, Value> {
    let switches = relay.terms().switches;
    let mut off = OFF.to_vec();
    let mut config = Map::new();
    off.extend(switches.no_shell.then_some("shell_tool"));
    if is_confined(relay) {
        // With nothing to wait for, a sub-agent would go on working after the turn.
        config.insert("agents.enabled".into(), false.into());
    }
    if switches.no_network {
        off.extend(["apps", "browser_use", "computer_use"]);
        config.insert("web_search".into(), "disabled".into());
        config.insert("sandbox_workspace_write.network_access".into(), false.into());
        config.insert("sandbox_workspace_write.writable_roots".into(), json!([]));
    }
    config.extend(off.iter().map(|feature| (format!("features.{feature}"), false.into())));
    let keys = relay.at.spec.runtime.config.key_env.iter().map(String::as_str);
    let hidden = |key| (format!("shell_environment_policy.set.{key}"), Value::from(""));
    config.extend(keys.chain(["CODEX_API_KEY"]).map(hidden));
    let servers = relay.mcp_servers().iter().map(|(id, it)| (id.clone(), server(relay, it)));
    config.insert("mcp_servers".into(), servers.collect::<Map<_, _>>().into());
    config
}

fn server(relay: &Relay<'_>, server: &McpServer) -> Value {
    let mut entry = match &server.command {
        Some(command) => {
            let (workspace, home) = (relay.at.workspace, relay.at.env.home());
            let cwd = expand_path(server.cwd.as_deref().unwrap_or_default(), workspace, home);
            let cwd = cwd.to_string_lossy();
            json!({"command": command, "args": server.args, "env": server.env, "cwd": cwd})
        }
        None => json!({"url": server.url, "http_headers": server.headers}),
    };
    entry["default_tools_approval_mode"] = "prompt".into();
    if let Some(tools) = server.only_tools() {
        entry["enabled_tools"] = json!(tools);
    }
    if !server.disabled_tools.is_empty() {
        entry["disabled_tools"] = json!(server.disabled_tools);
    }
    entry
}

/// The key goes over the pipe, so no command finds it in its environment.
async fn provider(route: &model::Route) -> Result<Value, RunError> {
    let key = route.auth.key().await.map_err(RunError::of)?;
    let headers = route.headers.iter().cloned().chain(route.auth.header(route.wire, &key));
    let pair = |(name, value): (String, String)| (name, Value::from(value));
    let query = route.base_url.query_pairs().into_owned();
    Ok(json!({
        "name": route.provider,
        "base_url": &route.base_url[..url::Position::AfterPath],
        "wire_api": "responses",
        "http_headers": headers.map(pair).collect::<Map<_, _>>(),
        "query_params": query.map(pair).collect::<Map<_, _>>(),
    }))
}
