//! What the scripted model answers. The short forms speak the OpenAI chat wire.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

/// Holds a reply back until the test opens it.
#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |open| !*open).unwrap());
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Finish,
    Cut,
    Stall,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    chunks: Vec<Vec<u8>>,
    latch: Option<Latch>,
    pulse: Option<&'static str>,
    pub(super) end: End,
}

impl Reply {
    /// Any body, written in these chunks.
    pub fn raw(
        status: u16,
        content_type: &str,
        chunks: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    ) -> Self {
        Self {
            status,
            headers: vec![("content-type".into(), content_type.into())],
            chunks: chunks.into_iter().map(Into::into).collect(),
            latch: None,
            pulse: None,
            end: End::Finish,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, "application/json", [body.to_string()])
    }

    /// An error that may be retried at once.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"error": {"message": message}})).header("retry-after", "0")
    }

    /// A chat stream of these deltas, which reports 100 tokens in and 10 out.
    pub fn deltas(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Self {
        Self::counted(deltas, finish, 100)
    }

    /// A chat stream that reports `input` tokens in.
    pub fn counted(deltas: impl IntoIterator<Item = Value>, finish: &str, input: u64) -> Self {
        let usage = json!({"prompt_tokens": input, "completion_tokens": 10});
        let ending = [
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
            json!({"choices": [], "usage": usage}),
        ];
        let frames = deltas.into_iter().map(choice).chain(ending).map(frame);
        Self::raw(200, "text/event-stream", frames.chain([frame("[DONE]")]))
    }

    pub fn text(text: &str) -> Self {
        Self::deltas([json!({"content": text})], "stop")
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({"command": command}))
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let delta = |(n, (tool, arguments)): (usize, (&str, Value))| {
            Self::call_delta(n, tool, &arguments.to_string())
        };
        Self::deltas(calls.into_iter().enumerate().map(delta), "tool_calls")
    }

    pub fn call_delta(index: usize, tool: &str, arguments: &str) -> Value {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let id = format!("c{}", CALLS.fetch_add(1, Ordering::Relaxed));
        let function = json!({"name": tool, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
    }

    /// The start of an answer. Follow it with `stall` or `cut`.
    pub fn partial(text: &str) -> Self {
        Self::raw(200, "text/event-stream", [frame(choice(json!({"content": text})))])
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// After the chunks, says nothing until the client hangs up.
    pub fn stall(self) -> Self {
        Self { end: End::Stall, ..self }
    }

    /// After the chunks, sends this ten times a second until the client hangs up.
    pub fn keep_alive(self, pulse: &'static str) -> Self {
        Self { pulse: Some(pulse), ..self }
    }

    /// After the chunks, drops the connection.
    pub fn cut(self) -> Self {
        Self { end: End::Cut, ..self }
    }

    /// Sends nothing, not even headers, until the latch opens.
    pub fn after(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    pub(super) fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        if let Some(latch) = &self.latch {
            latch.wait();
        }
        let headers: String = self.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        let status = self.status;
        let head = format!("HTTP/1.1 {status} S\r\n{headers}transfer-encoding: chunked\r\n\r\n");
        out.write_all(head.as_bytes())?;
        for chunk in self.chunks.iter().filter(|chunk| !chunk.is_empty()) {
            out.write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())?;
        }
        while let Some(pulse) = self.pulse {
            std::thread::sleep(std::time::Duration::from_millis(100));
            write!(out, "{:x}\r\n{pulse}\r\n", pulse.len())?;
        }
        match self.end {
            End::Finish => out.write_all(b"0\r\n\r\n"),
            End::Cut | End::Stall => Ok(()),
        }
    }
}

fn choice(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn frame(data: impl std::fmt::Display) -> String {
    format!("data: {data}\n\n")
}
