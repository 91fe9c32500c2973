//! MCP servers from other agents' files, with their secrets left behind.

use std::collections::BTreeMap;

use super::Import;
use crate::session::secret::has_secret_word;
use crate::spec::{McpServer, McpTransport, read_mcp_file};

/// The first one wins an id.
const FILES: [&str; 3] = [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"];
const OWN_FILE: &str = ".superqode/mcp.json";
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];

impl Import<'_> {
    pub(super) fn server_files(&mut self, turned_off: &[String]) {
        let own = read_mcp_file(&self.workspace.join(OWN_FILE), &mut Vec::new());
        for file in FILES {
            if !self.has(file) {
                continue;
            }
            for (id, server) in read_mcp_file(&self.workspace.join(file), &mut self.report.left_out)
            {
                let why = match self.spec.mcp_servers().contains_key(&id) || own.contains_key(&id) {
                    true => "an earlier file has a server of this name",
                    false if !server.is_enabled() || turned_off.contains(&id) => "it is turned off",
                    false if server.transport == Some(McpTransport::Sse) => "SSE is not supported",
                    false => {
                        self.add_server(file, id, server);
                        continue;
                    }
                };
                self.report.left_out.push(format!("{file}: the MCP server {id:?}: {why}"));
            }
        }
    }

    pub(super) fn add_server(&mut self, file: &str, id: String, mut server: McpServer) {
        let subject = format!("{file}: the MCP server {id:?}");
        let McpServer { command, args, cwd, url, .. } = &mut server;
        let mut words = Vec::new();
        for word in command.iter_mut().chain(args).chain(cwd).chain(url) {
            *word = in_workspace(word);
            words.push(word.as_str());
        }
        let line = words.join(" ");
        let why = match (self.secrets.maybe_in(&line), line.contains("${")) {
            (true, _) => "its command or URL seems to hold a secret",
            (_, true) => "its command or URL has a variable, which only `env` and `headers` take",
            _ => {
                self.hide_values(&subject, &id, &mut server);
                self.report.carried.push(subject);
                self.spec.runtime.config.mcp_servers.insert(id, McpServer { file: None, ..server });
                return;
            }
        };
        let advice = "Put it in your own ~/.superqode/mcp.json";
        self.report.left_out.push(format!("{subject}: {why}. {advice}"));
    }

    /// Each value of `env` and `headers` becomes a variable, unless it is plainly harmless.
    pub(super) fn hide_values(&mut self, subject: &str, id: &str, server: &mut McpServer) {
        let mut hide = |values: &mut BTreeMap<String, String>, prefix: &str| {
            for (name, value) in values {
                let scheme = SCHEMES.into_iter().find(|it| value.starts_with(it)).unwrap_or("");
                let rest = in_workspace(&value[scheme.len()..]);
                let variable = match reference(&rest) {
                    Some(variable) => variable,
                    None if scheme.is_empty() && self.is_harmless(name, &rest) => {
                        *value = rest;
                        continue;
                    }
                    None => variable_name(&format!("{prefix}{name}")),
                };
                let hidden = format!("{scheme}${{{variable}}}");
                if hidden != *value && !rest.starts_with("${env:") {
                    let note = format!("the value of {name:?} is not copied. Set ${variable}");
                    self.report.changed.push(format!("{subject}: {note}"));
                }
                *value = hidden;
            }
        };
        hide(&mut server.env, "");
        hide(&mut server.headers, &format!("{id}_"));
    }

    /// A switch, a small number, one lower-case word, a path or a bare address.
    fn is_harmless(&self, name: &str, value: &str) -> bool {
        let all = |most: usize, is: fn(&u8) -> bool| {
            value.len() <= most && value.as_bytes().iter().all(is)
        };
        let is_place = ["/", ".", "~/", "http://", "https://", "application/"]
            .iter()
            .any(|start| value.starts_with(start));
        !has_secret_word(name)
            && !self.secrets.maybe_in(value)
            && (all(5, u8::is_ascii_digit)
                || all(12, u8::is_ascii_lowercase)
                || is_place && !value.contains(['?', '+', '=']) && !value.contains("${input:"))
    }
}

/// Servers start in the workspace.
fn in_workspace(text: &str) -> String {
    text.replace("${workspaceFolder}", ".").replace("${CLAUDE_PROJECT_DIR}", ".")
}

/// The variable in `${X}`, `${X:-default}`, `${env:X}` or `${input:x}`.
fn reference(value: &str) -> Option<String> {
    let inner = value.strip_prefix("${")?.strip_suffix('}').filter(|it| !it.contains('}'))?;
    Some(match inner.split_once(':') {
        Some(("input", name)) => variable_name(name),
        Some(("env", name)) | Some((name, _)) => name.to_owned(),
        None => inner.to_owned(),
    })
}

fn variable_name(text: &str) -> String {
    text.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
