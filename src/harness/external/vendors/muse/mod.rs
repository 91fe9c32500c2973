//! Muse Code, through the Muse Session Protocol of `muse serve`.

mod turn;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::turns::{converse, needed, shake_hands};
use super::{
    command, credentials, named_model, on_its_own_login, say_it_is_metered,
    say_servers_are_left_out, say_session_is_lost,
};
use crate::event::{Part, Stop};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::Rpc;
use crate::harness::external::{
    Connector, Control, Facts, Launch, Memory, Missing, Relay, Route, Setting, Switches, key_named,
};
use crate::spec::{Ability, Credentials};

const NAME: &str = "Muse Code";
const KEY: &str = "META_API_KEY";
/// It asks about whatever none of the user's rules covers.
const MODE: &str = "promptUnmatched";

pub struct Muse;

#[derive(Default)]
struct Connection(Option<Session>);

struct Session {
    rpc: Rpc,
    id: String,
    model: String,
}

#[async_trait]
impl Route for Muse {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        on_its_own_login(at, NAME)?;
        // `--disable-write` is not known to stop a command from writing.
        let read_only = !at.spec.allows(Ability::Shell);
        let switches = Switches { no_shell: true, read_only, ..Switches::default() };
        Ok(Facts { switches, ..Facts::local(NAME, Control::Brokered, None) })
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        launch(at).program(NAME, at.env, at.workspace).err()
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::<Connection>::default())
    }
}

/// Without `--trust-workspace`, it loads no hook, rule or plugin from a folder that is new to it.
fn launch(at: &Setting<'_>) -> Launch {
    Launch {
        command: command(at, "muse", Some("serve")),
        install: Some("curl -fsSL https://dev.meta.ai/install.sh | bash".into()),
        variables: vec![("MUSE_UPDATE_INTERVAL_SECONDS".into(), "disabled".into())],
        key_env: vec![KEY.into()],
        homes: vec!["~/.config/muse/".into(), "~/.local/share/muse/".into()],
        ..Launch::default()
    }
}

#[async_trait]
impl Connector for Connection {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        self.0.take_if(|session| session.rpc.process.has_ended());
        let (mut session, memory) = match self.0.take() {
            Some(session) => (session, Memory::Kept),
            None => relay.starting(Session::open(relay)).await?,
        };
        let mut prompt = relay.prompt(memory);
        if memory == Memory::Empty && !relay.instructions().is_empty() {
            prompt.insert(0, Part::context(relay.instructions()));
        }
        let ended = converse(&mut turn::Turn::new(relay, &mut session), relay, prompt).await?;
        match ended {
            Ok(_) => self.0 = Some(session),
            Err(_) => session.rpc.process.close().await,
        }
        ended.map_err(|cause| relay.fault(&format!("failed: {cause}")))
    }

    async fn close(&mut self) {
        if let Some(session) = &mut self.0 {
            session.rpc.process.close().await;
        }
    }
}

impl Session {
    async fn open(relay: &Relay<'_>) -> Result<(Self, Memory), RunError> {
        let (at, switches) = (&relay.at, relay.terms().switches);
        let mut launch = launch(at);
        launch.command.extend(switches.read_only.then(|| "--disable-write".into()));
        launch.command.extend(switches.no_shell.then(|| "--disable-shell".into()));
        let process = relay.spawn(launch).await?;
        // A key wins over its login.
        if credentials(at) == Credentials::Own && key_named(KEY, at.env).is_some() {
            say_it_is_metered(relay);
        }
        say_servers_are_left_out(relay);
        let mut rpc = shake_hands(process, json!({"userInputDialogs": false})).await?;
        let mut resumed = None;
        if let Some(id) = relay.remembered() {
            let resume = order(json!({"sessionId": id, "excludeItems": true}));
            let answer = rpc.call("session/resume", resume).await?;
            resumed = answer.inspect_err(|_| say_session_is_lost(relay)).ok();
        }
        let is_wanted = |it: &Value| named_model(at).is_none_or(|model| it["modelId"] == model);
        let (opened, memory) = match resumed.filter(|it| is_wanted(&it["session"])) {
            Some(resumed) => (resumed, Memory::Kept),
            None => (rpc.demand("session/start", start(at)).await?, Memory::Empty),
        };
        let id = needed(relay, opened.pointer("/session/sessionId"), "session")?;
        relay.remember(&id);
        Ok((Self { rpc, id, model: opened["session"]["modelId"].text().into() }, memory))
    }
}

fn start(at: &Setting<'_>) -> Value {
    let root = at.workspace.to_string_lossy();
    // In its default profile, a model of its own answers some questions in the user's place.
    let mut start =
        json!({"workspaceRoot": root, "approvalMode": MODE, "permissionProfile": ":ask-me"});
    if let Some(model) = named_model(at) {
        start["modelId"] = model.into();
    }
    order(start)
}

/// Each command has an id of its own.
fn order(mut params: Value) -> Value {
    params["commandId"] = uuid::Uuid::now_v7().to_string().into();
    params
}
