//! What a person at a terminal is shown of the workspace. No model sees it.

use std::path::Path;

use super::disk::{git, relative, repository_root, walker};

/// More would slow down typing.
const MOST_FILES: usize = 50_000;

#[derive(Debug)]
pub struct File {
    /// From the workspace. A folder's ends in `/`.
    pub path: String,
    /// `None` for a folder.
    pub bytes: Option<u64>,
}

/// The files and folders that are not ignored, those nearest the top first.
pub fn files(workspace: &Path) -> Vec<File> {
    let entries = walker(workspace, workspace).build().flatten().filter(|it| it.depth() > 0);
    let files = entries.filter_map(|entry| {
        let (path, metadata) =
            (relative(entry.path(), workspace).to_str()?, entry.metadata().ok()?);
        let (end, bytes) = if metadata.is_dir() { ("/", None) } else { ("", Some(metadata.len())) };
        let order = (entry.depth(), path.starts_with('.'));
        Some((order, File { path: format!("{path}{end}"), bytes }))
    });
    let mut files: Vec<_> = files.take(MOST_FILES).collect();
    files.sort_by(|(a, one), (b, other)| (a, &one.path).cmp(&(b, &other.path)));
    files.into_iter().map(|(_, file)| file).collect()
}

/// Read from the disk, since running git would run what a repository configures.
pub fn branch(workspace: &Path) -> Option<String> {
    let folder = git::own_folder(repository_root(workspace)?)?;
    let head = git::read_text(&folder.join("HEAD"))?;
    Some(crate::event::text::one_line(head.strip_prefix("ref: refs/heads/")?, 40))
}

/// Whether its repository has a remote. A linked worktree or a submodule is taken to have one.
pub fn is_clone(workspace: &Path) -> bool {
    let Some(root) = repository_root(workspace) else { return false };
    git::read_text(&root.join(".git/config")).is_none_or(|config| config.contains("[remote "))
}
