//! One prompt: sent, followed, and answered in whatever the agent asks meanwhile.

use std::collections::HashMap;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use super::CANCELLED;
use super::calls::Call;
use super::open::{self, Opened, explain};
use super::terminals::Terminals;
use crate::event::text::one_line;
use crate::event::{Part, Shared, Stop};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Answer, Fault, Incoming, Message, Rpc};
use crate::harness::external::{Connector, Memory, Relay};
use crate::spec::agents::Agent;

const MOST_OPEN_REQUESTS: usize = 256;

pub(super) struct Client {
    agent: Agent,
    opened: Option<Opened>,
}

pub(super) struct Turn<'a> {
    pub relay: &'a Relay<'a>,
    pub agent: &'a Agent,
    pub terminals: &'a Terminals,
    pub state: Shared<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Those that have not ended, by the agent's ids.
    pub calls: HashMap<String, Call>,
    /// The id of the message in progress.
    pub message: String,
    /// What the last text says, if it is in the form of the agent's errors.
    pub error: Option<String>,
    /// The agent has signalled a failure, so its next text is the cause.
    pub is_failing: bool,
    pub total_cost_usd: Option<f64>,
    pub has_refused: bool,
}

impl Client {
    pub fn new(agent: Agent) -> Self {
        Self { agent, opened: None }
    }
}

#[async_trait]
impl Connector for Client {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        self.opened.take_if(|opened| opened.peer.rpc.process.has_ended());
        let (opened, memory) = match self.opened.take() {
            Some(opened) => (opened, Memory::Kept),
            None => relay.starting(open::start(&self.agent, relay)).await?,
        };
        let Opened { peer, session, model, totals, terminals } = self.opened.insert(opened);
        let takes_images = peer.about["agentCapabilities"]["promptCapabilities"]["image"] == true;
        let prompt = blocks(&relay.prompt(memory), takes_images, relay);
        relay.remember(session);
        peer.rpc.request("session/prompt", json!({"sessionId": session, "prompt": prompt})).await;
        let turn = Turn { relay, agent: &self.agent, terminals, state: Shared::default() };
        let answer = turn.follow(&mut peer.rpc, session).await?;
        let answer = answer.map_err(|fault| explain(&self.agent, &peer.about, "failed", &fault))?;
        let state = std::mem::take(&mut *turn.state.lock());
        let usage = totals.usage(&answer["usage"], self.agent.conduct.usage);
        relay.usage(model, usage, totals.cost_usd(state.total_cost_usd));
        stop(&answer, state, relay)
    }

    async fn close(&mut self) {
        if let Some(opened) = &mut self.opened {
            opened.peer.rpc.process.close().await;
        }
    }
}

fn blocks(parts: &[Part], takes_images: bool, relay: &Relay<'_>) -> Vec<Value> {
    let block = |part: &Part| match part {
        Part::Image { mime_type, data } => {
            json!({"type": "image", "mimeType": mime_type, "data": data})
        }
        _ => json!({"type": "text", "text": part.as_text()}),
    };
    match takes_images && parts.iter().any(|part| part.as_text().is_none()) {
        true => parts.iter().map(block).collect(),
        false => vec![json!({"type": "text", "text": relay.as_text(parts)})],
    }
}

fn stop(answer: &Value, state: State, relay: &Relay<'_>) -> Result<Stop, RunError> {
    match (answer["stopReason"].text(), state.error) {
        ("end_turn", Some(error)) => Err(relay.fault(&format!("failed: {error}"))),
        ("end_turn", None) => Ok(Stop::EndTurn),
        // Codex takes a no for the end of the turn.
        ("cancelled", _) if state.has_refused => Ok(Stop::EndTurn),
        ("cancelled", _) => Ok(Stop::Cancelled),
        ("max_tokens", _) => Ok(Stop::MaxTokens),
        ("max_turn_requests", _) => Ok(Stop::MaxSteps),
        ("refusal", _) => Ok(Stop::Refusal),
        _ => {
            let answer = one_line(&answer.to_string(), 200);
            Err(relay.fault(&format!("ended its turn with no reason that ACP has ({answer})")))
        }
    }
}

impl Turn<'_> {
    /// Gives the answer to the prompt.
    async fn follow(&self, rpc: &mut Rpc, session: &str) -> Result<Answer, RunError> {
        let (mut serving, mut owed, mut has_told) = (FuturesUnordered::new(), Vec::new(), false);
        let answer = loop {
            tokio::select! {
                // A request is looked at before the next message, which may end its call.
                biased;
                () = self.relay.cancelled(), if !has_told => {
                    has_told = true;
                    self.terminals.stop_all();
                    rpc.notify("session/cancel", Some(json!({"sessionId": session}))).await;
                }
                Some((id, answer)) = serving.next() => {
                    owed.retain(|owed| *owed != id);
                    rpc.answer(&id, answer).await;
                }
                incoming = rpc.next() => match incoming? {
                    Incoming::Answer(answer) => break answer,
                    Incoming::Message(Message { id: None, method, params }) => {
                        if method == "session/update" && params["sessionId"] == session {
                            self.update(&params["update"]).await?;
                        }
                    }
                    Incoming::Message(_) if serving.len() >= MOST_OPEN_REQUESTS => {
                        let what = format!("has over {MOST_OPEN_REQUESTS} requests open");
                        return Err(self.relay.fault(&what));
                    }
                    Incoming::Message(Message { id: Some(id), method, params }) => {
                        owed.push(id.clone());
                        serving.push(async move { (id, self.serve(&method, &params).await) });
                    }
                }
            }
        };
        drop(serving);
        for id in owed {
            rpc.answer(&id, Err(Fault::new(CANCELLED, "The turn has ended."))).await;
        }
        Ok(answer)
    }

    async fn serve(&self, method: &str, params: &Value) -> Answer {
        match method {
            "session/request_permission" => self.permission(params).await,
            "fs/read_text_file" => self.read(params).await,
            "fs/write_text_file" => self.write(params).await,
            "terminal/create" => self.create_terminal(params).await,
            "terminal/output" => self.terminal_output(params).await,
            "terminal/wait_for_exit" => self.wait_for_terminal(params).await,
            "terminal/kill" => self.kill_terminal(params, false).await,
            "terminal/release" => self.kill_terminal(params, true).await,
            _ => Err(Fault::no_method()),
        }
    }
}
