//! One prompt to Claude Code.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Agent;
use super::calls::Use;
use crate::event::{Diff, Outcome, Part, Stop, Usage};
use crate::harness::RunError;
use crate::harness::external::Relay;
use crate::harness::external::loose::Loose;
use crate::harness::external::vendors::{Streamed, Wake, content_text, wake};

pub struct Turn<'a> {
    relay: &'a Relay<'a>,
    agent: &'a mut Agent,
    streamed: Streamed,
    /// The id and the model of the message that is streaming.
    message: (String, String),
    /// The ids of steering that Claude has not taken up yet. It repeats each when it does.
    unread: Vec<String>,
    /// What approved edits change, by the id of the call.
    diffs: HashMap<String, Diff>,
}

impl<'a> Turn<'a> {
    pub fn new(relay: &'a Relay<'a>, agent: &'a mut Agent) -> Self {
        let (streamed, message, unread, diffs) = Default::default();
        Self { relay, agent, streamed, message, unread, diffs }
    }

    pub fn has_unread_steering(&self) -> bool {
        !self.unread.is_empty()
    }

    /// The inner error is Claude's own account of why the turn failed.
    pub async fn run(&mut self, prompt: &[Part]) -> Result<Result<Stop, String>, RunError> {
        self.say(prompt).await;
        let mut is_stopping = false;
        loop {
            match wake(self.relay, is_stopping, self.agent.process.next()).await? {
                Wake::Cancel => {
                    is_stopping = true;
                    self.agent.tell(json!({"subtype": "interrupt"})).await;
                }
                Wake::Steer(parts) => {
                    let id = self.say(&parts).await;
                    self.unread.push(id);
                }
                Wake::Heard(result) if result["type"] == "result" => {
                    self.count(&result);
                    self.relay.end_message();
                    return Ok(match result["stop_reason"].text() {
                        _ if self.relay.is_cancelled() => Ok(Stop::Cancelled),
                        "refusal" => Ok(Stop::Refusal),
                        _ if result["is_error"] != false => Err(cause(&result)),
                        _ if self.has_unread_steering() => continue,
                        "max_tokens" => Ok(Stop::MaxTokens),
                        _ => Ok(Stop::EndTurn),
                    });
                }
                Wake::Heard(message) => self.hear(&message).await?,
            }
        }
    }

    async fn say(&mut self, parts: &[Part]) -> String {
        let block = |part: &Part| match part {
            Part::Text { text } | Part::Context { text } => json!({"type": "text", "text": text}),
            Part::Image { mime_type, data } => {
                let source = json!({"type": "base64", "media_type": mime_type, "data": data});
                json!({"type": "image", "source": source})
            }
        };
        let id = uuid::Uuid::new_v4().to_string();
        let message =
            json!({"role": "user", "content": parts.iter().map(block).collect::<Vec<_>>()});
        // Otherwise it reads each `@path` in the text without asking, and runs a leading `/command`.
        let line = json!({"type": "user", "uuid": id, "message": message, "client_composed": true});
        self.agent.process.send(&line).await;
        id
    }

    async fn hear(&mut self, message: &Value) -> Result<(), RunError> {
        let is_main = message["parent_tool_use_id"].is_null();
        let blocks = message["message"]["content"].items();
        match (message["type"].text(), message["subtype"].text()) {
            ("control_request", _) => self.answer(message).await?,
            ("system", "init") => self.relay.remember(message["session_id"].text()),
            ("system", "api_retry") => {
                let attempt = message["attempt"].number();
                self.relay.notice(format!("Claude tries again (attempt {attempt})."));
                self.relay.shown(0).await?;
            }
            ("stream_event", _) if is_main => self.stream(&message["event"]).await?,
            ("assistant", _) => {
                // The text of an error comes again in the result.
                let is_shown = is_main && message["error"].is_null();
                for block in blocks {
                    if block["type"] == "tool_use" {
                        self.announce(block["id"].text(), block["name"].text(), &block["input"])
                            .await?;
                    } else if is_shown && block["type"] == "text" {
                        let id = message["message"]["id"].text();
                        self.streamed.whole(self.relay, id, block["text"].text()).await?;
                    }
                }
            }
            ("user", _) => {
                self.unread.retain(|id| message["uuid"] != *id);
                for block in blocks {
                    let (id, success) = (block["tool_use_id"].text(), block["is_error"] != true);
                    let diff = self.diffs.remove(id).filter(|_| success);
                    let output = content_text(&block["content"]);
                    self.relay.result(id, Outcome { success, diff, ..Outcome::ok(output) }).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn stream(&mut self, event: &Value) -> Result<(), RunError> {
        let (delta, message) = (&event["delta"], &event["message"]);
        if event["type"] == "message_start" {
            self.message = (message["id"].text().into(), message["model"].text().into());
        }
        match delta["type"].text() {
            "text_delta" => {
                self.streamed.piece(self.relay, &self.message.0, delta["text"].text()).await
            }
            "thinking_delta" => self.relay.thinking(delta["thinking"].text()).await,
            "input_json_delta" => self.relay.shown(0).await,
            _ => Ok(()),
        }
    }

    async fn announce(&self, id: &str, tool: &str, input: &Value) -> Result<(), RunError> {
        let used = Use { relay: self.relay, tool, input };
        self.relay.call(id, &used.name(), used.label(), input.fields()).await
    }

    async fn answer(&mut self, message: &Value) -> Result<(), RunError> {
        let (id, request) = (&message["request_id"], &message["request"]);
        let success = |it: Value| json!({"subtype": "success", "request_id": id, "response": it});
        let response = match request["subtype"].text() {
            // A hook that is slow or fails lets the call through, so the decision comes later.
            "hook_callback" => {
                let ask = json!({"hookEventName": "PreToolUse", "permissionDecision": "ask"});
                success(json!({"hookSpecificOutput": ask}))
            }
            "can_use_tool" => success(self.decide(request).await?),
            _ => {
                json!({"subtype": "error", "request_id": id, "error": "SuperQode does not offer this."})
            }
        };
        self.agent.process.send(&json!({"type": "control_response", "response": response})).await;
        Ok(())
    }

    async fn decide(&mut self, request: &Value) -> Result<Value, RunError> {
        let (id, tool) = (request["tool_use_id"].text(), request["tool_name"].text());
        let used = Use { relay: self.relay, tool, input: &request["input"] };
        self.announce(id, tool, used.input).await?;
        let answer = match used.withheld() {
            Some(why) => Err(why),
            None => self.relay.ask(id, used.request()).await,
        };
        self.diffs.extend(used.diff().map(|diff| (id.to_owned(), diff)));
        Ok(match answer {
            Ok(()) => json!({"behavior": "allow", "updatedInput": used.approved_input()}),
            Err(why) => json!({"behavior": "deny", "message": why}),
        })
    }

    fn count(&mut self, result: &Value) {
        let tokens = &result["usage"];
        let cache_read = tokens["cache_read_input_tokens"].number();
        let cache_write = tokens["cache_creation_input_tokens"].number();
        let usage = Usage {
            input: tokens["input_tokens"]
                .number()
                .saturating_add(cache_read)
                .saturating_add(cache_write),
            output: tokens["output_tokens"].number(),
            cache_read,
            cache_write,
            reasoning: tokens["output_tokens_details"]["thinking_tokens"].number(),
        };
        let total = result["total_cost_usd"].as_f64();
        let before = std::mem::replace(&mut self.agent.cost_so_far, total);
        // It prices a model that it does not know as one of its own.
        let cost = total.zip(before).filter(|_| !self.relay.facts.uses_model);
        if usage.total() > 0 {
            let cost = cost.map(|(total, before)| (total - before).max(0.0));
            self.relay.usage(&self.message.1, Some(usage), cost);
        }
    }
}

/// Why a `result` is an error.
pub fn cause(result: &Value) -> String {
    let errors = result["errors"].items().iter().filter_map(Value::as_str);
    let said: Vec<_> = result["result"].as_str().into_iter().chain(errors).collect();
    if said.is_empty() { result["subtype"].text().into() } else { said.join(" ") }
}
