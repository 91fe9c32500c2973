//! The harnesses that are not our own loop, as a spec names them.

use super::error::{Source, SpecError};
use super::node::Node;
use super::word::words;
use super::{Chooser, Loaded, Spec, templates};

words! {
    Backend {
        Acp = "acp",
        A2a = "a2a",
        Uhp = "uhp",
        Tau = "tau",
        CodexCli = "codex-cli",
        CodexSdk = "codex-sdk",
        Claude = "claude-agent-sdk",
        CopilotSdk = "copilot-sdk",
        CopilotCli = "copilot-cli",
        Grok = "grok-cli",
        Devin = "devin-cli",
        Muse = "muse",
        AntigravityCli = "antigravity-cli",
        AntigravitySdk = "antigravity-sdk",
        AntigravityManaged = "antigravity-managed",
        Prime = "prime-agent",
        DeepSeekHarness = "deepseek-harness",
        DeepAgents = "deepagents",
        OpenAiAgents = "openai-agents",
        Adk = "adk",
        PydanticAi = "pydanticai",
    }
}

impl Backend {
    /// It keeps no conversation of its own, and is given ours with each prompt.
    pub fn reads_our_history(self) -> bool {
        self.is_bridged() && self != Self::Tau
    }

    /// A Python library whose every model request and tool call passes through us.
    pub fn is_bridged(self) -> bool {
        matches!(
            self,
            Self::Tau
                | Self::AntigravitySdk
                | Self::DeepAgents
                | Self::OpenAiAgents
                | Self::Adk
                | Self::PydanticAi
        )
    }
}

words! {
    Credentials {
        /// Its own login, and the keys that it is known to read.
        Own = "own",
        /// Its own login alone, so that nothing is billed by the token.
        Subscription = "subscription",
        /// The session's model, with its key.
        Model = "model",
    }
}

/// Which restrictions that equal their default were written all the same. An external harness is
/// held only to what is written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Written {
    pub sandbox: bool,
    pub approval_profile: bool,
    pub allow_network: bool,
}

/// The keys that say which peer is meant, and so do not survive a change of backend.
const PEER_KEYS: [&str; 5] = ["agent", "url", "command", "key_env", "strip_env"];
/// On an external backend, these were written for that peer, and may hold its key.
const GIVEN_KEYS: [&str; 3] = ["env", "model", "writable"];

impl Spec {
    /// `None` for our own loop, and for a backend that refuses to run.
    pub fn backend(&self) -> Option<Backend> {
        self.runtime.backend.parse().ok()
    }

    /// What the `coding` template sets is the default, and so does not count as written.
    pub(super) fn settle_external(&mut self, node: &Node) {
        if self.backend().is_none() {
            return;
        }
        let is_written = |key: &str| {
            let node = node.get(&format!("execution_policy.{key}"));
            node.is_some_and(|node| node.place.source != Source::Template(templates::DEFAULT))
        };
        let policy = &mut self.execution_policy;
        policy.allow_write |= !is_written("allow_write");
        policy.allow_shell |= !is_written("allow_shell");
        policy.written = Written {
            sandbox: is_written("sandbox"),
            approval_profile: is_written("approval_profile"),
            allow_network: is_written("allow_network"),
        };
    }
}

/// A backend, and what follows it in a name such as `acp:opencode` or `a2a:https://example.com`.
pub(super) fn parse_name(name: &str) -> Option<(Backend, Option<&str>)> {
    let name = name.trim();
    let Some((backend, peer)) = name.split_once(':') else {
        return name.parse().ok().filter(|it| *it != Backend::Acp).map(|backend| (backend, None));
    };
    let takes_peer = |it: &Backend| matches!(it, Backend::Acp | Backend::A2a | Backend::Uhp);
    backend.parse().ok().filter(takes_peer).map(|backend| (backend, Some(peer)))
}

/// The harness that such a name stands for. It restricts nothing.
pub(super) fn named(name: &str) -> Option<Result<Loaded, SpecError>> {
    let (backend, peer) = parse_name(name)?;
    let key = if backend == Backend::Acp { "agent" } else { "url" };
    Some(match peer {
        Some(peer) => {
            external(&format!("{backend}:{peer}"), backend, serde_json::json!({key: peer}))
        }
        None => external(backend.name(), backend, serde_json::json!({})),
    })
}

/// A harness with no file. `config` is its `runtime.config`.
pub fn external(
    name: &str,
    backend: Backend,
    config: serde_json::Value,
) -> Result<Loaded, SpecError> {
    let spec = serde_json::json!({"name": name, "runtime": {"backend": backend, "config": config}});
    let node = Node::parse(&spec.to_string(), &Source::Runtime(backend.name()))?;
    let mut loaded = Loaded::from_node(node, Chooser::User, None)?;
    loaded.reference = name.to_owned();
    Ok(loaded)
}

/// Splits `HARNESS@RUNTIME`. The harness may be left out, and the last runtime wins.
pub(super) fn split_runtime(name: &str) -> Option<(&str, &'static str)> {
    fn last(name: &str) -> Option<(&str, &'static str)> {
        let (harness, runtime) = name.rsplit_once('@')?;
        match runtime.parse::<Backend>() {
            Ok(backend) => Some((harness, backend.name())),
            Err(_) => runtime.eq_ignore_ascii_case("builtin").then_some((harness, "builtin")),
        }
    }
    let splits = || std::iter::successors(last(name.trim()), |(harness, _)| last(harness));
    Some((splits().last()?.0, splits().next()?.1))
}

impl Loaded {
    /// The same harness on another backend, under the name `HARNESS@RUNTIME`.
    pub(super) fn on_runtime(mut self, runtime: &'static str) -> Result<Self, SpecError> {
        if self.spec.runtime.backend == runtime {
            return Ok(self);
        }
        let name = serde_json::json!(format!("{}@{runtime}", self.spec.name));
        let change = format!("{{name: {name}, runtime: {{backend: {runtime}}}}}");
        let was_external = self.spec.backend().is_some();
        for key in PEER_KEYS.iter().chain(GIVEN_KEYS.iter().filter(|_| was_external)) {
            self.forget(&["runtime", "config"], key);
        }
        self.users_runtime = Some(runtime);
        self.reference += &format!("@{runtime}");
        self.overlaid(Node::parse(&change, &Source::Runtime(runtime))?)
    }
}
