//! What turns a prompt into events: the native loop or an external harness, and the history that they read.

mod budget;
pub mod external;
mod history;
mod hooks;
pub mod native;

use std::sync::Arc;

use async_trait::async_trait;
pub use budget::Meter;
pub use history::History;
pub use hooks::Hooks;
use tokio_util::sync::CancellationToken;

use crate::event::{Event, Message, Part, Shared, Sink, Usage};
use crate::host::Host;
use crate::model::{Client, ModelError};
use crate::tools::DynTool;

/// What a harness is given for one run. The prompt is already in the history.
pub struct Turn<'a> {
    pub events: &'a Sink,
    /// Up to date as soon as an event is emitted.
    pub history: &'a Shared<History>,
    pub host: &'a Host,
    pub hooks: &'a Hooks,
    pub meter: &'a Meter,
    pub live: &'a dyn Live,
    pub cancel: &'a CancellationToken,
}

impl Turn<'_> {
    /// Adds notes that the model reads and the user is not shown.
    fn tell(&self, notes: Vec<String>) {
        let content: Vec<_> = notes.into_iter().map(Part::context).collect();
        if !content.is_empty() {
            self.events.emit(Event::MessageCreated(Message::User { content }));
        }
    }

    /// What a model request took. `aside` says who asked, if it was not for the conversation.
    fn count(&self, model: &str, usage: Option<Usage>, cost_usd: Option<f64>, aside: Option<&str>) {
        self.meter.count(usage, cost_usd);
        let (model, aside) = (model.into(), aside.map(Into::into));
        self.events.emit(Event::ModelCompleted { model, usage, cost_usd, aside });
    }

    fn report_fill(&self, used: u64, window: u64) {
        let cost_usd = self.history.lock().spent.cost_usd();
        self.events.emit(Event::ContextMeasured { used, window, cost_usd });
    }
}

/// What can change between two steps of a run.
#[async_trait]
pub trait Live: Send + Sync {
    async fn client(&self) -> Result<Arc<Client>, RunError>;

    async fn tools(&self) -> Vec<Arc<dyn DynTool>>;

    /// The key of the spec that keeps a built-in tool from being offered, as a sentence.
    fn why_withheld(&self, tool: &str) -> Option<String>;

    /// Adds to the history what the user has sent meanwhile. Says whether there was anything.
    async fn take_steering(&self) -> bool;

    /// Completes when there is something for `take_steering`.
    async fn steering_arrives(&self);

    /// What the model should know by now, such as a job that ended. Each is given once.
    fn reminders(&self) -> Vec<String>;
}

/// Ends a run. A failed tool call is no such error: that is a result for the model.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RunError {
    /// No model is chosen, so an editor should offer its set-up.
    #[error("{0}")]
    NeedsSetup(String),
    #[error("{0}")]
    Failed(String),
}

impl RunError {
    pub fn of(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn map(self, change: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::NeedsSetup(text) => Self::NeedsSetup(change(text)),
            Self::Failed(text) => Self::Failed(change(text)),
        }
    }
}

impl From<ModelError> for RunError {
    fn from(error: ModelError) -> Self {
        Self::of(error)
    }
}
