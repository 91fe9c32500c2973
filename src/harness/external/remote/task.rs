//! Following a remote task to its end. One that we give up on is cancelled, since it would
//! otherwise go on working and costing.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Channel, Fault};
use crate::event::{Artifact, Event, Label, Outcome, Stop, ToolKind, Usage};
use crate::harness::external::Relay;
use crate::spec::Spec;

/// How long to wait for a task's id after a cancel, and then for the cancel itself. Both fit in
/// the time that a session gives a connector.
const CANCEL_PATIENCE: Duration = Duration::from_millis(900);

pub enum Update {
    Text(String),
    Thinking(String),
    Warning(String),
    Artifact(Artifact),
    Call {
        id: String,
        name: String,
        arguments: Map<String, Value>,
    },
    Result {
        id: String,
        outcome: Outcome,
    },
    Usage {
        model: String,
        usage: Usage,
    },
    /// What the next turn needs in order to continue the conversation.
    Remember(String),
}

#[async_trait]
pub trait Task: Send {
    fn channel(&self) -> &Channel;

    /// Whether the peer has said which task this is.
    fn has_id(&self) -> bool;

    /// Takes in one more event. `Some` is the end.
    async fn advance(&mut self, updates: &mut Vec<Update>) -> Result<Option<Stop>, Fault>;

    /// Does nothing for a task that has ended.
    async fn cancel(&mut self) -> Result<(), Fault>;
}

#[async_trait]
pub trait Audience: Sync {
    async fn show(&self, update: Update) -> Result<(), Fault>;

    /// Completes at once from the first time on.
    async fn halted(&self);
}

/// How long a task may go without news.
#[derive(Clone, Copy)]
pub struct Limits {
    /// At its start, and while one of its calls runs.
    pub working: Duration,
    pub speaking: Duration,
}

impl Limits {
    pub fn of(spec: &Spec) -> Self {
        let config = &spec.model_policy.config;
        let working = Duration::from_secs(config.first_byte_timeout.into());
        Self { working, speaking: Duration::from_secs(config.idle_timeout.into()) }
    }
}

pub async fn follow(
    task: &mut dyn Task,
    audience: &dyn Audience,
    limits: Limits,
) -> Result<Stop, Fault> {
    let ended = watch(task, audience, limits).await;
    if !matches!(ended, Ok(Some(_))) {
        let cancelled = timeout(CANCEL_PATIENCE, task.cancel()).await;
        let why = match cancelled {
            Ok(Ok(())) if task.has_id() => None,
            Ok(Ok(())) => Some("It had not yet named the task.".to_owned()),
            Ok(Err(fault)) => Some(fault.to_string()),
            Err(_) => Some("The cancel got no answer.".to_owned()),
        };
        if let Some(why) = why.filter(|_| ended.is_ok()) {
            let warning = format!("The remote agent may still be working. {why}");
            audience.show(Update::Warning(warning)).await?;
        }
    }
    Ok(ended?.unwrap_or(Stop::Cancelled))
}

/// `None`: the audience has halted it.
async fn watch(
    task: &mut dyn Task,
    audience: &dyn Audience,
    limits: Limits,
) -> Result<Option<Stop>, Fault> {
    let (mut limit, mut since) = (limits.working, Instant::now());
    loop {
        let (mut updates, has_id) = (Vec::new(), task.has_id());
        let halted = async {
            audience.halted().await;
            if !has_id {
                sleep(CANCEL_PATIENCE).await;
            }
        };
        let step = tokio::select! {
            biased;
            () = halted => return Ok(None),
            () = sleep_until(since + limit) => None,
            step = task.advance(&mut updates) => Some(step),
        };
        for update in updates {
            limit = match update {
                Update::Text(_) => limits.speaking,
                _ => limits.working,
            };
            audience.show(update.masked(task.channel())).await?;
            since = Instant::now();
        }
        let silent = || task.channel().fault(&format!("said nothing for {limit:?}"));
        if let Some(stop) = step.ok_or_else(silent)?? {
            return Ok(Some(stop));
        }
        // A flood of events that show nothing must leave room for a cancel.
        tokio::task::coop::consume_budget().await;
    }
}

impl Update {
    /// The recorder masks only long credentials, and `connect` has no recorder.
    fn masked(mut self, channel: &Channel) -> Self {
        let texts: Vec<&mut String> = match &mut self {
            Self::Text(text) | Self::Thinking(text) | Self::Warning(text) => vec![text],
            Self::Artifact(Artifact { name, uri, text, .. }) => {
                uri.iter_mut().chain(text).chain([name]).collect()
            }
            Self::Call { arguments, .. } => arguments
                .values_mut()
                .filter_map(|it| if let Value::String(text) = it { Some(text) } else { None })
                .collect(),
            Self::Result { outcome, .. } => vec![&mut outcome.output],
            Self::Usage { .. } | Self::Remember(_) => Vec::new(),
        };
        texts.into_iter().for_each(|text| *text = channel.mask(text));
        self
    }
}

#[async_trait]
impl Audience for Relay<'_> {
    async fn show(&self, update: Update) -> Result<(), Fault> {
        match update {
            Update::Text(text) => self.text(&text).await?,
            Update::Thinking(text) => self.thinking(&text).await?,
            Update::Warning(text) => {
                let bytes = text.len();
                self.warn(text);
                self.shown(bytes).await?;
            }
            Update::Artifact(artifact) => {
                let bytes = artifact.bytes.as_ref().map_or(0, Vec::len) + artifact.describe().len();
                self.emit(Event::ArtifactCreated(artifact));
                // Each may be a file, so a flood of empty ones has to end soon too.
                self.shown(bytes.max(16 << 10)).await?;
            }
            Update::Call { id, name, arguments } => {
                // No other kind fits: an editor would look for the file or terminal here.
                let first = arguments.values().find_map(Value::as_str).unwrap_or_default();
                let label = Label::new(ToolKind::Other, &format!("{name} {first}"));
                self.call(&id, &name, label, arguments).await?;
            }
            Update::Result { id, outcome } => self.result(&id, outcome).await?,
            Update::Usage { model, usage } => self.usage(&model, Some(usage), None),
            Update::Remember(session) => self.remember(&session),
        }
        Ok(())
    }

    async fn halted(&self) {
        self.cancelled().await;
    }
}

/// Paces the questions about a task that does not stream.
#[derive(Default)]
pub struct Polls(u32);

impl Polls {
    pub async fn wait(&mut self) {
        sleep(Duration::from_millis(50 << self.0.min(5))).await;
        self.0 = self.0.saturating_add(1);
    }
}
