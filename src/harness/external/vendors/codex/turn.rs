//! One prompt on a Codex thread.

use std::collections::HashMap;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Thread, items, settings};
use crate::event::text::one_line;
use crate::event::{Outcome, Part, PlanEntry, PlanStatus, Usage};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Fault, Message, Rpc};
use crate::harness::external::vendors::Streamed;
use crate::harness::external::vendors::turns::{Dialect, Ending};
use crate::harness::external::{Relay, Request};

pub struct Turn<'a> {
    relay: &'a Relay<'a>,
    thread: &'a mut Thread,
    streamed: Streamed,
    /// The calls that have started, a sub-agent's too.
    open: HashMap<String, Value>,
}

#[async_trait]
impl Dialect for Turn<'_> {
    const CANCEL: &'static str = "turn/interrupt";
    const TURN_ID: &'static str = "/turn/id";

    fn input(part: &Part) -> Value {
        match part {
            Part::Text { text } | Part::Context { text } => json!({"type": "text", "text": text}),
            Part::Image { mime_type, data } => {
                json!({"type": "image", "url": format!("data:{mime_type};base64,{data}")})
            }
        }
    }

    fn addressed(&self, mut params: Value) -> Value {
        params["threadId"] = self.thread.id.as_str().into();
        params
    }

    fn rpc(&mut self) -> &mut Rpc {
        &mut self.thread.rpc
    }

    async fn hear(&mut self, turn: &str, message: Message) -> Result<Option<Ending>, RunError> {
        let Message { id, method, params } = message;
        if let Some(id) = id {
            let answer = self.answer(&method, &params).await?;
            self.thread.rpc.answer(&id, answer.ok_or_else(Fault::no_method)).await;
        } else if method == "turn/completed" && params["turn"]["id"] == turn {
            return Ok(Some(ending(&params["turn"])));
        } else {
            self.show(turn, &method, &params).await?;
        }
        Ok(None)
    }
}

impl<'a> Turn<'a> {
    pub fn new(relay: &'a Relay<'a>, thread: &'a mut Thread) -> Self {
        Self { relay, thread, streamed: Streamed::default(), open: HashMap::new() }
    }

    async fn show(&mut self, turn: &str, method: &str, params: &Value) -> Result<(), RunError> {
        let (relay, item, delta) = (self.relay, &params["item"], params["delta"].text());
        match method {
            "item/started" => return self.open(item).await,
            "item/commandExecution/outputDelta" => {
                return relay.output(params["itemId"].text(), delta).await;
            }
            "item/completed" if self.open.contains_key(item["id"].text()) => {
                // Its query is known only now.
                if item["type"] == "webSearch" {
                    self.open(item).await?;
                }
                self.open.remove(item["id"].text());
                return relay.result(item["id"].text(), items::outcome(item)).await;
            }
            _ if params["turnId"] != turn => {}
            "item/agentMessage/delta" => {
                self.streamed.piece(relay, params["itemId"].text(), delta).await?;
            }
            "item/completed" if item["type"] == "agentMessage" => {
                self.streamed.whole(relay, item["id"].text(), item["text"].text()).await?;
                relay.end_message();
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                relay.thinking(delta).await?;
            }
            "turn/plan/updated" => {
                relay.plan(params["plan"].items().iter().map(step).collect()).await?
            }
            "thread/tokenUsage/updated" => self.count(&params["tokenUsage"]).await?,
            "error" if params["willRetry"] == true => {
                let cause = cause(&params["error"]).unwrap_or_default();
                relay.notice(format!("Codex tries again: {cause}"));
                relay.shown(cause.len()).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn open(&mut self, item: &Value) -> Result<(), RunError> {
        let Some((name, label, arguments)) = items::call(item, self.relay.at.workspace) else {
            return Ok(());
        };
        self.open.insert(item["id"].text().into(), item.clone());
        self.relay.call(item["id"].text(), &name, label, arguments).await
    }

    async fn count(&self, tokens: &Value) -> Result<(), RunError> {
        let last = &tokens["last"];
        let usage = Usage {
            input: last["inputTokens"].number(),
            output: last["outputTokens"].number(),
            cache_read: last["cachedInputTokens"].number(),
            cache_write: last["cacheWriteInputTokens"].number(),
            reasoning: last["reasoningOutputTokens"].number(),
        };
        self.relay.usage(&self.thread.model, Some(usage), None);
        if let Some(window) = tokens["modelContextWindow"].as_u64() {
            self.relay.context(usage.total(), window);
        }
        self.relay.shown(0).await
    }

    /// `None` for a request that we do not serve.
    async fn answer(&mut self, method: &str, params: &Value) -> Result<Option<Value>, RunError> {
        let id = params["itemId"].text();
        let decision = |allowed| if allowed { "accept" } else { "decline" };
        let request = match method {
            "mcpServer/elicitation/request" => {
                return Ok(Some(json!({"action": decision(self.allows_tool(params).await)})));
            }
            "item/commandExecution/requestApproval" => {
                let command = params["command"].text();
                self.open(&json!({"type": "commandExecution", "id": id, "command": command}))
                    .await?;
                let is_plain = matches!(params["kind"].text(), "command" | "")
                    && params["networkApprovalContext"].is_null();
                let folder = params["cwd"].as_str().map(Into::into);
                match is_plain && !command.is_empty() {
                    true => Request::Exec { command: items::script(command), folder },
                    false => Request::Other,
                }
            }
            "item/fileChange/requestApproval" => {
                self.open.get(id).map_or(Request::Other, items::edit)
            }
            _ => return Ok(None),
        };
        if settings::is_confined(self.relay) {
            let why = "Denied: the harness keeps Codex in its sandbox, off the network.";
            self.relay.result(id, Outcome::failed(why)).await?;
            return Ok(Some(json!({"decision": decision(false)})));
        }
        Ok(Some(json!({"decision": decision(self.relay.ask(id, request).await.is_ok())})))
    }

    /// Codex asks about an MCP call as a server asks the user, and does not name the item.
    async fn allows_tool(&self, params: &Value) -> bool {
        let meta = &params["_meta"];
        let is_it = |item: &&Value| {
            meta["codex_approval_kind"] == "mcp_tool_call"
                && item["server"] == params["serverName"]
                && meta.get("tool_name").is_none_or(|tool| *tool == item["tool"])
                && item["arguments"].fields() == meta["tool_params"].fields()
        };
        let Some(item) = self.open.values().find(is_it) else { return false };
        let request = Request::Mcp {
            server: item["server"].text().into(),
            tool: item["tool"].text().into(),
            reads_only: item["readOnlyHint"] == true,
        };
        self.relay.ask(item["id"].text(), request).await.is_ok()
    }
}

fn ending(turn: &Value) -> Ending {
    match turn["status"].text() {
        "completed" => Ok(()),
        status => Err(cause(&turn["error"]).unwrap_or(format!("the turn is {status:?}"))),
    }
}

fn step(step: &Value) -> PlanEntry {
    let status = match step["status"].text() {
        "inProgress" => PlanStatus::InProgress,
        "completed" => PlanStatus::Completed,
        _ => PlanStatus::Pending,
    };
    PlanEntry { content: step["step"].text().into(), status }
}

/// Its message may be the model server's JSON.
fn cause(error: &Value) -> Option<String> {
    let message = error["message"].as_str()?;
    let inner: Value = serde_json::from_str(message).unwrap_or_default();
    let message = inner["error"]["message"].as_str().unwrap_or(message);
    Some(one_line(format!("{message} {}", error["additionalDetails"].text()).trim_end(), 2000))
}
