//! The conversation as a model sees it: a fold over the session's events.
//!
//! Whatever the events are, also a damaged or cut log, the messages are valid on every wire:
//! they start with the user, and each tool call is followed by exactly one result, in call order.

mod peers;

use std::collections::HashSet;
use std::sync::Arc;

use peers::{Peer, Peers};

use crate::event::{
    Block, Call, CallId, Compaction, Event, Message, Outcome, Part, PlanEntry, Reply, Spent, Stop,
    ToolResult, text,
};
use crate::model::Encoded;

/// A pruned tool result keeps this much.
const STUB_BYTES: usize = 300;
/// What an image counts as. Its base64 says little about its tokens.
const IMAGE_BYTES: usize = 5_000;
/// What a message costs beyond its text: roles, ids and separators.
const FRAME_BYTES: usize = 40;

#[derive(Default)]
pub struct History {
    /// Shared with a request in flight, which ends before the next message is added.
    messages: Arc<Vec<Message>>,
    pub encoded: Arc<Encoded>,
    bytes: usize,
    /// The server's token count for the history when it had this many bytes.
    measured: Option<(u64, usize)>,
    /// The text of an answer in progress. It stays if the run ends before the answer does.
    streaming: Option<String>,
    /// The last answer's calls, until all have results.
    open: Vec<OpenCall>,
    called: HashSet<CallId>,
    /// The last message is the user's and no model has seen it, so more can join it.
    unsent: bool,
    /// Where this run's messages start.
    run_start: usize,
    peers: Peers,
    pub plan: Vec<PlanEntry>,
    /// What the user asked first and last, which outlive every summary.
    pub first_task: String,
    pub latest_task: String,
    /// Those two as this run found them, since a refused prompt leaves the conversation.
    earlier_tasks: (String, String),
    /// The tokens in use and the window, as last reported.
    pub fill: Option<(u64, u64)>,
    pub spent: Spent,
    pub spent_in_run: Spent,
}

struct OpenCall {
    id: CallId,
    name: String,
    result: Option<ToolResult>,
}

impl History {
    pub fn messages(&self) -> Arc<Vec<Message>> {
        self.messages.clone()
    }

    /// The size of a request with `fixed_bytes` of instructions and tools.
    pub fn tokens(&self, fixed_bytes: usize) -> u64 {
        match self.measured {
            Some((count, bytes)) => count.saturating_add(tokens(self.bytes.saturating_sub(bytes))),
            None => self.guessed_tokens(fixed_bytes),
        }
    }

    /// The same from the bytes alone, whatever the server has counted.
    pub fn guessed_tokens(&self, fixed_bytes: usize) -> u64 {
        tokens(fixed_bytes + self.bytes)
    }

    /// The last thing that the model said in this run.
    pub fn answer(&self) -> String {
        let mut said =
            self.messages.iter().skip(self.run_start).rev().filter_map(|message| match message {
                Message::Assistant(reply) => Some(reply.text()),
                _ => None,
            });
        said.find(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    pub fn peer(&self, key: &str) -> Option<&Peer> {
        self.peers.get(key)
    }

    /// The name of the external harness that answered last, unless our own loop did.
    pub fn last_speaker(&self) -> Option<&str> {
        self.peers.last_speaker()
    }

    pub fn apply(&mut self, event: &Event) {
        self.fold(event);
        self.peers.apply(event);
    }

    fn fold(&mut self, event: &Event) {
        match event {
            Event::RunStarted { .. } => {
                self.settle();
                (self.run_start, self.unsent) = (self.messages.len(), false);
                self.spent_in_run = Spent::default();
                self.earlier_tasks = (self.first_task.clone(), self.latest_task.clone());
            }
            Event::MessageCreated(Message::User { content }) => self.add_user(content),
            Event::CommandExpanded { text } => self.add_expansion(text),
            Event::MessageCreated(Message::Assistant(reply)) => self.add_reply(reply),
            Event::ModelRequested { .. } => {
                (self.streaming, self.unsent) = (Some(String::new()), false);
            }
            Event::MessageDelta { text } => {
                if let Some(streaming) = &mut self.streaming {
                    streaming.push_str(text);
                }
            }
            Event::ModelCompleted { usage, cost_usd, aside, .. } => {
                self.spent.add(*usage, *cost_usd);
                self.spent_in_run.add(*usage, *cost_usd);
                if aside.is_none() {
                    let counted = usage.filter(|usage| usage.input > 0);
                    self.measured = counted.map(|usage| (usage.total(), self.bytes));
                }
            }
            Event::ToolCompleted { call_id, outcome, .. } => self.add_result(call_id, outcome),
            Event::PlanUpdated { entries } => self.plan.clone_from(entries),
            Event::ContextMeasured { used, window, .. } => self.fill = Some((*used, *window)),
            Event::ContextCompacted(compaction) => self.compact(compaction),
            Event::RunCompleted { stop: Stop::Refusal, .. } => {
                self.settle();
                self.rewrite(|messages, run_start| messages.truncate(run_start));
                self.peers.truncated(self.run_start);
                (self.first_task, self.latest_task) = self.earlier_tasks.clone();
            }
            Event::RunCompleted { .. } | Event::RunFailed { .. } | Event::RunCancelled {} => {
                self.settle();
            }
            _ => {}
        }
    }

    fn add_user(&mut self, content: &[Part]) {
        self.settle();
        let typed = content.iter().filter_map(|part| match part {
            Part::Text { text } => Some(text.as_str()),
            _ => None,
        });
        let typed = typed.collect::<Vec<_>>().join("\n");
        if !typed.is_empty() {
            if self.first_task.is_empty() {
                self.first_task.clone_from(&typed);
            }
            self.latest_task = typed;
        }
        match Arc::make_mut(&mut self.messages).last_mut() {
            Some(Message::User { content: earlier }) if self.unsent => {
                self.bytes += parts_bytes(content);
                earlier.extend_from_slice(content);
            }
            _ => self.push(Message::User { content: content.to_vec() }),
        }
        self.unsent = true;
    }

    /// The typed name of a command says nothing, so its text is part of the task.
    fn add_expansion(&mut self, text: &str) {
        self.add_user(&[Part::context(text)]);
        let task = format!("{}\n{text}", self.latest_task);
        if self.first_task == self.latest_task {
            self.first_task.clone_from(&task);
        }
        self.latest_task = task;
    }

    fn add_reply(&mut self, reply: &Reply) {
        self.streaming = None;
        self.settle();
        // Only a damaged log has a call whose id is malformed or taken.
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        let is_sound = |id: &str| (1..=64).contains(&id.len()) && id.bytes().all(is_safe);
        let mut reply = reply.clone();
        reply.content.retain(|block| match block {
            Block::Call(call) => is_sound(call.id.as_str()) && self.called.insert(call.id.clone()),
            _ => true,
        });
        let open =
            |call: &Call| OpenCall { id: call.id.clone(), name: call.name.clone(), result: None };
        self.open = reply.calls().map(open).collect();
        self.push(Message::Assistant(reply));
    }

    fn add_result(&mut self, id: &CallId, outcome: &Outcome) {
        if let Some(call) = self.open.iter_mut().find(|call| call.id == *id) {
            call.result = Some(result_of(call, outcome));
        }
        if self.open.iter().all(|call| call.result.is_some()) {
            self.close_calls();
        }
    }

    /// Ends whatever was left open.
    fn settle(&mut self) {
        self.close_calls();
        if let Some(text) = self.streaming.take().filter(|text| !text.trim().is_empty()) {
            let content = vec![Block::Text { text, echo: None }];
            self.push(Message::Assistant(Reply { content, model: None }));
        }
    }

    fn close_calls(&mut self) {
        for mut call in std::mem::take(&mut self.open) {
            let lost = |call: &OpenCall| result_of(call, &Outcome::failed("No result was kept."));
            let result = call.result.take().unwrap_or_else(|| lost(&call));
            self.push(Message::Tool(result));
        }
    }

    fn push(&mut self, message: Message) {
        if self.messages.is_empty() && !matches!(message, Message::User { .. }) {
            self.push(Message::user("[The start of this conversation was lost.]"));
        }
        self.unsent = false;
        self.bytes += bytes(&message);
        if !matches!(message, Message::User { .. }) {
            self.peers.answered(self.messages.len() + 1);
        }
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn compact(&mut self, compaction: &Compaction) {
        self.settle();
        let (Compaction::Prune { keep } | Compaction::Summary { keep, .. }) = compaction;
        let kept = self.messages.len().saturating_sub(*keep);
        let cut = boundary(&self.messages, kept);
        self.rewrite(|messages, _| {
            match compaction {
                Compaction::Prune { .. } => messages[..kept].iter_mut().for_each(prune),
                Compaction::Summary { summary, .. } => {
                    messages
                        .splice(..cut, [Message::User { content: vec![Part::context(summary)] }]);
                }
            }
            messages.iter_mut().for_each(unsign);
        });
        if let Compaction::Summary { .. } = compaction {
            self.run_start = self.run_start.saturating_sub(cut) + 1;
            self.peers.summarised(cut);
        }
    }

    fn rewrite(&mut self, change: impl FnOnce(&mut Vec<Message>, usize)) {
        change(Arc::make_mut(&mut self.messages), self.run_start);
        self.bytes = self.messages.iter().map(bytes).sum();
        (self.measured, self.unsent, self.encoded) = (None, false, Arc::default());
    }
}

fn result_of(call: &OpenCall, outcome: &Outcome) -> ToolResult {
    let text = Part::text(if outcome.output.is_empty() { "(no output)" } else { &outcome.output });
    ToolResult {
        call_id: call.id.clone(),
        name: call.name.clone(),
        content: std::iter::once(text).chain(outcome.images.iter().cloned()).collect(),
        is_error: !outcome.success,
    }
}

/// The first place from `at` on where a cut parts no call from its result.
pub fn boundary(messages: &[Message], at: usize) -> usize {
    at + messages[at..].iter().take_while(|message| matches!(message, Message::Tool(_))).count()
}

/// A guess on the high side: code takes more tokens a byte than prose.
pub fn tokens(bytes: usize) -> u64 {
    (bytes as u64).saturating_mul(2).div_ceil(7)
}

pub fn bytes_for(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(7) / 2).unwrap_or(usize::MAX)
}

pub fn bytes(message: &Message) -> usize {
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len(),
        Block::Call(call) => {
            FRAME_BYTES + serde_json::to_string(&call.arguments).map_or(0, |json| json.len())
        }
    };
    FRAME_BYTES
        + match message {
            Message::User { content } | Message::Tool(ToolResult { content, .. }) => {
                parts_bytes(content)
            }
            Message::Assistant(reply) => reply.content.iter().map(block).sum(),
        }
}

fn parts_bytes(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.as_text().map_or(IMAGE_BYTES, str::len)).sum()
}

/// What pruning would take from this message.
pub fn prunable_bytes(message: &Message) -> usize {
    match message {
        Message::Tool(result) => parts_bytes(&result.content).saturating_sub(2 * STUB_BYTES),
        _ => 0,
    }
}

fn prune(message: &mut Message) {
    if prunable_bytes(message) > 0
        && let Message::Tool(result) = message
    {
        let first = result.content.first().and_then(Part::as_text).unwrap_or_default();
        let head = text::head(first, STUB_BYTES);
        let stub =
            format!("{head}\n[The rest was removed to save context. Repeat the call if needed.]");
        result.content = vec![Part::text(stub)];
    }
}

/// A signature vouches for the history before it, which has changed.
fn unsign(message: &mut Message) {
    let Message::Assistant(reply) = message else { return };
    for block in &mut reply.content {
        if let Block::Reasoning { echo, .. } = block {
            *echo = None;
        }
    }
}

#[cfg(test)]
mod tests;
