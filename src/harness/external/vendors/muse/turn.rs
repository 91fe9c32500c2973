//! One prompt in a Muse session.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::{Session, order};
use crate::event::text::one_line;
use crate::event::{Outcome, Part, PlanEntry, PlanStatus, Usage};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Fault, Message, Rpc};
use crate::harness::external::vendors::turns::{Dialect, Ending};
use crate::harness::external::vendors::{Streamed, guessed_label};
use crate::harness::external::{Change, Relay, Request};

pub struct Turn<'a> {
    relay: &'a Relay<'a>,
    session: &'a mut Session,
    streamed: Streamed,
    /// The kind of each item that has started.
    kinds: HashMap<String, String>,
    /// Our answer to each approval. Muse asks again for each stage of a command that we judged whole.
    answers: HashMap<String, Result<(), String>>,
    /// The stages that are answered. Each comes as a request and as a notification.
    decided: HashSet<String>,
}

#[async_trait]
impl Dialect for Turn<'_> {
    const CANCEL: &'static str = "turn/cancel";
    const TURN_ID: &'static str = "/turnId";

    fn input(part: &Part) -> Value {
        match part {
            // It joins the texts into one.
            Part::Context { text } => json!({"type": "text", "text": format!("\n{text}\n")}),
            Part::Text { text } => json!({"type": "text", "text": text}),
            Part::Image { mime_type, data } => {
                json!({"type": "image", "mediaType": mime_type, "base64Data": data})
            }
        }
    }

    fn addressed(&self, mut params: Value) -> Value {
        params["sessionId"] = self.session.id.as_str().into();
        order(params)
    }

    fn rpc(&mut self) -> &mut Rpc {
        &mut self.session.rpc
    }

    async fn hear(&mut self, turn: &str, message: Message) -> Result<Option<Ending>, RunError> {
        let Message { id, method, params } = message;
        if let Some(id) = id {
            // This says only that we have the question.
            let receipt = (method == "approval/request").then(|| json!({}));
            self.session.rpc.answer(&id, receipt.ok_or_else(Fault::no_method)).await;
        }
        match method.as_str() {
            _ if params["sessionId"] != self.session.id => {}
            "turn/completed" if params["turnId"] == turn => {
                self.count(&params["usage"]);
                return Ok(Some(ending(&params)));
            }
            "approval/request" | "approval/requested" | "approval/updated" => {
                self.approve(&params).await?;
            }
            _ => self.show(turn, &method, &params).await?,
        }
        Ok(None)
    }
}

impl<'a> Turn<'a> {
    pub fn new(relay: &'a Relay<'a>, session: &'a mut Session) -> Self {
        let (streamed, kinds, answers, decided) = Default::default();
        Self { relay, session, streamed, kinds, answers, decided }
    }

    async fn show(&mut self, turn: &str, method: &str, params: &Value) -> Result<(), RunError> {
        let (relay, item) = (self.relay, &params["item"]);
        match method {
            "item/started" | "item/completed" if item["turnId"] == turn => {
                self.item(item, method == "item/completed").await
            }
            "item/delta" => {
                let (id, delta) = (params["itemId"].text(), params["delta"].text());
                match (self.kinds.get(id).map(String::as_str), params["field"].text()) {
                    (Some("agentMessage"), "" | "text") => {
                        self.streamed.piece(relay, id, delta).await
                    }
                    (Some("reasoning"), _) => relay.thinking(delta).await,
                    (Some("toolCall"), "output") => relay.output(id, delta).await,
                    _ => Ok(()),
                }
            }
            "session/todoListChanged" => {
                relay.plan(params["items"].items().iter().filter_map(todo).collect()).await
            }
            _ => Ok(()),
        }
    }

    async fn item(&mut self, item: &Value, is_complete: bool) -> Result<(), RunError> {
        let (relay, id, kind) = (self.relay, item["itemId"].text(), item["kind"].text());
        self.kinds.insert(id.into(), kind.into());
        if kind == "toolCall" && relay.open_call(id).is_none() {
            self.announce(id, item["tool"].text(), item["args"].text()).await?;
        }
        match kind {
            "agentMessage" if is_complete => {
                self.streamed.whole(relay, id, item["text"].text()).await?;
                relay.end_message();
                Ok(())
            }
            "toolCall" if is_complete => {
                let output = [item["visibleOutput"].text(), item["failureReason"].text()].concat();
                let success = item["status"] == "completed";
                relay.result(id, Outcome { success, ..Outcome::ok(output) }).await
            }
            _ => relay.shown(id.len()).await,
        }
    }

    /// `written` is what the model wrote, which need not be JSON.
    async fn announce(&self, id: &str, tool: &str, written: &str) -> Result<(), RunError> {
        let raw = |_| Map::from_iter([("arguments".to_owned(), written.into())]);
        let arguments = serde_json::from_str(written).unwrap_or_else(raw);
        self.relay.call(id, tool, guessed_label(tool, &arguments), arguments).await
    }

    async fn approve(&mut self, asked: &Value) -> Result<(), RunError> {
        let (approval, stage) = (asked["approvalId"].text(), &asked["currentRequirementId"]);
        if let Some(id) = asked["itemId"].as_str().filter(|_| !self.answers.contains_key(approval))
        {
            self.announce(id, asked["toolName"].text(), asked["rawArgs"].text()).await?;
            self.answers.insert(approval.into(), self.relay.ask(id, request(asked)).await);
        }
        let Some(answer) = self.answers.get(approval) else { return Ok(()) };
        if self.relay.is_cancelled() || !self.decided.insert(format!("{approval} {stage}")) {
            return Ok(());
        }
        // A yes for longer than this once would leave us out of later calls.
        let wanted: &[_] = if answer.is_ok() { &["approved"] } else { &["denied", "abort"] };
        let offered = |decision: &&str| {
            let mut choices = asked["availableChoices"].items().iter();
            choices.find(|it| it["decision"] == *decision && it["scope"] == "once")
        };
        let none = || self.relay.fault("offered no way to answer its question just once");
        let choice = wanted.iter().find_map(offered).ok_or_else(none)?;
        let mut decide =
            json!({"approvalId": approval, "requirementId": stage, "choiceId": choice["choiceId"]});
        if let (Err(why), Some(true)) = (answer, choice["acceptsFeedback"].as_bool()) {
            decide["feedback"] = why.as_str().into();
        }
        let decide = self.addressed(decide);
        self.session.rpc.request("approval/decide", decide).await;
        Ok(())
    }

    fn count(&self, tokens: &Value) {
        let usage = Usage {
            input: tokens["inputTokens"].number(),
            output: tokens["outputTokens"].number(),
            cache_read: tokens["cachedTokens"].number(),
            cache_write: tokens["cacheWriteTokens"].number(),
            reasoning: tokens["reasoningTokens"].number(),
        };
        if usage.total() > 0 {
            self.relay.usage(&self.session.model, Some(usage), None);
        }
    }
}

fn request(asked: &Value) -> Request {
    let subject = &asked["subject"];
    let arguments: Value = serde_json::from_str(asked["rawArgs"].text()).unwrap_or_default();
    match (subject["kind"].text(), subject["command"].as_str(), subject["path"].as_str()) {
        ("shell", Some(command), _) => {
            let folder = arguments["workdir"].as_str().or(arguments["cwd"].as_str());
            Request::Exec { command: command.into(), folder: folder.map(Into::into) }
        }
        ("fileAccess", _, Some(path)) if subject["access"] == "read" => {
            Request::Read(vec![path.into()])
        }
        ("fileAccess", _, Some(path)) => {
            Request::Edit(vec![Change { path: path.into(), diff: None }])
        }
        _ => Request::Other,
    }
}

fn ending(turn: &Value) -> Ending {
    let cause = turn["error"]["message"].as_str().or(turn["reason"].as_str());
    match turn["terminal"].text() {
        "completed" => Ok(()),
        terminal => Err(one_line(cause.unwrap_or(terminal), 2000)),
    }
}

fn todo(item: &Value) -> Option<PlanEntry> {
    let status = match item["status"].text() {
        "cancelled" => return None,
        "inProgress" => PlanStatus::InProgress,
        "completed" => PlanStatus::Completed,
        _ => PlanStatus::Pending,
    };
    Some(PlanEntry { content: item["text"].text().into(), status })
}
