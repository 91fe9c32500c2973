//! A client of the Unified Harness Protocol: a harness that runs on a server, in its workspace.

mod connection;
mod listing;
mod turn;

use async_trait::async_trait;
pub use connection::{Connection, Given};
pub use listing::{Harness, Listing, list};
use serde_json::{Value, json};

use self::listing::Server;
use self::turn::{Place, Turn};
use super::remote::{Limits, Named, check_spec, follow};
use super::{Connector, Facts, Memory, Missing, Relay, Route, Setting};
use crate::event::{Part, Stop};
use crate::harness::RunError;

pub struct Uhp;

#[async_trait]
impl Route for Uhp {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        check_spec(at.spec, &["agent", "model"])?;
        Ok(Facts::remote("The UHP server"))
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        let fault = Connection::of_spec(at, Named::ByRepository).err()?;
        Some(Missing { why: fault.to_string(), install: None })
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Connector for Uhp {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        let connection = Connection::of_spec(&relay.at, Named::of(relay))?;
        let _hold = relay.hold();
        let server = relay.starting(async { Ok(Server::discover(&connection).await?) }).await?;
        let fresh = Place::start(&connection);
        let kept = relay.remembered().and_then(|text| fresh.resumed(&text));
        let limits = Limits::of(relay.at.spec);
        if let Some(place) = kept.filter(|_| server.can("sessions")) {
            let body = body(relay, &connection, &server, Memory::Kept);
            let mut turn = Turn::new(&server, place, body);
            match follow(&mut turn, relay, limits).await {
                Err(fault) if turn.has_lost_session(&fault) => {
                    let text = "The UHP server no longer has this session, so it starts another.";
                    relay.warn(text.into());
                }
                ended => return Ok(ended?),
            }
        }
        let body = body(relay, &connection, &server, Memory::Empty);
        Ok(follow(&mut Turn::new(&server, fresh, body), relay, limits).await?)
    }
}

/// The server's harness has a model of its own, so one is sent only if it was named for it.
fn body(relay: &Relay<'_>, connection: &Connection, server: &Server, memory: Memory) -> Value {
    let prompt = relay.prompt(memory);
    let has_images = prompt.iter().any(|part| part.as_text().is_none());
    let part = |part: &Part| match part {
        Part::Text { text } | Part::Context { text } => json!({"type": "input_text", "text": text}),
        Part::Image { mime_type, data } => {
            json!({"type": "input_image", "image_url": format!("data:{mime_type};base64,{data}")})
        }
    };
    let input = match has_images && server.capabilities["files_input"] == true {
        true => json!([{"role": "user", "content": prompt.iter().map(part).collect::<Vec<_>>()}]),
        false => relay.as_text(&prompt).into(),
    };
    let mut body = json!({"input": input, "stream": server.can("streaming")});
    let (settings, model) = (&connection.settings, &relay.at.spec.runtime.config.model);
    if !settings.harness_id.is_empty() {
        body["metadata"] = json!({"harness_id": settings.harness_id});
    }
    if !model.is_empty() {
        body["model"] = model.as_str().into();
    }
    if let Some(most) = settings.max_output_tokens {
        body["max_output_tokens"] = most.into();
    }
    body
}
