//! The session's MCP servers, for a peer that starts them itself.

use serde_json::Value;

use super::{Launch, Relay};
use crate::event::text::one_line;
use crate::spec::{McpServer, expand_path};

impl Relay<'_> {
    /// Each id, and what `describe` makes of its server. The person hears of each refusal.
    pub(super) fn describe_servers(
        &self,
        describe: impl Fn(&str, &McpServer) -> Result<Value, String>,
    ) -> Vec<(String, Value)> {
        let described = self.mcp_servers().iter().filter_map(|(id, server)| {
            let tell = |why: &String| {
                self.warn(format!("{} does not get the MCP server `{id}`: {why}", self.facts.name));
            };
            Some((id.clone(), describe(id, server).inspect_err(tell).ok()?))
        });
        described.collect()
    }

    /// A server's program and arguments, for a peer that cannot be told its folder.
    pub(super) fn server_command(
        &self,
        server: &McpServer,
    ) -> Result<(String, Vec<String>), String> {
        let (env, workspace) = (self.at.env, self.at.workspace);
        let folder = server.cwd.as_ref().map(|cwd| expand_path(cwd, workspace, env.home()));
        let launch =
            Launch { command: server.command.iter().cloned().collect(), ..Launch::default() };
        let named = launch.command.first().map_or("", String::as_str);
        let is_path = named.contains(std::path::is_separator);
        let start = folder.as_deref().unwrap_or(workspace);
        let peers_path = || self.at.spec.runtime.config.env.get("PATH").map(|it| env.expand(it));
        let program = match server.env.get("PATH").cloned().or_else(peers_path) {
            Some(path) if !is_path => std::env::split_paths(&path)
                .map(|entry| start.join(entry).join(named))
                .find(|program| program.is_file())
                .ok_or_else(|| format!("`{}` is not on its `PATH`.", one_line(named, 200)))?,
            _ => {
                let base = if is_path { start } else { workspace };
                launch.program("it", env, base).map_err(|missing| missing.why)?
            }
        };
        let program = program.to_string_lossy();
        let Some(folder) = folder else { return Ok((program.into(), server.args.clone())) };
        let enter = ["-c", r#"cd "$0" && exec "$@""#, &folder.to_string_lossy(), &program]
            .map(String::from);
        Ok(("/bin/sh".into(), enter.into_iter().chain(server.args.iter().cloned()).collect()))
    }
}
