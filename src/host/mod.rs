//! Everything that an agent does to this machine, each effect behind the gate.

pub mod branch;
pub mod browser;
mod changes;
pub mod conceal;
mod declared;
mod disk;
pub mod files;
mod frontend;
pub mod gate;
pub mod helper;
pub mod keeper;
pub mod project;
pub mod sandbox;
pub mod shell;
mod undo;
pub mod web;
pub mod worktree;

use std::path::PathBuf;
use std::sync::Arc;

pub use changes::Changes;
pub use declared::Declared;
pub use disk::{blocking, repository_root};
pub use files::Files;
pub use frontend::Frontend;
pub use gate::Gate;
pub use shell::Shell;
pub use undo::{Running, Undo};

use self::files::{FileError, Replacement};
use self::gate::{Permit, Write};
use crate::config::{Env, Secrets};
use crate::event::{Diff, Sink};

/// One session's reach into the machine.
pub struct Host {
    /// Absolute, with links resolved.
    pub workspace: PathBuf,
    pub gate: Gate,
    pub files: Files,
    pub shell: Shell,
    pub undo: Undo,
    pub web: web::Web,
    pub changes: Changes,
    pub secrets: Arc<Secrets>,
}

impl Host {
    pub fn new(
        workspace: PathBuf,
        env: Arc<Env>,
        secrets: Arc<Secrets>,
        frontend: Arc<dyn Frontend>,
        sink: Sink,
    ) -> Self {
        let undo =
            Undo::new(workspace.clone(), &env, frontend.clone(), secrets.clone(), sink.clone());
        Self {
            web: web::Web::new(&env),
            gate: Gate::new(workspace.clone(), env.clone(), frontend.clone(), sink.clone()),
            files: Files::new(workspace.clone(), frontend, secrets.clone(), undo.clone()),
            shell: Shell::new(workspace.clone(), env, secrets.clone(), sink),
            undo,
            changes: Changes::new(workspace.clone()),
            workspace,
            secrets,
        }
    }

    /// For work that nobody watches, and that leaves no record.
    pub fn unattended(workspace: PathBuf, env: Arc<Env>, secrets: Arc<Secrets>) -> Self {
        let nobody = Arc::new(frontend::Absent);
        Self::new(workspace, env, secrets, nobody.clone(), nobody)
    }

    /// The same rights in a copy of the workspace, of which the editor knows nothing.
    fn elsewhere(&self, workspace: PathBuf, env: Arc<Env>, sink: Sink) -> Self {
        let host = Self::new(
            workspace.clone(),
            env,
            self.secrets.clone(),
            Arc::new(frontend::Absent),
            sink,
        );
        host.shell.configure(self.shell.settings());
        Self { gate: self.gate.elsewhere(workspace), ..host }
    }

    /// Ends the commands that are left, and waits for the undo history to be stored.
    pub async fn close(&self) {
        self.shell.close().await;
        self.undo.settled().await;
    }

    /// Call between the permit for a command and its start, and hold the result until it ends.
    pub async fn before_command(&self) -> Running {
        self.changes.before_command().await;
        self.undo.before_command().await
    }

    /// The shell is told, or it would put back an approved edit of a policy file.
    pub async fn write_file(
        &self,
        permit: Permit<Write>,
        replacement: Replacement,
    ) -> Result<Diff, FileError> {
        let path = permit.target.path.clone();
        let diff = self.files.write(permit, replacement).await?;
        self.changes.wrote(&path).await;
        self.shell.accept_change(&path).await;
        Ok(diff)
    }
}
