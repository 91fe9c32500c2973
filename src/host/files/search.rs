//! Finding files by name and by content, on every core, with the same answer each time.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::{DirEntry, WalkState};
use tokio_util::sync::CancellationToken;

use super::{FileError, Files, QUOTED_LINE_BYTES, look};
use crate::config::Secrets;
use crate::event::Shared;
use crate::event::text::{head, tail};
use crate::host::disk::{Entry, LARGEST_FILE, Tree, blocking, relative, walker};
use crate::host::gate::{Permit, Read};

/// Well under the limit for a result: past this, a narrower search serves a model better.
const SHOWN_BYTES: usize = 20_000;

#[derive(Debug, thiserror::Error)]
#[error("Invalid pattern: {0}")]
pub struct BadPattern(String);

/// A regular expression over lines.
pub struct Pattern {
    matcher: RegexMatcher,
    source: String,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, BadPattern> {
        let mut builder = RegexMatcherBuilder::new();
        let built = builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(source);
        let matcher = built.map_err(|error| BadPattern(error.to_string()))?;
        Ok(Self { matcher, source: source.into() })
    }
}

/// Without a `/` it matches a file's name at any depth; with one, its whole path.
/// After a `!` it matches all other files.
pub struct Glob {
    /// A set of one, since a set matches a plain name or extension without a regular expression.
    matcher: GlobSet,
    is_absolute: bool,
    negated: bool,
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, BadPattern> {
        let (negated, pattern) =
            pattern.strip_prefix('!').map_or((false, pattern), |it| (true, it));
        if pattern.starts_with("../") || pattern.starts_with("~/") {
            return Err(BadPattern(
                "it leaves the folder that is searched. Give that as path.".into(),
            ));
        }
        let pattern = match pattern.contains('/') {
            true => pattern.trim_start_matches("./").to_owned(),
            false => format!("**/{pattern}"),
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let matcher = glob.and_then(|glob| GlobSet::new([glob]));
        let matcher = matcher.map_err(|error| BadPattern(error.to_string()))?;
        Ok(Self { matcher, is_absolute: pattern.starts_with('/'), negated })
    }
}

/// The first results by path that fit, in whatever order they were found.
#[derive(Default)]
struct Results {
    by_path: BTreeMap<PathBuf, String>,
    bytes: usize,
}

impl Results {
    /// Whether the results before this path fill the room, so that there is no need to look at it.
    fn are_full_before(&self, path: &Path) -> bool {
        self.bytes > SHOWN_BYTES
            && self.by_path.last_key_value().is_some_and(|(last, _)| path > last)
    }

    fn add(&mut self, path: &Path, lines: String) {
        self.bytes += lines.len();
        self.by_path.insert(path.to_owned(), lines);
        while let Some(last) = self.by_path.last_entry()
            && self.bytes - last.get().len() > SHOWN_BYTES
        {
            self.bytes -= last.remove().len();
        }
    }

    fn into_text(self, nothing: &str) -> String {
        let text: String = self.by_path.into_values().collect();
        if text.len() <= SHOWN_BYTES {
            return if text.is_empty() { nothing.into() } else { text };
        }
        let whole_lines = head(&text, SHOWN_BYTES).rsplit_once('\n').map_or("", |(lines, _)| lines);
        format!("{whole_lines}\n[There is more. Narrow the search to see it.]")
    }
}

/// One walk under a permit.
struct Search {
    permit: Permit<Read>,
    workspace: PathBuf,
    cancel: CancellationToken,
}

impl Search {
    fn root(&self) -> &Path {
        &self.permit.target.path
    }

    /// Each thread makes one `describe`, which gives the lines to show for an entry.
    fn walk<Describe>(
        &self,
        depth: Option<usize>,
        make: impl Fn() -> Describe,
    ) -> io::Result<Results>
    where
        Describe: FnMut(&DirEntry) -> Option<String> + Send,
    {
        let results = Shared::<Results>::default();
        walker(self.root(), &self.workspace).max_depth(depth).build_parallel().run(|| {
            let (mut describe, results) = (make(), &results);
            Box::new(move |entry| {
                // What cannot be listed has nothing to show.
                let Ok(entry) = entry else { return WalkState::Continue };
                if self.cancel.is_cancelled() {
                    return WalkState::Quit;
                }
                if results.lock().are_full_before(entry.path()) {
                    return WalkState::Skip;
                }
                if let Some(lines) = describe(&entry) {
                    results.lock().add(entry.path(), lines);
                }
                WalkState::Continue
            })
        });
        match self.cancel.is_cancelled() {
            true => Err(io::ErrorKind::Interrupted.into()),
            false => Ok(std::mem::take(&mut *results.lock())),
        }
    }

    /// Models write a pattern from the folder that is searched, from the workspace, or absolute.
    fn matches(&self, Glob { matcher, is_absolute, negated }: &Glob, path: &Path) -> bool {
        let matches = matcher.is_match(relative(path, self.root()))
            || (self.root().as_os_str() != self.workspace.as_os_str()
                && matcher.is_match(relative(path, &self.workspace)))
            || (*is_absolute && matcher.is_match(path));
        matches != *negated
    }

    fn grep(
        &self,
        pattern: &Pattern,
        glob: Option<&Glob>,
        secrets: &Secrets,
    ) -> io::Result<Results> {
        let parent = self.root().parent().filter(|_| !self.root().is_dir());
        let base = parent.unwrap_or(self.root());
        let tree = &Tree::reach(base)?;
        let finder = &std::sync::LazyLock::new(|| regex::Regex::new(&pattern.source).ok());
        self.walk(None, || {
            let (mut searcher, matcher) = (searcher(), pattern.matcher.clone());
            move |entry: &DirEntry| {
                let path = entry.path();
                let wanted = entry.depth() == 0 || glob.is_none_or(|glob| self.matches(glob, path));
                if !wanted || !entry.file_type()?.is_file() {
                    return None;
                }
                let mut lines = String::new();
                let sink = sinks::Lossy(|number, line| {
                    let line = secrets.mask(line.trim_end_matches(['\r', '\n']));
                    let name = relative(path, &self.workspace).display();
                    let at = || finder.as_ref()?.find(&line).map(|found| found.start());
                    lines.push_str(&format!("{name}:{number}:{}\n", around(&line, at)));
                    Ok(lines.len() <= SHOWN_BYTES)
                });
                let file = tree.open(relative(path, base)).ok()?;
                let reader = Cancellable { file, cancel: &self.cancel };
                if let Err(error) = searcher.search_reader(&matcher, reader, sink) {
                    let name = relative(path, &self.workspace).display();
                    lines.push_str(&format!("[{name} was not searched to its end: {error}]\n"));
                }
                (!lines.is_empty() && (self.permit.shows)(path)).then_some(lines)
            }
        })
    }
}

fn searcher() -> Searcher {
    let mut builder = SearcherBuilder::new();
    // The limit is on one line, which has to be in memory whole.
    builder
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(LARGEST_FILE as usize))
        .build()
}

/// Lets a cancel end the search of one huge file.
struct Cancellable<'a> {
    file: std::fs::File,
    cancel: &'a CancellationToken,
}

impl io::Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() { Ok(0) } else { self.file.read(buffer) }
    }
}

/// Of a long line, the part around the match.
fn around(line: &str, at: impl Fn() -> Option<usize>) -> String {
    if line.len() <= QUOTED_LINE_BYTES {
        return line.into();
    }
    let (before, after) = line.split_at(at().unwrap_or(0));
    let start = tail(before, QUOTED_LINE_BYTES / 4);
    let end = head(after, QUOTED_LINE_BYTES - start.len());
    let dots = |part: &str, whole: &str| if part.len() < whole.len() { "…" } else { "" };
    format!("{}{start}{end}{}", dots(start, before), dots(end, after))
}

impl Files {
    /// Matching lines as `path:line:text`. Only what is saved is searched.
    pub async fn grep(
        &self,
        permit: Permit<Read>,
        pattern: Pattern,
        glob: Option<Glob>,
        cancel: &CancellationToken,
    ) -> Result<String, FileError> {
        self.check_searchable(&permit.target.path).await?;
        let (search, secrets) = (self.search(permit, cancel), self.secrets.clone());
        let results = blocking(move || search.grep(&pattern, glob.as_ref(), &secrets)).await?;
        Ok(results.into_text("No matches. Ignored, binary and secret files are not searched."))
    }

    pub async fn glob(
        &self,
        permit: Permit<Read>,
        glob: Glob,
        cancel: &CancellationToken,
    ) -> Result<String, FileError> {
        self.check_searchable(&permit.target.path).await?;
        let search = self.search(permit, cancel);
        let results = blocking(move || {
            search.walk(None, || {
                |entry: &DirEntry| {
                    let shown = !entry.file_type()?.is_dir() && search.matches(&glob, entry.path());
                    shown.then(|| {
                        format!("{}\n", relative(entry.path(), &search.workspace).display())
                    })
                }
            })
        });
        Ok(results.await?.into_text("No files under path match. Ignored files are not listed."))
    }

    /// The names in a folder. Those of folders end in `/`.
    pub async fn list(
        &self,
        permit: Permit<Read>,
        cancel: &CancellationToken,
    ) -> Result<String, FileError> {
        self.check_searchable(&permit.target.path).await?;
        let search = self.search(permit, cancel);
        let describe = |entry: &DirEntry| match (entry.file_type()?.is_dir(), entry.depth()) {
            (true, 0) => None,
            (true, _) => Some(format!("{}/\n", entry.file_name().display())),
            (false, _) => Some(format!("{}\n", entry.file_name().display())),
        };
        let results = blocking(move || search.walk(Some(1), || describe)).await?;
        Ok(results.into_text("The folder is empty."))
    }

    fn search(&self, permit: Permit<Read>, cancel: &CancellationToken) -> Search {
        Search { permit, workspace: self.workspace.clone(), cancel: cancel.clone() }
    }

    /// An error unless it is a file, or a folder that can be listed.
    async fn check_searchable(&self, path: &Path) -> Result<(), FileError> {
        match look(path).await? {
            Entry::Folder { .. } => Ok(path.read_dir().map(drop)?),
            Entry::File { .. } | Entry::Large { .. } => Ok(()),
            Entry::Link(_) | Entry::Special => Err(FileError::Special),
            Entry::Absent => Err(self.absent(path).await),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::property::config())]

        #[test]
        fn the_order_of_finding_does_not_change_the_answer(
            found in prop::collection::btree_map("[a-c]{1,2}(/[a-c])?", 1_usize..400, 0..30)
                .prop_flat_map(|found| Just(Vec::from_iter(found)).prop_shuffle()),
        ) {
            let (mut pruned, mut all) = (Results::default(), Results::default());
            for (path, count) in found {
                let lines = format!("{path}:1:some text\n").repeat(count);
                if !pruned.are_full_before(path.as_ref()) {
                    pruned.add(path.as_ref(), lines.clone());
                }
                all.by_path.insert(path.into(), lines);
            }
            prop_assert_eq!(pruned.into_text(""), all.into_text(""));
        }
    }
}
