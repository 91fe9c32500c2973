//! MCP servers from the `mcp.json` files and the spec, merged by id.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::Env;
use crate::session::exposure::has_link;
use crate::spec::{Chooser, Loaded, McpFiles, McpServer, Spec, expand_path, read_mcp_file};

/// In the home folder.
pub(super) const USER_FOLDERS: [&str; 2] = [".config/superqode", ".superqode"];

type Servers = BTreeMap<String, McpServer>;

/// Gives `loaded` every server and `declined` the user's own, and names the others.
pub(super) fn merge(
    loaded: &mut Loaded,
    declined: &mut Spec,
    workspace: &Path,
    env: &Env,
) -> Vec<String> {
    let mut layers: Vec<(Servers, Chooser)> = Vec::new();
    for (path, chooser) in files(loaded, workspace, env) {
        layers.push((read_mcp_file(&path, &mut loaded.warnings), chooser));
    }
    layers.push((loaded.spec.mcp_servers().clone(), loaded.origin.chooser));

    let (mut all, mut own) = (Servers::new(), Servers::new());
    for (servers, chooser) in layers {
        // Turning a server off needs nobody's yes.
        let free = servers.iter().filter(|(_, it)| chooser == Chooser::User || !it.is_enabled());
        own.extend(free.map(|(id, server)| (id.clone(), server.clone())));
        all.extend(servers);
    }
    loaded.spec.runtime.config.mcp_servers = all.clone();
    let mut items = Vec::new();
    for (id, server) in all.iter_mut().filter(|(id, server)| own.get(*id) != Some(server)) {
        match loaded.spec.uses_mcp_server(id) {
            true => items.push(describe(id, server)),
            // It is in no question, so no answer may let it start.
            false => server.disabled = true,
        }
    }
    loaded.spec.runtime.config.mcp_servers = all;
    declined.runtime.config.mcp_servers = own;
    items
}

/// The lowest precedence first, each with who is behind it.
fn files(loaded: &Loaded, workspace: &Path, env: &Env) -> Vec<(PathBuf, Chooser)> {
    match &loaded.spec.runtime.config.mcp_config {
        McpFiles::None => Vec::new(),
        McpFiles::Only(name) => {
            let path = expand_path(name, workspace, env.home());
            // A spec that the user keeps elsewhere does not vouch for each repository's file.
            let beside = loaded.files().next().is_some_and(|spec| spec.starts_with(workspace));
            let inside = path.canonicalize().is_ok_and(|real| real.starts_with(workspace));
            let vouched = beside || !(inside || has_link(&path, workspace));
            vec![(path, if vouched { loaded.origin.chooser } else { Chooser::Repository })]
        }
        McpFiles::Usual => {
            let home = env.home().and_then(|home| home.canonicalize().ok());
            let user = home.iter().flat_map(|home| USER_FOLDERS.map(|it| home.join(it)));
            let project =
                (home.as_deref() != Some(workspace)).then(|| workspace.join(".superqode"));
            (user.map(|folder| (folder, Chooser::User)))
                .chain(project.map(|folder| (folder, Chooser::Repository)))
                .map(|(folder, chooser)| (folder.join("mcp.json"), chooser))
                .filter(|(path, _)| path.symlink_metadata().is_ok())
                .collect()
        }
    }
}

/// Everything that decides what runs, and what is sent where.
fn describe(id: &str, server: &McpServer) -> String {
    let command: Vec<_> = server.command.iter().chain(&server.args).collect();
    let parts = [
        (!command.is_empty()).then(|| format!("run {command:?}")),
        server.cwd.as_ref().map(|cwd| format!("in {cwd:?}")),
        (!server.env.is_empty()).then(|| format!("with the variables {:?}", server.env)),
        server.url.as_ref().map(|url| format!("connect to {url:?}")),
        (!server.headers.is_empty()).then(|| format!("with the headers {:?}", server.headers)),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    format!("Use the MCP server {id:?}: {}", parts.join(" "))
}
