//! The command line and the environment of Claude Code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::RunError;
use crate::harness::external::vendors::{command, named_model};
use crate::harness::external::{Launch, Relay, Setting};
use crate::model::{self, Auth};
use crate::spec::{McpServer, McpTransport, claudes_mcp_name};

pub const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
/// With one of these it signs in to a cloud instead.
pub const CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

const ARGUMENTS: [&str; 10] = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--replay-user-messages",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",
    // Settings can hold hooks, and in this mode it does not ask whether a folder is trusted.
    "--setting-sources=",
    "--strict-mcp-config",
];

const VARIABLES: [(&str, &str); 3] = [
    // A command is judged as if it started in the workspace.
    ("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1"),
    // Between turns nobody would answer them.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_OAUTH_TOKEN", ""),
];

/// Enough to find the program.
pub fn bare(at: &Setting<'_>) -> Launch {
    let own = at.env.get("CLAUDE_CONFIG_DIR").map(|folder| vec![format!("{folder}/")]);
    Launch {
        command: command(at, "claude", None),
        install: Some("npm install -g @anthropic-ai/claude-code".into()),
        homes: own.unwrap_or_else(|| vec!["~/.claude/".into(), "~/.claude.json".into()]),
        ..Launch::default()
    }
}

pub async fn full(
    relay: &Relay<'_>,
    lent: Option<&model::Route>,
    resume: Option<&str>,
) -> Result<Launch, RunError> {
    let switches = relay.terms().switches;
    // Those whose effect we can judge. Its search tools would show secret files.
    let tools = [
        ("Read,Task", true),
        ("Bash", !switches.no_shell),
        ("Edit,Write,NotebookEdit", !switches.read_only),
        ("WebFetch,WebSearch", !switches.no_network),
    ];
    let tools: Vec<_> = tools.iter().filter(|(_, is_on)| *is_on).map(|(names, _)| *names).collect();
    let model = lent.map(|route| route.model.as_str()).or(named_model(&relay.at));
    let mut launch = bare(&relay.at);
    launch.command.extend(ARGUMENTS.map(String::from));
    launch.command.push(format!("--tools={}", tools.join(",")));
    let disabled = relay.mcp_servers().iter().flat_map(|(id, server)| {
        server.disabled_tools.iter().map(move |tool| claudes_mcp_name(id, tool))
    });
    launch.command.extend(disabled.map(|name| format!("--disallowedTools={name}")));
    launch.command.extend(model.map(|model| format!("--model={model}")));
    launch.command.extend(resume.map(|id| format!("--resume={id}")));
    launch.variables = VARIABLES.map(|(name, value)| (name.into(), value.into())).into();
    match lent {
        Some(route) => launch.variables.extend(pointed_at(route).await?),
        None => launch.key_env = KEYS.map(String::from).into(),
    }
    Ok(launch)
}

async fn pointed_at(route: &model::Route) -> Result<Vec<(String, String)>, RunError> {
    let key = route.auth.key().await.map_err(RunError::of)?;
    let base = route.base_url.as_str().trim_end_matches('/').trim_end_matches("/v1");
    let mut headers = route.headers.clone();
    let credential = match &route.auth {
        Auth::Key(_) => ("ANTHROPIC_API_KEY", key),
        Auth::Bearer(_) => ("ANTHROPIC_AUTH_TOKEN", key),
        // With no key at all, it would send the user's own login there.
        other => {
            headers.extend(other.header(route.wire, &key));
            ("ANTHROPIC_API_KEY", "none".into())
        }
    };
    let headers: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let address =
        [("ANTHROPIC_BASE_URL", base.into()), ("ANTHROPIC_CUSTOM_HEADERS", headers.join("\n"))];
    let sizes = ["HAIKU", "SONNET", "OPUS"]
        .map(|size| (format!("ANTHROPIC_DEFAULT_{size}_MODEL"), route.model.clone()));
    let rest = address.into_iter().chain([credential]).chain(CLOUDS.map(|it| (it, String::new())));
    Ok(rest.map(|(name, value)| (name.to_owned(), value)).chain(sizes).collect())
}

/// The variables that are for Claude alone. It hands them on to all that it starts.
pub fn secret_variables<'a>(relay: &'a Relay<'_>) -> impl Iterator<Item = &'a str> {
    let written = relay.at.spec.runtime.config.key_env.iter().map(String::as_str);
    written.chain(KEYS).chain(["ANTHROPIC_CUSTOM_HEADERS"])
}

pub fn server(relay: &Relay<'_>, server: &McpServer) -> Result<Value, String> {
    if server.transport() != McpTransport::Stdio {
        let kind = server.transport().name();
        return Ok(json!({"type": kind, "url": server.url, "headers": server.headers}));
    }
    let (command, args) = relay.server_command(server)?;
    let mut env: BTreeMap<_, _> = secret_variables(relay).map(|name| (name, "")).collect();
    env.extend(server.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    Ok(json!({"command": command, "args": args, "env": env}))
}
