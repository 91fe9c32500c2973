//! Prime Agent's events as ours, and when its run is over.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::event::text::one_line;
use crate::event::{Label, Outcome, Stop, ToolKind, Usage};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::{Process, Relay};

/// `agent_end` is not the end: a retry or a compaction may follow it. So after each event that
/// may be the last, we ask for Prime's state, and stop if nothing has begun before the answer.
pub struct Progress {
    phase: Phase,
    /// How its last answer ended.
    ending: Result<Stop, String>,
    /// How much of each call's output has been shown. Prime sends all of it each time.
    shown: HashMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Working,
    /// Retrying or compacting.
    Recovering,
    Settling,
}

fn content_text(result: &Value) -> String {
    result["content"].items().iter().map(|part| part["text"].text()).collect()
}

pub fn accepted(relay: &Relay<'_>, response: &Value) -> Result<(), RunError> {
    match response["success"] == true {
        true => Ok(()),
        false => {
            Err(relay.fault(&format!("refused: {}", one_line(response["error"].text(), 1000))))
        }
    }
}

/// An extension's question blocks Prime until it is answered, and is no call that we could judge.
pub async fn decline_dialog(relay: &Relay<'_>, process: &mut Process, line: &Value) {
    let waits = matches!(line["method"].text(), "select" | "confirm" | "input" | "editor");
    if line["type"] == "extension_ui_request" && waits {
        let title = one_line(line["title"].text(), 200);
        relay.notice(format!("An extension of Prime Agent asked {title:?}, and was declined."));
        let answer = json!({"type": "extension_ui_response", "id": line["id"], "cancelled": true});
        process.send(&answer).await;
    }
}

impl Progress {
    pub fn new() -> Self {
        Self { phase: Phase::Starting, ending: Ok(Stop::EndTurn), shown: HashMap::new() }
    }

    pub fn is_at_work(&self) -> bool {
        self.phase == Phase::Working
    }

    /// Gives the stop once the run is over.
    pub async fn take(
        &mut self,
        relay: &Relay<'_>,
        process: &mut Process,
        line: &Value,
    ) -> Result<Option<Stop>, RunError> {
        let is_recovering = self.phase == Phase::Recovering;
        let may_be_last = match line["type"].text() {
            "agent_end" => true,
            "auto_retry_end" | "compaction_end" => is_recovering && line["willRetry"] != true,
            _ => false,
        };
        match line["type"].text() {
            _ if may_be_last => {
                self.phase = Phase::Settling;
                process.send(&json!({"id": "settle", "type": "get_state"})).await;
            }
            "agent_start" => self.phase = Phase::Working,
            "compaction_start" if self.phase == Phase::Settling => self.phase = Phase::Recovering,
            "auto_retry_start" => {
                self.phase = Phase::Recovering;
                let why = one_line(line["errorMessage"].text(), 300);
                relay.warn(format!("Prime Agent is retrying: {why}"));
                relay.shown(why.len()).await?;
            }
            "response" => {
                accepted(relay, line)?;
                let is_idle = line["data"]["isStreaming"] != true;
                if line["id"] == "settle" && self.phase == Phase::Settling && is_idle {
                    let failed = |why: String| relay.fault(&format!("failed: {why}"));
                    return self.ending.clone().map(Some).map_err(failed);
                }
            }
            "extension_ui_request" => decline_dialog(relay, process, line).await,
            "" => return Err(crate::harness::external::python::protocol::nonsense(relay, line)),
            _ => self.show(relay, line).await?,
        }
        Ok(None)
    }

    async fn show(&mut self, relay: &Relay<'_>, line: &Value) -> Result<(), RunError> {
        let (update, id) = (&line["assistantMessageEvent"], line["toolCallId"].text());
        match (line["type"].text(), update["type"].text()) {
            ("message_update", "text_delta") => relay.text(update["delta"].text()).await,
            ("message_update", "thinking_delta") => relay.thinking(update["delta"].text()).await,
            // Each repeats the whole message so far, which would soon pass for a flood.
            ("message_update", _) => relay.shown(0).await,
            ("message_end", _) if line["message"]["role"] == "assistant" => {
                self.answered(relay, &line["message"]);
                Ok(())
            }
            ("tool_execution_start", _) => {
                let (name, arguments) = (line["toolName"].text(), &line["args"]);
                let label = match ["code", "command"].iter().find_map(|key| arguments[key].as_str())
                {
                    Some(code) => Label::new(ToolKind::Execute, code),
                    None => Label::new(ToolKind::Other, name),
                };
                relay.call(id, name, label, arguments.fields()).await
            }
            ("tool_execution_update", _) if relay.open_call(id).is_some() => {
                let output = content_text(&line["partialResult"]);
                let before = self.shown.insert(id.into(), output.len()).unwrap_or(0);
                relay.output(id, output.get(before..).unwrap_or_default()).await
            }
            ("tool_execution_end", _) => {
                self.shown.remove(id);
                let outcome = Outcome::ok(content_text(&line["result"]));
                relay.result(id, Outcome { success: line["isError"] != true, ..outcome }).await
            }
            _ => Ok(()),
        }
    }

    fn answered(&mut self, relay: &Relay<'_>, message: &Value) {
        self.ending = match message["stopReason"].text() {
            "error" => Err(one_line(message["errorMessage"].text(), 2000)),
            "aborted" => Ok(Stop::Cancelled),
            "length" => Ok(Stop::MaxTokens),
            _ => Ok(Stop::EndTurn),
        };
        if message["stopReason"] != "toolUse" {
            relay.end_message();
        }
        let count = |key: &str| message["usage"][key].number();
        let (cache_read, cache_write) = (count("cacheRead"), count("cacheWrite"));
        let input = count("input").saturating_add(cache_read).saturating_add(cache_write);
        let usage = Usage { input, output: count("output"), cache_read, cache_write, reasoning: 0 };
        // Prime reports a price of 0 for a model whose price it does not know.
        let cost = message["usage"]["cost"]["total"].as_f64().filter(|cost| *cost > 0.0);
        if usage.total() > 0 {
            let model = format!("{}/{}", message["provider"].text(), message["model"].text());
            relay.usage(&model, Some(usage), cost);
        }
    }
}
