//! What each kind of external harness provides.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;

use super::Relay;
use crate::config::Env;
use crate::event::Stop;
use crate::harness::RunError;
use crate::spec::Spec;

/// A spec in one place.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub spec: &'a Spec,
    pub env: &'a Arc<Env>,
    pub workspace: &'a Path,
}

#[async_trait]
pub trait Route: Sync {
    /// Starts nothing. The error says what is wrong with the spec.
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String>;

    /// Why it cannot run on this machine now. Listings ask this; a run finds out by trying.
    async fn missing(&self, at: &Setting<'_>) -> Option<Missing>;

    /// Starts nothing either: the first run does.
    fn connector(&self, at: &Setting<'_>) -> Result<Box<dyn Connector>, RunError>;
}

/// It lives from run to run. It is dropped after an error, or after a cancel that it was slow to
/// finish, and the next one resumes from `Relay::remembered`.
#[async_trait]
pub trait Connector: Send {
    /// One prompt to its end. On `Relay::cancelled`, it tells the peer and returns `Cancelled`.
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError>;

    /// Lets an idle peer save its session. Dropping is what ends it.
    async fn close(&mut self) {}
}

/// How far our policy reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Enforced,
    Brokered,
    Observed,
}

impl Control {
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforced => "enforced",
            Self::Brokered => "brokered",
            Self::Observed => "observed",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    /// For a person, such as `Codex`.
    pub name: String,
    pub control: Control,
    /// It works in a workspace of its own, and has no way to this machine.
    pub is_remote: bool,
    /// It runs on the session's model.
    pub uses_model: bool,
    /// `None`: nobody has seen what it does unasked.
    pub asks: Option<Asks>,
    pub switches: Switches,
}

/// What a peer always asks before, as we start it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Asks {
    pub reads: bool,
    pub edits: bool,
    pub commands: Commands,
    pub fetches: bool,
    /// It asks before each MCP call, and says which server and tool that is.
    pub names_mcp_tools: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Commands {
    #[default]
    Never,
    /// All but those that it takes for reads.
    Changing,
    Every,
}

/// Limits that a peer can put on itself. In `Facts`, those it has; in `Terms`, those to turn on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Switches {
    pub read_only: bool,
    pub no_shell: bool,
    /// For its commands and tools, not for its model.
    pub no_network: bool,
    /// Its commands and edits write only to the workspace.
    pub sandbox: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Missing {
    /// A sentence.
    pub why: String,
    /// A command that mends it.
    pub install: Option<String>,
}

impl Facts {
    /// Our tools execute every call, on the session's model.
    pub fn enforced(name: &str) -> Self {
        Self { uses_model: true, ..Self::local(name, Control::Enforced, None) }
    }

    pub fn local(name: &str, control: Control, asks: Option<Asks>) -> Self {
        let (name, switches) = (name.to_owned(), Switches::default());
        Self { name, control, is_remote: false, uses_model: false, asks, switches }
    }

    pub fn remote(name: &str) -> Self {
        Self { is_remote: true, ..Self::local(name, Control::Observed, Some(Asks::default())) }
    }

    /// How far our policy reaches, as a sentence or two.
    pub fn reach(&self) -> String {
        let how = match (self.control, self.asks) {
            (Control::Enforced, _) => "our tools run every call, so the whole policy holds".into(),
            _ if self.is_remote => "it works elsewhere, and cannot reach this machine".into(),
            (Control::Observed, _) => "it acts on this machine without asking".into(),
            (Control::Brokered, None) => {
                "our policy answers what it asks, and it may do more without asking".into()
            }
            (Control::Brokered, Some(asks)) => {
                let unasked = [
                    (!asks.reads).then_some("reads"),
                    (!asks.edits).then_some("edits"),
                    (asks.commands == Commands::Never).then_some("runs commands"),
                    (!asks.fetches).then_some("fetches"),
                ];
                match unasked.into_iter().flatten().collect::<Vec<_>>().split_last() {
                    None => "it asks our policy before every call".to_owned(),
                    Some((last, others)) => {
                        let and = if others.is_empty() { "" } else { " and " };
                        let others = others.join(", ");
                        format!("our policy answers what it asks. Unasked, it {others}{and}{last}")
                    }
                }
            }
        };
        format!("{} is {}: {how}.", self.name, self.control.name())
    }
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.why)?;
        self.install.iter().try_for_each(|command| write!(f, " Install it with: {command}"))
    }
}

impl From<Missing> for RunError {
    fn from(missing: Missing) -> Self {
        Self::of(missing)
    }
}
