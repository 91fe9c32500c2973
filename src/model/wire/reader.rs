//! Turns the bytes of a response into deltas and a reply.

use std::borrow::Cow;

use serde_json::Value;

use super::draft::{Decoded, Delta, Draft};
use super::{anthropic, chat, gemini, ollama, responses};
use crate::event::ToolDef;
use crate::model::error::{Cause, Failure};
use crate::model::{Finish, Wire};
use crate::net::{Events, Frame, Lines};
use crate::spec::ToolCallFormat;
use crate::spec::document::nests_deeper;

/// Several times the longest answer that a model writes, with its framing.
const STREAM_BYTES: usize = 256 << 20;
/// What is kept of a deeper event could not be read back from the log.
const DEEPEST: usize = 100;

pub trait Decoder: Send + Sync {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// The text of an event that has nothing else to say, which most of a stream's events are.
    /// It saves building a tree for them. `None` leaves the event to `event`.
    fn mere_text<'a>(&self, _data: &'a str) -> Option<Cow<'a, str>> {
        None
    }

    /// Called once, after the last event.
    fn end(&mut self, _draft: &mut Draft<'_>) {}
}

enum Framing {
    Events(Events),
    Lines(Lines),
}

pub struct Reader<'a> {
    framing: Framing,
    decoder: Box<dyn Decoder>,
    draft: Draft<'a>,
    bytes: usize,
}

impl<'a> Reader<'a> {
    pub fn new(wire: Wire, tools: &'a [ToolDef], format: ToolCallFormat) -> Self {
        let decoder: Box<dyn Decoder> = match wire {
            Wire::Chat => Box::new(chat::Stream::default()),
            Wire::Responses => Box::new(responses::Stream::default()),
            Wire::Anthropic => Box::new(anthropic::Stream::default()),
            Wire::Gemini => Box::new(gemini::Stream),
            Wire::Ollama => Box::new(ollama::Stream::default()),
        };
        let framing = match wire {
            Wire::Ollama => Framing::Lines(Lines::default()),
            _ => Framing::Events(Events::default()),
        };
        Self { framing, decoder, draft: Draft::new(tools, format), bytes: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.bytes += bytes.len();
        if self.bytes > STREAM_BYTES {
            let message =
                format!("the reply is longer than the limit of {} MiB", STREAM_BYTES >> 20);
            return Err(Failure::new(Cause::Rejected, message));
        }
        match &mut self.framing {
            Framing::Events(events) => events.push(bytes),
            Framing::Lines(lines) => lines.push(bytes),
        }
        self.decode()
    }

    fn decode(&mut self) -> Result<(), Failure> {
        while !self.draft.ended {
            let frame = match &mut self.framing {
                Framing::Events(events) => events.pop()?,
                Framing::Lines(lines) => lines.pop()?.map(|data| Frame::Event { name: None, data }),
            };
            match frame {
                Some(Frame::Event { name, data }) if name.as_deref() == Some("error") => {
                    return Err(Failure::from_text(None, &data));
                }
                Some(Frame::Event { name, .. }) if name.as_deref() == Some("ping") => {}
                Some(Frame::Event { data, .. } | Frame::Stray(data)) => self.event(data.trim())?,
                None => break,
            }
        }
        Ok(())
    }

    fn event(&mut self, data: &str) -> Result<(), Failure> {
        if let Some(text) = self.decoder.mere_text(data) {
            self.draft.text(&text);
            return Ok(());
        }
        match serde_json::from_str::<Value>(data) {
            Ok(event) if is_error(&event["error"]) || event["object"] == "error" => {
                Err(Failure::from_json(None, &event))
            }
            Ok(event) if nests_deeper(&event, DEEPEST) => {
                let message = format!("an event nests deeper than the limit of {DEEPEST}");
                Err(Failure::new(Cause::Stream, message))
            }
            Ok(event) => self.decoder.event(&event, &mut self.draft),
            Err(_) if data.is_empty() => Ok(()),
            // Past the stop reason, only the token counts can be lost.
            Err(_) if data == "[DONE]" || self.draft.finish.is_some() => {
                self.draft.ended = true;
                Ok(())
            }
            Err(error) if error.is_eof() => Err(cut_short()),
            Err(_) if data.starts_with('<') => Err(Failure::from_text(None, data)),
            Err(_) => {
                let message = format!("the reply is not valid JSON: {data}");
                Err(Failure::new(Cause::Stream, message))
            }
        }
    }

    pub fn take_deltas(&mut self) -> Vec<Delta> {
        std::mem::take(&mut self.draft.deltas)
    }

    pub fn has_deltas(&self) -> bool {
        !self.draft.deltas.is_empty()
    }

    /// Comments, pings and empty deltas leave it as it is: they do not show a model at work.
    pub fn progress(&self) -> usize {
        self.draft.progress()
    }

    /// Whether the stop reason has come.
    pub fn has_stopped(&self) -> bool {
        self.draft.finish.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.draft.ended
    }

    /// At the end of the bytes. Fails unless the model gave a reason for stopping.
    pub fn finish(&mut self) -> Result<Decoded, Failure> {
        match &mut self.framing {
            Framing::Events(events) => events.close(),
            Framing::Lines(lines) => lines.close(),
        }
        self.decode()?;
        let finish = self.draft.finish.ok_or_else(cut_short)?;
        Ok(self.complete(finish))
    }

    /// What has come so far, as if the output limit had cut it.
    pub fn cut_off(&mut self) -> Decoded {
        self.complete(Finish::Length)
    }

    fn complete(&mut self, finish: Finish) -> Decoded {
        self.decoder.end(&mut self.draft);
        self.draft.complete(finish)
    }
}

/// Some servers write the field in every event, and leave it empty.
pub fn is_error(field: &Value) -> bool {
    match field {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

fn cut_short() -> Failure {
    Failure::new(Cause::Stream, "the stream ended before the reply was complete")
}
