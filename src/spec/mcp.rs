//! MCP servers, as a spec or an `mcp.json` declares them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::decode::{UnknownKey, boolean, decode};
use super::load::{MAX_WARNINGS, parse_file};
use super::node::{Kind, Node};
use super::word::{section, words};
use super::{Spec, SpecError};

pub(super) const NO_PATTERNS: &str = "`disabled_tools` takes whole names, not patterns";

/// Each alias of a key of [`McpServer`], and that key.
const ALIASES: [(&str, &str); 6] = [
    ("type", "transport"),
    ("auto_connect", "autoConnect"),
    ("includeTools", "tools"),
    ("enabled_tools", "tools"),
    ("disabledTools", "disabled_tools"),
    ("excludeTools", "disabled_tools"),
];

section! {
    McpServer {
        /// Without it: `http` if there is a `url`, else `stdio`. `sse` is not supported.
        #[serde(alias = "type")]
        #[schemars(extend("x-aliases" = ["type"]))]
        transport: Option<McpTransport>,
        /// The program, found on `PATH` or relative to `cwd`. No shell is involved.
        command: Option<String>,
        /// Its arguments.
        args: Vec<String>,
        /// Variables to add. `${NAME}` is replaced from your environment.
        env: BTreeMap<String, String>,
        /// Its folder, from the workspace. Without it: the workspace.
        cwd: Option<String>,
        /// A streamable HTTP endpoint.
        url: Option<String>,
        /// Sent with each request. `${NAME}` is replaced from your environment.
        headers: BTreeMap<String, String>,
        /// Seconds for the start, and for a call without progress.
        timeout: f64 = 30.0,
        /// `false` turns the server off.
        enabled: bool = true,
        /// `true` turns the server off.
        disabled: bool,
        /// `false` turns the server off.
        #[serde(rename = "autoConnect", alias = "auto_connect")]
        #[schemars(extend("x-aliases" = ["auto_connect"]))]
        auto_connect: bool = true,
        /// The server's tools to offer, by its own names. Empty, or `*`: all.
        #[serde(alias = "includeTools", alias = "enabled_tools")]
        #[schemars(extend("x-aliases" = ["includeTools", "enabled_tools"]))]
        tools: Vec<String>,
        /// Tools that are neither offered nor called, each by its whole name.
        #[serde(alias = "disabledTools", alias = "excludeTools")]
        #[schemars(extend("x-aliases" = ["disabledTools", "excludeTools"]))]
        disabled_tools: Vec<String>,
        /// A label for the reader.
        name: String,
        /// A label for the reader.
        description: String,
        /// Not acted on. `timeout` bounds each call.
        sse_read_timeout: Option<f64>,
        /// The `mcp.json` that declares it. `None`: the spec does, or the client.
        #[serde(skip)]
        file: Option<PathBuf>,
    }
}

impl McpServer {
    pub fn is_enabled(&self) -> bool {
        self.enabled && !self.disabled && self.auto_connect
    }

    pub fn transport(&self) -> McpTransport {
        let implied = if self.url.is_some() { McpTransport::Http } else { McpTransport::Stdio };
        self.transport.unwrap_or(implied)
    }

    /// `tools`, unless it stands for all of them.
    pub fn only_tools(&self) -> Option<&[String]> {
        let is_all = self.tools.is_empty() || self.tools.iter().any(|name| name == "*");
        (!is_all).then_some(&self.tools)
    }

    /// The key of the list that holds back the tool whose name `is_it` knows, if one does.
    pub fn withholds(&self, is_it: impl Fn(&str) -> bool) -> Option<&'static str> {
        let has_it = |list: &[String]| list.iter().any(|name| is_it(name));
        let unlisted = self.only_tools().is_some_and(|list| !has_it(list)).then_some("tools");
        has_it(&self.disabled_tools).then_some("disabled_tools").or(unlisted)
    }

    /// A pattern would turn no tool off, and nothing would show it.
    pub(super) fn disables_by_pattern(&self) -> bool {
        self.disabled_tools.iter().any(|name| name.contains(['*', '?', '[']))
    }
}

words! {
    McpTransport {
        Stdio = "stdio",
        Http = "http" | "streamable-http" | "streamableHttp",
        Sse = "sse",
    }
}

/// `runtime.config.mcp_config`: which `mcp.json` files add servers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum McpFiles {
    #[default]
    Usual,
    None,
    /// Relative to the workspace.
    Only(String),
}

impl<'de> Deserialize<'de> for McpFiles {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(from)? {
            Value::String(text) => text,
            Value::Bool(value) => value.to_string(),
            _ => return Err(serde::de::Error::custom("`mcp_config` is a path, or false")),
        };
        Ok(match boolean(&text) {
            Some(true) => Self::Usual,
            Some(false) => Self::None,
            None => Self::Only(text),
        })
    }
}

impl schemars::JsonSchema for McpFiles {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "McpFiles".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["boolean", "string"]})
    }
}

impl Serialize for McpFiles {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Only(path) => to.serialize_str(path),
            Self::Usual | Self::None => to.serialize_bool(*self == Self::Usual),
        }
    }
}

/// The servers of an `mcp.json`. A broken entry is there, turned off, so that a server of the
/// same id in another file does not run in its place.
pub fn read_mcp_file(path: &Path, warnings: &mut Vec<String>) -> BTreeMap<String, McpServer> {
    let mut faults = Vec::new();
    let entries = entries_of(path).unwrap_or_else(|error| {
        faults.push(format!("{error}. The file's MCP servers are left out."));
        Vec::new()
    });
    let read = |(id, node): (String, Node)| {
        let server = read_server(node, &mut faults).unwrap_or_else(|error| {
            faults.push(format!("{error}. The MCP server {id:?} is left out."));
            McpServer { disabled: true, ..McpServer::default() }
        });
        (id, McpServer { file: Some(path.to_owned()), ..server })
    };
    let servers = entries.into_iter().map(read).collect();
    warnings.extend(faults.into_iter().take(MAX_WARNINGS));
    servers
}

/// Whether a warning of [`read_mcp_file`] cost a server, as an unknown key does not.
pub fn is_mcp_fault(warning: &str) -> bool {
    warning.contains("MCP server") && warning.ends_with("left out.")
}

fn entries_of(path: &Path) -> Result<Vec<(String, Node)>, SpecError> {
    let mut file = parse_file(path)?;
    file.drop_repeats("", &mut Vec::new());
    let listed =
        ["mcpServers", "servers", "mcp_servers"].into_iter().find_map(|key| file.take(key));
    match (listed, file.kind) {
        (Some(Node { kind: Kind::Map(entries), .. }), _) => Ok(entries),
        (None, Kind::Null) => Ok(Vec::new()),
        (None, Kind::Map(others)) if others.is_empty() => Ok(Vec::new()),
        (other, _) => Err(other
            .map_or(file.place, |node| node.place)
            .fault(r#"expected {"mcpServers": {"NAME": {"command": …}}}"#)),
    }
}

/// Leaves each key of a server's entry once, under its own name.
pub(super) fn respell(entry: &mut Node) -> Result<(), SpecError> {
    for (alias, name) in ALIASES {
        if entry.get(name).is_some()
            && let Some(other) = entry.take(alias)
        {
            let fault = other.place.fault(format!("`{alias}` contradicts the entry's `{name}`"));
            entry.get_mut(name).and_then(|own| join(name, own, other)).ok_or(fault)?;
        }
        entry.rename(&[], alias, name);
    }
    Ok(())
}

/// Makes `own` say what both spellings of `key` do. `None`: no value could.
fn join(key: &str, own: &mut Node, other: Node) -> Option<()> {
    let is_all = |list: &[Node]| list.is_empty() || list.iter().any(|it| it.text() == Some("*"));
    match (&mut own.kind, other.kind) {
        (_, Kind::Null) => {}
        (blank @ Kind::Null, other) => *blank = other,
        (Kind::List(own), Kind::List(other)) if key == "disabled_tools" => own.extend(other),
        (Kind::List(_), Kind::List(other)) if is_all(&other) => {}
        (Kind::List(own), Kind::List(other)) if is_all(own) => *own = other,
        (Kind::List(own), Kind::List(other)) => {
            let other: HashSet<_> = other.iter().map(Node::text).collect();
            own.retain(|name| other.contains(&name.text()));
            own.first()?;
        }
        (Kind::Scalar { value, .. }, Kind::Scalar { value: other, .. }) if *value == other => {}
        _ => return None,
    }
    Some(())
}

fn read_server(mut node: Node, warnings: &mut Vec<String>) -> Result<McpServer, SpecError> {
    respell(&mut node)?;
    let (server, unknown) = decode::<McpServer>(&node)?;
    warnings.extend(unknown.iter().map(UnknownKey::warning));
    if server.is_enabled() && server.disables_by_pattern() {
        return Err(node.place.fault(NO_PATTERNS));
    }
    match server.is_enabled() && server.command.is_none() && server.url.is_none() {
        true => Err(node.place.fault("a server needs a `command` or a `url`")),
        false => Ok(server),
    }
}

impl Spec {
    /// By id, disabled ones included. A review for trust adds those of the `mcp.json` files.
    pub fn mcp_servers(&self) -> &BTreeMap<String, McpServer> {
        &self.runtime.config.mcp_servers
    }
}
