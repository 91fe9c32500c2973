//! The session's MCP servers, as an agent takes them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::external::Relay;
use crate::spec::{McpServer, McpTransport};

pub(super) fn servers(relay: &Relay<'_>, capabilities: &Value) -> Vec<Value> {
    let described = relay.describe_servers(|id, server| describe(id, server, relay, capabilities));
    described.into_iter().map(|(_, server)| server).collect()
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
    if server.transport() == McpTransport::Stdio {
        let (command, args) = relay.server_command(server)?;
        return Ok(
            json!({"name": id, "command": command, "args": args, "env": pairs(&server.env)}),
        );
    }
    let kind = server.transport().name();
    if capabilities["mcpCapabilities"][kind] != true {
        return Err(format!("it takes no `{kind}` servers."));
    }
    let url = server.url.as_ref().ok_or("that has no `url`.")?;
    Ok(json!({"type": kind, "name": id, "url": url, "headers": pairs(&server.headers)}))
}

fn pairs(map: &BTreeMap<String, String>) -> Vec<Value> {
    map.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}
