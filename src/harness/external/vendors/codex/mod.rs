//! Codex, through `codex app-server`.

mod items;
mod settings;
mod turn;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::turns::{converse, needed, shake_hands};
use super::{credentials, lent_model, offer_models, say_it_is_metered, say_session_is_lost};
use crate::event::Stop;
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::Rpc;
use crate::harness::external::{Connector, Facts, Memory, Missing, Relay, Route, Setting};
use crate::host::helper;
use crate::model::Wire;
use crate::spec::Credentials;

const NAME: &str = "Codex";
const SIGN_IN: &str = "Codex is not signed in. Run `codex login`.";
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

pub struct Codex;

#[derive(Default)]
struct Connection(Option<Thread>);

struct Thread {
    rpc: Rpc,
    id: String,
    model: String,
}

#[async_trait]
impl Route for Codex {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        settings::facts(at)
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        let program = match settings::launch(at).program(NAME, at.env, at.workspace) {
            Ok(program) => program,
            Err(missing) => return Some(missing),
        };
        let is_usual = at.spec.runtime.config.command.is_empty();
        if !is_usual || !settings::needs_login(at) {
            return None;
        }
        let mut status = helper::command(program, at.env, &crate::config::secrets(at.env));
        status.args(["login", "status"]).current_dir(at.env.home()?);
        let status = tokio::time::timeout(PROBE_PATIENCE, helper::output(&mut status)).await;
        let is_signed_out = !status.ok()?.ok()?.status.success();
        is_signed_out.then(|| Missing { why: SIGN_IN.into(), install: None })
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::<Connection>::default())
    }
}

#[async_trait]
impl Connector for Connection {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        self.0.take_if(|thread| thread.rpc.process.has_ended());
        let (mut thread, memory) = match self.0.take() {
            Some(thread) => (thread, Memory::Kept),
            None => relay.starting(Thread::open(relay)).await?,
        };
        let ended =
            converse(&mut turn::Turn::new(relay, &mut thread), relay, relay.prompt(memory)).await?;
        // An interrupt leaves commands and sub-agents running, so Codex goes with them.
        if ended.is_err() || relay.is_cancelled() {
            thread.rpc.process.close().await;
        } else {
            self.0 = Some(thread);
        }
        ended.map_err(|cause| relay.fault(&format!("failed: {cause}")))
    }

    async fn close(&mut self) {
        if let Some(thread) = &mut self.0 {
            thread.rpc.process.close().await;
        }
    }
}

impl Thread {
    async fn open(relay: &Relay<'_>) -> Result<(Self, Memory), RunError> {
        let lent = lent_model(relay, Wire::Responses).await?;
        let process = relay.spawn(settings::launch(&relay.at)).await?;
        let mut rpc = shake_hands(process, json!({})).await?;
        check_project_is_ignored(relay, &mut rpc).await?;
        if lent.is_none() {
            check_account(relay, &rpc.demand("account/read", json!({})).await?)?;
        }
        let wanted = settings::thread(relay, lent.as_ref()).await?;
        let mut resumed = None;
        if let Some(id) = relay.remembered() {
            let mut params = wanted.clone();
            (params["threadId"], params["excludeTurns"]) = (id.into(), true.into());
            let answer = rpc.call("thread/resume", params).await?;
            resumed = answer.inspect_err(|_| say_session_is_lost(relay)).ok();
        }
        let (opened, memory) = match resumed {
            Some(resumed) => (resumed, Memory::Kept),
            None => (rpc.demand("thread/start", wanted.clone()).await?, Memory::Empty),
        };
        let id = needed(relay, opened.pointer("/thread/id"), "thread")?;
        // An administrator's settings can win over ours.
        for key in ["approvalPolicy", "modelProvider"] {
            if wanted.get(key).is_some_and(|wanted| *wanted != opened[key]) {
                let (got, wanted) = (&opened[key], &wanted[key]);
                return Err(relay.fault(&format!("took {got} as its `{key}`, and not {wanted}")));
            }
        }
        relay.remember(&id);
        if lent.is_none() {
            // Whatever its provider, it lists OpenAI's.
            let listed = match opened["modelProvider"].text() {
                "openai" => rpc.call("model/list", json!({})).await?.unwrap_or_default(),
                _ => Value::Null,
            };
            offer_models(relay, opened["model"].text(), listed["data"].items(), "model");
        }
        Ok((Self { rpc, id, model: opened["model"].text().into() }, memory))
    }
}

/// A repository's `.codex` folder can start programs, and allow commands without a question.
async fn check_project_is_ignored(relay: &Relay<'_>, rpc: &mut Rpc) -> Result<(), RunError> {
    let params = json!({"cwd": relay.at.workspace.to_string_lossy(), "includeLayers": true});
    let config = rpc.demand("config/read", params).await?;
    let applies = |it: &&Value| it["name"]["type"] == "project" && it["disabledReason"].is_null();
    config["layers"].items().iter().find(applies).map_or(Ok(()), |layer| {
        let folder = &layer["name"]["dotCodexFolder"];
        Err(relay.fault(&format!("would apply the repository's settings in {folder}")))
    })
}

fn check_account(relay: &Relay<'_>, read: &Value) -> Result<(), RunError> {
    let (kind, is_needed) = (read["account"]["type"].text(), read["requiresOpenaiAuth"] == true);
    if credentials(&relay.at) == Credentials::Subscription && !(is_needed && kind == "chatgpt") {
        let why = "is not signed in with a ChatGPT plan, and nothing was billed. Run `codex login`";
        return Err(relay.fault(why));
    }
    match kind {
        "" if is_needed => return Err(RunError::of(SIGN_IN)),
        "apiKey" if is_needed => say_it_is_metered(relay),
        _ => {}
    }
    Ok(())
}
