//! Claude Code, through the control protocol of the Claude Agent SDK.

mod calls;
mod launch;
mod turn;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::{
    credentials, lent_model, named_model, offer_models, say_it_is_metered, say_session_is_lost,
};
use crate::event::Stop;
use crate::event::text::one_line;
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::{
    Asks, Commands, Connector, Control, Facts, Memory, Missing, Process, Relay, Route, Setting,
    Switches, key_named,
};
use crate::model::{self, Wire};
use crate::spec::{Ability, Credentials};

const NAME: &str = "Claude";
const NO_KEY: &str = "Claude has no API key, and this route never uses a Claude plan. \
    Set ANTHROPIC_API_KEY, or run `superqode auth login anthropic`.";

pub struct Claude;

#[derive(Default)]
struct Connection(Option<Agent>);

struct Agent {
    process: Process,
    /// Claude reports what its whole session has cost. `None`: we have not heard that yet.
    cost_so_far: Option<f64>,
}

#[async_trait]
impl Route for Claude {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        if credentials(at) == Credentials::Subscription {
            return Err(
                "`claude-agent-sdk` is billed to an API key, and cannot use a Claude plan. \
                Remove `runtime.config.credentials: subscription`."
                    .into(),
            );
        }
        let asks = Asks {
            reads: true,
            edits: true,
            commands: Commands::Every,
            fetches: true,
            names_mcp_tools: true,
        };
        // Taking a tool away proves nothing while a command can do the same.
        let no_shell = !at.spec.allows(Ability::Shell);
        let switches =
            Switches { no_shell: true, read_only: no_shell, no_network: no_shell, sandbox: false };
        let uses_model = credentials(at) == Credentials::Model;
        Ok(Facts { uses_model, switches, ..Facts::local(NAME, Control::Brokered, Some(asks)) })
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        let config = &at.spec.runtime.config;
        let has = |name: &&str| key_named(name, at.env).is_some() || config.env.contains_key(*name);
        let can_pay = credentials(at) == Credentials::Model
            || launch::KEYS.iter().chain(&launch::CLOUDS).any(has);
        let no_key = (!can_pay).then(|| Missing { why: NO_KEY.into(), install: None });
        launch::bare(at).program(NAME, at.env, at.workspace).err().or(no_key)
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::<Connection>::default())
    }
}

#[async_trait]
impl Connector for Connection {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        self.0.take_if(|agent| agent.process.has_ended());
        let (mut agent, memory) = match self.0.take() {
            Some(agent) => (agent, Memory::Kept),
            None => relay.starting(Agent::open(relay)).await?,
        };
        let mut turn = turn::Turn::new(relay, &mut agent);
        let ended = turn.run(&relay.prompt(memory)).await?;
        // It would go on to answer steering that was cancelled, so it is not left to.
        if turn.has_unread_steering() {
            drop(agent);
        } else if ended.is_err() {
            agent.process.close().await;
        } else {
            self.0 = Some(agent);
        }
        ended.map_err(|cause| relay.fault(&format!("failed: {}", one_line(&cause, 2000))))
    }

    async fn close(&mut self) {
        if let Some(agent) = &mut self.0 {
            agent.process.close().await;
        }
    }
}

impl Agent {
    async fn open(relay: &Relay<'_>) -> Result<(Self, Memory), RunError> {
        let lent = lent_model(relay, Wire::Anthropic).await?;
        // `--resume` takes a path too, and a log may have come with the repository.
        let remembered = relay.remembered().filter(|id| uuid::Uuid::try_parse(id).is_ok());
        if let Some(id) = remembered {
            match Self::start(relay, lent.as_ref(), Some(&id)).await? {
                Ok(agent) => return Ok((agent, Memory::Kept)),
                Err(_) => say_session_is_lost(relay),
            }
        }
        let agent = Self::start(relay, lent.as_ref(), None).await?;
        Ok((agent.map_err(|why| relay.fault(&format!("did not start: {why}")))?, Memory::Empty))
    }

    /// The inner error is Claude's reason to refuse.
    async fn start(
        relay: &Relay<'_>,
        lent: Option<&model::Route>,
        resume: Option<&str>,
    ) -> Result<Result<Self, String>, RunError> {
        let process = relay.spawn(launch::full(relay, lent, resume).await?).await?;
        let mut agent = Self { process, cost_so_far: resume.is_none().then_some(0.0) };
        // Without this hook, it reads and runs what it takes for harmless unasked.
        let hooks = json!({"PreToolUse": [{"matcher": null, "hookCallbackIds": ["ask"]}]});
        let mut hello = json!({"subtype": "initialize", "hooks": hooks});
        if !relay.instructions().is_empty() {
            hello["appendSystemPrompt"] = relay.instructions().into();
        }
        let answer = match agent.request(hello).await? {
            Ok(answer) => answer,
            Err(why) => return Ok(Err(why)),
        };
        let account = &answer["account"];
        let has_key = !matches!(account["apiKeySource"].text(), "" | "none")
            || account["tokenSource"] == "ANTHROPIC_AUTH_TOKEN"
            || !matches!(account["apiProvider"].text(), "" | "firstParty");
        if !has_key {
            return Err(RunError::of(NO_KEY));
        }
        if lent.is_none() {
            say_it_is_metered(relay);
            let current = named_model(&relay.at).unwrap_or("default");
            offer_models(relay, current, answer["models"].items(), "value");
        }
        agent.add_servers(relay).await?;
        Ok(Ok(agent))
    }

    /// Over the pipe, since their variables and headers hold secrets.
    async fn add_servers(&mut self, relay: &Relay<'_>) -> Result<(), RunError> {
        let servers = Map::from_iter(relay.describe_servers(|_, it| launch::server(relay, it)));
        if servers.is_empty() {
            return Ok(());
        }
        let faults = match self
            .request(json!({"subtype": "mcp_set_servers", "servers": servers}))
            .await?
        {
            Ok(answer) => {
                answer["errors"].fields().iter().map(|(id, why)| format!("{id}: {why}")).collect()
            }
            Err(why) => vec![why],
        };
        for fault in faults {
            let text = format!("Claude cannot use an MCP server ({}).", one_line(&fault, 500));
            relay.warn(text);
        }
        Ok(())
    }

    async fn tell(&mut self, request: Value) {
        let id = request["subtype"].clone();
        let request = json!({"type": "control_request", "request_id": id, "request": request});
        self.process.send(&request).await;
    }

    /// For before the first turn, when nothing else that it says matters.
    async fn request(&mut self, request: Value) -> Result<Result<Value, String>, RunError> {
        let id = request["subtype"].clone();
        self.tell(request).await;
        loop {
            let message = self.process.next().await?;
            let response = &message["response"];
            return Ok(match message["type"].text() {
                "result" => Err(one_line(&turn::cause(&message), 2000)),
                "control_response" if response["request_id"] != id => continue,
                "control_response" if response["subtype"] == "success" => {
                    Ok(response["response"].clone())
                }
                "control_response" => Err(one_line(response["error"].text(), 2000)),
                _ => continue,
            });
        }
    }
}
