//! Claude's tools, as our calls and requests.

use std::path::PathBuf;

use serde_json::Value;

use super::launch::secret_variables;
use crate::event::{Diff, Label, ToolKind};
use crate::harness::external::loose::Loose;
use crate::harness::external::{Change, Relay, Request};
use crate::spec::expand_path;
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
        self.mcp().map_or(self.tool.into(), |(server, tool)| format!("mcp_{server}_{tool}"))
    }

    fn mcp(&self) -> Option<(&str, &str)> {
        self.tool.strip_prefix("mcp__")?.split_once("__")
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
            _ => Request::Other,
        }
    }

    /// Claude has no switch for some of a server's tools.
    pub fn is_withheld(&self) -> bool {
        self.mcp().is_some_and(|(id, tool)| {
            let mut servers = self.relay.mcp_servers().iter().filter(|(name, _)| name == id);
            servers.any(|(_, it)| !it.keeps(tool))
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
