//! One request and its stream.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use reqwest::Response;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Client, Finish, Request};
use crate::config::MASK;
use crate::event::{Block, Event, Sink};
use crate::model::error::{Cause, Failure};
use crate::model::wire::{self, Decoded, Delta, Reader, Settings};
use crate::model::{Route, Wire, repair};
use crate::net::{self, NetError};
use crate::spec::ModelSettings;

const ERROR_BYTES: usize = 64 << 10;
/// For what can only add detail: the token counts after a stop reason, or an error's body.
const GRACE: Duration = Duration::from_secs(10);
/// Keep-alives show that a server is there, as it is while it reads a long prompt or hides its
/// reasoning, so they stretch the limit on silence, but only this many times.
const STRETCH: u32 = 3;
/// The most stream that is joined into one delta, so that a fast one is still shown as it comes.
const JOINED_BYTES: usize = 64 << 10;
/// A shorter key, such as `none`, would mask ordinary words.
const SHORTEST_MASKED: usize = 8;

pub struct Attempt<'a> {
    pub client: &'a Client,
    pub route: &'a Route,
    pub settings: &'a Settings,
    pub request: &'a Request<'a>,
    pub sink: &'a Sink,
}

impl Attempt<'_> {
    pub async fn run(&self) -> Result<Decoded, Failure> {
        let key = self.route.auth.key().await.map_err(|why| Failure::new(Cause::Key, why))?;
        let key = key.as_str();
        let mut reader =
            Reader::new(self.settings.wire, self.request.tools, self.settings.tool_format);
        let decoded = match self.exchange(key, &mut reader).await {
            Err(failure)
                if failure.cause == Cause::BrokenCall && !self.request.tools.is_empty() =>
            {
                Ok(with_a_call(reader.cut_off()))
            }
            Err(mut failure) if key.len() >= SHORTEST_MASKED => {
                failure.message = failure.message.replace(key, MASK);
                Err(failure)
            }
            other => other,
        };
        self.show(&mut reader).await;
        self.judge(decoded?)
    }

    fn authorised(&self, key: &str) -> Result<net::Request, Failure> {
        let mut request = wire::encode(self.route, self.settings, self.request)?;
        for (name, value) in &self.route.headers {
            request = request.header(name, value)?;
        }
        Ok(match self.route.auth.header(self.settings.wire, key) {
            Some((name, value)) => request.header(&name, &value)?,
            None => request,
        })
    }

    async fn exchange(&self, key: &str, reader: &mut Reader<'_>) -> Result<Decoded, Failure> {
        let first_byte = self.client.options.first_byte_timeout;
        let sent = timeout(first_byte, self.client.http.send(self.authorised(key)?)).await;
        let mut response = sent.map_err(|_| silent("no answer came in", first_byte))??;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let (mut shown, mut progress, mut advanced) = (false, 0, Instant::now());
        while !reader.has_ended() {
            let chunk = match self.next_chunk(&mut response, reader, advanced).await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return reader.finish(),
                Err(_) if reader.has_stopped() => return reader.finish(),
                Err(failure) => return Err(failure),
            };
            reader.push(&chunk)?;
            let open = match shown && reader.has_deltas() {
                true => join_arrived(&mut response, reader).await?,
                false => true,
            };
            shown |= self.show(reader).await;
            if !open {
                return reader.finish();
            }
            if progress != reader.progress() {
                (progress, advanced) = (reader.progress(), Instant::now());
            }
        }
        // A connection is used again only if its response was read to the end.
        tokio::spawn(timeout(GRACE, net::read_body(response, ERROR_BYTES)));
        reader.finish()
    }

    /// `advanced` is when the reply last got further.
    async fn next_chunk(
        &self,
        response: &mut Response,
        reader: &Reader<'_>,
        advanced: Instant,
    ) -> Result<Option<Bytes>, Failure> {
        let ModelSettings { first_byte_timeout, idle_timeout, .. } = self.client.options;
        let silence = match reader.progress() {
            0 => (first_byte_timeout, "no answer came in"),
            _ => (idle_timeout, "the stream was silent for"),
        };
        let standstill = match reader.has_stopped() {
            true => GRACE,
            false => first_byte_timeout.max(idle_timeout) * STRETCH,
        };
        let wait = standstill.saturating_sub(advanced.elapsed()).min(silence.0);
        let (limit, complaint) =
            if wait == silence.0 { silence } else { (standstill, "only keep-alives came for") };
        let chunk = timeout(wait, response.chunk()).await.map_err(|_| silent(complaint, limit))?;
        Ok(chunk.map_err(|error| NetError::reading(response, &error))?)
    }

    /// Returns whether there was anything to show.
    async fn show(&self, reader: &mut Reader<'_>) -> bool {
        let any = reader.has_deltas();
        for delta in reader.take_deltas() {
            self.sink.emit(match delta {
                Delta::Text(text) => Event::MessageDelta { text },
                Delta::Reasoning(text) => Event::ModelThinking { text },
            });
            self.sink.ready().await;
        }
        any
    }

    /// Ollama sends the text before a call that the limit cut, and counts the call's tokens.
    fn hides_a_call(&self, decoded: &Decoded) -> bool {
        let shown = decoded.blocks.iter().map(|block| match block {
            Block::Text { text, .. } | Block::Reasoning { text, .. } => text.len() as u64,
            Block::Call(_) => 0,
        });
        // No token is shorter than a byte.
        let unseen = |shown| shown > 0 && decoded.usage.is_some_and(|usage| usage.output > shown);
        (self.settings.wire, decoded.finish) == (Wire::Ollama, Finish::Length)
            && !self.request.tools.is_empty()
            && unseen(shown.sum())
    }

    /// A reply with no text and no call is not an answer.
    fn judge(&self, decoded: Decoded) -> Result<Decoded, Failure> {
        if self.hides_a_call(&decoded) {
            return Ok(with_a_call(decoded));
        }
        let answers = decoded.blocks.iter().any(|block| match block {
            Block::Text { text, .. } => !text.trim().is_empty(),
            Block::Reasoning { .. } => false,
            Block::Call(_) => true,
        });
        let usage = decoded.usage.unwrap_or_default();
        let full = self.settings.window.is_some_and(|window| {
            usage.total() >= window - window / 20 && usage.input >= window / 2
        });
        let thought = usage.reasoning > 0 || decoded.blocks.iter().any(is_reasoning);
        match decoded.finish {
            _ if answers => Ok(decoded),
            Finish::Length | Finish::Done if full => Err(wire::window_filled()),
            Finish::Done => Err(Failure::new(Cause::Empty, "the reply was empty")),
            // Ollama says nothing of a call that the limit cut.
            Finish::Length if !thought && !self.request.tools.is_empty() => {
                Ok(with_a_call(decoded))
            }
            Finish::Length | Finish::Refusal => Ok(decoded),
        }
    }
}

fn is_reasoning(block: &Block) -> bool {
    matches!(block, Block::Reasoning { .. })
}

/// The model can only be told of a lost call in that call's result.
fn with_a_call(mut decoded: Decoded) -> Decoded {
    if !decoded.blocks.iter().any(|block| matches!(block, Block::Call(_))) {
        decoded.blocks.push(Block::Call(repair::lost_call()));
    }
    decoded
}

/// Reads what has already arrived, with no timer. Returns whether the body is still open.
async fn join_arrived(response: &mut Response, reader: &mut Reader<'_>) -> Result<bool, Failure> {
    let mut joined = 0;
    while joined < JOINED_BYTES && !reader.has_ended() {
        // The connection's task hands over one chunk each time that it runs.
        tokio::task::yield_now().await;
        match response.chunk().now_or_never() {
            None => break,
            Some(Ok(Some(chunk))) => {
                joined += chunk.len();
                reader.push(&chunk)?;
            }
            Some(Err(error)) if !reader.has_stopped() => {
                return Err(NetError::reading(response, &error).into());
            }
            Some(_) => return Ok(false),
        }
    }
    Ok(true)
}

async fn refusal(mut response: Response) -> Failure {
    let (deadline, mut body) = (Instant::now() + GRACE, Vec::new());
    while body.len() < ERROR_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    let body = String::from_utf8_lossy(&body);
    Failure::from_response(response.status().as_u16(), response.headers(), &body)
}

fn silent(complaint: &str, limit: Duration) -> Failure {
    Failure::new(Cause::Silent, format!("{complaint} {} s", limit.as_secs_f64()))
}
