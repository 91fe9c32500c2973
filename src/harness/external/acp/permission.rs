//! An agent's questions, and the calls on whose behalf it asks us to act.

use serde_json::{Map, Value, json};

use super::CANCELLED;
use super::calls::Effect;
use super::turn::Turn;
use crate::event::{Label, Outcome};
use crate::harness::external::broker::Judged;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Answer, Fault};
use crate::host::Gate;

/// The call that a request for a file or a terminal serves.
pub(super) struct Errand {
    pub id: String,
    /// The agent announced none, so we did, and must end it.
    pub is_ours: bool,
    /// Under the name by which rules and hooks know this kind of call.
    pub call: Judged,
    /// It does not ask again about what the agent has just been allowed.
    pub gate: Gate,
}

impl Turn<'_> {
    pub(super) async fn permission(&self, params: &Value) -> Answer {
        let (relay, asked) = (self.relay, &params["toolCall"]);
        let (id, workspace) = (asked["toolCallId"].text(), relay.at.workspace);
        let (request, effects) = {
            let mut state = self.state.lock();
            let call = state.calls.entry(id.into()).or_default();
            call.apply(asked, &self.agent.conduct.tools);
            call.is_shown = false;
            call.allowed.get_or_insert_default();
            (call.request(workspace), call.effects(workspace))
        };
        self.show(id).await.map_err(Fault::failed)?;
        let option =
            |kind: &str| params["options"].items().iter().find(|option| option["kind"] == kind);
        // After an "always" it would stop asking, and we keep such answers ourselves.
        let yes = match option("allow_once") {
            Some(once) => relay.ask(id, request).await.ok().map(|()| once),
            None => {
                let text = format!("{} offered no way to allow a call just once.", self.agent.name);
                relay.warn(format!("{text} It was refused."));
                None
            }
        };
        let mut state = self.state.lock();
        state.has_refused |= yes.is_none();
        if let Some(call) = state.calls.get_mut(id).filter(|_| yes.is_some()) {
            call.allowed.get_or_insert_default().extend(effects);
        }
        let chosen = yes.or_else(|| option("reject_once")).filter(|_| !relay.is_cancelled());
        Ok(json!({"outcome": match chosen {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }}))
    }

    /// `like` is the tool of ours that has this effect, with its main argument and that one's value.
    pub(super) async fn errand(
        &self,
        effect: &Effect,
        (tool, argument, value): (&str, &str, &str),
        label: Label,
    ) -> Result<Errand, Fault> {
        let (relay, gate) = (self.relay, &self.relay.host().gate);
        let (allowed, announced) = {
            let calls = &self.state.lock().calls;
            let allowed =
                calls.iter().find(|(_, it)| it.allowed.iter().flatten().any(|it| it == effect));
            let serves = |it: &Effect| match (it, effect) {
                (Effect::Write(written), Effect::Read(read)) => written == read,
                _ => it == effect,
            };
            let announced = allowed.or_else(|| {
                calls.iter().find(|(_, call)| call.effects(relay.at.workspace).iter().any(serves))
            });
            (allowed.is_some(), announced.map(|(id, _)| id.clone()))
        };
        let is_ours = announced.is_none();
        let id = announced.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let shown = match is_ours {
            true => {
                relay
                    .call(&id, tool, label, Map::from_iter([(argument.into(), value.into())]))
                    .await
            }
            false => self.show(&id).await,
        };
        shown.map_err(Fault::failed)?;
        let call = relay.judged(&id).ok_or_else(|| Fault::failed("The call has ended."))?;
        let gate = if allowed { gate.already_answered() } else { gate.clone() };
        let errand = Errand { id, is_ours, call: call.like(tool, argument, value), gate };
        if !allowed && let Err(denial) = self.admitted(relay.hooked(&errand.call)).await {
            return Err(self.refuse(&errand, denial).await);
        }
        Ok(errand)
    }

    /// Waits for a hook or the gate. A yes that comes after a cancel counts for nothing.
    pub(super) async fn admitted<T, E: ToString>(
        &self,
        verdict: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Fault> {
        let _hold = self.relay.hold();
        let verdict = self.relay.halt.run_until_cancelled(verdict).await;
        match verdict.filter(|_| !self.relay.is_cancelled()) {
            Some(verdict) => verdict.map_err(Fault::failed),
            None => Err(Fault::new(CANCELLED, "Not run: the turn was cancelled.")),
        }
    }

    pub(super) async fn end(&self, errand: &Errand, outcome: Outcome) -> Result<(), Fault> {
        match errand.is_ours {
            true => self.relay.result(&errand.id, outcome).await.map_err(Fault::failed),
            false => Ok(()),
        }
    }

    pub(super) async fn refuse(&self, errand: &Errand, fault: Fault) -> Fault {
        self.end(errand, Outcome::failed(&fault.message)).await.err().unwrap_or(fault)
    }
}
