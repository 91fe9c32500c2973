//! What Codex's protocol and Muse's have in common: the handshake, and turns that are started,
//! steered and cancelled.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Wake, wake};
use crate::event::{Part, Stop};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Incoming, Message, Rpc};
use crate::harness::external::{Process, Relay};

/// How a turn ended. The error is the peer's own account of why it failed.
pub type Ending = Result<(), String>;

#[async_trait]
pub trait Dialect: Send {
    /// The method that ends a turn early.
    const CANCEL: &'static str;
    /// Where the answer to `turn/start` has the turn's id, as a JSON pointer.
    const TURN_ID: &'static str;

    fn input(part: &Part) -> Value;

    /// Adds what names the conversation to the parameters of a request.
    fn addressed(&self, params: Value) -> Value;

    fn rpc(&mut self) -> &mut Rpc;

    /// Shows or answers a message. `Some` if it is the end of `turn`.
    async fn hear(&mut self, turn: &str, message: Message) -> Result<Option<Ending>, RunError>;
}

pub async fn shake_hands(process: Process, capabilities: Value) -> Result<Rpc, RunError> {
    let mut rpc = Rpc::new(process);
    let client = json!({"name": "superqode", "version": env!("CARGO_PKG_VERSION")});
    rpc.demand("initialize", json!({"clientInfo": client, "capabilities": capabilities})).await?;
    rpc.notify("initialized", None).await;
    Ok(rpc)
}

/// An id that an answer must have, such as a new session's.
pub fn needed(relay: &Relay<'_>, id: Option<&Value>, what: &str) -> Result<String, RunError> {
    let id = id.and_then(Loose::filled).map(String::from);
    id.ok_or_else(|| relay.fault(&format!("talked nonsense: it gave no id for the {what}")))
}

/// One turn, and another for any steering that came too late for it.
pub async fn converse<D: Dialect>(
    peer: &mut D,
    relay: &Relay<'_>,
    mut prompt: Vec<Part>,
) -> Result<Result<Stop, String>, RunError> {
    loop {
        let start = peer.addressed(json!({"input": input::<D>(&std::mem::take(&mut prompt))}));
        let started = peer.rpc().demand("turn/start", start).await?;
        let turn = needed(relay, started.pointer(D::TURN_ID), "turn")?;
        match follow(peer, relay, &turn, &mut prompt).await? {
            _ if relay.is_cancelled() => return Ok(Ok(Stop::Cancelled)),
            Ok(()) if !prompt.is_empty() => {}
            ending => return Ok(ending.map(|()| Stop::EndTurn)),
        }
    }
}

/// `late` gets the steering that the turn refused.
async fn follow<D: Dialect>(
    peer: &mut D,
    relay: &Relay<'_>,
    turn: &str,
    late: &mut Vec<Part>,
) -> Result<Ending, RunError> {
    let mut is_stopping = false;
    loop {
        match wake(relay, is_stopping, peer.rpc().next()).await? {
            Wake::Cancel => {
                is_stopping = true;
                let cancel = peer.addressed(json!({"turnId": turn}));
                peer.rpc().request(D::CANCEL, cancel).await;
            }
            Wake::Steer(parts) => {
                let steer = json!({"expectedTurnId": turn, "input": input::<D>(&parts)});
                let steer = peer.addressed(steer);
                if peer.rpc().call("turn/steer", steer).await?.is_err() {
                    late.extend(parts);
                }
            }
            Wake::Heard(Incoming::Answer(_)) => {}
            Wake::Heard(Incoming::Message(message)) => {
                if let Some(ending) = peer.hear(turn, message).await? {
                    return Ok(ending);
                }
            }
        }
    }
}

fn input<D: Dialect>(parts: &[Part]) -> Value {
    parts.iter().map(D::input).collect()
}
