//! The user's own MCP servers, whose command may run code from the folder in which it starts.

use std::ffi::OsStr;
use std::path::Path;

use super::servers::USER_FOLDERS;
use crate::config::Env;
use crate::harness::external::acp::project_files;
use crate::spec::{Loaded, McpServer};

/// Programs, and the names of a project that change what they run. They look in parent folders too.
const LAUNCHERS: [(&[&str], &[&str]); 4] = [
    (
        &["npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno"],
        &[
            "package.json",
            "node_modules",
            ".npmrc",
            ".pnpmfile.cjs",
            "pnpm-workspace.yaml",
            ".yarnrc",
            ".yarnrc.yml",
            "bunfig.toml",
            "deno.json",
            "deno.jsonc",
        ],
    ),
    (
        &["uv", "poetry", "pdm", "pipenv", "hatch"],
        &["pyproject.toml", "uv.toml", "Pipfile", ".python-version", ".venv"],
    ),
    (&["cargo"], &["Cargo.toml", ".cargo", "rust-toolchain", "rust-toolchain.toml"]),
    (&["go"], &["go.mod", "go.work"]),
];

const SCRIPTS: [&str; 10] = ["js", "mjs", "cjs", "ts", "py", "sh", "rb", "php", "jar", "dll"];
const PYTHON_MODULES: [&str; 4] = ["py", "pyc", "so", "pyd"];

/// The id and the item of each one that would run this project's code. A spec that is not in the
/// user's own folders was named for this work, or is asked about as the repository's.
pub(super) fn reaching<'a>(
    servers: impl Iterator<Item = (&'a String, &'a McpServer)>,
    loaded: &Loaded,
    workspace: &Path,
    env: &Env,
) -> Vec<(String, String)> {
    let is_users = |file: &Path| {
        let homes = env.home().into_iter().flat_map(|it| [Ok(it.to_owned()), it.canonicalize()]);
        let own = |home: &Path| USER_FOLDERS.iter().any(|it| file.starts_with(home.join(it)));
        !file.starts_with(workspace) && homes.flatten().any(|home| own(&home))
    };
    let item = |(id, server): (&String, &McpServer)| {
        server.file.as_deref().or_else(|| loaded.files().next()).filter(|file| is_users(file))?;
        let word = reaching_word(server, workspace, env)?;
        let item = format!(
            "Start your MCP server {id:?} here, where {word:?} can run this project's code"
        );
        Some((id.clone(), item))
    };
    let starts =
        |(id, it): &(&String, &McpServer)| it.is_enabled() && loaded.spec.uses_mcp_server(id);
    servers.filter(starts).filter_map(item).collect()
}

/// An entry with a `cwd` has chosen its folder.
fn reaching_word<'a>(server: &'a McpServer, workspace: &Path, env: &Env) -> Option<&'a str> {
    let command = server.command.as_ref().filter(|_| server.cwd.is_none())?;
    // A shell's script is searched too.
    let is_gap = |c: char| c.is_whitespace() || ";&|()'\"=".contains(c);
    let words = std::iter::once(command).chain(&server.args).flat_map(|it| it.split(is_gap));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let reaches = |at: usize| {
        let (path, after) = (Path::new(words[at]), &words[at + 1..]);
        let is_script = path.extension().is_some_and(|it| is_one_of(it, &SCRIPTS));
        let is_run = is_script || at == 0 && words[at].contains('/');
        if is_run && path.is_relative() && workspace.join(path).is_file() {
            return true;
        }
        let is_value = at > 0 && words[at - 1].starts_with("--") && words[at - 1] != "--";
        let program = path.file_stem().filter(|_| !is_value).unwrap_or_default().to_string_lossy();
        if program.starts_with("python") {
            return imports_from_here(after) && has_python_module(workspace);
        }
        let has_own_folder =
            |pair: &[&str]| pair[0] == "--directory" && Path::new(pair[1]).is_absolute();
        LAUNCHERS.iter().any(|(programs, names)| {
            programs.contains(&&*program)
                && !(program == "uv" && after.windows(2).any(has_own_folder))
                && !project_files(names, workspace, env).is_empty()
        })
    };
    (0..words.len()).find(|at| reaches(*at)).map(|at| words[at])
}

/// `-m` and `-c` put the current folder on Python's path, unless `-I` or `-P` comes first.
fn imports_from_here(arguments: &[&str]) -> bool {
    let flags =
        arguments.iter().filter_map(|it| it.strip_prefix('-')).filter(|it| !it.starts_with('-'));
    flags.flat_map(str::chars).find(|flag| "mcIP".contains(*flag)).is_some_and(char::is_lowercase)
}

/// One that would take the place of an installed module of its name.
fn has_python_module(workspace: &Path) -> bool {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let is_code = |path: &Path| path.extension().is_some_and(|it| is_one_of(it, &PYTHON_MODULES));
    entries(workspace)
        .map(|entry| entry.path())
        .any(|path| is_code(&path) || entries(&path).any(|inner| is_code(&inner.path())))
}

fn is_one_of(extension: &OsStr, known: &[&str]) -> bool {
    known.iter().any(|known| extension.eq_ignore_ascii_case(known))
}
