//! Policy files that the kernel cannot protect are compared after a command, and put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions};

use super::{OutputFolder, git};
use crate::host::disk::Stamp;
use crate::policy::SESSIONS;

/// Larger files are not held in memory. A changed one is moved away, and cannot be put back.
const LARGEST_KEPT: u64 = 1 << 20;

/// A path to compare, and the writable folder that it is in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    path: PathBuf,
    root: PathBuf,
    extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    Whole,
    /// Only a new YAML file directly in the folder. Those that exist have watches of their own.
    NewSpecs,
}

#[derive(PartialEq)]
enum Entry {
    Folder,
    File {
        bytes: Vec<u8>,
        mode: Permissions,
    },
    Link(PathBuf),
    /// Too large, unreadable or special: known by its size and the time of its last change.
    Opaque(u64, SystemTime),
}

/// The watched path, what is in it, and the folders that lead to it. Links are not followed.
type Snapshot = BTreeMap<PathBuf, Entry>;

struct Baseline {
    entries: Snapshot,
    /// The path is in a git directory, which may be deleted as a whole.
    in_repository: bool,
}

pub type Ticket = Arc<()>;

/// One for a session, since its commands overlap.
#[derive(Default)]
pub struct Guard {
    baselines: BTreeMap<Watch, Baseline>,
    /// Has an owner for each command that may still be running.
    commands: Weak<()>,
}

impl Guard {
    /// Call before a command starts, and keep the ticket until all that it started has ended.
    pub fn enter(&mut self, watches: Vec<Watch>) -> Ticket {
        let ticket = self.commands.upgrade().unwrap_or_else(|| {
            self.baselines.clear();
            Arc::new(())
        });
        self.commands = Arc::downgrade(&ticket);
        for watch in watches {
            self.baselines.entry(watch).or_insert_with_key(Watch::baseline);
        }
        ticket
    }

    pub fn is_idle(&self) -> bool {
        self.commands.strong_count() == 0 || self.baselines.is_empty()
    }

    /// Takes what is now at or below this path as right: a person allowed the change.
    pub fn accept(&mut self, changed: &Path) {
        for (watch, baseline) in &mut self.baselines {
            if changed.starts_with(&watch.path) || watch.path.starts_with(changed) {
                *baseline = watch.baseline();
            }
        }
    }

    /// Puts back what has changed, and moves what was in its place into `keep`.
    /// Returns a sentence for each path.
    pub fn restore(&mut self, keep: &OutputFolder) -> Vec<String> {
        let mut notes = Vec::new();
        for (watch, baseline) in &mut self.baselines {
            let now = watch.scan();
            if now == baseline.entries {
                continue;
            }
            if !baseline.in_repository || watch.path.parent().is_some_and(is_present) {
                notes.extend(watch.restore(&baseline.entries, &now, keep));
            }
            *baseline = watch.baseline();
        }
        notes
    }
}

impl Watch {
    pub fn whole(root: &Path, path: &Path) -> Self {
        Self { path: path.to_owned(), root: root.to_owned(), extent: Extent::Whole }
    }

    pub fn specs(root: &Path, folder: &Path) -> Self {
        Self { extent: Extent::NewSpecs, ..Self::whole(root, folder) }
    }

    fn baseline(&self) -> Baseline {
        Baseline { entries: self.scan(), in_repository: self.path.with_file_name("HEAD").exists() }
    }

    fn scan(&self) -> Snapshot {
        let mut entries = Snapshot::new();
        let mut path = self.root.clone();
        for name in self.path.iter().skip(self.root.iter().count()) {
            path.push(name);
            let Some(entry) = Entry::at(&path) else { return entries };
            let is_folder = entry == Entry::Folder;
            entries.insert(path.clone(), entry);
            if !is_folder {
                return entries;
            }
        }
        let mut unvisited = match self.extent {
            Extent::Whole => children(&path).collect(),
            Extent::NewSpecs => specs_in(&path),
        };
        while let Some(path) = unvisited.pop() {
            let is_policy = !path.ends_with(SESSIONS) && !is_sample_hook(&path);
            if is_policy && let Some(entry) = Entry::at(&path) {
                if entry == Entry::Folder {
                    unvisited.extend(children(&path));
                }
                entries.insert(path, entry);
            }
        }
        entries
    }

    fn restore(&self, before: &Snapshot, now: &Snapshot, keep: &OutputFolder) -> Vec<String> {
        let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        let changed =
            paths.into_iter().filter(|path| self.matters(path, before.get(*path), now.get(*path)));
        let describe = |path: &PathBuf| {
            let outcome = self.put_back(path, before.get(path), keep);
            let outcome = outcome.unwrap_or_else(|error| format!("Undoing that failed: {error}."));
            let path = path.display();
            format!("The policy file {path} changed while a sandboxed command ran. {outcome}")
        };
        changed.map(describe).collect()
    }

    fn matters(&self, path: &Path, before: Option<&Entry>, now: Option<&Entry>) -> bool {
        let is_above = self.extent == Extent::NewSpecs && path == self.path;
        match (before, now) {
            (None, Some(Entry::Folder)) | (Some(Entry::Folder), None) => false,
            (Some(_), _) if self.extent == Extent::NewSpecs && !is_above => false,
            // A program that is built under the name of a harness folder.
            (_, Some(Entry::File { .. } | Entry::Opaque(..)) | None) if is_above => {
                path.is_dir() && before != now
            }
            // What `git init` leaves.
            (None, Some(Entry::File { bytes, .. })) if path.ends_with(".git/config") => {
                !git::is_plain_config(bytes)
            }
            _ => before != now,
        }
    }

    /// Works through a handle on the root, so that no link can lead it outside.
    fn put_back(
        &self,
        path: &Path,
        before: Option<&Entry>,
        keep: &OutputFolder,
    ) -> io::Result<String> {
        let root = Dir::open_ambient_dir(&self.root, cap_std::ambient_authority())?;
        let relative = path.strip_prefix(&self.root).map_err(io::Error::other)?;
        let folder = Path::new(".").join(relative.parent().unwrap_or(relative));
        root.create_dir_all(&folder)?;
        #[cfg(unix)]
        make_writable(&root, &folder)?;
        let displaced = match is_present(path) {
            true => {
                let kept = self.displace(&root, relative, keep)?;
                format!(" The displaced version is at {}.", kept.display())
            }
            false => String::new(),
        };
        let outcome = match before {
            None => "It was new, and was taken away.",
            Some(Entry::Opaque(..)) => "The old version was too large to keep, and is lost.",
            Some(entry) => entry.create(&root, relative).map(|()| "The old version is back.")?,
        };
        Ok(format!("{outcome}{displaced}"))
    }

    fn displace(&self, root: &Dir, relative: &Path, keep: &OutputFolder) -> io::Result<PathBuf> {
        let mut name = relative.file_name().unwrap_or_default().to_owned();
        name.push(format!(".displaced-{:08x}", fastrand::u32(..)));
        if keep.open().and_then(|keep| root.rename(relative, &keep, &name)).is_ok() {
            return Ok(keep.path.join(name));
        }
        // `keep` is on another file system. Under this name nothing loads or runs the file.
        let beside = relative.with_file_name(name);
        root.rename(relative, root, &beside)?;
        Ok(self.root.join(beside))
    }
}

impl Entry {
    fn at(path: &Path) -> Option<Self> {
        let about = path.symlink_metadata().ok()?;
        let known = if about.is_symlink() {
            fs::read_link(path).ok().map(Self::Link)
        } else if about.is_dir() {
            // Looking up "." needs the right to search the folder, and the listing the right to read.
            fs::read_dir(path.join(".")).ok().map(|_| Self::Folder)
        } else if about.is_file() && about.len() <= LARGEST_KEPT {
            fs::read(path).ok().map(|bytes| Self::File { bytes, mode: about.permissions() })
        } else {
            None
        };
        Some(known.unwrap_or(Self::Opaque(about.len(), Stamp::of(&about).changed)))
    }

    fn create(&self, root: &Dir, relative: &Path) -> io::Result<()> {
        match self {
            Self::Folder => root.create_dir(relative),
            #[cfg(unix)]
            Self::Link(target) => root.symlink_contents(target, relative),
            #[cfg(not(unix))]
            Self::Link(_) => Err(io::ErrorKind::Unsupported.into()),
            Self::File { bytes, mode } => {
                let file =
                    root.open_with(relative, OpenOptions::new().write(true).create_new(true));
                let mut file = file?.into_std();
                file.set_permissions(mode.clone())?;
                file.write_all(bytes)
            }
            Self::Opaque(..) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// A command can take away our right to change a folder, to keep its file there.
#[cfg(unix)]
fn make_writable(root: &Dir, folder: &Path) -> io::Result<()> {
    let mode = cap_std::fs::MetadataExt::mode(&root.metadata(folder)?);
    match mode & 0o700 {
        0o700 => Ok(()),
        _ => root.set_permissions(folder, cap_std::fs::PermissionsExt::from_mode(mode | 0o700)),
    }
}

/// The YAML files directly in a folder.
pub fn specs_in(folder: &Path) -> Vec<PathBuf> {
    let is_yaml =
        |kind: &std::ffi::OsStr| ["yaml", "yml"].iter().any(|y| kind.eq_ignore_ascii_case(y));
    children(folder).filter(|path| path.extension().is_some_and(is_yaml)).collect()
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_sample_hook(path: &Path) -> bool {
    path.extension().is_some_and(|kind| kind == "sample")
        && path.parent().is_some_and(|folder| folder.ends_with("hooks"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `setup`, then `change` under a guard. Returns what `check` prints, and the notes.
    fn guarded(setup: &str, change: &str, check: &str) -> (String, Vec<String>) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("w");
        fs::create_dir(&root).unwrap();
        let sh = |script: &str| {
            let mut shell = std::process::Command::new("/bin/sh");
            let output = shell.args(["-ec", script]).current_dir(&root).output().unwrap();
            assert!(output.status.success(), "{script}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        sh(setup);
        let whole = ["harness.yaml", ".superqode", ".git/hooks", ".git/config"];
        let mut guard = Guard::default();
        let _ticket = guard.enter(whole.map(|path| Watch::whole(&root, &root.join(path))).into());
        guard.enter(vec![Watch::specs(&root, &root.join("harness"))]);
        sh(change);
        let keep = OutputFolder::new(&root, scratch.path().join("kept"));
        let notes = guard.restore(&keep);
        assert_eq!(guard.restore(&keep), [""; 0]);
        (sh(check), notes)
    }

    const REPOSITORY: &str = "mkdir -p .git/hooks; : >.git/HEAD; echo mine >.git/config";

    #[test]
    fn a_changed_file_is_put_back_and_the_other_version_is_kept() {
        let (seen, notes) = guarded(
            "echo old >harness.yaml; chmod 750 harness.yaml",
            "echo new >harness.yaml",
            "test -x harness.yaml; cat harness.yaml ../kept/*",
        );
        assert_eq!(seen, "old\nnew\n");
        assert!(
            notes.len() == 1 && notes[0].contains("/kept/harness.yaml.displaced-"),
            "{notes:?}"
        );
    }

    #[test]
    fn new_policy_files_are_taken_away_and_other_files_stay() {
        let change = "mkdir -p harness .superqode/sessions; \
                      touch harness/a.YML harness/a.py .superqode/mcp.json .superqode/sessions/log \
                      .git/hooks/pre-commit; chmod 555 .git/hooks";
        let (seen, notes) = guarded(REPOSITORY, change, "find . -type f | LC_ALL=C sort");
        assert_eq!(seen, "./.git/HEAD\n./.git/config\n./.superqode/sessions/log\n./harness/a.py\n");
        assert_eq!(notes.len(), 3);
    }

    #[test]
    fn nothing_is_put_back_through_a_link() {
        let change = "mv .git ../out; echo theirs >../out/config; ln -s ../out .git";
        let (seen, _) =
            guarded(REPOSITORY, change, "test ! -L .git; cat .git/config ../out/config");
        assert_eq!(seen, "mine\ntheirs\n");
    }

    #[test]
    fn a_repository_can_be_made_and_removed() {
        let init =
            "mkdir -p .git/hooks; : >.git/hooks/a.sample; echo '[core]' >.git/config; : >harness";
        assert_eq!(guarded("", init, "cat .git/config"), ("[core]\n".into(), vec![]));
        assert_eq!(guarded(REPOSITORY, "rm -r .git", "ls -A"), (String::new(), vec![]));
    }
}
