//! Claude's tools, as our calls and requests.

use std::path::PathBuf;

use serde_json::Value;

use super::launch::secret_variables;
use crate::event::{Diff, Label, ToolKind};
use crate::harness::external::loose::Loose;
use crate::harness::external::{Change, Relay, Request};
use crate::spec::{McpServer, claudes_mcp_name, expand_path, mcp_name, safe_name};
use crate::tools::file_label;

/// One use of a tool.
pub struct Use<'a> {
    pub relay: &'a Relay<'a>,
    pub tool: &'a str,
    pub input: &'a Value,
}

impl Use<'_> {
    /// Rules know an MCP tool by the name that our own loop gives it.
    pub fn name(&self) -> String {
        self.mcp().map_or(self.tool.into(), |(server, tool)| safe_name(&mcp_name(server, tool)))
    }

    /// Each server that its name could be from, and the tool there, as Claude spells it.
    fn origins(&self) -> impl Iterator<Item = (&str, &McpServer, &str)> {
        self.relay.mcp_servers().iter().filter_map(|(id, server)| {
            Some((id.as_str(), server, self.tool.strip_prefix(&claudes_mcp_name(id, ""))?))
        })
    }

    /// `mcp__a__b__get` is taken for `get` of the server `a__b` before `b__get` of `a`.
    fn mcp(&self) -> Option<(&str, &str)> {
        self.origins().map(|(id, _, tool)| (id, tool)).min_by_key(|(_, tool)| tool.len())
    }

    /// The argument that names its file, and that file.
    fn file(&self) -> Option<(&'static str, PathBuf)> {
        let key = match self.tool {
            "Read" | "Edit" | "Write" => "file_path",
            "NotebookEdit" => "notebook_path",
            _ => return None,
        };
        let at = &self.relay.at;
        Some((key, expand_path(self.input[key].text().trim(), at.workspace, at.env.home())))
    }

    pub fn label(&self) -> Label {
        if let Some((_, path)) = self.file() {
            let kind = if self.tool == "Read" { ToolKind::Read } else { ToolKind::Edit };
            return file_label(kind, self.tool, &path, self.relay.at.workspace, None);
        }
        let titled =
            |kind, words, key| Label::new(kind, &format!("{words}{}", self.input[key].text()));
        match (self.tool, self.mcp()) {
            (_, Some((server, tool))) => Label::new(ToolKind::Other, &format!("{server}: {tool}")),
            ("Bash", _) => titled(ToolKind::Execute, "", "command"),
            ("WebFetch", _) => titled(ToolKind::Fetch, "Fetch ", "url"),
            ("WebSearch", _) => titled(ToolKind::Fetch, "Search the web for ", "query"),
            ("Agent" | "Task", _) => titled(ToolKind::Think, "Sub-agent: ", "description"),
            _ => Label::new(ToolKind::Other, self.tool),
        }
    }

    /// `None` where its arguments do not say all that changes.
    pub fn diff(&self) -> Option<Diff> {
        let ((_, path), input) = (self.file()?, self.input);
        let (old_text, new_text) = match self.tool {
            "Write" if !path.exists() => (None, input["content"].text()),
            "Edit" if input["replace_all"] != true => {
                (Some(input["old_string"].text().into()), input["new_string"].text())
            }
            _ => return None,
        };
        Some(Diff { path, old_text, new_text: new_text.into(), lines_above: 0 })
    }

    pub fn request(&self) -> Request {
        match (self.tool, self.file()) {
            ("Read", Some((_, path))) => Request::Read(vec![path]),
            (_, Some((_, path))) => Request::Edit(vec![Change { path, diff: self.diff() }]),
            ("Bash", _) => {
                Request::Exec { command: self.input["command"].text().into(), folder: None }
            }
            ("WebFetch", _) => {
                self.input["url"].text().parse().map_or(Request::Other, Request::Fetch)
            }
            // Each call of a sub-agent is asked about, unless it is sent to work elsewhere.
            ("Agent" | "Task", _) if self.input["isolation"].is_null() => Request::Harmless,
            _ => self.mcp().map_or(Request::Other, |(server, tool)| Request::Mcp {
                server: server.into(),
                tool: tool.into(),
                reads_only: false,
            }),
        }
    }

    /// Why its server's lists forbid it. Claude cannot be told to keep to a server's `tools`.
    pub fn withheld(&self) -> Option<String> {
        if self.tool.starts_with("mcp__") && self.mcp().is_none() {
            return Some("Denied: this tool is from none of the session's MCP servers.".into());
        }
        self.origins().find_map(|(id, server, tool)| {
            let key = server.withholds(|name| safe_name(name) == tool)?;
            Some(format!("Denied by the `{key}` of the MCP server `{id}`."))
        })
    }

    /// What it runs after a yes: the very path that was judged, and a command without our keys.
    pub fn approved_input(&self) -> Value {
        let mut input = self.input.fields();
        if let Some((key, path)) = self.file() {
            input.insert(key.into(), path.to_string_lossy().into());
        } else if self.tool == "Bash" {
            let keys = shlex::try_join(secret_variables(self.relay));
            let command =
                format!("unset {}\n{}", keys.unwrap_or_default(), self.input["command"].text());
            input.insert("command".into(), command.into());
        }
        input.into()
    }
}
