//! A session's connection to its external harness, and the course of one run on it.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::pulse::Pulse;
use super::{Connector, Control, Facts, Launcher, Relay, Route, Setting, Terms, route};
use crate::config::Env;
use crate::event::{CommandInfo, Level, Pick, Stop};
use crate::harness::native::Agent;
use crate::harness::{RunError, Turn};
use crate::host::sandbox::{self, Support};
use crate::spec::{Chooser, McpServer, Profile, Spec};

/// How long a peer has to finish after a cancel, or to save its session, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// What the session brings to a run, besides the turn.
pub struct Surroundings<'a> {
    pub session: &'a str,
    pub spec: &'a Spec,
    pub chooser: Chooser,
    pub profile: Profile,
    pub env: &'a Arc<Env>,
    pub agent: &'a Agent,
    pub instructions: &'a str,
    /// The provider and the model that were asked for, whether or not we can reach them.
    pub named_model: (Option<String>, Option<String>),
    pub mcp_servers: Vec<(String, McpServer)>,
    pub offer: &'a (dyn Fn(Offer) + Sync),
}

/// What a peer has for the session's menu.
pub enum Offer {
    /// A model that the person picks comes back as `runtime.config.model`.
    Models { current: String, picks: Vec<Pick> },
    /// A use of one comes back as the text of a prompt.
    Commands(Vec<CommandInfo>),
}

#[derive(Default)]
pub struct Link(Option<Connection>);

struct Connection {
    made_for: Purpose,
    connector: Box<dyn Connector>,
    pulse: Pulse,
}

/// A change in any of these needs a new process.
#[derive(PartialEq)]
struct Purpose {
    spec: Spec,
    terms: Terms,
    model: Option<String>,
}

impl Setting<'_> {
    pub fn route(&self) -> Result<&'static dyn Route, String> {
        let unknown = || format!("The backend `{}` cannot run.", self.spec.runtime.backend);
        self.spec.backend().map(route).ok_or_else(unknown)
    }

    /// What the peer is, and how it is held to the spec. The error is why it must not run.
    pub async fn terms(&self, profile: Profile) -> Result<(Facts, Terms), String> {
        let facts = self.route()?.facts(self)?;
        let mut terms = Terms::settle(self.spec, profile, &facts, None)?;
        if terms.sandboxed
            && let Support::Missing(why) = sandbox::support(self.env, self.workspace).await
        {
            terms = Terms::settle(self.spec, profile, &facts, Some(&why))?;
        }
        Ok((facts, terms))
    }

    /// Another peer, or a fork of the session, must not resume this one's conversation.
    fn key(&self, session: &str) -> String {
        let (backend, config) = (&self.spec.runtime.backend, &self.spec.runtime.config);
        let folder = self.workspace.to_string_lossy();
        let peer = serde_json::json!([session, folder, config.agent, config.command, config.url]);
        format!("{backend}-{:.16x}", Sha256::digest(peer.to_string()))
    }
}

impl Link {
    pub async fn run(
        &mut self,
        turn: &Turn<'_>,
        around: &Surroundings<'_>,
    ) -> Result<Stop, RunError> {
        let at = Setting { spec: around.spec, env: around.env, workspace: &turn.host.workspace };
        let (facts, terms) = at.terms(around.profile).await.map_err(RunError::Failed)?;
        let connected = turn.cancel.run_until_cancelled(self.connect(at, &facts, terms, turn));
        let Some(mut connection) = connected.await.transpose()? else { return Ok(Stop::Cancelled) };
        turn.tell(turn.live.reminders());
        // Whatever a peer changes by itself belongs to the turn, for undo and for the checks.
        let acts_here = !facts.is_remote && facts.control != Control::Enforced;
        let _running = if acts_here { Some(turn.host.before_command().await) } else { None };
        let mut launcher = Launcher::new(at, turn.host, &facts.name);
        (launcher.terms, launcher.pulse) = (terms, connection.pulse.clone());
        let relay = Relay {
            at,
            facts: &facts,
            launcher,
            turn,
            around,
            key: &at.key(around.session),
            halt: turn.cancel.child_token(),
            recording: Default::default(),
            state: Default::default(),
        };
        let ended = watch(connection.connector.as_mut(), &relay).await;
        relay.finish();
        self.0 = matches!(ended, Some(Ok(_))).then_some(connection);
        if matches!(ended, Some(Err(_))) {
            // The peer is gone now, but its last words may still be in the pipe.
            tokio::time::timeout(GRACE, relay.launcher.pulse.stderr_is_read()).await.ok();
        }
        turn.host.shell.restore_policy().await;
        match ended {
            Some(ended) if !relay.is_cancelled() => ended.map_err(|it| relay.launcher.explain(it)),
            _ => Ok(Stop::Cancelled),
        }
    }

    async fn connect(
        &mut self,
        at: Setting<'_>,
        facts: &Facts,
        terms: Terms,
        turn: &Turn<'_>,
    ) -> Result<Connection, RunError> {
        // An enforced peer asks us for each answer, so any model suits its process.
        let model = match facts.uses_model && facts.control != Control::Enforced {
            true => Some(turn.live.client().await?.reference()),
            false => None,
        };
        let made_for = Purpose { spec: at.spec.clone(), terms, model };
        if let Some(connection) = self.0.take_if(|it| it.made_for == made_for) {
            return Ok(connection);
        }
        self.close().await;
        let connector = at.route().map_err(RunError::Failed)?.connector(&at)?;
        turn.events.notice(Level::Info, facts.reach());
        Ok(Connection { made_for, connector, pulse: Pulse::default() })
    }

    pub async fn close(&mut self) {
        if let Some(mut connection) = self.0.take() {
            tokio::time::timeout(GRACE, connection.connector.close()).await.ok();
        }
    }
}

/// `None`: the peer did not finish after a cancel.
async fn watch(connector: &mut dyn Connector, relay: &Relay<'_>) -> Option<Result<Stop, RunError>> {
    let (pulse, limits) = (&relay.launcher.pulse, &relay.at.spec.model_policy.config);
    pulse.begin_run();
    // A call of the peer's own may be a long command.
    let limit = |has_begun: bool| match has_begun && relay.state.lock().open.is_empty() {
        true => Duration::from_secs(limits.idle_timeout.into()),
        false => Duration::from_secs(limits.first_byte_timeout.into()),
    };
    let grace_over = async {
        relay.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        ended = connector.run(relay) => Some(ended),
        () = grace_over => None,
        waited = pulse.silence(limit) => Some(Err(relay.fault(&format!("said nothing for {waited:?}")))),
    }
}
