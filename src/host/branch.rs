//! Worktrees for agents that write side by side, and merging their work back.
//!
//! Files are copied and merged here, not by git: so the start is the uncommitted state, no filter
//! or hook of the repository runs, and the user's index, stash and branches stay as they are.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use similar::TextMerge;

use super::disk::{Entry, HardLinks, Place, blocking, relative, walker};
use super::gate::runs_programs;
use super::worktree::{self, Git};
use super::{Host, helper};
use crate::config::{Env, private};
use crate::event::{CallInfo, Sink};

/// The workspace as it was when the agents started.
pub struct Fork {
    home: Arc<Host>,
    env: Arc<Env>,
    /// Holds `base`, and a worktree for each agent.
    folder: PathBuf,
    names: Arc<BTreeSet<PathBuf>>,
}

#[derive(PartialEq)]
enum Content {
    Absent,
    Link(PathBuf),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    /// Too large to merge; this is its hash.
    Large(Vec<u8>),
}

impl Fork {
    /// Fails unless the workspace is the root of a git repository that has a commit and runs no program.
    pub async fn new(home: &Arc<Host>, env: &Arc<Env>) -> io::Result<Self> {
        if !home.workspace.join(".git").exists() {
            return Err(io::Error::other("this is not the root of a git repository"));
        }
        let workspace = home.workspace.clone();
        blocking(move || runs_programs(&workspace).map(io::Error::other).map_or(Ok(()), Err))
            .await?;
        let git = Git::find(&home.workspace, env, &home.secrets)?;
        helper::stdout_of(git.command().args(["rev-parse", "--verify", "HEAD"])).await?;
        let tracked = helper::stdout_of(git.command().args(["ls-files", "-z"])).await?;
        let folder = worktree::folder(env)?.join(uuid::Uuid::new_v4().to_string());
        let workspace = home.workspace.clone();
        let (folder, names) = blocking(move || {
            let mut names = names_in(&workspace);
            // `.gitignore` has no say over a file that git tracks.
            let tracked = tracked.split('\0').map(PathBuf::from);
            names.extend(tracked.filter(|name| is_file_within(&workspace, name)));
            private::create_dir_all(&folder)?;
            copy(&names, &workspace, &folder.join("base"))?;
            io::Result::Ok((folder.canonicalize()?, Arc::new(names)))
        })
        .await?;
        Ok(Self { home: home.clone(), env: env.clone(), folder, names })
    }

    pub async fn branch(&self, number: usize, sink: Sink) -> io::Result<Host> {
        let root = self.folder.join(format!("agent-{number}"));
        let git = self.git()?;
        let add = ["worktree", "add", "--quiet", "--detach", "--no-checkout"];
        helper::stdout_of(git.command().args(add).arg(&root).arg("HEAD")).await?;
        helper::stdout_of(git.command().current_dir(&root).args(["read-tree", "HEAD"])).await?;
        let (names, base, to) = (self.names.clone(), self.folder.join("base"), root.clone());
        blocking(move || copy(&names, &base, &to)).await?;
        Ok(self.home.elsewhere(root, self.env.clone(), sink))
    }

    /// The files in which a worktree differs from the start.
    pub async fn changes(&self, branch: &Host) -> io::Result<Vec<PathBuf>> {
        let (names, base, root) =
            (self.names.clone(), self.folder.join("base"), branch.workspace.clone());
        let mut now = branch.changes.written().await;
        blocking(move || {
            let mut changed = Vec::new();
            now.extend(names_in(&root));
            for name in names.union(&now) {
                if read(&base.join(name))? != read(&root.join(name))? {
                    changed.push(name.clone());
                }
            }
            Ok(changed)
        })
        .await
    }

    /// Brings one file's change into the workspace, or says why it was left out.
    pub async fn merge(&self, call: CallInfo<'_>, branch: &Host, name: &Path) -> io::Result<()> {
        let path = self.home.workspace.join(name);
        let permit = self.home.gate.merge(call, &path).await.map_err(io::Error::other)?;
        let _running = self.home.before_command().await;
        let (base, theirs) = (self.folder.join("base").join(name), branch.workspace.join(name));
        blocking(move || {
            let path = &permit.target.path;
            let (ours, theirs) = (read(path)?, read(&theirs)?);
            if ours == theirs {
                return Ok(());
            }
            let merged = merged(read(&base)?, ours, theirs);
            write(path, merged.ok_or_else(|| io::Error::other("merge conflict"))?)
        })
        .await?;
        self.home.shell.accept_change(&path).await;
        Ok(())
    }

    pub async fn remove(&self, branch: &Host) -> io::Result<()> {
        let mut git = self.git()?.command();
        git.args(["worktree", "remove", "--force"]).arg(&branch.workspace);
        helper::stdout_of(&mut git).await.map(drop)
    }

    fn git(&self) -> io::Result<Git<'_>> {
        Git::find(&self.home.workspace, &self.env, &self.home.secrets)
    }

    /// A worktree that was not removed stays, since it holds work.
    pub async fn close(self) -> io::Result<()> {
        let folder = self.folder;
        blocking(move || {
            std::fs::remove_dir_all(folder.join("base"))?;
            match folder.read_dir()?.next() {
                None => std::fs::remove_dir(folder),
                Some(_) => Ok(()),
            }
        })
        .await
    }
}

fn names_in(root: &Path) -> BTreeSet<PathBuf> {
    let entries = walker(root, root).build().flatten();
    let kept = |kind: std::fs::FileType| kind.is_file() || kind.is_symlink();
    let files = entries.filter(|entry| entry.file_type().is_some_and(kept));
    files.map(|entry| relative(entry.path(), root).to_owned()).collect()
}

/// A regular file, with no link or `..` on the way to it.
fn is_file_within(root: &Path, name: &Path) -> bool {
    let path = root.join(name);
    name.is_relative() && path.is_file() && path.canonicalize().is_ok_and(|real| real == path)
}

fn copy(names: &BTreeSet<PathBuf>, from: &Path, to: &Path) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    let to = to.canonicalize()?;
    names.iter().try_for_each(|name| {
        let (from, to) = (from.join(name), to.join(name));
        let place = Place::make(&to)?;
        match from.read_link() {
            Ok(target) => place.create_link(&target),
            Err(_) => std::fs::copy(from, to).map(drop),
        }
    })
}

fn read(path: &Path) -> io::Result<Content> {
    Ok(match Place::look(path)? {
        Entry::Absent | Entry::Folder { .. } | Entry::Special => Content::Absent,
        Entry::Link(target) => Content::Link(target),
        Entry::File { bytes, stamp } => Content::File { bytes, mode: stamp.mode },
        Entry::Large { mut file, .. } => {
            let mut hash = Sha256::new();
            io::copy(&mut file, &mut hash)?;
            Content::Large(hash.finalize().to_vec())
        }
    })
}

/// `None` is a conflict.
fn merged(base: Content, ours: Content, theirs: Content) -> Option<Content> {
    use Content::File;
    match (&base, &ours, &theirs) {
        _ if ours == base => Some(theirs),
        (File { bytes: old, mode: was }, File { bytes: a, mode }, File { bytes: b, mode: new }) => {
            let [old, a, b] = [old, a, b].map(|bytes| str::from_utf8(bytes).ok());
            let merge = TextMerge::from_lines(old?, a?, b?);
            let mode = if new == was { *mode } else { *new };
            (!merge.is_conflicted()).then(|| File { bytes: merge.to_string().into(), mode })
        }
        _ => None,
    }
}

fn write(path: &Path, content: Content) -> io::Result<()> {
    match content {
        Content::Absent => Place::reach(path)?.remove_file(),
        Content::Link(target) => {
            let place = Place::make(path)?;
            if path.is_file() {
                place.remove_file()?;
            }
            place.create_link(&target)
        }
        Content::File { bytes, mode } => {
            Place::make(path)?.write(&bytes, Some(mode), HardLinks::Keep)
        }
        Content::Large(_) => Err(io::ErrorKind::FileTooLarge.into()),
    }
}
