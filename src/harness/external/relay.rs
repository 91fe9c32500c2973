//! A run as a connector sees it: the prompt, and the way from a peer's words to our events.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::handover::{Memory, hand_over};
use super::link::{Offer, Surroundings};
use super::{Facts, Launch, Launcher, Process, Setting, Terms};
use crate::event::text::{RESULT_BYTES, head, head_and_tail};
use crate::event::{
    Block, Call, CallId, Event, Label, Level, Message, Outcome, Part, PlanEntry, Reply, Shared,
    Usage,
};
use crate::harness::{RunError, Turn};
use crate::host::Host;
use crate::model;
use crate::spec::McpServer;

/// How long a peer has to start and to answer its handshake.
const START_PATIENCE: Duration = Duration::from_secs(45);
/// What any one event counts as against a flood.
const EVENT_BYTES: usize = 200;

/// Every method takes `&self`, so a connector can answer several requests at once.
/// The `id` of a call is the peer's own.
pub struct Relay<'a> {
    pub at: Setting<'a>,
    pub facts: &'a Facts,
    pub launcher: Launcher<'a>,
    pub(super) turn: &'a Turn<'a>,
    pub(super) around: &'a Surroundings<'a>,
    /// Names this peer in the log.
    pub(super) key: &'a str,
    /// Tripped by a cancel.
    pub(super) halt: CancellationToken,
    /// A call and its result are neighbours in the history, so one is recorded at a time.
    pub(super) recording: tokio::sync::Mutex<()>,
    pub(super) state: Shared<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// What the peer has said that is in no message yet.
    text: String,
    /// A `model.requested` has opened the answer in progress.
    is_answering: bool,
    pub open: HashMap<String, OpenCall>,
}

pub(super) struct OpenCall {
    pub call: Call,
    pub label: Label,
    /// Why we said no, which is the result unless the peer reports one.
    pub refusal: Option<String>,
}

impl Relay<'_> {
    pub fn host(&self) -> &Host {
        self.turn.host
    }

    pub fn terms(&self) -> Terms {
        self.launcher.terms
    }

    /// The session's model, for a peer that runs on it.
    pub async fn endpoint(&self) -> Result<model::Route, RunError> {
        Ok(self.turn.live.client().await?.route().clone())
    }

    /// The enabled ones, with their variables filled in.
    pub fn mcp_servers(&self) -> &[(String, McpServer)] {
        &self.around.mcp_servers
    }

    pub fn session_id(&self) -> &str {
        self.around.session
    }

    /// Our whole system prompt, for a peer that runs our tools.
    pub fn system(&self) -> &str {
        &self.around.agent.system
    }

    /// `AGENTS.md` and the like, for a peer that we keep from reading the repository's settings.
    pub fn instructions(&self) -> &str {
        self.around.instructions
    }

    pub async fn spawn(&self, launch: Launch) -> Result<Process, RunError> {
        let stripped = self.launcher.stripped(&launch).join(", ");
        if !stripped.is_empty() {
            self.notice(format!("{} runs without these variables: {stripped}.", self.facts.name));
        }
        self.launcher.spawn(launch).await
    }

    /// Bounds a start and its handshake, which a cancel also ends.
    pub async fn starting<T>(
        &self,
        start: impl Future<Output = Result<T, RunError>>,
    ) -> Result<T, RunError> {
        let started = self.halt.run_until_cancelled(tokio::time::timeout(START_PATIENCE, start));
        let late = || self.fault(&format!("did not answer within {START_PATIENCE:?} of its start"));
        started.await.ok_or_else(|| self.fault("was cancelled"))?.map_err(|_| late())?
    }

    /// The peer's own session, as it was last remembered.
    pub fn remembered(&self) -> Option<String> {
        self.turn.history.lock().peer(self.key)?.session.clone()
    }

    pub fn remember(&self, session: &str) {
        if self.remembered().as_deref() != Some(session) {
            self.emit(Event::PeerSession { peer: self.key.into(), session: session.into() });
        }
    }

    /// What to send: the turns that the peer has missed, then the prompt. Call it again, with
    /// `Empty`, if the peer turns out to have lost its session.
    pub fn prompt(&self, memory: Memory) -> Vec<Part> {
        let (name, fresh) = (&self.facts.name, memory == Memory::Empty);
        self.emit(Event::PeerPrompted { peer: self.key.into(), name: name.clone(), fresh });
        let (messages, seen) = {
            let history = self.turn.history.lock();
            (history.messages(), history.peer(self.key).map_or(0, |peer| peer.seen))
        };
        let (prompt, earlier) = match messages.split_last() {
            Some((Message::User { content }, earlier)) => (content.as_slice(), earlier),
            _ => (&[][..], messages.as_slice()),
        };
        let missed = hand_over(earlier.get(seen..).unwrap_or_default(), name).map(|handover| {
            self.notice(handover.report);
            handover.text
        });
        let own = self.at.spec.agent().map(|agent| agent.system_prompt.trim());
        let is_told = fresh && self.facts.control != super::Control::Enforced;
        let own = own.filter(|own| is_told && !own.is_empty()).map(Part::context);
        self.begin_answer();
        own.into_iter().chain(missed).chain(prompt.iter().cloned()).collect()
    }

    /// For a peer that takes only text.
    pub fn prompt_text(&self, memory: Memory) -> String {
        self.as_text(&self.prompt(memory))
    }

    pub fn as_text(&self, parts: &[Part]) -> String {
        if parts.iter().any(|part| part.as_text().is_none()) {
            let text = format!("{} takes no images, so it got only the text.", self.facts.name);
            self.warn(text);
        }
        parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n\n")
    }

    /// Completes when the user has sent more. Cancel-safe. A peer that cannot be steered ignores
    /// it, and gets that as its next prompt.
    pub async fn steered(&self) {
        self.turn.live.steering_arrives().await;
    }

    /// Adds what the user has sent to the conversation, and gives it.
    pub async fn take_steering(&self) -> Option<Vec<Part>> {
        let _recording = self.recording.lock().await;
        self.record(None);
        let before = self.turn.history.lock().messages().len();
        self.turn.live.take_steering().await.then_some(())?;
        self.state.lock().is_answering = false;
        let messages = self.turn.history.lock().messages();
        self.begin_answer();
        let sent = messages.iter().skip(before).flat_map(|message| match message {
            Message::User { content } => content.clone(),
            _ => Vec::new(),
        });
        Some(sent.collect())
    }

    /// Completes at once from then on, so a connector guards its arm with a flag.
    pub async fn cancelled(&self) {
        self.halt.cancelled().await;
    }

    pub fn is_cancelled(&self) -> bool {
        self.halt.is_cancelled()
    }

    pub async fn text(&self, text: &str) -> Result<(), RunError> {
        if !text.is_empty() {
            self.begin_answer();
            self.state.lock().text.push_str(text);
            self.emit(Event::MessageDelta { text: text.into() });
        }
        self.shown(text.len()).await
    }

    pub async fn thinking(&self, text: &str) -> Result<(), RunError> {
        if !text.is_empty() {
            self.emit(Event::ModelThinking { text: text.into() });
        }
        self.shown(text.len()).await
    }

    /// The peer's message is whole, and more text starts another.
    pub fn end_message(&self) {
        if let Ok(_recording) = self.recording.try_lock() {
            self.record(None);
        }
    }

    /// A call that the peer executes. One that is open already only has its details replaced.
    pub async fn call(
        &self,
        id: &str,
        name: &str,
        label: Label,
        arguments: Map<String, Value>,
    ) -> Result<(), RunError> {
        let bytes = Value::from(arguments.clone()).to_string().len();
        let known = self.open_call(id);
        let call = new_call(known.clone().unwrap_or_else(CallId::fresh), name, arguments);
        if known.is_none() {
            self.emit(Event::ToolRequested {
                call_id: call.id.clone(),
                tool_name: call.name.clone(),
                arguments: call.arguments.clone(),
                label: label.clone(),
            });
        }
        self.state.lock().open.insert(id.into(), OpenCall { call, label, refusal: None });
        self.shown(bytes + 10 * EVENT_BYTES).await
    }

    /// Our id for a call that has no result yet.
    pub fn open_call(&self, id: &str) -> Option<CallId> {
        self.state.lock().open.get(id).map(|open| open.call.id.clone())
    }

    pub async fn output(&self, id: &str, text: &str) -> Result<(), RunError> {
        if let Some(call_id) = self.open_call(id) {
            self.emit(Event::ToolOutput { call_id, text: text.into() });
        }
        self.shown(text.len()).await
    }

    /// Ignored for a call that is not open.
    pub async fn result(&self, id: &str, outcome: Outcome) -> Result<(), RunError> {
        let texts =
            outcome.diff.iter().flat_map(|diff| diff.old_text.iter().chain([&diff.new_text]));
        let bytes = outcome.output.len().min(RESULT_BYTES) + texts.map(String::len).sum::<usize>();
        let recording = self.recording.lock().await;
        let open = self.state.lock().open.remove(id);
        if let Some(open) = open {
            self.complete(open, outcome);
        }
        drop(recording);
        self.shown(bytes).await
    }

    /// What one model request took, or all of the run's.
    pub fn usage(&self, model: &str, usage: Option<Usage>, cost_usd: Option<f64>) {
        self.turn.count(model, usage, cost_usd, None);
    }

    /// How full the peer's own context is.
    pub fn context(&self, used: u64, window: u64) {
        self.turn.report_fill(used, window);
    }

    pub async fn plan(&self, entries: Vec<PlanEntry>) -> Result<(), RunError> {
        let bytes = entries.iter().map(|entry| entry.content.len()).sum();
        self.emit(Event::PlanUpdated { entries });
        self.shown(bytes).await
    }

    pub fn offer(&self, offer: Offer) {
        (self.around.offer)(offer);
    }

    pub fn notice(&self, text: String) {
        self.turn.events.notice(Level::Info, text);
    }

    pub fn warn(&self, text: String) {
        self.turn.events.notice(Level::Warning, text);
    }

    /// An error that starts with the peer's name, as in "Codex exited".
    pub fn fault(&self, what: &str) -> RunError {
        RunError::Failed(format!("{} {}.", self.facts.name, what.trim_end_matches('.')))
    }

    /// Counts a sign of life, and waits for a frontend that is behind.
    pub async fn shown(&self, bytes: usize) -> Result<(), RunError> {
        let pulse = &self.launcher.pulse;
        pulse.beat(bytes + EVENT_BYTES).map_err(|flood| self.fault(&flood.to_string()))?;
        let _hold = pulse.hold();
        self.halt.run_until_cancelled(self.turn.events.ready()).await;
        Ok(())
    }

    /// While this is held, the peer is waiting for us, and its silence is no fault.
    pub fn hold(&self) -> impl Send + use<> {
        self.launcher.pulse.hold()
    }

    /// Puts whatever is unfinished on the record.
    pub(super) fn finish(&self) {
        let open = std::mem::take(&mut self.state.lock().open);
        for open in open.into_values() {
            self.complete(open, Outcome::failed("The turn ended, and no result was reported."));
        }
        self.record(None);
    }

    fn complete(&self, open: OpenCall, mut outcome: Outcome) {
        let (call_id, tool_name) = (open.call.id.clone(), open.call.name.clone());
        outcome.output = match open.refusal.filter(|_| !outcome.success) {
            Some(refusal) => refusal,
            None => head_and_tail(&self.host().secrets.mask(&outcome.output), RESULT_BYTES).into(),
        };
        self.record(Some(open.call));
        self.emit(Event::ToolCompleted { call_id, tool_name, outcome });
    }

    /// Makes a message of the text so far and a call whose result comes next.
    fn record(&self, call: Option<Call>) {
        let text = std::mem::take(&mut self.state.lock().text);
        let text = (!text.is_empty()).then_some(Block::Text { text, echo: None });
        let content: Vec<_> = text.into_iter().chain(call.map(Block::Call)).collect();
        if !content.is_empty() {
            self.state.lock().is_answering = false;
            self.emit(Event::MessageCreated(Message::Assistant(Reply { content, model: None })));
        }
    }

    fn begin_answer(&self) {
        // The requests of an enforced peer are recorded one by one, as it makes them.
        let is_unseen = self.facts.control != super::Control::Enforced;
        if is_unseen && !std::mem::replace(&mut self.state.lock().is_answering, true) {
            self.emit(Event::ModelRequested { model: self.facts.name.clone() });
        }
    }

    pub(super) fn emit(&self, event: Event) {
        self.turn.events.emit(event);
    }
}

/// The name is one that every wire takes, since our own loop may go on with this history.
fn new_call(id: CallId, name: &str, arguments: Map<String, Value>) -> Call {
    let name = head(name, 64).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let name = if name.is_empty() { "tool".to_owned() } else { name };
    Call { id, wire_id: None, name, arguments, fault: None, echo: None }
}
