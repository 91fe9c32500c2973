//! Using git's copies of unchanged files, without running git in the user's repository.
//!
//! The index is read directly. Objects are fetched by a `git cat-file` that is given nothing of
//! the repository but its object folder, so no setting, hook or filter of the repository applies.

use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use ignore::gitignore::Gitignore;

use crate::config::Env;
use crate::host::disk::git::{self, read_text};
use crate::host::disk::{LARGEST_FILE, Stamp, relative, repository_root};
use crate::host::helper;

/// With these attributes, git's copy can differ from the file in more than line ends.
const CONVERSIONS: [&str; 3] = ["filter=", "ident", "working-tree-encoding="];

pub type ObjectId = [u8; 20];

pub struct Repository {
    program: PathBuf,
    root: PathBuf,
    /// The git directory of this worktree, and the one that all worktrees share.
    own: PathBuf,
    common: PathBuf,
}

/// What the index says of a file when git last hashed it.
pub struct Cached {
    pub object: ObjectId,
    /// Seconds and nanoseconds of the last change, then of the last write, then the size.
    stamp: [u32; 5],
    index_written: SystemTime,
}

impl Cached {
    pub fn describes(&self, stamp: &Stamp) -> bool {
        let parts = |time: SystemTime| {
            let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
            [since.as_secs() as u32, since.subsec_nanos()]
        };
        let ([a, b], [c, d]) = (parts(stamp.changed), parts(stamp.modified));
        // A write in the tick in which the index was written may have left the stamp as it was.
        self.stamp == [a, b, c, d, stamp.size as u32] && stamp.changed < self.index_written
    }
}

pub struct Converted {
    workspace: PathBuf,
    patterns: Vec<Gitignore>,
}

impl Converted {
    pub fn includes(&self, name: &str) -> bool {
        self.patterns.iter().any(|patterns| {
            let path = self.workspace.join(name);
            path.starts_with(patterns.path()) && patterns.matched(path, false).is_ignore()
        })
    }
}

impl Repository {
    /// `None` without a repository, without git, or with hashes other than SHA-1.
    pub fn find(workspace: &Path, env: &Env) -> Option<Self> {
        let program = helper::find("git", env, workspace)?;
        let root = repository_root(workspace)?.to_owned();
        let own = git::own_folder(&root)?;
        let common = git::common_folder(&own);
        let is_sha256 = read_text(&common.join("config"))?.contains("= sha256");
        (!is_sha256).then_some(Self { program, root, own, common })
    }

    /// `names` are all the files of the workspace.
    pub fn converted_files<'a>(
        &self,
        workspace: &Path,
        names: impl Iterator<Item = &'a Path>,
    ) -> Converted {
        let is_rules =
            |name: &&Path| name.as_os_str().as_encoded_bytes().ends_with(b".gitattributes");
        let within = names.filter(is_rules).filter_map(|name| Some(workspace.join(name.parent()?)));
        let above = workspace.ancestors().skip(1).filter(|folder| folder.starts_with(&self.root));
        let folders = within.chain(above.map(Path::to_owned));
        let files = folders.map(|folder| (folder.join(".gitattributes"), folder));
        let files = files.chain([(self.common.join("info/attributes"), self.root.clone())]);
        let converts = |word: &str| CONVERSIONS.iter().any(|name| word.starts_with(name));
        let patterns = files.filter_map(|(file, folder)| git::attributed(&file, &folder, converts));
        Converted { workspace: workspace.to_owned(), patterns: patterns.collect() }
    }

    /// Calls `each` for every plain file of the index that lies in the workspace.
    pub fn read_index(
        &self,
        workspace: &Path,
        mut each: impl FnMut(&str, Cached),
    ) -> io::Result<()> {
        let path = self.own.join("index");
        let index_written = path.metadata()?.modified()?;
        let folders =
            relative(workspace, &self.root).iter().map(|name| name.to_string_lossy() + "/");
        let prefix: String = folders.collect();
        let parsed = git::read_index(&path, size_of::<ObjectId>(), |entry| {
            let name = str::from_utf8(entry.name).ok().and_then(|it| it.strip_prefix(&prefix));
            if let (true, Some(name), Ok(object)) = (entry.is_plain, name, entry.object.try_into())
            {
                each(name, Cached { object, stamp: entry.stamp, index_written });
            }
        });
        Ok(parsed.ok_or(ErrorKind::InvalidData)?)
    }

    /// Hands over each file, given with its object and its size, that can be rebuilt exactly.
    pub fn read_files<Name: Copy>(
        &self,
        files: &[(Name, ObjectId, u64)],
        mut each: impl FnMut(Name, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let bare = tempfile::tempdir()?;
        fs::create_dir(bare.path().join("refs"))?;
        fs::write(bare.path().join("HEAD"), "ref: refs/heads/none\n")?;
        let mut list = tempfile::tempfile()?;
        let hex = |object: &ObjectId| object.map(|byte| format!("{byte:02x}")).concat() + "\n";
        list.write_all(
            files.iter().map(|(_, object, _)| hex(object)).collect::<String>().as_bytes(),
        )?;
        list.rewind()?;
        let mut git = Command::new(&self.program)
            .args(["cat-file", "--batch", "--buffer"])
            .current_dir(bare.path())
            .env_clear()
            .env("GIT_DIR", bare.path())
            .env("GIT_OBJECT_DIRECTORY", self.common.join("objects"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .stdin(list)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let handed_over = git.stdout.take().map_or(Ok(()), |output| {
            let mut output = BufReader::new(output);
            files.iter().try_for_each(|(name, _, size)| {
                let file =
                    next_object(&mut output)?.and_then(|object| as_checked_out(object, *size));
                file.map_or(Ok(()), |bytes| each(*name, &bytes))
            })
        });
        git.wait()?;
        handed_over
    }
}

/// `None` for an object that is gone.
fn next_object(output: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut header = String::new();
    output.read_line(&mut header)?;
    let Some(Ok(size)) = header.split_whitespace().nth(2).map(str::parse::<u64>) else {
        return Ok(None);
    };
    let mut object = Vec::new();
    let mut rest = output.take(size.saturating_add(1));
    rest.by_ref().take(size.min(LARGEST_FILE)).read_to_end(&mut object)?;
    io::copy(&mut rest, &mut io::sink())?;
    Ok((object.len() as u64 == size).then_some(object))
}

/// Git may have turned CRLF into LF. The file's size tells whether it had none of them or only them.
fn as_checked_out(object: Vec<u8>, size: u64) -> Option<Vec<u8>> {
    if object.len() as u64 == size {
        return Some(object);
    }
    let with_crlf = object.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    (with_crlf.len() as u64 == size).then_some(with_crlf)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_rebuilt_exactly_or_not_at_all() {
        assert_eq!(as_checked_out(b"a\nb\n".into(), 4).unwrap(), b"a\nb\n");
        assert_eq!(as_checked_out(b"a\nb\n".into(), 6).unwrap(), b"a\r\nb\r\n");
        assert_eq!(as_checked_out(b"a\nb\n".into(), 5), None);
    }
}
