//! The native loop: ask the model, run its calls, and go on until it stops calling.

mod calls;
mod compact;
mod lent;
mod repeats;
mod summary;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use calls::Calls;
use compact::{Compactor, Pressure};
pub use lent::Lender;
use repeats::Repeats;
use serde_json::{Map, Value, json};
pub use summary::transcript;

use super::{RunError, Turn, history};
use crate::event::{Call, CallId, Event, Level, Message, Outcome, Sink, Stop, ToolDef, text};
use crate::model::{Client, Completion, Finish, ModelError, Request};
use crate::spec::HookPoint;
use crate::tools::DynTool;

/// How often one step compacts after the server refused it.
const OVERFLOW_ATTEMPTS: u32 = 3;
/// What we stay within when neither the server, the catalog nor the spec gives a window.
const ASSUMED_WINDOW: u64 = 128_000;

/// The part of a spec that the loop follows.
pub struct Agent {
    pub system: String,
    pub max_steps: Option<u32>,
    /// Those taken so far. An agent that is sent back to its work goes on counting.
    pub steps: AtomicU32,
    /// 0: never.
    pub edit_nudge: u32,
    pub parallel_tools: bool,
    pub auto_compact: bool,
    /// Tells a provider which requests share a prefix.
    pub cache_key: String,
}

/// The model and tools of one step.
struct Step<'a> {
    agent: &'a Agent,
    turn: &'a Turn<'a>,
    client: Arc<Client>,
    tools: Vec<Arc<dyn DynTool>>,
    definitions: Vec<ToolDef>,
    /// The size of the system text and the tool definitions.
    fixed_bytes: usize,
}

impl Agent {
    pub async fn run(&self, turn: &Turn<'_>) -> Result<Stop, RunError> {
        let mut repeats = Repeats::new(self.edit_nudge);
        loop {
            if let Some(stop) = self.take_step(turn)? {
                return Ok(stop);
            }
            let asked = async {
                let step = self.step(turn).await?;
                step.ask().await.map(|completion| (step, completion))
            };
            let Some(asked) = turn.cancel.run_until_cancelled(asked).await else {
                return Ok(Stop::Cancelled);
            };
            let (step, completion) = asked?;
            record(turn, &completion, None).await;
            let calls: Vec<_> = completion.reply.calls().cloned().collect();
            step.calls().run(&calls, &mut repeats).await;
            step.report_fill();
            if turn.cancel.is_cancelled() {
                return Ok(Stop::Cancelled);
            }
            if let Some(why) = repeats.gave_up() {
                turn.events.notice(Level::Warning, why);
                return Ok(Stop::MaxSteps);
            }
            match completion.finish {
                _ if !calls.is_empty() => {}
                Finish::Refusal => return Ok(Stop::Refusal),
                _ if turn.live.take_steering().await => {}
                Finish::Length => return Ok(Stop::MaxTokens),
                Finish::Done => return Ok(Stop::EndTurn),
            }
        }
    }

    /// Counts a model request, unless a limit ends the run first.
    fn take_step(&self, turn: &Turn<'_>) -> Result<Option<Stop>, RunError> {
        let steps = self.max_steps.unwrap_or(u32::MAX);
        if self.steps.fetch_add(1, Ordering::Relaxed) < steps {
            return turn.meter.take_step();
        }
        let why = format!("Stopped after {steps} steps, the spec's `max_iterations`.");
        turn.events.notice(Level::Warning, why);
        Ok(Some(Stop::MaxSteps))
    }

    /// Summarises the whole history now. Gives the context's size before and after.
    pub async fn compact(&self, turn: &Turn<'_>, focus: &str) -> Result<(u64, u64), RunError> {
        let step = self.step(turn).await?;
        // No server has counted the summary yet, and a guess does not compare with a count.
        let size = || turn.history.lock().guessed_tokens(step.fixed_bytes);
        let before = size();
        Compactor::new(&step).summarise_all(focus).await?;
        step.report_fill();
        Ok((before, size()))
    }

    async fn step<'a>(&'a self, turn: &'a Turn<'a>) -> Result<Step<'a>, RunError> {
        let (client, tools) = (turn.live.client().await?, turn.live.tools().await);
        let definitions: Vec<_> = tools.iter().map(|tool| tool.definition()).collect();
        let size =
            |d: &ToolDef| d.name.len() + d.description.len() + d.parameters.to_string().len();
        let fixed_bytes = self.system.len() + definitions.iter().map(size).sum::<usize>();
        Ok(Step { agent: self, turn, client, tools, definitions, fixed_bytes })
    }
}

/// Calls a tool on the user's behalf, as if the model had.
pub async fn call_for_user(
    turn: &Turn<'_>,
    tools: &[Arc<dyn DynTool>],
    name: &str,
    arguments: Map<String, Value>,
) -> Outcome {
    let (id, name) = (CallId::fresh(), name.to_owned());
    let call = Call { id, wire_id: None, name, arguments, fault: None, echo: None };
    let calls = Calls { turn, tools, parallel: false, result_bytes: text::RESULT_BYTES };
    calls.run_one(&call, &mut Repeats::default()).await
}

/// Every request passes here, a summary's too.
async fn ask_hooks(turn: &Turn<'_>, model: &str, request: &Request<'_>) -> Result<(), ModelError> {
    let Request { system, messages, .. } = request;
    let facts = || json!({"model": model, "system": system, "messages": messages});
    let denial = turn.hooks.at(HookPoint::BeforeLlmCall, facts).await.denial;
    denial.map_or(Ok(()), |why| Err(ModelError::Failed(format!("Nothing was sent. {why}"))))
}

/// Counts an answer, adds it to the conversation unless it is `aside`, and tells the hooks.
pub(super) async fn record(turn: &Turn<'_>, completion: &Completion, aside: Option<&str>) {
    let Completion { model, reply, usage, cost_usd, .. } = completion;
    if aside.is_none() && !reply.content.is_empty() {
        turn.events.emit(Event::MessageCreated(Message::Assistant(reply.clone())));
    }
    turn.count(model, *usage, *cost_usd, aside);
    let facts = || json!({"model": model, "text": reply.text(), "calls": reply.calls().count()});
    turn.cancel.run_until_cancelled(turn.hooks.at(HookPoint::AfterLlmCall, facts)).await;
}

impl Step<'_> {
    async fn ask(&self) -> Result<Completion, RunError> {
        self.take_news().await;
        if self.agent.auto_compact && Compactor::new(self).relieve(Pressure::Filling).await? {
            self.take_news().await;
        }
        let mut attempt = 0;
        loop {
            attempt += 1;
            match self.request().await {
                Ok(completion) => return Ok(completion),
                Err(error) => self.make_room(error, attempt).await?,
            }
        }
    }

    /// Compacts the history after a refusal, or else gives the error that ends the run.
    async fn make_room(&self, error: ModelError, attempt: u32) -> Result<(), RunError> {
        let (compactor, overflowed) = match &error {
            ModelError::Overflow { window, .. } => (Compactor::new(self).within(*window), true),
            // Some servers answer nothing rather than say that the window is full.
            ModelError::Empty { .. } if self.is_nearly_full() => (Compactor::new(self), false),
            _ => return Err(error.into()),
        };
        let may_retry = self.agent.auto_compact && attempt <= OVERFLOW_ATTEMPTS;
        if !(may_retry && compactor.relieve(Pressure::Refused(attempt)).await?) {
            return Err(if overflowed { compactor.too_large(&error) } else { error.into() });
        }
        self.take_news().await;
        Ok(())
    }

    async fn request(&self) -> Result<Completion, ModelError> {
        let messages = self.turn.history.lock().messages();
        let encoded = self.turn.history.lock().encoded.clone();
        let request = Request {
            system: &self.agent.system,
            tools: &self.definitions,
            messages: &messages,
            cache_key: &self.agent.cache_key,
            encoded: Some(&encoded),
        };
        self.converse(&request).await
    }

    /// A request of the conversation itself, whose answer is shown as it streams.
    async fn converse(&self, request: &Request<'_>) -> Result<Completion, ModelError> {
        if self.client.truncates() && self.tokens() > self.window() {
            let message = format!("{} would cut this prompt short.", self.client.reference());
            return Err(ModelError::Overflow { window: Some(self.window()), message });
        }
        self.send(request, self.turn.events).await
    }

    async fn send(&self, request: &Request<'_>, sink: &Sink) -> Result<Completion, ModelError> {
        ask_hooks(self.turn, &self.client.reference(), request).await?;
        self.client.complete(request, sink).await
    }

    /// Adds what happened since the last request: the user's messages, and reminders.
    /// Says whether there was anything.
    async fn take_news(&self) -> bool {
        let is_steered = self.turn.live.take_steering().await;
        let reminders = self.turn.live.reminders();
        let has_news = is_steered || !reminders.is_empty();
        self.turn.tell(reminders);
        has_news
    }

    fn calls(&self) -> Calls<'_> {
        // One result must leave room for the work that it was fetched for.
        let window = self.window();
        let room = compact::usable(window).saturating_sub(history::tokens(self.fixed_bytes));
        let share = history::bytes_for((room / 2).clamp(window / 8, window / 3));
        Calls {
            turn: self.turn,
            tools: &self.tools,
            parallel: self.agent.parallel_tools,
            result_bytes: share.min(text::RESULT_BYTES),
        }
    }

    fn window(&self) -> u64 {
        self.client.window().unwrap_or(ASSUMED_WINDOW)
    }

    fn tokens(&self) -> u64 {
        self.turn.history.lock().tokens(self.fixed_bytes)
    }

    fn is_nearly_full(&self) -> bool {
        self.tokens() > self.window() / 5 * 3
    }

    fn report_fill(&self) {
        self.turn.report_fill(self.tokens(), self.window());
    }
}
