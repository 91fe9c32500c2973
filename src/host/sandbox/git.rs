//! Where a workspace's git directory is, read without running git.

use std::fs;
use std::path::{Path, PathBuf};

use crate::host::disk::repository_root;

/// The files in a git directory that can make git run a program, or read its settings elsewhere.
const CONTROL_FILES: [&str; 4] = ["config", "config.worktree", "commondir", "hooks"];

/// The git directory that `git commit` writes to, if the workspace is in a repository.
///
/// It becomes writable, and a `.git` file can come from a stranger's archive. So one that points
/// at anything but this checkout's own git directory is not followed.
pub fn directory(workspace: &Path) -> Option<PathBuf> {
    let checkout = repository_root(workspace)?;
    let entry = checkout.join(".git");
    if entry.is_dir() {
        return entry.canonicalize().ok().filter(|directory| is_repository(directory));
    }
    let own = follow(&entry, "gitdir:", checkout)?;
    match follow(&own.join("commondir"), "", &own) {
        Some(common) => {
            let points_back = follow(&own.join("gitdir"), "", &own)? == entry;
            (points_back && own.starts_with(&common) && is_repository(&common)).then_some(common)
        }
        None => (is_repository(&own) && !own.ends_with(".git")).then_some(own),
    }
}

fn follow(file: &Path, prefix: &str, base: &Path) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read_to_string(file).ok())??;
    base.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

fn is_repository(directory: &Path) -> bool {
    directory.join("HEAD").is_file() && directory.join("objects").is_dir()
}

/// The control files of a git directory, and those of its worktrees and submodules.
pub fn control_files(directory: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = CONTROL_FILES.iter().map(|name| directory.join(name)).collect();
    let mut unvisited = vec![directory.join("worktrees"), directory.join("modules")];
    while let Some(folder) = unvisited.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && path.join("HEAD").exists() => {
                    files.extend(control_files(&path));
                }
                // A submodule's name can hold slashes.
                Ok(kind) if kind.is_dir() => unvisited.push(path),
                _ => {}
            }
        }
    }
    files
}

/// Whether a config file holds no more than what `git init` writes, and a name to commit under.
pub fn is_plain_config(bytes: &[u8]) -> bool {
    const PLAIN: [&str; 11] = [
        "[core]",
        "repositoryformatversion",
        "filemode",
        "bare",
        "logallrefupdates",
        "ignorecase",
        "precomposeunicode",
        "symlinks",
        "[user]",
        "name",
        "email",
    ];
    String::from_utf8_lossy(bytes).lines().map(str::trim).all(|line| {
        let key = line.split_once(" = ").map_or(line, |(key, _)| key);
        PLAIN.contains(&key) && (key == line || !key.starts_with('['))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: PathBuf, text: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[test]
    fn a_git_file_is_followed_only_to_this_checkouts_own_directory() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for repository in ["main/.git", "main/.git/modules/a/b"] {
            write(root.join(repository).join("HEAD"), "");
            write(root.join(repository).join("objects/x"), "");
        }
        write(root.join("main/.git/worktrees/w/commondir"), "../..\n");
        write(root.join("main/.git/worktrees/w/gitdir"), "../../../../linked/.git\n");
        let found = |checkout: &str, target: &str| {
            write(root.join(checkout).join(".git"), &format!("gitdir: {target}\n"));
            directory(&root.join(checkout).join("src"))
        };
        assert_eq!(found("linked", "../main/.git/worktrees/w"), Some(root.join("main/.git")));
        let module = root.join("main/.git/modules/a/b");
        assert_eq!(found("module", "../main/.git/modules/a/b"), Some(module.clone()));
        for target in ["../main/.git/worktrees/w", "../main/.git", "../main", ".."] {
            assert_eq!(found("archive", target), None, "{target}");
        }
        assert!(control_files(&root.join("main/.git")).contains(&module.join("hooks")));
    }

    #[test]
    fn a_config_that_could_run_a_program_is_not_plain() {
        assert!(is_plain_config(b"[core]\n\tbare = false\n[user]\n\tname = A = B\n"));
        for text in ["[core]\nfsmonitor = x", "[core] pager = x", "[include]\npath = x", "[alias]"]
        {
            assert!(!is_plain_config(text.as_bytes()), "{text}");
        }
    }
}
