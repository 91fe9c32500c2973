//! The five wire formats. Nothing here does I/O.

mod anthropic;
mod chat;
mod draft;
mod gemini;
mod ollama;
mod prefix;
mod reader;
mod responses;
mod settings;
#[cfg(test)]
pub(super) mod tests;
mod transcript;

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use url::Url;

pub(super) use draft::{Decoded, Delta};
pub use prefix::Encoded;
use prefix::Prefix;
pub(super) use reader::Reader;
pub(super) use settings::Settings;
use transcript::{Image, Marks, Transcript, Turn};

use super::error::{Cause, Failure};
use super::{Request, Route, Wire};
use crate::event::ToolDef;
use crate::net;
use crate::spec::Reasoning;

/// The request without its credentials.
pub(super) fn encode(
    route: &Route,
    settings: &Settings,
    request: &Request<'_>,
) -> Result<net::Request, Failure> {
    let (url, body) = body(route, settings, request)?;
    Ok(with_version(net::Request::post_json(url, body), settings.wire)?)
}

pub(super) fn with_version(
    request: net::Request,
    wire: Wire,
) -> Result<net::Request, net::NetError> {
    match wire {
        Wire::Anthropic => request.header("anthropic-version", anthropic::VERSION),
        _ => Ok(request),
    }
}

fn body(route: &Route, settings: &Settings, request: &Request<'_>) -> Frame {
    let (model, has_tools) = (route.reference(), !request.tools.is_empty());
    let audience = prefix::Audience { model, settings: settings.clone(), has_tools };
    let kept = request.encoded.and_then(|encoded| encoded.0.lock().take());
    let kept = kept.filter(|prefix| prefix.made_for == audience);
    let mut prefix = kept.unwrap_or_else(|| Prefix::new(audience));
    let transcript = Transcript::new(request, &mut prefix);
    let (settled, recent) = transcript.turns.split_at(transcript.settled);
    prefix::extend(&mut prefix.json, &items(settled, Marks::default(), settings)?);
    let recent = items(recent, transcript::cache_marks(recent), settings)?;

    let (url, mut body) = match settings.wire {
        Wire::Chat => chat::frame(route, settings, &transcript),
        Wire::Responses => responses::frame(route, settings, &transcript),
        Wire::Anthropic => anthropic::frame(route, settings, &transcript),
        Wire::Gemini => gemini::frame(route, settings, &transcript),
        Wire::Ollama => ollama::frame(route, settings, &transcript),
    }?;
    // On every wire, the list of messages is the body's last field.
    let end = body.split_off(body.len() - "]}".len());
    body.reserve_exact(prefix.json.len() + recent.len() + ",,]}".len());
    prefix::extend(&mut body, &prefix.json);
    prefix::extend(&mut body, &recent);
    body.extend(end);
    if let Some(encoded) = request.encoded {
        *encoded.0.lock() = Some(prefix);
    }
    Ok((url, body))
}

/// The wire's messages for these turns, without the brackets around them.
fn items(turns: &[Turn<'_>], marks: Marks, settings: &Settings) -> Result<Vec<u8>, Failure> {
    let mut list = match settings.wire {
        Wire::Chat => json(&chat::messages(turns, marks, settings)),
        Wire::Responses => json(&responses::items(turns)),
        Wire::Anthropic => json(&anthropic::messages(turns, marks)),
        Wire::Gemini => json(&gemini::contents(turns)),
        Wire::Ollama => json(&ollama::messages(turns)),
    }?;
    list.pop();
    list.remove(0);
    Ok(list)
}

fn endpoint(route: &Route, path: &str) -> Url {
    let mut url = route.base_url.clone();
    url.set_path(&format!("{}/{path}", route.base_url.path().trim_end_matches('/')));
    url
}

/// Where a request goes, and its body. A wire's `frame` leaves the conversation out.
type Frame = Result<(Url, Vec<u8>), Failure>;

fn json(value: &impl Serialize) -> Result<Vec<u8>, Failure> {
    serde_json::to_vec(value).map_err(|error| Failure::new(Cause::Local, error.to_string()))
}

/// An object of the fields that are not null.
fn present<const N: usize>(fields: [(&str, Value); N]) -> Map<String, Value> {
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| (name.to_owned(), value)).collect()
}

pub(super) fn window_filled() -> Failure {
    Failure::new(Cause::Overflow(None), "the window filled up while the model was writing")
}

/// Written as a JSON string.
struct AsText<T>(T);

impl<T: fmt::Display> Serialize for AsText<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// JSON inside a JSON string, as OpenAI wants a call's arguments.
fn as_json_text<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&serde_json::to_string(value).map_err(serde::ser::Error::custom)?)
}

#[derive(Serialize, Clone, Copy)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CacheMark {
    Ephemeral,
}

/// A tool as OpenAI chat and Ollama describe it.
#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum FunctionTool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

fn function_tools(tools: &[ToolDef]) -> Vec<FunctionTool<'_>> {
    let tools = tools.iter().map(|ToolDef { name, description, parameters }| {
        FunctionTool::Function { name, description, parameters }
    });
    tools.collect()
}

fn openai_effort(effort: Reasoning) -> &'static str {
    if effort == Reasoning::Off { "none" } else { effort.name() }
}

/// For models that take a number of tokens where others take a level.
fn thinking_budget(effort: Reasoning) -> u64 {
    match effort {
        Reasoning::Off => 0,
        Reasoning::Low => 2048,
        Reasoning::Medium => 8192,
        Reasoning::High => 16_384,
        Reasoning::Max => 24_576,
    }
}

/// Reading events, where a field of the wrong type counts as absent.
trait Lenient {
    fn text(&self) -> &str;
    fn filled(&self) -> Option<&str>;
    fn count(&self) -> u64;
    fn items(&self) -> &[Value];
    /// A call's arguments as text, whether they came as text or as an object.
    fn arguments(&self) -> String;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn filled(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn arguments(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}
