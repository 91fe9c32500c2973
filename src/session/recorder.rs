//! The one path of every event: masked, stored, folded into the history, then shown.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::config::Secrets;
use crate::event::{Answer, Ask, CallId, Emit, Envelope, Event, Outcome, RunId, SessionId, Shared};
use crate::harness::History;
use crate::host::Frontend;
use crate::store::Log;

pub struct Recorder {
    session: SessionId,
    frontend: Arc<dyn Frontend>,
    pub secrets: Arc<Secrets>,
    pub history: Shared<History>,
    state: Shared<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the first prompt.
    log: Option<Log>,
    harness: String,
    run: Option<Run>,
    sequence: u64,
    /// Deltas of one kind, joined, that wait to be stored.
    held: Option<Envelope>,
    /// Calls that were announced and have no result, with their tools' names.
    open: Vec<(CallId, String)>,
}

struct Run {
    id: RunId,
    /// Tripped when the log cannot be written: nothing may happen off the record.
    stop: CancellationToken,
    fault: Option<String>,
}

impl Recorder {
    pub fn new(session: SessionId, frontend: Arc<dyn Frontend>, secrets: Arc<Secrets>) -> Self {
        Self { session, frontend, secrets, history: Shared::default(), state: Shared::default() }
    }

    pub fn attach(&self, log: Log) {
        self.state.lock().log = Some(log);
    }

    /// Lets another process take the session.
    pub fn detach(&self) {
        self.state.lock().log = None;
    }

    pub fn folder(&self) -> Option<PathBuf> {
        Some(self.state.lock().log.as_ref()?.folder().to_owned())
    }

    pub fn name_harness(&self, name: &str) {
        name.clone_into(&mut self.state.lock().harness);
    }

    /// Takes in a stored session. If its last run was cut off, that run is in progress again.
    pub fn restore(&self, events: &[Envelope]) {
        let (mut state, mut history) = (self.state.lock(), self.history.lock());
        for envelope in events {
            history.apply(&envelope.event);
            state.track_calls(&envelope.event);
            state.sequence = envelope.sequence;
            state.run = envelope
                .run_id
                .clone()
                .filter(|_| !envelope.event.ends_run())
                .map(|id| Run { id, stop: CancellationToken::new(), fault: None });
        }
    }

    pub fn is_in_run(&self) -> bool {
        self.state.lock().run.is_some()
    }

    pub fn begin_run(&self, stop: CancellationToken) {
        let mut state = self.state.lock();
        (state.run, state.sequence) = (Some(Run { id: RunId::fresh(), stop, fault: None }), 0);
    }

    /// Why this run's events are no longer being stored.
    pub fn fault(&self) -> Option<String> {
        self.state.lock().run.as_ref()?.fault.clone()
    }

    /// Gives each open call `why` as its result, then records the ending.
    pub fn end_run(&self, why: &str, ending: Event) {
        let open = std::mem::take(&mut self.state.lock().open);
        for (call_id, tool_name) in open {
            self.emit(Event::ToolCompleted { call_id, tool_name, outcome: Outcome::failed(why) });
        }
        self.emit(ending);
        let mut state = self.state.lock();
        (state.run, state.sequence) = (None, 0);
        if let Some(log) = &mut state.log {
            if let Err(error) = log.restore_if_lost() {
                tracing::warn!("the session's log was deleted, and cannot be put back: {error}");
            }
            let sync = log.syncer();
            tokio::task::spawn_blocking(|| {
                sync().unwrap_or_else(|error| tracing::warn!("cannot sync the log: {error}"));
            });
        }
    }
}

#[async_trait]
impl Emit for Recorder {
    fn emit(&self, event: Event) {
        let event = super::artifacts::kept(event, || self.folder(), &self.secrets);
        let mut state = self.state.lock();
        let envelope = Envelope {
            event: masked(&self.secrets, event),
            timestamp: chrono::Utc::now().timestamp_micros() as f64 / 1e6,
            session_id: self.session.clone(),
            run_id: state.run.as_ref().map(|run| run.id.clone()),
            sequence: state.sequence,
            harness_id: state.harness.clone(),
        };
        let envelope = state.store(envelope, &self.secrets);
        state.track_calls(&envelope.event);
        drop(state);
        self.history.lock().apply(&envelope.event);
        self.frontend.show(&envelope);
    }

    async fn ready(&self) {
        self.frontend.ready().await;
    }
}

impl State {
    /// Numbers the event too. What is joined to another, or not stored, shares the last number.
    fn store(&mut self, mut envelope: Envelope, secrets: &Secrets) -> Envelope {
        if !envelope.event.is_stored() {
            return envelope;
        }
        match (self.held.as_mut().map(|held| &mut held.event), &envelope.event) {
            (Some(Event::MessageDelta { text }), Event::MessageDelta { text: more })
            | (Some(Event::ModelThinking { text }), Event::ModelThinking { text: more }) => {
                text.push_str(more);
                return envelope;
            }
            _ => self.store_held(secrets),
        }
        self.sequence = self.sequence.saturating_add(1);
        envelope.sequence = self.sequence;
        match envelope.event {
            Event::MessageDelta { .. } | Event::ModelThinking { .. } => {
                self.held = Some(envelope.clone());
            }
            _ => self.append(&envelope),
        }
        envelope
    }

    /// Masks again, since a key can straddle two deltas.
    fn store_held(&mut self, secrets: &Secrets) {
        if let Some(held) = self.held.take() {
            self.append(&masked(secrets, held));
        }
    }

    fn append(&mut self, envelope: &Envelope) {
        let Some(log) = &mut self.log else { return };
        let line = serde_json::to_string(envelope).map_err(|error| error.to_string());
        if let Err(cause) = line.and_then(|line| log.append(line).map_err(|e| e.to_string())) {
            let fault = format!("The session cannot be saved, so the turn was stopped. {cause}");
            match &mut self.run {
                Some(run) => {
                    run.fault.get_or_insert(fault);
                    run.stop.cancel();
                }
                None => tracing::warn!("the session cannot be saved: {cause}"),
            }
        }
    }

    fn track_calls(&mut self, event: &Event) {
        match event {
            Event::ToolRequested { call_id, tool_name, .. } => {
                self.open.push((call_id.clone(), tool_name.clone()));
            }
            Event::ToolCompleted { call_id, .. } => self.open.retain(|(id, _)| id != call_id),
            Event::RunStarted { .. } => self.open.clear(),
            _ => {}
        }
    }
}

/// The value with each key in any of its strings masked.
fn masked<T: Serialize + DeserializeOwned>(secrets: &Secrets, value: T) -> T {
    let json = serde_json::to_string(&value).ok().filter(|json| secrets.occur_in(json.as_bytes()));
    json.and_then(|json| serde_json::from_str(&secrets.mask(&json)).ok()).unwrap_or(value)
}

/// The frontend as the host sees it: a dialog never shows a key, nor outlasts its run.
pub struct Discreet(pub Arc<Recorder>);

#[async_trait]
impl Frontend for Discreet {
    fn show(&self, envelope: &Envelope) {
        self.0.emit(envelope.event.clone());
    }

    async fn approve(&self, ask: &Ask) -> Answer {
        let stop = self.0.state.lock().run.as_ref().map(|run| run.stop.clone()).unwrap_or_default();
        let ask = masked(&self.0.secrets, ask.clone());
        let answer = stop.run_until_cancelled(self.0.frontend.approve(&ask)).await;
        answer.filter(|_| !stop.is_cancelled()).unwrap_or(Answer::Cancelled)
    }

    async fn read_text(&self, path: &Path) -> Option<io::Result<String>> {
        self.0.frontend.read_text(path).await
    }

    async fn write_text(&self, path: &Path, text: &str) -> Option<io::Result<()>> {
        self.0.frontend.write_text(path, text).await
    }
}
