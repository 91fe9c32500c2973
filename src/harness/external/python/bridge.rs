//! Our side of the bridge: it answers a runtime's requests for the model and for the tools.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::interpreter::{self, Peer};
use super::protocol::{Asked, OwnReply, Said, nonsense, restore};
use super::runtimes::Runtime;
use super::tau;
use crate::event::text::{RESULT_BYTES, head_and_tail, one_line};
use crate::event::{
    Block, Call, CallId, Event, Label, Message, Outcome, Part, Reply, Stop, ToolDef, ToolKind,
    ToolResult,
};
use crate::harness::RunError;
use crate::harness::external::{Connector, Process, Relay};
use crate::harness::native::{self, Lender};
use crate::model::{Completion, Finish, ModelError, Request};
use crate::spec::Backend;

/// A library starts from a user's message, and after a compaction there may be none.
const GO_ON: &str = "[Go on with the task.]";

pub struct Bridge {
    runtime: Runtime,
    peer: Option<Peer>,
    /// The model that Tau was last said to reach with its own login.
    own_model: Option<String>,
}

/// One run.
struct Exchange<'a, 'r> {
    runtime: &'a Runtime,
    relay: &'a Relay<'r>,
    process: &'a mut Process,
    own_model: &'a mut Option<String>,
    lender: Lender<'r>,
    /// The model's calls that have no result yet. The peer can have no other run.
    pending: HashMap<CallId, Call>,
    /// The replies and results of sub-agents, which the history does not have.
    asides: Vec<Message>,
    offered: Vec<ToolDef>,
    /// The library has just been given the history, so its next request is up to date.
    is_fresh: bool,
    stop: Stop,
}

/// What follows one message of the peer.
enum Next {
    Listen,
    /// Ends the library's loop, and starts it again on the history as it is now.
    Restart,
    Halt(Stop),
    Done,
}

impl Bridge {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, peer: None, own_model: None }
    }
}

#[async_trait]
impl Connector for Bridge {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        self.peer.take_if(|peer| peer.process.has_ended());
        let is_new = self.peer.is_none();
        let peer = match &mut self.peer {
            Some(peer) => peer,
            none => none.insert(relay.starting(interpreter::start(&self.runtime, relay)).await?),
        };
        let mut exchange = Exchange {
            runtime: &self.runtime,
            relay,
            process: &mut peer.process,
            own_model: &mut self.own_model,
            lender: Lender::new(relay.around.agent, relay.turn),
            pending: HashMap::new(),
            asides: Vec::new(),
            offered: Vec::new(),
            is_fresh: false,
            stop: Stop::EndTurn,
        };
        exchange.run(is_new).await
    }

    async fn close(&mut self) {
        if let Some(peer) = &mut self.peer {
            peer.process.close().await;
        }
    }
}

impl Exchange<'_, '_> {
    async fn run(&mut self, is_new: bool) -> Result<Stop, RunError> {
        self.prompt(is_new).await?;
        loop {
            let next = match self.relay.halt.run_until_cancelled(self.listen()).await {
                Some(said) => self.take(said?).await?,
                None => Next::Halt(Stop::Cancelled),
            };
            match next {
                Next::Listen => continue,
                Next::Halt(stop) => return self.halt().await.map(|()| stop),
                Next::Restart => self.halt().await?,
                Next::Done if !self.runtime.is_tau() && self.is_steered().await => {}
                Next::Done => return Ok(self.stop),
            }
            self.is_fresh = true;
            self.prompt(false).await?;
        }
    }

    async fn is_steered(&self) -> bool {
        self.stop != Stop::Refusal && self.relay.turn.live.take_steering().await
    }

    /// DeepAgents' `task` stands in for our `agent`, unless the spec has its own terms for that.
    async fn tools(&self) -> (Vec<ToolDef>, bool) {
        let (spec, live) = (self.relay.at.spec, self.relay.turn.live);
        let mut tools: Vec<_> = live.tools().await.iter().map(|tool| tool.definition()).collect();
        let has_terms =
            spec.recursion.enabled || spec.agent().is_some_and(|it| !it.delegates_to.is_empty());
        let (count, is_replaced) =
            (tools.len(), self.runtime.backend == Backend::DeepAgents && !has_terms);
        tools.retain(|tool| !is_replaced || tool.name != "agent");
        let has_task = tools.len() < count;
        (tools, has_task)
    }

    async fn prompt(&mut self, is_new: bool) -> Result<(), RunError> {
        let relay = self.relay;
        let (tools, has_task) = self.tools().await;
        let client = relay.turn.live.client().await.ok();
        let route = client.as_ref().map(|client| client.route());
        let (system, messages, options) = match self.runtime.is_tau() {
            true => tau::prompt(relay, is_new).await?,
            false => (relay.system(), self.conversation(), json!({"sub_agents": has_task})),
        };
        let prompt = json!({
            "type": "prompt",
            "workspace": relay.at.workspace.to_string_lossy(),
            "session_id": relay.session_id(),
            "provider": route.map_or("none", |route| &route.provider),
            "model": route.map_or("none", |route| &route.model),
            "window": client.as_ref().and_then(|client| client.window()),
            "system": system,
            "tools": tools,
            "messages": messages,
            "options": options,
        });
        self.offered = tools;
        self.process.send(&prompt).await;
        Ok(())
    }

    fn conversation(&self) -> Vec<Message> {
        let history = self.relay.turn.history;
        let has_prompt = matches!(history.lock().messages().last(), Some(Message::User { .. }));
        if !has_prompt {
            let content = vec![Part::context(GO_ON)];
            self.relay.emit(Event::MessageCreated(Message::User { content }));
        }
        history.lock().messages().to_vec()
    }

    async fn listen(&mut self) -> Result<Said, RunError> {
        let line = self.process.next().await?;
        Said::deserialize(&line).map_err(|_| nonsense(self.relay, &line))
    }

    /// Cancels the peer's loop, and waits for its end. What it still asks for is not done.
    async fn halt(&mut self) -> Result<(), RunError> {
        self.process.send(&json!({"type": "cancel"})).await;
        loop {
            match self.listen().await? {
                Said::Save { lines } => tau::save(self.relay, &lines)?,
                Said::Done | Said::Failed { .. } => return Ok(()),
                _ => {}
            }
        }
    }

    async fn answer(&mut self, id: u64, mut answer: Value) -> Result<Next, RunError> {
        (answer["type"], answer["id"]) = ("answer".into(), id.into());
        self.process.send(&answer).await;
        self.relay.shown(0).await.map(|()| Next::Listen)
    }

    async fn take(&mut self, said: Said) -> Result<Next, RunError> {
        let relay = self.relay;
        let _hold = relay.hold();
        match said {
            Said::AskModel { id, asked } => {
                let asking = relay.halt.run_until_cancelled(self.ask_model(id, asked));
                return asking.await.unwrap_or(Ok(Next::Halt(Stop::Cancelled)));
            }
            Said::AskOwnModel { id, model, asked } => {
                let asking = relay.halt.run_until_cancelled(self.allow_own(id, model, &asked));
                return asking.await.unwrap_or(Ok(Next::Halt(Stop::Cancelled)));
            }
            Said::OwnReply { id, reply } => return self.take_own_reply(id, reply).await,
            Said::RunTool { id, call, name, arguments } => {
                return self.run_tool(id, &call, name, arguments).await;
            }
            Said::TakeSteering { id } => {
                let text = relay.take_steering().await.map(|parts| relay.as_text(&parts));
                return self.answer(id, json!({"text": text})).await;
            }
            Said::Text { text } => {
                relay.shown(text.len()).await?;
                relay.emit(Event::MessageDelta { text });
            }
            Said::Thinking { text } => relay.thinking(&text).await?,
            Said::Began { call } => self.announce(&call).await?,
            Said::Ended { call, success, output } => self.complete(&call, success, &output)?,
            Said::Save { lines } => {
                relay.shown(lines.len()).await?;
                tau::save(relay, &lines)?;
            }
            Said::Done => return Ok(Next::Done),
            Said::Failed { error } => {
                return Err(relay.fault(&format!("failed: {}", one_line(&error, 2000))));
            }
        }
        Ok(Next::Listen)
    }

    async fn ask_model(&mut self, id: u64, mut asked: Asked) -> Result<Next, RunError> {
        // We keep a library's conversation, so we are the ones to steer and to compact it.
        let is_ours = asked.aside.is_none() && !self.runtime.is_tau();
        if is_ours
            && !std::mem::take(&mut self.is_fresh)
            && (self.lender.catch_up().await? || self.tools().await.0 != self.offered)
        {
            return Ok(Next::Restart);
        }
        if let Some(stop) = self.lender.take_step()? {
            return Ok(Next::Halt(stop));
        }
        let history = self.relay.turn.history.lock().messages();
        restore(&mut asked.messages, history.iter().chain(&self.asides));
        drop(history);
        match self.lender.ask(&request(self.relay, &asked), asked.aside.is_some()).await? {
            Ok(completion) => {
                let next = self.reply(id, completion, asked.aside).await;
                self.lender.report_fill().await?;
                next
            }
            Err(error) if is_ours => self.lender.make_room(error).await.map(|()| Next::Restart),
            Err(ModelError::Overflow { message, .. }) => {
                self.answer(id, json!({"overflow": message})).await
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn allow_own(&mut self, id: u64, model: String, asked: &Asked) -> Result<Next, RunError> {
        if let Some(stop) = self.lender.take_step()? {
            return Ok(Next::Halt(stop));
        }
        self.lender.allow(&model, &request(self.relay, asked)).await?;
        if self.own_model.replace(model.clone()).as_ref() != Some(&model) {
            self.relay.notice(format!("Tau asks {model} itself, with its own login."));
        }
        if asked.aside.is_none() {
            self.relay.emit(Event::ModelRequested { model });
        }
        self.answer(id, json!({})).await
    }

    async fn take_own_reply(&mut self, id: u64, reply: OwnReply) -> Result<Next, RunError> {
        let OwnReply { model, mut content, usage, cost_usd, is_cut, aside } = reply;
        for block in &mut content {
            if let Block::Call(call) = block {
                call.id = CallId::fresh();
                call.fault =
                    is_cut.then(|| "Not run: the answer was cut off. Write less at once.".into());
            }
        }
        let finish = if is_cut { Finish::Length } else { Finish::Done };
        let reply = Reply { content, model: None };
        self.reply(id, Completion { model, reply, finish, usage, cost_usd }, aside).await
    }

    async fn reply(
        &mut self,
        id: u64,
        completion: Completion,
        aside: Option<String>,
    ) -> Result<Next, RunError> {
        let is_aside = aside.is_some();
        native::record(self.relay.turn, &completion, aside.as_deref()).await;
        let Completion { reply, finish, usage, .. } = completion;
        self.pending.extend(reply.calls().map(|call| (call.id.clone(), call.clone())));
        if is_aside {
            self.asides.push(Message::Assistant(reply.clone()));
        } else {
            self.stop = match finish {
                Finish::Done => Stop::EndTurn,
                Finish::Length => Stop::MaxTokens,
                Finish::Refusal => Stop::Refusal,
            };
            // Some libraries would ask again.
            if reply.calls().next().is_none() && reply.text().trim().is_empty() {
                return Ok(Next::Halt(self.stop));
            }
        }
        self.answer(id, json!({"reply": reply, "usage": usage})).await
    }

    fn unknown_call(&self, id: &CallId) -> RunError {
        nonsense(self.relay, &format!("the model made no call {id}"))
    }

    async fn run_tool(
        &mut self,
        id: u64,
        call: &CallId,
        name: String,
        arguments: Map<String, Value>,
    ) -> Result<Next, RunError> {
        let made = self.pending.remove(call).ok_or_else(|| self.unknown_call(call))?;
        let call = Call { name, arguments, ..made };
        let Outcome { success, output, images, .. } = self.lender.run(&call).await;
        let content: Vec<_> = std::iter::once(Part::text(output)).chain(images).collect();
        let Call { id: call_id, name, .. } = call;
        self.asides.push(Message::Tool(ToolResult {
            call_id,
            name,
            content: Vec::new(),
            is_error: !success,
        }));
        self.answer(id, json!({"success": success, "content": content})).await
    }

    async fn announce(&self, id: &CallId) -> Result<(), RunError> {
        let Call { name, arguments, .. } =
            self.pending.get(id).ok_or_else(|| self.unknown_call(id))?.clone();
        let label = match arguments.get("description").and_then(Value::as_str) {
            Some(task) => Label::new(ToolKind::Think, &format!("{name}: {task}")),
            None => Label::new(ToolKind::Other, &name),
        };
        self.relay.emit(Event::ToolRequested {
            call_id: id.clone(),
            tool_name: name,
            arguments,
            label,
        });
        self.relay.shown(0).await
    }

    fn complete(&mut self, id: &CallId, success: bool, output: &str) -> Result<(), RunError> {
        let call = self.pending.remove(id).ok_or_else(|| self.unknown_call(id))?;
        let output =
            head_and_tail(&self.relay.host().secrets.mask(output), RESULT_BYTES).into_owned();
        let outcome = Outcome { success, ..Outcome::ok(output) };
        self.relay.emit(Event::ToolCompleted { call_id: call.id, tool_name: call.name, outcome });
        Ok(())
    }
}

fn request<'a>(relay: &'a Relay<'_>, asked: &'a Asked) -> Request<'a> {
    let Asked { system, messages, tools, .. } = asked;
    Request { system, messages, tools, cache_key: relay.session_id(), encoded: None }
}
