//! The vendors' own command-line agents that do not speak ACP, and what their connectors share.

mod antigravity;
mod claude;
mod codex;
mod muse;
mod turns;

use std::collections::HashSet;

pub use antigravity::Antigravity;
pub use claude::Claude;
pub use codex::Codex;
pub use muse::Muse;
use serde_json::{Map, Value};

use super::{Offer, Relay, Setting};
use crate::event::text::one_line;
use crate::event::{Label, Part, Pick, ToolKind};
use crate::harness::RunError;
use crate::model::{self, Auth, Wire};
use crate::spec::Credentials;

const MOST_MODELS: usize = 200;

enum Wake<T> {
    Heard(T),
    Cancel,
    Steer(Vec<Part>),
}

/// What a turn must deal with next. `next` must be cancel-safe.
async fn wake<T>(
    relay: &Relay<'_>,
    is_stopping: bool,
    next: impl Future<Output = Result<T, RunError>>,
) -> Result<Wake<T>, RunError> {
    let mut next = std::pin::pin!(next);
    loop {
        tokio::select! {
            biased;
            () = relay.cancelled(), if !is_stopping => return Ok(Wake::Cancel),
            () = relay.steered(), if !is_stopping => {}
            message = &mut next => return message.map(Wake::Heard),
        }
        if let Some(parts) = relay.take_steering().await {
            return Ok(Wake::Steer(parts));
        }
    }
}

/// The messages whose text came in pieces, since a peer sends each one whole as well.
#[derive(Default)]
struct Streamed(HashSet<String>);

impl Streamed {
    async fn piece(&mut self, relay: &Relay<'_>, id: &str, text: &str) -> Result<(), RunError> {
        if !text.is_empty() {
            self.0.insert(id.into());
        }
        relay.text(text).await
    }

    async fn whole(&self, relay: &Relay<'_>, id: &str, text: &str) -> Result<(), RunError> {
        relay.text(if self.0.contains(id) { "" } else { text }).await
    }
}

/// The spec's `command` or the usual program, and the arguments that it does not have yet.
fn command(at: &Setting<'_>, program: &str, subcommand: Option<&str>) -> Vec<String> {
    let written = &at.spec.runtime.config.command;
    let mut command = if written.is_empty() { vec![program.into()] } else { written.clone() };
    let subcommand = subcommand.filter(|it| !command.iter().any(|word| word == it));
    command.extend(subcommand.map(String::from));
    command
}

fn credentials(at: &Setting<'_>) -> Credentials {
    at.spec.runtime.config.credentials
}

/// The peer's own name for the model that the spec wants.
fn named_model<'a>(at: &Setting<'a>) -> Option<&'a str> {
    Some(at.spec.runtime.config.model.trim()).filter(|model| !model.is_empty())
}

/// For a peer that cannot be pointed at a model of ours.
fn on_its_own_login(at: &Setting<'_>, name: &str) -> Result<(), String> {
    match credentials(at) {
        Credentials::Model => Err(format!(
            "{name} runs only on its vendor's models. Remove `runtime.config.credentials: model`."
        )),
        Credentials::Own | Credentials::Subscription => Ok(()),
    }
}

/// The session's model, if the spec lends it to the peer, which speaks only `wire`.
async fn lent_model(relay: &Relay<'_>, wire: Wire) -> Result<Option<model::Route>, RunError> {
    if credentials(&relay.at) != Credentials::Model {
        return Ok(None);
    }
    let route = relay.endpoint().await?;
    let why = match route.auth {
        _ if route.wire != wire => format!("it speaks only the {wire:?} wire"),
        Auth::Token(_) => "it cannot renew that provider's token".into(),
        _ => return Ok(Some(route)),
    };
    Err(relay.fault(&format!("cannot run on {}: {why}", route.reference())))
}

/// Fills the model picker. `key` is the field of each listed model that holds its name.
fn offer_models(relay: &Relay<'_>, current: &str, listed: &[Value], key: &str) {
    let pick = |model: &Value| {
        let description = model["description"].as_str().map(|text| one_line(text, 200));
        Some(Pick { value: one_line(model[key].as_str()?, 200), description })
    };
    let picks = listed.iter().filter_map(pick).take(MOST_MODELS).collect();
    relay.offer(Offer::Models { current: one_line(current, 200), picks });
}

fn say_it_is_metered(relay: &Relay<'_>) {
    relay.notice(format!("{} runs on an API key, which is billed by the token.", relay.facts.name));
}

fn say_session_is_lost(relay: &Relay<'_>) {
    relay.notice(format!("{} no longer has this session, and starts another.", relay.facts.name));
}

fn say_servers_are_left_out(relay: &Relay<'_>) {
    let ids: Vec<_> = relay.mcp_servers().iter().map(|(id, _)| id.as_str()).collect();
    if !ids.is_empty() {
        let text = format!("{} does not get the MCP servers {}.", relay.facts.name, ids.join(", "));
        relay.warn(text);
    }
}

/// A label for a tool of which only the name and the arguments are known.
fn guessed_label(tool: &str, arguments: &Map<String, Value>) -> Label {
    let argument = |names: &[&str]| names.iter().find_map(|name| arguments.get(*name)?.as_str());
    match argument(&["command", "cmd", "CommandLine"]) {
        Some(command) => Label::new(ToolKind::Execute, command),
        None => {
            let path = argument(&["path", "file_path", "TargetFile", "AbsolutePath"]);
            Label::new(ToolKind::Other, format!("{tool} {}", path.unwrap_or_default()).trim_end())
        }
    }
}

/// The text of a result that is a string, or a list of blocks.
fn content_text(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter_map(|it| it["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}
