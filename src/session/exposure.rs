//! Files that a repository would put before the model, and that are not its own to show.

use std::fs;
use std::path::{Path, PathBuf};

use crate::policy::{SESSIONS, is_secret_file};
use crate::spec::Chooser;

/// A file or a folder that exists.
#[derive(Clone, Debug)]
pub(super) struct Exposed {
    pub path: PathBuf,
    /// With links resolved. What is judged is what is read.
    pub real: PathBuf,
    /// The item of the trust question, if it needs a yes.
    pub item: Option<String>,
}

impl Exposed {
    /// `within` has its links resolved.
    pub fn judge(path: &Path, within: &Path) -> Option<Self> {
        let mut exposed = Self::granted(path)?;
        let why = match exposed.real.strip_prefix(within) {
            Err(_) => "is outside the workspace",
            Ok(inside) if is_secret_file(&exposed.real) || is_private(inside) => "may hold secrets",
            Ok(_) => return Some(exposed),
        };
        let link = match exposed.real == path {
            true => String::new(),
            false => format!(" (named as {:?})", path.strip_prefix(within).unwrap_or(path)),
        };
        exposed.item = Some(format!("Show the model {:?}, which {why}{link}", exposed.real));
        Some(exposed)
    }

    /// One that a spec names. The user's own spec may name any file, but a link in the workspace
    /// is still the repository's doing.
    pub fn named(path: &Path, workspace: &Path, chooser: Chooser) -> Option<Self> {
        match chooser == Chooser::User && !has_link(path, workspace) {
            true => Self::granted(path),
            false => Self::judge(path, workspace),
        }
    }

    /// One that the user put there.
    pub fn granted(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned(), real: fs::canonicalize(path).ok()?, item: None })
    }

    pub fn left_out(&self) -> String {
        format!(
            "{} is left out: it leads to {}, which needs trust.",
            self.path.display(),
            self.real.display()
        )
    }
}

/// Whether the way to `path` goes through a link in the workspace.
pub(super) fn has_link(path: &Path, workspace: &Path) -> bool {
    path.ancestors().take_while(|part| part.starts_with(workspace)).any(Path::is_symlink)
}

/// What a clone does not bring: git's own files hold tokens, and sessions hold whatever was read.
fn is_private(inside: &Path) -> bool {
    inside.iter().any(|name| name.eq_ignore_ascii_case(".git")) || inside.starts_with(SESSIONS)
}
