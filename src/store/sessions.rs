//! Creating, finding, listing and deleting sessions.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::index::{Entry, Index};
use super::log::{self, Header, Log};
use super::{Settings, StoreError, at, modified};
use crate::config::Env;
use crate::event::SessionId;

/// Where a workspace keeps its sessions, unless its spec names another folder.
pub const DEFAULT_FOLDER: &str = ".superqode/sessions";

#[derive(Debug, Clone)]
pub struct Stored {
    pub id: SessionId,
    pub folder: PathBuf,
    pub cwd: PathBuf,
    pub title: String,
    pub updated_at: DateTime<Utc>,
}

/// A session that no other process can open.
pub struct Claim {
    log: Log,
    /// As it is now, which may be later than when it was listed.
    pub updated_at: DateTime<Utc>,
}

#[derive(Clone)]
pub struct Store {
    /// The user's state folder, if they have a home.
    state: Option<PathBuf>,
    temp: PathBuf,
}

impl Store {
    pub fn new(env: &Env) -> Self {
        Self { state: env.state_dir(), temp: env.temp_dir().to_owned() }
    }

    fn index(&self) -> Option<Index> {
        Some(Index(self.state.as_ref()?.join("index")))
    }

    /// Starts a log in `wanted`. Without one, or where it is read-only, the log goes to the user's
    /// state folder, and as a last resort to a temporary one.
    pub fn create(
        &self,
        id: &SessionId,
        wanted: Option<&Path>,
        header: &Header,
    ) -> Result<Log, StoreError> {
        let start_in = |root: &Path| Log::create(&root.join(id.as_str()), header);
        let refuge = self.state.as_ref().map(|state| state.join("sessions"));
        for root in wanted.into_iter().chain(refuge.as_deref()) {
            match start_in(root) {
                Ok(log) => return Ok(log),
                Err(error) => tracing::info!("cannot keep the session there: {error}"),
            }
        }
        let temp = tempfile::Builder::new().prefix("superqode-").tempdir_in(&self.temp);
        start_in(&temp.map_err(at(&self.temp))?.keep())
    }

    /// Makes the session findable from any folder, and vouches for its settings.
    pub fn register(
        &self,
        id: &SessionId,
        folder: &Path,
        header: &Header,
        settings: &Settings,
    ) -> Result<(), StoreError> {
        let (cwd, title) = (header.cwd.clone(), header.title.clone());
        let entry = Entry::new(folder.to_owned(), cwd, title, settings.clone());
        self.index().map_or(Ok(()), |index| index.put(id, &entry))
    }

    /// The settings that this user is known to have chosen in a session.
    pub fn vouched(&self, id: &SessionId) -> Settings {
        self.index().and_then(|index| index.get(id)).map(|entry| entry.settings).unwrap_or_default()
    }

    /// The index has the title that the person gave last, and a log only the first.
    pub fn title(&self, id: &SessionId) -> Option<String> {
        Some(self.index()?.get(id)?.title)
    }

    /// A workspace's own copy comes first: the workspace may have been moved or copied.
    pub fn find(&self, id: &str, cwd: Option<&Path>) -> Result<Stored, StoreError> {
        let found = well_formed(id).and_then(|id| {
            let own = cwd.and_then(|cwd| unindexed(&id, &cwd.join(DEFAULT_FOLDER), cwd));
            own.or_else(|| indexed(id.clone(), self.index()?.get(&id)?))
        });
        found.ok_or_else(|| StoreError::Unknown(id.into()))
    }

    pub fn find_by_prefix(&self, prefix: &str, cwd: &Path) -> Result<Stored, StoreError> {
        if let Ok(stored) = self.find(prefix, Some(cwd)) {
            return Ok(stored);
        }
        let all = self.list(None).into_iter().chain(self.list(Some(cwd)));
        let mut matching: BTreeMap<_, _> = all
            .filter(|stored| !prefix.is_empty() && stored.id.as_str().starts_with(prefix))
            .map(|stored| (stored.id.clone(), stored))
            .collect();
        match (matching.pop_first(), matching.is_empty()) {
            (Some((_, stored)), true) => Ok(stored),
            (Some(_), false) => Err(StoreError::Ambiguous(prefix.into())),
            (None, _) => Err(StoreError::Unknown(prefix.into())),
        }
    }

    /// The sessions of one workspace or of all, newest first.
    pub fn list(&self, cwd: Option<&Path>) -> Vec<Stored> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let wanted = cwd.map(real);
        let mut same_place = BTreeMap::new();
        let mut found = BTreeMap::new();
        for (id, entry) in self.index().iter().flat_map(Index::entries) {
            let here = same_place
                .entry(entry.cwd.clone())
                .or_insert_with(|| wanted.as_ref().is_none_or(|cwd| *cwd == real(&entry.cwd)));
            if *here && let Some(stored) = indexed(id.clone(), entry) {
                found.insert(id, stored);
            }
        }
        if let Some(cwd) = cwd {
            let known = |id: &SessionId| found.contains_key(id);
            let unknown = in_folder(&cwd.join(DEFAULT_FOLDER), cwd, known);
            found.extend(unknown.into_iter().map(|stored| (stored.id.clone(), stored)));
        }
        let mut all: Vec<_> = found.into_values().collect();
        all.sort_by(|a, b| (b.updated_at, &b.id).cmp(&(a.updated_at, &a.id)));
        all
    }

    /// The sessions in one folder, whatever the index says.
    pub fn list_folder(root: &Path) -> Vec<Stored> {
        in_folder(root, root, |_| false)
    }

    /// Fails if the session is open. No process can open it while the result is held.
    pub fn claim(stored: &Stored) -> Result<Claim, StoreError> {
        let log = Log::claim(&stored.folder)?;
        Ok(Claim { updated_at: updated_at(&stored.folder).unwrap_or(stored.updated_at), log })
    }

    pub fn delete(&self, id: &SessionId, claim: Claim) -> Result<(), StoreError> {
        let folder = claim.log.folder();
        fs::remove_dir_all(folder).map_err(at(folder))?;
        self.unregister(id)
    }

    /// The entry stays while its log does: it may belong to the original of a copied workspace.
    pub fn unregister(&self, id: &SessionId) -> Result<(), StoreError> {
        let is_stale =
            |index: &Index| index.get(id).is_none_or(|it| !log::path_in(&it.folder).exists());
        self.index().filter(is_stale).map_or(Ok(()), |index| index.remove(id))
    }

    pub fn is_registered(&self, id: &str) -> bool {
        self.index().is_some_and(|index| index.written_at(&id.into()).is_some())
    }

    /// Whether the index knows the session in another folder, as after a workspace was copied.
    pub fn has_original(&self, stored: &Stored) -> bool {
        let real = |folder: &Path| folder.canonicalize().ok();
        self.find(stored.id.as_str(), None).is_ok_and(|it| real(&it.folder) != real(&stored.folder))
    }

    /// The sessions of the index whose log is gone, as with its workspace. `updated_at` is when
    /// each was last opened.
    pub fn vanished(&self) -> Vec<Stored> {
        let Some(index) = self.index() else { return Vec::new() };
        let is_gone = |entry: &Entry| matches!(log::path_in(&entry.folder).try_exists(), Ok(false));
        let stored = |(id, Entry { folder, cwd, title, .. })| {
            Some(Stored { updated_at: index.written_at(&id)?, id, folder, cwd, title })
        };
        index
            .entries()
            .filter(|(id, entry)| well_formed(id.as_str()).is_some() && is_gone(entry))
            .filter_map(stored)
            .collect()
    }
}

/// An id becomes part of a path, so only our own form is looked up.
fn well_formed(id: &str) -> Option<SessionId> {
    uuid::Uuid::try_parse(id).ok().map(|_| id.into())
}

fn in_folder(root: &Path, cwd: &Path, known: impl Fn(&SessionId) -> bool) -> Vec<Stored> {
    let files = fs::read_dir(root).into_iter().flatten().flatten();
    let ids = files.filter_map(|file| well_formed(file.file_name().to_str()?));
    ids.filter(|id| !known(id)).filter_map(|id| unindexed(&id, root, cwd)).collect()
}

fn indexed(id: SessionId, entry: Entry) -> Option<Stored> {
    let updated_at = updated_at(&entry.folder)?;
    Some(Stored { id, folder: entry.folder, cwd: entry.cwd, title: entry.title, updated_at })
}

fn unindexed(id: &SessionId, root: &Path, cwd: &Path) -> Option<Stored> {
    let folder = root.join(id.as_str());
    if folder.is_symlink() {
        return None;
    }
    let (title, updated_at) = (log::read_header(&folder)?.title, updated_at(&folder)?);
    Some(Stored { id: id.clone(), folder, cwd: cwd.to_owned(), title, updated_at })
}

fn updated_at(folder: &Path) -> Option<DateTime<Utc>> {
    modified(&log::path_in(folder))
}
