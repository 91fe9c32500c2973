//! JSON-RPC with a peer's process.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::Process;
use super::loose::Loose;
use crate::event::text::one_line;
use crate::harness::RunError;

const NO_METHOD: i64 = -32601;
pub const BAD_PARAMS: i64 = -32602;
const FAILED: i64 = -32603;
/// JSON that is no message. A few such lines are some agents' log.
const MOST_STRAYS: usize = 100;
/// How many messages `call` keeps while it waits for its answer.
const MOST_EARLY: usize = 10_000;

/// An error answer, of either side.
pub struct Fault {
    pub code: i64,
    pub message: String,
}

pub type Answer = Result<Value, Fault>;

impl Fault {
    pub fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::new(FAILED, cause)
    }

    pub fn no_method() -> Self {
        Self::new(NO_METHOD, "Method not found")
    }

    /// Agents put the cause in `data` as often as in `message`.
    fn read(error: &Value) -> Self {
        let data = &error["data"];
        let more = [&data["message"], &data["details"], data].into_iter().find_map(Value::as_str);
        let message = match (error["message"].as_str(), more) {
            (Some(message), Some(more)) if !message.contains(more) => format!("{message}: {more}"),
            (Some(message), _) => message.to_owned(),
            (None, _) => error.to_string(),
        };
        Self::new(error["code"].as_i64().unwrap_or(FAILED), one_line(&message, 1000))
    }
}

pub enum Incoming {
    /// To the request that we sent last.
    Answer(Answer),
    Message(Message),
}

/// A request, or without an id a notification.
pub struct Message {
    pub id: Option<Value>,
    pub method: String,
    pub params: Value,
}

pub struct Rpc {
    pub process: Process,
    last_id: u64,
    strays: usize,
    early: VecDeque<Message>,
}

impl Rpc {
    pub fn new(process: Process) -> Self {
        Self { process, last_id: 0, strays: 0, early: VecDeque::new() }
    }

    /// Only sends it. Its answer comes from `next`.
    pub async fn request(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.process.send(&request).await;
    }

    pub async fn notify(&mut self, method: &str, params: Option<Value>) {
        let mut notification = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            notification["params"] = params;
        }
        self.process.send(&notification).await;
    }

    pub async fn answer(&mut self, id: &Value, answer: Answer) {
        let (key, body) = match answer {
            Ok(result) => ("result", result),
            Err(Fault { code, message }) => ("error", json!({"code": code, "message": message})),
        };
        self.process.send(&json!({"jsonrpc": "2.0", "id": id, key: body})).await;
    }

    /// Waits for the answer. What arrives before it is kept for `next`.
    pub async fn call(&mut self, method: &str, params: Value) -> Result<Answer, RunError> {
        self.request(method, params).await;
        while self.early.len() < MOST_EARLY {
            match self.read().await? {
                Incoming::Answer(answer) => return Ok(answer),
                Incoming::Message(message) => self.early.push_back(message),
            }
        }
        Err(self.process.fault(&format!("sent {MOST_EARLY} messages, and no answer to `{method}`")))
    }

    /// A call without which the run cannot go on.
    pub async fn demand(&mut self, method: &str, params: Value) -> Result<Value, RunError> {
        let answer = self.call(method, params).await?;
        answer.map_err(|it| self.process.fault(&format!("refused `{method}`: {}", it.message)))
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Incoming, RunError> {
        match self.early.pop_front() {
            Some(message) => Ok(Incoming::Message(message)),
            None => self.read().await,
        }
    }

    async fn read(&mut self) -> Result<Incoming, RunError> {
        loop {
            let mut line = self.process.next().await?;
            let (id, error) = (line.get("id").cloned(), &line["error"]);
            // With a null id, it could not read what we sent.
            let is_refusal = error.is_object() && id == Some(Value::Null);
            let incoming = if let Some(method) = line["method"].filled().map(str::to_owned) {
                let id = id.filter(|id| !id.is_null());
                Incoming::Message(Message { id, method, params: line["params"].take() })
            } else if line["id"] != self.last_id && !is_refusal {
                self.stray(&line)?;
                continue;
            } else if error.is_null() {
                Incoming::Answer(Ok(line["result"].take()))
            } else {
                Incoming::Answer(Err(Fault::read(error)))
            };
            self.strays = 0;
            return Ok(incoming);
        }
    }

    fn stray(&mut self, line: &Value) -> Result<(), RunError> {
        self.strays += 1;
        if self.strays <= MOST_STRAYS {
            return Ok(());
        }
        let line = one_line(&line.to_string(), 200);
        Err(self.process.fault(&format!("printed JSON that is not JSON-RPC ({line})")))
    }
}
