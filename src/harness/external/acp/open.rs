//! Starting an agent, and opening or resuming its session.

use serde::Serialize;
use serde_json::{Value, json};

use super::launch::{launch, with_key};
use super::model::{self, Handover, Models};
use super::terminals::Terminals;
use super::usage::Totals;
use super::{AUTH_REQUIRED, mcp, updates};
use crate::event::text::{did_you_mean, one_line};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Answer, Fault, Incoming, Message, Rpc};
use crate::harness::external::{Launch, Launcher, Memory, Process, Relay, Setting};
use crate::spec::agents::Agent;

const VERSION: u64 = 1;

/// An agent that has answered `initialize`.
pub(super) struct Greeted {
    pub rpc: Rpc,
    /// That answer.
    pub about: Value,
    /// How to start it again if it asks for a login.
    with_key: Option<Launch>,
}

/// An agent with a session.
pub(super) struct Opened {
    pub peer: Greeted,
    pub session: String,
    /// The name of the model that it is on, for the record.
    pub model: String,
    pub totals: Totals,
    pub terminals: Terminals,
}

impl Greeted {
    async fn new(
        agent: &Agent,
        process: Process,
        with_key: Option<Launch>,
    ) -> Result<Self, RunError> {
        let mut rpc = Rpc::new(process);
        let fs = json!({"readTextFile": true, "writeTextFile": !agent.conduct.repeats_writes});
        let params = json!({
            "protocolVersion": VERSION,
            "clientCapabilities": {"fs": fs, "terminal": true, "session": {"notices": {}}},
            "clientInfo": {"name": "superqode", "version": env!("CARGO_PKG_VERSION")},
        });
        let about = ask(&mut rpc, "initialize", params, &|_| ()).await?;
        let about = about.map_err(|fault| explain(agent, &Value::Null, "did not start", &fault))?;
        if about["protocolVersion"] != VERSION {
            let (name, theirs) = (&agent.name, one_line(&about["protocolVersion"].to_string(), 40));
            let text = format!("{name} speaks ACP version {theirs}, and we speak {VERSION}.");
            return Err(RunError::Failed(text));
        }
        Ok(Self { rpc, about, with_key })
    }

    /// The method that brings an earlier session back.
    fn resumes_by(&self) -> Option<&'static str> {
        let can = &self.about["agentCapabilities"];
        let resume = can["sessionCapabilities"]["resume"].is_object().then_some("session/resume");
        resume.or((can["loadSession"] == true).then_some("session/load"))
    }

    async fn open(
        &mut self,
        (agent, launcher): (&Agent, &Launcher<'_>),
        method: &str,
        params: Value,
        on_update: &(dyn Fn(&Value) + Sync),
    ) -> Result<Answer, RunError> {
        let answer = ask(&mut self.rpc, method, params.clone(), on_update).await?;
        let wants_login = matches!(answer, Err(Fault { code: AUTH_REQUIRED, .. }));
        let Some(launch) = self.with_key.take_if(|_| wants_login) else { return Ok(answer) };
        self.rpc.process.close().await;
        *self = Self::new(agent, launcher.spawn(launch).await?, None).await?;
        ask(&mut self.rpc, method, params, on_update).await
    }

    /// The session's id, and the answer that opened it.
    async fn new_session(
        &mut self,
        (agent, launcher): (&Agent, &Launcher<'_>),
        params: Value,
        on_update: &(dyn Fn(&Value) + Sync),
    ) -> Result<(String, Value), RunError> {
        let setup = self.open((agent, launcher), "session/new", params, on_update).await?;
        let setup = setup.map_err(|it| explain(agent, &self.about, "opened no session", &it))?;
        match setup["sessionId"].text() {
            "" => Err(RunError::of(format!("{} opened a session with no id.", agent.name))),
            session => Ok((session.to_owned(), setup)),
        }
    }
}

/// A request outside a turn, where the agent is allowed nothing.
async fn ask(
    rpc: &mut Rpc,
    method: &str,
    params: Value,
    on_update: &(dyn Fn(&Value) + Sync),
) -> Result<Answer, RunError> {
    rpc.request(method, params).await;
    loop {
        match rpc.next().await? {
            Incoming::Answer(answer) => return Ok(answer),
            Incoming::Message(Message { id: Some(id), .. }) => {
                rpc.answer(&id, Err(Fault::failed("No turn is running."))).await;
            }
            Incoming::Message(it) if it.method == "session/update" => {
                on_update(&it.params["update"]);
            }
            Incoming::Message(_) => {}
        }
    }
}

pub(super) async fn start(agent: &Agent, relay: &Relay<'_>) -> Result<(Opened, Memory), RunError> {
    let (at, on_update) = (&relay.at, &|update: &Value| updates::offer(update, relay));
    let handover = match relay.facts.uses_model {
        true => model::hand_over(agent, relay).await?,
        false => Handover::default(),
    };
    let no_shell = agent.conduct.no_shell.iter().filter(|_| relay.terms().switches.no_shell);
    let additions: Vec<_> = no_shell.chain([&handover.addition]).collect();
    let process = relay.spawn(launch(agent, at, &additions, handover.blanks.clone())?).await?;
    let mut peer = Greeted::new(agent, process, with_key(agent, at, &additions)).await?;
    let servers = mcp::servers(relay, &peer.about["agentCapabilities"]);
    let params = json!({"cwd": at.workspace.to_string_lossy(), "mcpServers": servers});
    let mut resumed = None;
    if let Some((session, method)) = relay.remembered().zip(peer.resumes_by()) {
        let mut params = params.clone();
        params["sessionId"] = session.as_str().into();
        match peer.open((agent, &relay.launcher), method, params, on_update).await? {
            Ok(setup) => resumed = Some((session, setup)),
            Err(Fault { message, .. }) => {
                relay.notice(format!("{} did not resume its session: {message}", agent.name));
            }
        }
    }
    let memory = if resumed.is_some() { Memory::Kept } else { Memory::Empty };
    let (session, setup) = match resumed {
        Some(resumed) => resumed,
        None => peer.new_session((agent, &relay.launcher), params, on_update).await?,
    };
    let (model, totals) = (agent.name.clone(), Totals::new(memory));
    let mut opened = Opened { peer, session, model, totals, terminals: Terminals::default() };
    opened.enter_asking_mode(agent, &setup).await?;
    opened.choose_model(agent, Models::of(&setup), handover, relay).await?;
    Ok((opened, memory))
}

impl Opened {
    async fn enter_asking_mode(&mut self, agent: &Agent, setup: &Value) -> Result<(), RunError> {
        let modes = &setup["modes"];
        let is_other = |mode: &&String| {
            modes["currentModeId"] != **mode
                && modes["availableModes"].items().iter().any(|it| it["id"] == **mode)
        };
        let Some(mode) = agent.conduct.mode.as_ref().filter(is_other) else { return Ok(()) };
        let params = json!({"sessionId": self.session, "modeId": mode});
        let answer = ask(&mut self.peer.rpc, "session/set_mode", params, &|_| ()).await?;
        let what = format!("refused the mode `{mode}`, in which it asks");
        answer.map(drop).map_err(|fault| explain(agent, &self.peer.about, &what, &fault))
    }

    async fn choose_model(
        &mut self,
        agent: &Agent,
        mut models: Option<Models>,
        handover: Handover,
        relay: &Relay<'_>,
    ) -> Result<(), RunError> {
        let own = relay.at.spec.runtime.config.model.trim();
        let own = Some(own).filter(|own| !own.is_empty() && !relay.facts.uses_model);
        let mut wanted = own.into_iter().chain(handover.names.iter().map(String::as_str));
        let found = wanted.find_map(|name| Some(models.as_ref()?.find(name)?.to_owned()));
        if let Some(models) = &models {
            updates::offer_models(models, relay);
        }
        match (models.as_mut().zip(found), own) {
            (Some((models, value)), _) if models.current != value => {
                let (method, params) = models.request(&self.session, &value);
                let on_update = &|update: &Value| updates::offer(update, relay);
                let answer = ask(&mut self.peer.rpc, method, params, on_update).await?;
                answer.map_err(|it| explain(agent, &self.peer.about, "refused the model", &it))?;
                models.current = value;
                updates::offer_models(models, relay);
            }
            (Some(_), _) => {}
            (None, Some(own)) => {
                let hint = match &models {
                    Some(models) => did_you_mean(own, models.values()),
                    None => " It offers no choice of model.".into(),
                };
                let (name, own) = (&agent.name, one_line(own, 100));
                return Err(RunError::of(format!("{name} has no model `{own}`.{hint}")));
            }
            (None, None) => {
                if let Some(text) = handover.unless_listed {
                    relay.warn(text);
                }
            }
        }
        if let Some(models) = models {
            self.model = one_line(&models.current, 200);
        }
        Ok(())
    }
}

/// An agent's error, for a person. `about` is its answer to `initialize`.
pub(super) fn explain(agent: &Agent, about: &Value, what: &str, fault: &Fault) -> RunError {
    let (name, message) = (&agent.name, fault.message.trim_end_matches('.'));
    if fault.code != AUTH_REQUIRED {
        return RunError::of(format!("{name} {what}: {message}."));
    }
    let login = agent.login.iter().map(|command| format!("Run `{command}`"));
    let key = agent.key_env.first().map(|variable| format!("Set {variable}"));
    let theirs = about["authMethods"].items().iter().take(8).filter_map(|method| {
        let words = [&method["description"], &method["name"]].into_iter().find_map(Value::as_str);
        Some(one_line(words?, 200))
    });
    let is_new = |way: &String| !agent.login.iter().any(|command| way.contains(command));
    let ways: String =
        login.chain(key).chain(theirs.filter(is_new)).map(|way| format!("\n- {way}")).collect();
    let ways = match ways.is_empty() {
        true => " Start it in a terminal, and log in there.".to_owned(),
        false => format!(" To log in:{ways}"),
    };
    RunError::of(format!("{name} needs a login: {message}.{ways}"))
}

/// What an agent showed of itself when it was started and asked for a session.
#[derive(Default, Serialize)]
pub struct Probe {
    /// It answered `initialize`.
    pub started: bool,
    pub version: Option<String>,
    pub resumes: bool,
    pub model: Option<String>,
    pub models: Vec<String>,
    pub error: Option<String>,
}

/// Sends no prompt. `found` keeps what was learnt, also if this is cut short.
pub async fn probe(
    at: &Setting<'_>,
    launcher: &Launcher<'_>,
    found: &mut Probe,
) -> Result<(), RunError> {
    let agent = &super::agent(at).map_err(RunError::Failed)?;
    let process = launcher.spawn(launch(agent, at, &[], Vec::new())?).await?;
    let mut peer = Greeted::new(agent, process, with_key(agent, at, &[])).await?;
    (found.started, found.resumes) = (true, peer.resumes_by().is_some());
    found.version = peer.about["agentInfo"]["version"].as_str().map(|it| one_line(it, 40));
    let params = json!({"cwd": at.workspace.to_string_lossy(), "mcpServers": []});
    let (_, setup) = peer.new_session((agent, launcher), params, &|_| ()).await?;
    if let Some(models) = Models::of(&setup) {
        found.models = models.values().map(str::to_owned).collect();
        found.model = Some(models.current);
    }
    peer.rpc.process.close().await;
    Ok(())
}
