//! An agent's updates, as our events.

use serde::Deserialize;
use serde_json::Value;

use super::calls::Call;
use super::model::Models;
use super::turn::Turn;
use crate::event::text::one_line;
use crate::event::{CommandInfo, Level, PlanEntry};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::{Offer, Relay};

const MOST_COMMANDS: usize = 500;
const MOST_OPEN_CALLS: usize = 1_000;

impl Turn<'_> {
    pub(super) async fn update(&self, update: &Value) -> Result<(), RunError> {
        let relay = self.relay;
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => self.say(update).await,
            "agent_thought_chunk" => relay.thinking(update["content"]["text"].text()).await,
            "tool_call" | "tool_call_update" => self.call(update).await,
            "plan" => {
                let entries = update["entries"].items().iter().flat_map(PlanEntry::deserialize);
                relay.plan(entries.collect()).await
            }
            "usage_update" => {
                if update["cost"]["currency"] == "USD" {
                    self.state.lock().total_cost_usd = update["cost"]["amount"].as_f64();
                }
                if let (Some(used), Some(size)) = (update["used"].as_u64(), update["size"].as_u64())
                {
                    relay.context(used, size);
                }
                relay.shown(0).await
            }
            "available_commands_update" | "config_option_update" => {
                offer(update, relay);
                relay.shown(update.to_string().len()).await
            }
            "notice" => {
                let words =
                    [&update["title"], &update["description"]].map(|it| one_line(it.text(), 1000));
                let level = if update["severity"] == "info" { Level::Info } else { Level::Warning };
                let notice = format!("{}: {}", self.agent.name, words.join(" ").trim());
                relay.turn.events.notice(level, notice);
                relay.shown(words.concat().len()).await
            }
            _ => {
                self.look_for_failure(update);
                Ok(())
            }
        }
    }

    fn look_for_failure(&self, update: &Value) {
        let mark = self.agent.conduct.error_mark.as_ref();
        if mark.is_some_and(|(place, value)| update.pointer(place).is_some_and(|it| it == value)) {
            let mut state = self.state.lock();
            (state.is_failing, state.error) = (true, Some("it gave no cause".into()));
        }
    }

    async fn say(&self, update: &Value) -> Result<(), RunError> {
        let content = &update["content"];
        let other;
        let said = match content["type"].text() {
            "text" => content["text"].text(),
            "resource_link" => content["uri"].text(),
            "resource" => content["resource"]["text"].text(),
            kind => {
                other = format!("[{}]", one_line(kind, 20));
                &other
            }
        };
        let is_new_message = {
            let (mut state, id) = (self.state.lock(), update["messageId"].text());
            let prefix = self.agent.conduct.error_prefix.as_ref();
            let error = prefix.and_then(|prefix| said.strip_prefix(prefix));
            let error = error.or(state.is_failing.then_some(said));
            state.error = error.filter(|it| !it.is_empty()).map(|it| one_line(it, 1000));
            let is_new = state.message != id;
            id.clone_into(&mut state.message);
            is_new
        };
        if is_new_message {
            self.relay.end_message();
        }
        self.relay.text(said).await
    }

    async fn call(&self, update: &Value) -> Result<(), RunError> {
        let id = update["toolCallId"].text();
        let (is_sketch, has_ended, more) = {
            let calls = &mut self.state.lock().calls;
            // An agent may go on describing a call that has ended.
            if update["sessionUpdate"] != "tool_call" && !calls.contains_key(id) {
                return Ok(());
            }
            if calls.len() > MOST_OPEN_CALLS {
                return Err(self.relay.fault(&format!("has over {MOST_OPEN_CALLS} calls open")));
            }
            let call = calls.entry(id.into()).or_default();
            let shown = call.output.len();
            call.apply(update, &self.agent.conduct.tools);
            let more = call.output.get(shown..).unwrap_or_default().to_owned();
            (call.is_sketch(), call.has_ended(), more)
        };
        if !is_sketch {
            self.show(id).await?;
        }
        let ended = has_ended.then(|| self.state.lock().calls.remove(id)).flatten();
        match ended {
            Some(call) => self.relay.result(id, Call::into_outcome(call)).await,
            None if more.is_empty() => self.relay.shown(0).await,
            None => self.relay.output(id, &more).await,
        }
    }

    /// Puts a call on the record as it now stands. One that was asked about stays as it was asked.
    pub(super) async fn show(&self, id: &str) -> Result<(), RunError> {
        let is_due =
            |call: &&mut Call| !call.is_shown || call.has_changed && call.allowed.is_none();
        let due = self.state.lock().calls.get_mut(id).filter(is_due).map(|call| {
            (call.is_shown, call.has_changed) = (true, false);
            (call.name(), call.label(self.relay.at.workspace), call.input.clone())
        });
        let Some((name, label, arguments)) = due else { return Ok(()) };
        self.relay.call(id, &name, label, arguments).await
    }
}

/// Passes on the commands or the models that an update lists.
pub(super) fn offer(update: &Value, relay: &Relay<'_>) {
    if update["sessionUpdate"] == "available_commands_update" {
        let commands = update["availableCommands"].items().iter().filter_map(command);
        relay.offer(Offer::Commands(commands.take(MOST_COMMANDS).collect()));
    }
    if let Some(models) = Models::of(update) {
        offer_models(&models, relay);
    }
}

pub(super) fn offer_models(models: &Models, relay: &Relay<'_>) {
    relay.offer(Offer::Models { current: models.current.clone(), picks: models.picks() });
}

fn command(command: &Value) -> Option<CommandInfo> {
    let name = one_line(command["name"].as_str()?.trim_start_matches('/'), 64);
    let hint = command["input"]["hint"].as_str().map(|hint| one_line(hint, 100));
    (!name.is_empty() && !name.contains(' ')).then(|| CommandInfo {
        name,
        description: one_line(command["description"].text(), 300),
        hint: hint.filter(|hint| !hint.is_empty()),
    })
}
