//! A client of the Agent2Agent protocol, versions 1.0 and 0.3.

mod agent;
mod binding;
mod card;
mod checks;
mod connection;
mod oauth;
mod review;
mod security;
mod signature;
mod turn;

pub use agent::{Agent, Answer};
use async_trait::async_trait;
pub use checks::{Report, check};
pub use connection::{Connection, Given};
pub use oauth::{Logout, logout};

use self::turn::{Place, Turn};
use super::remote::{Fault, Limits, Named, check_spec, follow};
use super::{Connector, Facts, Memory, Missing, Relay, Route, Setting};
use crate::config::Secrets;
use crate::event::{Part, Stop};
use crate::harness::RunError;

/// Each turn reads the card and the credentials anew, so a logout or another saved connection
/// takes effect at once.
pub struct A2a;

#[async_trait]
impl Route for A2a {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        check_spec(at.spec, &["model"])?;
        Ok(Facts::remote("The A2A agent"))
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
impl Connector for A2a {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        let connection = Connection::of_spec(&relay.at, Named::of(relay))?;
        let place = relay.remembered().and_then(|text| Place::parse(&text, &connection.address()));
        if !relay.at.spec.runtime.config.model.is_empty() {
            let text = "An A2A agent chooses its own model, so the one you named is not used.";
            relay.warn(text.into());
        }
        // `follow` watches for silence itself, so that it can cancel the task.
        let _hold = relay.hold();
        let start = async {
            let mut agent = Agent::discover(&connection).await?;
            agent.authorize(None).await?;
            Ok::<_, RunError>(agent)
        };
        let mut agent = relay.starting(start).await?;
        relay.host().secrets.learn(&Secrets::new([], agent.channel.secrets.clone()));
        if place.is_some() {
            let mut turn =
                relay.starting(async { Ok(Turn::after(&mut agent, place).await) }).await?;
            match converse(&mut turn, relay, Memory::Kept).await {
                // Otherwise a context that has expired would fail every later prompt.
                Err(fault) if turn.is_turned_down(&fault) => {
                    let text =
                        format!("Its conversation cannot go on, so a new one starts. {fault}");
                    relay.warn(text);
                }
                ended => return Ok(ended?),
            }
        }
        Ok(converse(&mut Turn::after(&mut agent, None).await, relay, Memory::Empty).await?)
    }
}

async fn converse(turn: &mut Turn<'_>, relay: &Relay<'_>, memory: Memory) -> Result<Stop, Fault> {
    let prompt = relay.prompt(memory);
    match turn.takes_images() {
        true => turn.say(prompt),
        false => turn.say(vec![Part::text(relay.as_text(&prompt))]),
    }
    follow(turn, relay, Limits::of(relay.at.spec)).await
}
