//! Which files count as part of a project.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use super::LARGEST_FILE;
use crate::policy::SESSIONS;

/// As for git, an empty `.git` folder makes no repository. Codex's sandbox can leave one in /tmp.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").is_file() || it.join(".git/HEAD").exists())
}

/// Walks `root` without following links. It includes hidden files, and leaves out `.git`, our
/// session logs and what `.gitignore` names, also where there is no repository.
///
/// Rules that leave nothing of `root` do not count: it was asked for by name, as `.venv` may be.
pub fn walker(root: &Path, workspace: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(false).filter_entry(is_project_file);
    if !root.ancestors().all(|folder| has_readable_rules(folder, ".gitignore")) {
        return builder;
    }
    let ignoring = ignoring(root, workspace);
    let leaves_something = ignoring.clone().max_depth(Some(1)).build().nth(1).is_some();
    if leaves_something { ignoring } else { builder }
}

fn ignoring(root: &Path, workspace: &Path) -> WalkBuilder {
    let repository = repository_root(root);
    let mut builder = WalkBuilder::new(root);
    builder.hidden(false).ignore(false);
    builder.require_git(repository.is_some()).parents(repository.is_some());
    if repository.is_none() {
        // No repository marks where the rules of parent folders end, so the workspace does.
        let parents = root.ancestors().skip(1).take_while(|folder| folder.starts_with(workspace));
        for folder in parents.collect::<Vec<_>>().into_iter().rev() {
            if let Some(error) = builder.current_dir(folder).add_ignore(folder.join(".gitignore")) {
                tracing::debug!("{error}");
            }
        }
    }
    builder.current_dir(repository.unwrap_or(root));
    builder.filter_entry(|entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        is_project_file(entry) && (!is_folder || has_readable_rules(entry.path(), ".gitignore"))
    });
    builder
}

fn is_project_file(entry: &DirEntry) -> bool {
    match entry.file_name().as_encoded_bytes() {
        b".git" => false,
        b"sessions" => !entry.path().ends_with(SESSIONS),
        _ => true,
    }
}

/// A repository can link `.gitignore` to our own input, or to something that has no end.
/// Files under /proc claim to be empty.
pub fn has_readable_rules(folder: &Path, name: &str) -> bool {
    let rules = folder.join(name);
    rules.metadata().ok().is_none_or(|found| {
        let ends = found.len() <= LARGEST_FILE && (found.len() > 0 || !rules.is_symlink());
        found.is_dir() || (found.is_file() && ends)
    })
}

/// `path` from `base` on, or whole if it lies elsewhere.
pub fn relative<'a>(path: &'a Path, base: &Path) -> &'a Path {
    // A walk asks this of every file, and comparing text is far quicker than comparing parts.
    let rest = || path.to_str()?.strip_prefix(base.to_str()?)?.strip_prefix('/');
    let plain = rest().filter(|rest| !rest.starts_with(['/', '.']) && !rest.ends_with(['/', '.']));
    plain.map(Path::new).unwrap_or_else(|| path.strip_prefix(base).unwrap_or(path))
}
