//! What all the sessions of a process share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::SessionError;
use super::stored::delete;
use super::trust::{Review, review_copy};
use crate::config::{self, Env, Secrets};
use crate::event::{SessionId, Setting};
use crate::host::blocking;
use crate::model::{Models, Pins};
use crate::spec::{Loaded, Profile, SandboxMode, Search};
use crate::store::{Store, Stored};

/// What the command line says in the spec's place.
#[derive(Default)]
pub struct Overrides {
    pub profile: Option<Profile>,
    pub sandbox: Option<SandboxMode>,
    /// What a flag sets for this one run, whatever the session had chosen before it.
    pub flagged: Vec<Setting>,
    /// Set for a trial of an eval, whose workspace is thrown away. Its log goes here, and it
    /// leaves nothing else: no undo history, service, worktree or entry in the index.
    pub trial_logs: Option<PathBuf>,
    /// The workspace of which a trial works in a copy.
    pub original: Option<PathBuf>,
}

pub struct Setup {
    pub env: Arc<Env>,
    pub store: Store,
    pub(super) search: Search,
    pub(super) pins: Pins,
    pub(super) overrides: Overrides,
    pub(super) models: Models,
}

impl Setup {
    /// Touches neither the disk nor the network.
    pub fn new(search: Search, pins: Pins, overrides: Overrides, env: Arc<Env>) -> Self {
        let (store, models) = (Store::new(&env), Models::new(env.clone()));
        Self { env, store, search, pins, overrides, models }
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    /// Of one workspace or of all, newest first.
    pub async fn list(&self, cwd: Option<PathBuf>) -> Result<Vec<Stored>, SessionError> {
        let store = self.store.clone();
        blocking(move || Ok(store.list(cwd.as_deref()))).await
    }

    /// An unknown session is as good as deleted. `workspaces` are searched before the index, which
    /// does not know of one that was moved or copied.
    pub fn delete(&self, id: &SessionId, workspaces: &[PathBuf]) -> Result<(), SessionError> {
        let find = |cwd| self.store.find(id.as_str(), cwd).ok();
        let own = workspaces.iter().find_map(|cwd| find(Some(cwd)).filter(|it| it.cwd == *cwd));
        own.or_else(|| find(None)).map_or(Ok(()), |stored| delete(&self.env, &stored))
    }

    pub(super) fn review(&self, loaded: &Loaded, project: &Path) -> Review {
        review_copy(
            loaded,
            project,
            self.overrides.original.as_deref().unwrap_or(project),
            &self.env,
        )
    }

    /// Read anew each time, since the user may have logged in meanwhile.
    pub(super) fn secrets(&self) -> Secrets {
        config::secrets(&self.env)
    }
}
