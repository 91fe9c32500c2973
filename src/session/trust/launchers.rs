//! Commands that run code from the folder in which they start, whoever wrote the command.

use std::ffi::OsStr;
use std::path::Path;

use crate::host::repository_root;
use crate::spec::McpServer;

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

/// The word of a server's command that would bring in the project's code. An entry with a `cwd`
/// has chosen its folder.
pub(super) fn reaching_word<'a>(server: &'a McpServer, workspace: &Path) -> Option<&'a str> {
    let command = server.command.as_ref().filter(|_| server.cwd.is_none())?;
    // A shell's script is searched too.
    let words = std::iter::once(command).chain(&server.args).flat_map(|it| it.split_whitespace());
    let words: Vec<_> = words.collect();
    let root = repository_root(workspace).unwrap_or(workspace);
    let has = |name: &&str| {
        let mut folders = workspace.ancestors().take_while(|folder| folder.starts_with(root));
        folders.any(|folder| folder.join(name).symlink_metadata().is_ok())
    };
    let imports_here = words.iter().any(|word| ["-m", "-c"].contains(word));
    let reaches = |word: &&str| {
        let program = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
        let launches = |(programs, names): &(&[&str], &[&str])| {
            programs.contains(&&*program) && names.iter().any(has)
        };
        let is_script = Path::new(word).extension().is_some_and(|it| is_one_of(it, &SCRIPTS));
        let is_run = is_script || *word == command && word.contains('/');
        is_run && Path::new(word).is_relative() && workspace.join(word).is_file()
            || LAUNCHERS.iter().any(launches)
            || imports_here && program.starts_with("python") && has_python_module(workspace)
    };
    words.iter().copied().find(reaches)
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
