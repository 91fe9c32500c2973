//! An agent whose card has been read.

use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Value, json};

use super::binding::Operation;
use super::card::{self, Card, Endpoint};
use super::oauth::{SignIn, Tell};
use super::security::{self, OAuth};
use super::turn::Turn;
use super::{Connection, signature};
use crate::event::text::one_line;
use crate::event::{Artifact, Part, Shared};
use crate::harness::external::loose::Loose;
use crate::harness::external::remote::address::show;
use crate::harness::external::remote::{
    Audience, Channel, FLOOD_BYTES, Fault, Feed, Limits, Update, follow,
};

/// For a message that is sent to try an agent.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Agent {
    pub card: Card,
    pub(super) connection: Connection,
    pub(super) channel: Channel,
    pub(super) endpoint: Endpoint,
    /// How we prove who we are, for a person.
    ways: Vec<String>,
    /// Set while the bearer is one that can be renewed.
    oauth: Option<OAuth>,
}

#[derive(Default, Serialize)]
pub struct Answer {
    /// The task's. It is empty if the agent answered with a message alone.
    pub id: String,
    pub state: String,
    pub text: String,
    pub artifacts: Vec<Artifact>,
}

impl Agent {
    pub async fn discover(connection: &Connection) -> Result<Self, Fault> {
        let mut channel = connection.channel()?;
        let json = card::fetch(connection, &mut channel).await?;
        let card = Card::parse(signature::verified(json, connection)?, connection)?;
        Self::new(connection, channel, card)
    }

    pub(super) fn new(
        connection: &Connection,
        channel: Channel,
        card: Card,
    ) -> Result<Self, Fault> {
        let (connection, endpoint) = (connection.clone(), card.endpoint()?);
        Ok(Self { card, connection, channel, endpoint, ways: Vec::new(), oauth: None })
    }

    /// Meets what the card asks for. With `tell`, a person is there to sign in.
    pub async fn authorize(&mut self, tell: Option<Tell<'_>>) -> Result<(), Fault> {
        if !self.channel.is_home(&self.endpoint.url) {
            return self.stay_anonymous();
        }
        let plan = security::plan(&self.card.json, &self.connection.settings).map_err(|needs| {
            Fault::of(format!("The A2A agent needs {needs}.\n{}", self.channel.help))
        })?;
        let values = plan.headers.iter().filter_map(|(_, value)| value.rsplit(' ').next());
        self.channel.secrets.extend(values.map(str::to_owned));
        // An error page repeats the address as it was sent.
        let encoded =
            |key: &str| url::form_urlencoded::byte_serialize(key.as_bytes()).collect::<String>();
        self.channel.secrets.extend(plan.query.iter().map(|(_, key)| encoded(key)));
        self.channel.headers.extend(plan.headers);
        (self.channel.query, self.ways) = (plan.query, plan.ways);
        let Some(oauth) = plan.oauth else { return Ok(()) };
        let tell = tell.filter(|_| !oauth.is_optional);
        match SignIn::new(&self.connection, &oauth).token(tell).await {
            Ok(token) => {
                self.bear(token);
                self.oauth = Some(oauth);
            }
            Err(_) if oauth.is_optional => self.ways.clear(),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    /// The card has sent us to an origin that the user's credentials are not for.
    fn stay_anonymous(&mut self) -> Result<(), Fault> {
        let origin = self.endpoint.url.origin().ascii_serialization();
        self.channel.help = format!(
            "The card's interface is at {origin}, and no credential goes to another origin. \
             If you trust it, run `superqode connect a2a --url {origin}` with the credential."
        );
        match security::alternatives(&self.card.json).iter().any(Vec::is_empty) {
            true => Ok(()),
            false => Err(self.channel.fault(&format!("needs a credential. {}", self.channel.help))),
        }
    }

    fn bear(&mut self, token: String) {
        self.channel.headers.retain(|(name, _)| name != "authorization");
        self.channel.headers.push(("authorization".into(), format!("Bearer {token}")));
        self.channel.secrets.push(token);
    }

    /// A token that is refused is renewed once.
    pub(super) async fn open(&mut self, operation: Operation<'_>) -> Result<Feed, Fault> {
        let call = self.endpoint.call(operation);
        let opened = self.channel.open(&call).await;
        let is_refused = opened.as_ref().is_err_and(|fault| fault.has_status(&[401]));
        let Some(oauth) = self.oauth.clone().filter(|_| is_refused) else { return opened };
        let token = SignIn::new(&self.connection, &oauth).renew(None).await?;
        self.bear(token);
        self.channel.open(&call).await
    }

    /// One message, in a conversation of its own. A task that fails is an answer too.
    pub async fn send(&mut self, text: &str) -> Result<Answer, Fault> {
        let collected = Collected {
            answer: Shared::default(),
            bytes: Shared::new(0),
            flood: self.channel.flood(),
        };
        let mut turn = Turn::after(self, None).await;
        turn.say(vec![Part::text(text)]);
        let limits = Limits { working: PATIENCE, speaking: PATIENCE };
        let ended = follow(&mut turn, &collected, limits).await;
        let mut answer = std::mem::take(&mut *collected.answer.lock());
        (answer.id, answer.state) = turn.standing();
        match ended {
            Err(fault) if answer.has_failed() => answer.text = fault.to_string(),
            ended => drop(ended?),
        }
        Ok(answer)
    }

    pub fn describe(&self) -> String {
        let (json, binding) = (&self.card.json, self.endpoint.binding);
        let streams = if self.card.streams() { ", streaming" } else { "" };
        let ways = if self.ways.is_empty() { "none".into() } else { self.ways.join(", ") };
        let mut lines = vec![
            format!("Agent       {} {}", self.card.name, one_line(json["version"].text(), 40)),
            format!("Card        {}", self.connection.address()),
            format!("Interface   {}", show(&self.endpoint.url)),
            format!("Binding     {} {}{streams}", binding.name(), binding.version()),
            format!("Credential  {ways}"),
        ];
        let about = json["description"].filled();
        lines.extend(about.map(|about| format!("About       {}", one_line(about, 400))));
        lines.extend(json["skills"].items().iter().take(50).map(|skill| {
            let skill = format!("{}: {}", skill["name"].text(), skill["description"].text());
            format!("Skill       {}", one_line(&skill, 160))
        }));
        self.channel.mask(&lines.join("\n"))
    }

    /// Why this interface, what to know about the card, and the requests so far.
    pub fn inspect(&self) -> String {
        let interfaces = self.card.interfaces.iter().take(50).map(|it| it.describe());
        let findings = self.findings().into_iter().map(|it| format!("{}: {}", it.field, it.issue));
        let sections = [
            ("Interfaces", interfaces.collect()),
            ("Findings", findings.collect()),
            ("Requests", self.channel.trace()),
        ];
        let section =
            |(title, lines): (&str, Vec<String>)| format!("{title}\n  {}", lines.join("\n  "));
        self.channel.mask(&sections.map(section).join("\n"))
    }

    pub fn to_json(&self) -> Value {
        let (json, binding) = (&self.card.json, self.endpoint.binding);
        let skill = |it: &Value| {
            Value::from_iter(["id", "name", "description"].map(|key| (key, it[key].clone())))
        };
        json!({
            "url": self.connection.address(),
            "interface_url": show(&self.endpoint.url),
            "binding": binding.name(),
            "protocol_version": binding.version(),
            "name": self.card.name,
            "version": json["version"],
            "description": json["description"],
            "streaming": self.card.streams(),
            "auth": self.ways,
            "skills": json["skills"].items().iter().map(skill).collect::<Vec<_>>(),
            "interfaces": self.card.interfaces,
            "card_review": {"findings": self.findings()},
            "requests": self.channel.trace(),
        })
    }
}

impl Answer {
    pub fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "failed" | "rejected")
    }
}

struct Collected {
    answer: Shared<Answer>,
    bytes: Shared<usize>,
    /// The fault for an answer that is too large.
    flood: Fault,
}

#[async_trait]
impl Audience for Collected {
    async fn show(&self, update: Update) -> Result<(), Fault> {
        let (mut answer, mut bytes) = (self.answer.lock(), self.bytes.lock());
        match update {
            Update::Text(text) => {
                *bytes += text.len();
                answer.text.push_str(&text);
            }
            Update::Artifact(artifact) => {
                *bytes += artifact.describe().len();
                answer.artifacts.push(Artifact { bytes: None, ..artifact });
            }
            _ => {}
        }
        if *bytes > FLOOD_BYTES { Err(self.flood.clone()) } else { Ok(()) }
    }

    async fn halted(&self) {
        std::future::pending().await
    }
}
