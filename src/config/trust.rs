//! What the user has agreed to in each workspace: repository settings, and "Always allow" answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Env, private};

const FILE: &str = "trusted-workspaces.json";
const FORMAT: u32 = 1;
/// Enough for a workspace's harnesses and branches; the oldest answer goes first.
const MAX_ANSWERS: usize = 32;

#[derive(Clone)]
pub struct TrustStore {
    path: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("there is no home folder in which to keep the answer")]
    NoHome,
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkspaceTrust {
    pub trusted: Vec<Trusted>,
    pub always: Vec<String>,
}

impl WorkspaceTrust {
    /// Every item that some answer covers.
    pub fn items(&self) -> BTreeSet<&str> {
        self.trusted.iter().flat_map(|answer| &answer.items).map(String::as_str).collect()
    }
}

/// One yes to one list of items.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trusted {
    pub hash: String,
    pub items: Vec<String>,
}

type Workspaces = BTreeMap<String, WorkspaceTrust>;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(default)]
    workspaces: T,
}

impl TrustStore {
    pub fn new(env: &Env) -> Self {
        Self { path: env.user_dir().map(|folder| folder.join(FILE)) }
    }

    /// The "Always allow" answers for a workspace.
    pub fn grants(&self, workspace: &Path) -> Result<Vec<String>, TrustError> {
        Ok(self.workspace(workspace)?.always)
    }

    pub fn remember(&self, workspace: &Path, grant: &str) -> Result<(), TrustError> {
        self.update(workspace, |entry| {
            if !entry.always.iter().any(|known| known == grant) {
                entry.always.push(grant.to_owned());
            }
        })
    }

    /// Whether the user said yes to exactly these items.
    pub fn trusts(&self, workspace: &Path, items: &[String]) -> Result<bool, TrustError> {
        let hash = hash(items);
        Ok(self.workspace(workspace)?.trusted.iter().any(|answer| answer.hash == hash))
    }

    pub fn trust(&self, workspace: &Path, items: &[String]) -> Result<(), TrustError> {
        let answer = Trusted { hash: hash(items), items: items.to_vec() };
        self.update(workspace, |entry| {
            entry.trusted.retain(|earlier| earlier.hash != answer.hash);
            entry.trusted.push(answer);
            entry.trusted.drain(..entry.trusted.len().saturating_sub(MAX_ANSWERS));
        })
    }

    pub fn workspace(&self, workspace: &Path) -> Result<WorkspaceTrust, TrustError> {
        Ok(self.all()?.remove(&key(workspace)).unwrap_or_default())
    }

    /// By the workspace's path.
    pub fn all(&self) -> Result<Workspaces, TrustError> {
        let Some(path) = &self.path else { return Ok(Workspaces::new()) };
        read(path).map_err(|cause| TrustError::File { path: path.clone(), cause })
    }

    /// Changes one workspace's entry, under a lock, since every open editor shares the file.
    pub fn update<T>(
        &self,
        workspace: &Path,
        change: impl FnOnce(&mut WorkspaceTrust) -> T,
    ) -> Result<T, TrustError> {
        let path = self.path.as_ref().ok_or(TrustError::NoHome)?;
        let locked = || {
            let _lock = private::lock_beside(path)?;
            let mut workspaces = read(path)?;
            let result = change(workspaces.entry(key(workspace)).or_default());
            workspaces.retain(|_, entry| *entry != WorkspaceTrust::default());
            private::replace(
                path,
                &serde_json::to_vec_pretty(&Stored { format: FORMAT, workspaces })?,
            )?;
            Ok(result)
        };
        locked().map_err(|cause| TrustError::File { path: path.clone(), cause })
    }
}

fn read(path: &Path) -> io::Result<Workspaces> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Workspaces::new()),
        bytes => bytes?,
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let Stored::<serde::de::IgnoredAny> { format, .. } = serde_json::from_str(&text)?;
    if format > FORMAT {
        return Err(io::Error::other(format!("format {format} needs a newer SuperQode")));
    }
    Ok(serde_json::from_str::<Stored<Workspaces>>(&text)?.workspaces)
}

/// A folder that is gone can still be revoked: what is left of its path is resolved.
fn key(workspace: &Path) -> String {
    let resolved = workspace.ancestors().find_map(|part| {
        Some(fs::canonicalize(part).ok()?.join(workspace.strip_prefix(part).ok()?))
    });
    let path: PathBuf = resolved.as_deref().unwrap_or(workspace).components().collect();
    path.to_str().map_or_else(|| format!("{path:?}"), Into::into)
}

fn hash(items: &[String]) -> String {
    let mut sorted: Vec<_> = items.iter().collect();
    sorted.sort();
    let digest = sorted
        .iter()
        .fold(Sha256::new(), |digest, item| digest.chain_update(item).chain_update([0]));
    format!("{:x}", digest.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_with(text: &str) -> (tempfile::TempDir, TrustStore) {
        let home = tempfile::tempdir().unwrap();
        let store = TrustStore::new(&Env::of(&[("HOME", home.path().to_str().unwrap())]));
        private::replace(store.path.as_ref().unwrap(), text.as_bytes()).unwrap();
        (home, store)
    }

    #[test]
    fn a_file_of_format_1_loads() {
        let (_home, store) = store_with(
            r#"{"format": 1, "workspaces": {"/no/such/project": {"always": ["edits"], "trusted": [
                {"hash": "8fb20ef63ced4145fc2e983ffe597d1dcff39154c3bf21f0fa9dde6a0c50fdc9",
                 "items": ["a", "b"]}]}}}"#,
        );
        let workspace = Path::new("/no/such/project");
        assert_eq!(store.grants(workspace).unwrap(), ["edits"]);
        assert!(store.trusts(workspace, &["b".into(), "a".into()]).unwrap());
        assert!(!store.trusts(workspace, &["ab".into()]).unwrap());
        assert!(!store.trusts(Path::new("/no/such"), &["a".into(), "b".into()]).unwrap());
    }

    #[test]
    fn a_newer_or_damaged_file_is_refused_and_left_alone() {
        for (text, cause) in [(r#"{"format": 2, "workspaces": []}"#, "newer"), ("{", "EOF")] {
            let (home, store) = store_with(text);
            assert!(store.grants(home.path()).unwrap_err().to_string().contains(cause));
            assert!(store.remember(home.path(), "edits").is_err());
            assert_eq!(fs::read_to_string(store.path.unwrap()).unwrap(), text);
        }
    }

    #[test]
    fn answers_given_at_the_same_time_are_all_kept() {
        let (home, store) = store_with(r#"{"format": 1}"#);
        let (store, workspace) = (&store, home.path());
        std::thread::scope(|scope| {
            for n in 0..16 {
                scope.spawn(move || store.remember(workspace, &(n / 2).to_string()).unwrap());
            }
        });
        assert_eq!(store.grants(workspace).unwrap().len(), 8);
    }
}
