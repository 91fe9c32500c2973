//! The session's MCP servers, as an agent takes them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::external::{Launch, Relay};
use crate::spec::{McpServer, McpTransport, expand_path};

/// The person is told of each one that is left out.
pub(super) fn servers(relay: &Relay<'_>, capabilities: &Value) -> Vec<Value> {
    let described = relay.mcp_servers().iter().filter_map(|(id, server)| {
        let tell = |why: &String| {
            let text = format!("{} does not get the MCP server `{id}`: {why}", relay.facts.name);
            relay.warn(text);
        };
        describe(id, server, relay, capabilities).inspect_err(tell).ok()
    });
    described.collect()
}

fn describe(
    id: &str,
    server: &McpServer,
    relay: &Relay<'_>,
    capabilities: &Value,
) -> Result<Value, String> {
    if server.only_tools().is_some() || !server.disabled_tools.is_empty() {
        return Err("it could not be held to that server's `tools` or `disabled_tools`.".into());
    }
    let kind = match server.transport() {
        McpTransport::Stdio => return program(id, server, relay),
        remote => remote.name(),
    };
    if capabilities["mcpCapabilities"][kind] != true {
        return Err(format!("it takes no `{kind}` servers."));
    }
    let url = server.url.as_ref().ok_or("that has no `url`.")?;
    Ok(json!({"type": kind, "name": id, "url": url, "headers": pairs(&server.headers)}))
}

fn program(id: &str, server: &McpServer, relay: &Relay<'_>) -> Result<Value, String> {
    let (env, workspace) = (relay.at.env, relay.at.workspace);
    let folder = server.cwd.as_ref().map(|cwd| expand_path(cwd, workspace, env.home()));
    let launch = Launch { command: server.command.iter().cloned().collect(), ..Launch::default() };
    let is_path = launch.command.iter().any(|it| it.contains(std::path::is_separator));
    let base = folder.as_deref().filter(|_| is_path).unwrap_or(workspace);
    let program = launch.program("it", env, base).map_err(|missing| missing.why)?;
    // The protocol has no place for a server's folder.
    let enter = folder.map(|folder| {
        ["/bin/sh", "-c", r#"cd "$0" && exec "$@""#, &folder.to_string_lossy()].map(String::from)
    });
    let mut words = enter.into_iter().flatten().chain([program.to_string_lossy().into_owned()]);
    let command = words.next();
    let args: Vec<_> = words.chain(server.args.iter().cloned()).collect();
    Ok(json!({"name": id, "command": command, "args": args, "env": pairs(&server.env)}))
}

fn pairs(map: &BTreeMap<String, String>) -> Vec<Value> {
    map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
