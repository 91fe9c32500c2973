//! Understands what weak models and their servers meant, where only one meaning is possible.

mod arguments;
mod forms;
mod names;
pub mod prompt;
mod sieve;
#[cfg(test)]
mod tests;
mod think;

use serde_json::{Map, Value};
pub use sieve::Sieve;
pub use think::{ThinkTags, split_unopened_think};

use super::Finish;
use crate::event::{Call, CallId, ToolDef};

const CUT_OFF: &str = "The reply was cut off by the output limit, so nothing was run.";
const LOST: &str = "Your last call was cut off or was not valid JSON, so nothing was run.";
const WRITE_LESS: &str =
    "Write less at once: for a large file, write its first part and add the rest with edits.";
const REFUSED: &str = "The reply was stopped by the provider's filter, so nothing was run.";
/// For a call whose name never arrived.
const UNNAMED: &str = "unfinished_call";

/// A call as it arrived.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RawCall {
    pub wire_id: Option<String>,
    pub name: String,
    /// JSON, if the model got it right.
    pub arguments: String,
    pub echo: Option<Value>,
}

impl RawCall {
    pub fn new(id: &Value, name: &Value, arguments: String) -> Self {
        Self {
            wire_id: id.as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            name: name.as_str().unwrap_or_default().to_owned(),
            arguments,
            echo: None,
        }
    }
}

/// No call of a reply that was cut runs, since a call that looks whole may be one half of a plan.
pub fn call(raw: RawCall, tools: &[ToolDef], finish: Finish) -> Call {
    let tool = names::find(&raw.name, tools);
    let schema = tool.map_or(&Value::Null, |tool| &tool.parameters);
    let parsed = match finish {
        Finish::Done => arguments::parse(&raw.arguments, schema),
        Finish::Length => Err(format!("{CUT_OFF} {WRITE_LESS}")),
        Finish::Refusal => Err(REFUSED.to_owned()),
    };
    let (arguments, fault) = match parsed {
        Ok(arguments) => (arguments, None),
        Err(fault) => (Map::new(), Some(fault)),
    };
    let name = tool.map_or_else(|| names::replayable(&raw.name), |tool| tool.name.clone());
    Call { id: CallId::fresh(), wire_id: raw.wire_id, name, arguments, fault, echo: raw.echo }
}

/// Tells the model of a call that its server swallowed.
pub fn lost_call() -> Call {
    Call {
        fault: Some(format!("{LOST} {WRITE_LESS}")),
        ..call(RawCall::default(), &[], Finish::Done)
    }
}
