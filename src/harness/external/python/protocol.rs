//! What the Python side of the bridge sends, and the conversation as it comes back from there.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::event::text::one_line;
use crate::event::{Block, CallId, Message, Reply, ToolDef, Usage};
use crate::harness::RunError;
use crate::harness::external::Relay;

/// Those with an `id` wait for an answer.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Said {
    AskModel {
        id: u64,
        #[serde(flatten)]
        asked: Asked,
    },
    /// Tau is about to send this with its own login.
    AskOwnModel {
        id: u64,
        model: String,
        #[serde(flatten)]
        asked: Asked,
    },
    Text {
        text: String,
    },
    Thinking {
        text: String,
    },
    OwnReply {
        id: u64,
        #[serde(flatten)]
        reply: OwnReply,
    },
    /// A call that the model has made, in the name and the arguments of our tool.
    RunTool {
        id: u64,
        call: CallId,
        name: String,
        arguments: Map<String, Value>,
    },
    /// The runtime answers this call itself.
    Began {
        call: CallId,
    },
    Ended {
        call: CallId,
        success: bool,
        output: String,
    },
    TakeSteering {
        id: u64,
    },
    /// For the end of Tau's session file.
    Save {
        lines: String,
    },
    Done,
    Failed {
        error: String,
    },
}

#[derive(Deserialize)]
pub struct Asked {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolDef>,
    /// Who asks, if it is not for the conversation itself.
    pub aside: Option<String>,
}

#[derive(Deserialize)]
pub struct OwnReply {
    pub model: String,
    pub content: Vec<Block>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub is_cut: bool,
    pub aside: Option<String>,
}

pub fn nonsense(relay: &Relay<'_>, line: &impl ToString) -> RunError {
    relay.fault(&format!("talked nonsense: {}", one_line(&line.to_string(), 200)))
}

/// Puts back what no runtime keeps: a reply's reasoning, signatures and ids, and whether a result
/// was an error. `known` has the messages as they first were.
pub fn restore<'a>(messages: &mut [Message], known: impl Iterator<Item = &'a Message>) {
    let key =
        |reply: &Reply| reply.calls().next().map_or_else(|| reply.text(), |it| it.id.to_string());
    let (mut replies, mut failed) = (HashMap::new(), HashMap::new());
    for message in known {
        match message {
            // Of replies with the same text, only the first is restored.
            Message::Assistant(reply) => drop(replies.entry(key(reply)).or_insert(reply)),
            Message::Tool(result) => drop(failed.insert(&result.call_id, result.is_error)),
            Message::User { .. } => {}
        }
    }
    let mut names = HashMap::new();
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                if let Some(first) = replies.remove(&key(reply)) {
                    reply.clone_from(first);
                }
                names.extend(reply.calls().map(|call| (call.id.clone(), call.name.clone())));
            }
            Message::Tool(result) => {
                result.name = names.remove(&result.call_id).unwrap_or_default();
                result.is_error |= failed.get(&result.call_id) == Some(&true);
            }
            Message::User { .. } => {}
        }
    }
}
