//! One session's `events.jsonl`: a header line, then one event a line.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DEFAULT_FOLDER, FORMAT, StoreError, at};
use crate::config::private;
use crate::event::{Envelope, Event};

/// The folder beside a log for output that was too long for a result.
pub const OUTPUT: &str = "output";
/// The one for files that a remote agent sent.
pub const ARTIFACTS: &str = "artifacts";
const HEADER_BYTES: u64 = 64 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    #[serde(default)]
    pub cwd: PathBuf,
    #[serde(default)]
    pub title: String,
    /// Microseconds since the Unix epoch. The runs before it are copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) forked_at: Option<i64>,
}

impl Header {
    pub fn new(cwd: &Path, title: &str) -> Self {
        Self { format: FORMAT, cwd: cwd.to_owned(), title: title.to_owned(), forked_at: None }
    }

    pub fn forked_to(&self, cwd: &Path) -> Self {
        let forked_at = Some(chrono::Utc::now().timestamp_micros());
        Self { forked_at, ..Self::new(cwd, &self.title) }
    }
}

#[derive(Debug, Default)]
pub struct Contents {
    pub header: Header,
    pub events: Vec<Envelope>,
    /// Lines that were skipped: torn, damaged, or of a type that this version does not know.
    pub unreadable: usize,
}

/// The one writer of a session. The lock goes with the process, however it ends.
pub struct Log {
    file: Arc<File>,
    folder: PathBuf,
    /// What the disk had no room for, or the end of a torn last line. It precedes the next line.
    owed: Vec<u8>,
}

impl Log {
    pub(super) fn create(folder: &Path, header: &Header) -> Result<Self, StoreError> {
        let line = serde_json::to_string(header).map_err(|error| at(folder)(error.into()))?;
        let is_new = !folder.exists();
        let started = create_file(folder).and_then(|file| Self::lock(file, folder));
        let started = started.and_then(|mut log| log.append(line).map(|()| log));
        // An empty log here would hide the one that is started in another place.
        if started.is_err() && is_new {
            discard(folder);
        }
        started
    }

    pub fn open(folder: &Path) -> Result<(Self, Contents), StoreError> {
        let path = path_in(folder);
        let mut log = Self::lock(open_regular(&path, true)?, folder)?;
        let (mut file, mut last) = (log.file.as_ref(), [b'\n']);
        let contents = parse(BufReader::new(file), &path)?;
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last).map_err(at(&path))?;
        }
        log.owed.extend((last != *b"\n").then_some(b'\n'));
        Ok((log, contents))
    }

    fn lock(file: File, folder: &Path) -> Result<Self, StoreError> {
        match file.try_lock() {
            Ok(()) => Ok(Self { file: Arc::new(file), folder: folder.into(), owed: Vec::new() }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
            Err(TryLockError::Error(error)) => Err(at(&path_in(folder))(error)),
        }
    }

    /// Fails if another process writes this session. Hold the result to keep it so.
    pub(super) fn claim(folder: &Path) -> Result<Self, StoreError> {
        Self::lock(open_regular(&path_in(folder), false)?, folder)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// One `write`, so that a kill tears at most this line. After an error the line is not lost:
    /// it is written once there is room.
    pub fn append(&mut self, line: String) -> Result<(), StoreError> {
        self.owed.extend(line.as_bytes());
        self.owed.push(b'\n');
        self.catch_up().map_err(|error| at(&path_in(&self.folder))(error))
    }

    fn catch_up(&mut self) -> io::Result<()> {
        while !self.owed.is_empty() {
            match self.file.as_ref().write(&self.owed)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => self.owed = self.owed.split_off(written),
            }
        }
        Ok(())
    }

    /// Fills the log of a fork, and gives it its own copy of the files that the events name.
    /// A fork that cannot be whole is removed.
    pub fn inherit(mut self, parent: &Path, events: &mut [Envelope]) -> Result<Self, StoreError> {
        let copy = |name| copy_files(&parent.join(name), &self.folder.join(name));
        let copied = [OUTPUT, ARTIFACTS].into_iter().try_for_each(copy).map_err(at(&self.folder));
        let filled = copied.and_then(|()| {
            events.iter_mut().try_for_each(|envelope| {
                point_at_copies(&mut envelope.event, parent, &self.folder);
                let line = serde_json::to_string(envelope).map_err(io::Error::from);
                self.append(line.map_err(at(parent))?)
            })
        });
        filled.inspect_err(|_| discard(&self.folder)).map(|()| self)
    }

    /// Puts the log back if it was deleted under us, as by `git clean -x`, or replaced, as by `sed -i`.
    pub fn restore_if_lost(&mut self) -> Result<(), StoreError> {
        let path = path_in(&self.folder);
        if let Ok(there) = path.symlink_metadata() {
            let ours = self.file.metadata().map_err(at(&path))?;
            if !has_displaced(&there, &ours) || self.folder.is_symlink() {
                return Ok(());
            }
            fs::remove_file(&path).map_err(at(&path))?;
        }
        let mut fresh = Self::lock(create_file(&self.folder)?, &self.folder)?;
        let (mut from, mut to) = (self.file.as_ref(), fresh.file.as_ref());
        from.rewind().and_then(|()| io::copy(&mut from, &mut to)).map_err(at(&path))?;
        fresh.owed = std::mem::take(&mut self.owed);
        *self = fresh;
        Ok(())
    }

    /// Work for another thread: puts what was appended on the disk itself.
    pub fn syncer(&self) -> impl FnOnce() -> io::Result<()> + use<> {
        let file = Arc::downgrade(&self.file);
        move || file.upgrade().map_or(Ok(()), |file| file.sync_data())
    }
}

impl Drop for Log {
    /// A sync in flight, or a child between fork and exec, still holds the file open.
    fn drop(&mut self) {
        if self.owed != b"\n"
            && let Err(error) = self.catch_up()
        {
            tracing::warn!("the end of {} was not saved: {error}", self.folder.display());
        }
        if let Err(error) = self.file.unlock() {
            tracing::warn!("cannot unlock {}: {error}", self.folder.display());
        }
    }
}

#[cfg(unix)]
fn has_displaced(there: &Metadata, ours: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    ours.nlink() == 0 && ours.ino() != there.ino()
}

#[cfg(not(unix))]
fn has_displaced(_: &Metadata, _: &Metadata) -> bool {
    false
}

pub(super) fn path_in(folder: &Path) -> PathBuf {
    folder.join("events.jsonl")
}

/// Makes the session's private folder too, hidden from git. A root that may hold other files of
/// the user's is not hidden as a whole.
fn create_file(folder: &Path) -> Result<File, StoreError> {
    let root = folder.parent().filter(|root| !root.exists() || root.ends_with(DEFAULT_FOLDER));
    // A repository can bring a file of that name which ignores nothing.
    let hides_all = |file: &PathBuf| match file.symlink_metadata() {
        Ok(it) => it.is_file() && it.len() == 2 && fs::read(file).is_ok_and(|it| it == b"*\n"),
        Err(_) => true,
    };
    let ignore = root.map(|root| root.join(".gitignore")).filter(hides_all);
    let ignore = ignore.unwrap_or_else(|| folder.join(".gitignore"));
    private::create_dir_all(folder).map_err(at(folder))?;
    match File::create_new(&ignore).and_then(|mut file| file.write_all(b"*\n")) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(at(&ignore)(error)),
        _ => {
            let path = path_in(folder);
            let mut options = private::options();
            options.read(true).append(true).create_new(true).open(&path).map_err(at(&path))
        }
    }
}

fn discard(folder: &Path) {
    if let Err(error) = fs::remove_dir_all(folder) {
        tracing::debug!("cannot remove {}: {error}", folder.display());
    }
}

fn point_at_copies(event: &mut Event, from: &Path, to: &Path) {
    match event {
        Event::ToolCompleted { outcome, .. } => {
            let [from, to] = [from, to].map(|it| it.join(OUTPUT).display().to_string());
            outcome.output = outcome.output.replace(&from, &to);
        }
        Event::ArtifactCreated(artifact) => {
            let [from, to] = [from, to].map(|it| url::Url::from_file_path(it.join(ARTIFACTS)));
            if let (Some(uri), Ok(from), Ok(to)) = (&mut artifact.uri, from, to) {
                *uri = uri.replace(from.as_str(), to.as_str());
            }
        }
        _ => {}
    }
}

/// Follows no link, since a repository can bring the folder.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    if !from.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return Ok(());
    }
    private::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

/// A repository can hold a link or a pipe under this name.
fn open_regular(path: &Path, append: bool) -> Result<File, StoreError> {
    if !path.symlink_metadata().map_err(at(path))?.is_file() {
        return Err(at(path)(io::Error::other("not a regular file")));
    }
    File::options().read(true).append(append).open(path).map_err(|error| match error.kind() {
        io::ErrorKind::ReadOnlyFilesystem => StoreError::ReadOnly(path.to_owned()),
        _ => at(path)(error),
    })
}

/// Reads a session without taking it from its writer.
pub fn read(folder: &Path) -> Result<Contents, StoreError> {
    let path = path_in(folder);
    parse(BufReader::new(open_regular(&path, false)?), &path)
}

/// Whether the log has this text, which is much quicker to find out than to parse it.
pub(super) fn mentions(folder: &Path, text: &str) -> Result<bool, StoreError> {
    let (path, mut line) = (path_in(folder), Vec::new());
    let mut log = BufReader::new(open_regular(&path, false)?);
    let finder = memchr::memmem::Finder::new(text);
    while next_line(&mut log, &mut line).map_err(at(&path))? {
        if finder.find(&line).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn read_header(folder: &Path) -> Option<Header> {
    let file = open_regular(&path_in(folder), false).ok()?;
    let mut line = Vec::new();
    BufReader::new(file.take(HEADER_BYTES)).read_until(b'\n', &mut line).ok()?;
    Some(serde_json::from_slice(&line).unwrap_or_default())
}

/// Holds one line at a time.
fn parse(mut log: impl BufRead, path: &Path) -> Result<Contents, StoreError> {
    let (mut contents, mut line, mut is_first) = (Contents::default(), Vec::new(), true);
    while next_line(&mut log, &mut line).map_err(at(path))? {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        let header = std::mem::take(&mut is_first).then(|| serde_json::from_slice::<Header>(line));
        match header {
            Some(Ok(header)) if header.format > FORMAT => {
                return Err(StoreError::Newer(header.format, path.to_owned()));
            }
            Some(Ok(header)) => contents.header = header,
            _ => match serde_json::from_slice(line) {
                Ok(envelope) => contents.events.push(envelope),
                Err(_) => contents.unreadable += 1,
            },
        }
    }
    Ok(contents)
}

/// A crash of the machine can leave a run of NULs with a whole record right behind it, so a NUL
/// ends a line too. Returns false at the end of the log.
fn next_line(log: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    loop {
        let bytes = log.fill_buf()?;
        let end = memchr::memchr2(b'\n', 0, bytes);
        let (text, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        line.extend_from_slice(text);
        let used = text.len() + rest.iter().take_while(|byte| matches!(byte, b'\n' | 0)).count();
        log.consume(used);
        if end.is_some() || used == 0 {
            return Ok(end.is_some() || !line.is_empty());
        }
    }
}
