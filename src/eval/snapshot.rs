//! A folder as it was when the eval began, from which each trial gets its copy.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use sha2::{Digest, Sha256};

use super::Ledger;
use crate::measure::html;

const MOST_BYTES: u64 = 1 << 30;
const MOST_ENTRIES: usize = 200_000;
const GIT: &str = ".git";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Folder,
    File,
    /// Copied as a link, never followed.
    Link,
}

pub struct Snapshot {
    root: PathBuf,
    /// Relative, each after the folder that it is in.
    entries: Vec<(PathBuf, Kind)>,
    /// Of everything but git's own files, which change by themselves.
    pub digest: String,
}

impl Snapshot {
    /// Leaves out `left_out`, the results of evals, and what the `.gitignore` files inside `source` name.
    pub fn take(source: &Path, root: PathBuf, left_out: &BTreeSet<PathBuf>) -> io::Result<Self> {
        let entries = list(source, left_out)?;
        fs::create_dir(&root)?;
        copy(&entries, source, &root)?;
        let mut hash = Sha256::new();
        for (path, kind) in entries.iter().filter(|(path, _)| path.iter().all(|it| it != GIT)) {
            let copy = root.join(path);
            let about = fs::symlink_metadata(&copy)?;
            match kind {
                Kind::Folder => hash.update(format!("{path:?}")),
                Kind::Link => hash.update(format!("{path:?} {:?}", fs::read_link(&copy)?)),
                Kind::File => {
                    hash.update(format!("{path:?} {:?} {}", about.permissions(), about.len()));
                    io::copy(&mut File::open(&copy)?, &mut hash)?;
                }
            }
        }
        Ok(Self { root, entries, digest: format!("{:x}", hash.finalize()) })
    }

    /// Replaces what is in the way, and leaves the rest.
    pub fn lay_over(&self, folder: &Path) -> io::Result<()> {
        copy(&self.entries, &self.root, folder)
    }
}

fn list(source: &Path, left_out: &BTreeSet<PathBuf>) -> io::Result<Vec<(PathBuf, Kind)>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    let mut add = |entry: &DirEntry| {
        let about = fs::symlink_metadata(entry.path())?;
        let kinds = [
            (about.is_dir(), Kind::Folder),
            (about.is_file(), Kind::File),
            (about.is_symlink(), Kind::Link),
        ];
        let kind = kinds.into_iter().find_map(|(is, kind)| is.then_some(kind));
        let path = entry.path().strip_prefix(source).map_err(io::Error::other)?;
        entries.extend(kind.filter(|_| entry.path() != source).map(|kind| (path.to_owned(), kind)));
        bytes += if about.is_file() { about.len() } else { 0 };
        match bytes > MOST_BYTES || entries.len() > MOST_ENTRIES {
            true => Err(io::Error::other(
                "it is over the limit of 1 GiB or 200,000 entries. Name a smaller `workspace`, or \
                 list what the task does not need in a .gitignore",
            )),
            false => Ok(()),
        }
    };
    let left_out = left_out.clone();
    let mut files = walk(source);
    files.git_ignore(true).require_git(false);
    files.filter_entry(move |entry| {
        entry.file_name() != GIT && !left_out.contains(entry.path()) && !is_result(entry)
    });
    for entry in files.build() {
        let entry = entry.map_err(io::Error::other)?;
        add(&entry)?;
        // Ignore rules are not meant for what is in it. A `.git` that is a file or a link would
        // lead a trial's commits into the original.
        let git = entry.path().join(GIT);
        if !entry.path_is_symlink() && fs::symlink_metadata(&git).is_ok_and(|about| about.is_dir())
        {
            walk(&git).build().try_for_each(|entry| add(&entry.map_err(io::Error::other)?))?;
        }
    }
    Ok(entries)
}

/// It would give the agent earlier answers, and make a workspace seem changed.
fn is_result(entry: &DirEntry) -> bool {
    match entry.file_type().is_some_and(|kind| kind.is_dir()) {
        true => Ledger::is_in(entry.path()),
        false => html::is_page(entry.path()),
    }
}

fn walk(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk
}

fn copy(entries: &[(PathBuf, Kind)], from: &Path, to: &Path) -> io::Result<()> {
    entries.iter().try_for_each(|(path, kind)| {
        let copied = copy_one(*kind, &from.join(path), &to.join(path));
        copied.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
    })
}

/// An agent may have left a link at `to`, so nothing is written through what is there.
fn copy_one(kind: Kind, from: &Path, to: &Path) -> io::Result<()> {
    match fs::symlink_metadata(to).map(|there| there.is_dir()) {
        Ok(true) if kind == Kind::Folder => return Ok(()),
        Ok(true) => fs::remove_dir_all(to)?,
        Ok(false) => fs::remove_file(to)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    match kind {
        Kind::Folder => fs::create_dir(to),
        Kind::File => fs::copy(from, to).map(drop),
        #[cfg(unix)]
        Kind::Link => std::os::unix::fs::symlink(fs::read_link(from)?, to),
        #[cfg(windows)]
        Kind::Link => std::os::windows::fs::symlink_file(fs::read_link(from)?, to),
    }
}
