//! Sessions on disk: one append-only log each, and an index that finds them from any folder.

mod index;
mod log;
mod prompts;
mod runs;
mod sessions;

use std::io;
use std::path::{Path, PathBuf};

pub use index::Settings;
pub use log::{ARTIFACTS, Contents, Header, Log, OUTPUT, read};
pub use prompts::Prompts;
pub use runs::{RunSummary, events_of_run, runs};
pub use sessions::{Claim, DEFAULT_FOLDER, Store, Stored};

/// The version of the log and of the index entries.
const FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("No session has the id `{0}`.")]
    Unknown(String),
    #[error("Several sessions start with `{0}`. Give more of the id.")]
    Ambiguous(String),
    #[error("This session is open in another SuperQode process. Close it there, or fork it.")]
    InUse,
    #[error("This session is stored in {}, which is read-only. To go on, fork it.", .0.display())]
    ReadOnly(PathBuf),
    #[error("{path} has format {0}, and this SuperQode reads up to {FORMAT}. Upgrade it.", path = .1.display())]
    Newer(u32, PathBuf),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

fn at(path: &Path) -> impl Fn(io::Error) -> StoreError + '_ {
    move |source| StoreError::Io { path: path.to_owned(), source }
}

/// Not by `From`, which panics on a time that some file systems can hold.
fn modified(path: &Path) -> Option<chrono::DateTime<chrono::Utc>> {
    let since = path.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH);
    let since = since.unwrap_or_default();
    chrono::DateTime::from_timestamp(since.as_secs().try_into().ok()?, since.subsec_nanos())
}
