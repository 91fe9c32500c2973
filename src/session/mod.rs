//! One conversation: prompts in, events stamped, stored and shown.

pub mod agents;
mod artifacts;
mod attended;
pub mod author;
mod commands;
mod exposure;
mod front_matter;
pub mod instructions;
pub mod library;
mod mcp;
pub mod mcp_health;
pub mod memory;
mod menu;
mod model;
mod offers;
mod prepare;
mod prompt;
pub mod prune;
mod queue;
mod recorder;
mod run;
pub mod secret;
mod seen;
mod settings;
mod setup;
mod stored;
pub mod trust;
mod turn;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use crate::harness::{RunError, external};
pub use crate::store::Stored;
pub use attended::{Beginning, Confined};
use chrono::{DateTime, Utc};
use library::Library;
pub use prompt::{Link, Prompt};
use queue::Queue;
use recorder::Recorder;
pub use seen::Seen;
pub use setup::{Overrides, Setup};
pub use stored::{Replay, delete};
use trust::Review;

use crate::event::{CommandInfo, Pick, Picker, SessionId, Setting, Shared, Sink, Spent, Stop};
use crate::host::{Frontend, Host};
use crate::model::{Choice, Client};
use crate::spec::{self, McpServer, SpecError};
use crate::store::{Settings, StoreError};
use crate::tools::mcp::Servers;

/// What a frontend brings to a session.
pub struct Opening {
    pub id: SessionId,
    /// Absolute.
    pub cwd: PathBuf,
    pub frontend: Arc<dyn Frontend>,
    pub mcp_servers: Vec<(String, McpServer)>,
}

impl Opening {
    /// With a new id, and no MCP server of the frontend's own.
    pub fn fresh(cwd: PathBuf, frontend: Arc<dyn Frontend>) -> Self {
        Self { id: SessionId::fresh(), cwd, frontend, mcp_servers: Vec::new() }
    }
}

/// How a run ended, when nothing failed.
#[derive(Debug, Clone)]
pub struct Ended {
    pub stop: Stop,
    pub spent: Spent,
}

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    /// No such session.
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    BadValue(String),
    #[error("{0}")]
    Failed(String),
}

impl From<StoreError> for SessionError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unknown(_) => Self::Unknown(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<std::io::Error> for SessionError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<SpecError> for SessionError {
    fn from(error: SpecError) -> Self {
        Self::Failed(error.to_string())
    }
}

pub struct Session {
    id: SessionId,
    /// As the frontend names it.
    cwd: PathBuf,
    /// `cwd` with its links resolved.
    project: PathBuf,
    opened_at: DateTime<Utc>,
    setup: Arc<Setup>,
    frontend: Arc<dyn Frontend>,
    recorder: Arc<Recorder>,
    /// The recorder, as producers of events take it.
    events: Sink,
    mcp: Servers,
    /// To the external harness, if one is in use.
    link: tokio::sync::Mutex<external::Link>,
    state: Shared<State>,
    queue: Shared<Queue>,
    /// Told of each prompt that is queued.
    arrivals: tokio::sync::Notify,
    /// Held for the length of a run, and handed on in the order asked for.
    turn: tokio::sync::Mutex<()>,
}

struct State {
    /// The harness of the latest run, or of the next one if none has run.
    review: Review,
    /// The `harness` setting that `review` came from.
    reviewed_choice: Option<String>,
    /// The items that the person refused to trust, so as not to ask again.
    declined: Option<Vec<String>>,
    library: Library,
    /// What the person has chosen in this session.
    settings: Settings,
    /// What a flag has set, and the person has not chosen anew since.
    flagged: Vec<Setting>,
    title: Option<String>,
    /// `Ok(None)`: nothing names a model, and no local server has one.
    model: Result<Option<Choice>, String>,
    /// A run has settled on it. Resolving again could move the conversation to a model that was
    /// picked in another session.
    keeps_model: bool,
    client: Option<Arc<Client>>,
    /// Made at the first run.
    host: Option<Arc<Host>>,
    usable_models: Vec<Pick>,
    harnesses: Vec<Pick>,
    offers: offers::Offers,
    told: Told,
}

/// What has been said already, so that it is said again only when it changes.
#[derive(Default)]
struct Told {
    pickers: Vec<Picker>,
    commands: Option<Vec<CommandInfo>>,
    warnings: BTreeSet<String>,
    /// For the next run: a client cannot show them while the session opens.
    pending_warnings: Vec<String>,
    hooks_of_start: bool,
}

impl Session {
    /// Writes nothing, starts nothing and shows nothing.
    pub async fn new(setup: &Arc<Setup>, opening: Opening) -> Result<Arc<Self>, SessionError> {
        let session = Self::blank(setup, opening)?;
        session.settle().await;
        Ok(session)
    }

    fn blank(setup: &Arc<Setup>, opening: Opening) -> Result<Arc<Self>, SessionError> {
        let Opening { id, cwd, frontend, mcp_servers } = opening;
        let project = cwd.canonicalize().ok().filter(|real| real.is_dir());
        let project = project
            .ok_or_else(|| SessionError::BadValue(format!("{} is no folder.", cwd.display())))?;
        let review = setup.review(&spec::resolve(&setup.search, &project)?, &project);
        let secrets = Arc::new(setup.secrets());
        let recorder = Arc::new(Recorder::new(id.clone(), frontend.clone(), secrets));
        recorder.name_harness(&review.spec().name);
        let state = State {
            library: Library::load(&review, &setup.env),
            review,
            reviewed_choice: None,
            declined: None,
            settings: Settings::new(),
            flagged: setup.overrides.flagged.clone(),
            title: None,
            model: Ok(None),
            keeps_model: false,
            client: None,
            host: None,
            usable_models: Vec::new(),
            harnesses: Vec::new(),
            offers: Default::default(),
            told: Told::default(),
        };
        Ok(Arc::new(Self {
            id,
            cwd,
            project,
            opened_at: Utc::now(),
            setup: setup.clone(),
            frontend,
            events: recorder.clone(),
            mcp: Servers::new(mcp_servers, setup.env.clone(), recorder.secrets.clone()),
            recorder,
            state: Shared::new(state),
            queue: Shared::default(),
            arrivals: Default::default(),
            link: Default::default(),
            turn: tokio::sync::Mutex::default(),
        }))
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Call wherever the key store may have been changed or read, so that its keys are masked.
    fn learn_keys(&self) {
        self.recorder.secrets.learn(&self.setup.secrets());
    }

    /// Cancels the run, ends the session's commands and servers, and lets go of its log.
    pub async fn close(&self) {
        let _turn = self.halt().await;
        self.link.lock().await.close().await;
        self.mcp.close().await;
        let host = self.state.lock().host.take();
        if let Some(host) = host {
            host.close().await;
        }
        self.recorder.detach();
    }
}
