//! Google's hosted Antigravity agent, over the Gemini Interactions API.

mod turn;

use async_trait::async_trait;
use serde_json::{Value, json};
use url::Url;

use self::turn::{Place, Turn};
use super::remote::{Channel, Fault, Limits, check_spec, follow};
use super::{Connector, Facts, Memory, Missing, Relay, Route, Setting};
use crate::event::{Part, Stop};
use crate::harness::RunError;
use crate::model::Wire;
use crate::model::provider::Providers;

const NAME: &str = "Managed Antigravity";
const AGENT: &str = "antigravity-preview-05-2026";
const MOST_TOKENS: &str = "SUPERQODE_ANTIGRAVITY_MAX_TOTAL_TOKENS";

pub struct Managed;

#[async_trait]
impl Route for Managed {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        check_spec(at.spec, &["agent", "model"])?;
        Ok(Facts::remote(NAME))
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        Some(Missing { why: connect(at).await.err()?.to_string(), install: None })
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Connector for Managed {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        let (channel, url) = connect(&relay.at).await?;
        let (_hold, limits) = (relay.hold(), Limits::of(relay.at.spec));
        let kept = relay.remembered().and_then(|text| serde_json::from_str::<Place>(&text).ok());
        if let Some(place) = kept {
            let mut turn = Turn::new(&channel, &url, place, body(relay, Memory::Kept)?);
            match follow(&mut turn, relay, limits).await {
                // Otherwise an interaction that cannot be continued would fail every later prompt.
                Err(fault) if fault.has_status(&[400, 404, 409]) => {
                    let text = format!("Its session cannot go on, so a new one starts. {fault}");
                    relay.warn(text);
                }
                ended => return Ok(ended?),
            }
        }
        let mut turn = Turn::new(&channel, &url, Place::default(), body(relay, Memory::Empty)?);
        Ok(follow(&mut turn, relay, limits).await?)
    }
}

/// The address and the key are those of the provider `google`, which no spec can move.
async fn connect(at: &Setting<'_>) -> Result<(Channel, Url), Fault> {
    let providers = Providers::load(at.env)?;
    let google = providers.get("google").map_err(Fault::of)?;
    let surface = google.surface(None);
    let url =
        google.address(at.env).map_err(Fault::of)?.at(&format!("{}/interactions", surface.path));
    let auth = google.credential(&surface, at.env).map_err(Fault::of)?.auth;
    let key = auth.key().await.map_err(Fault::Other)?;
    let mut channel = Channel::new(NAME, &url, at.env);
    channel.headers.extend(auth.header(Wire::Gemini, &key));
    (channel.secrets, channel.help) = (vec![key], google.key_help());
    Ok((channel, url))
}

fn body(relay: &Relay<'_>, memory: Memory) -> Result<Value, Fault> {
    let (config, env) = (&relay.at.spec.runtime.config, relay.at.env);
    let setting = |own: &str, variable: &str| {
        Some(own).filter(|own| !own.is_empty()).or(env.get(variable)).map(|it| it.trim().to_owned())
    };
    let mut options = json!({"type": "antigravity"});
    if let Some(model) = setting(&config.model, "SUPERQODE_ANTIGRAVITY_MODEL") {
        options["model"] = model.into();
    }
    if let Some(most) = env.get(MOST_TOKENS) {
        let not_number = |_| Fault::of(format!("{MOST_TOKENS} must be a whole number."));
        options["max_total_tokens"] = most.trim().parse::<u64>().map_err(not_number)?.into();
    }
    let prompt = relay.prompt(memory);
    let part = |part: &Part| match part {
        Part::Text { text } | Part::Context { text } => json!({"type": "text", "text": text}),
        Part::Image { mime_type, data } => {
            json!({"type": "image", "data": data, "mime_type": mime_type})
        }
    };
    let input: Value = match prompt.iter().all(|part| part.as_text().is_some()) {
        true => relay.as_text(&prompt).into(),
        false => prompt.iter().map(part).collect(),
    };
    let agent = setting(&config.agent, "SUPERQODE_ANTIGRAVITY_AGENT").unwrap_or(AGENT.into());
    Ok(json!({"agent": agent, "input": input, "stream": true, "agent_config": options}))
}
