//! How a peer is held to a spec's written restrictions, or which of them it cannot keep.

use super::{Commands, Control, Facts, Switches};
use crate::spec::{Ability, Category, HookPoint, Profile, RuleAction, SandboxMode, Spec};
use crate::spec::{split_pattern, tool_names};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    /// The peer's own, which its connector must turn on.
    pub switches: Switches,
    /// Our sandbox goes around its process, with the network open for its model.
    pub sandboxed: bool,
    /// In that sandbox, the workspace cannot be written.
    pub read_only: bool,
}

/// The key that cannot be kept, and why.
type Broken = (String, &'static str);

impl Terms {
    /// `profile` is the one in force. `no_sandbox` says why this machine has none.
    pub fn settle(
        spec: &Spec,
        profile: Profile,
        facts: &Facts,
        no_sandbox: Option<&str>,
    ) -> Result<Self, String> {
        let refuse = |key: &str, why: &str| {
            let (harness, peer, remedy) = (&spec.name, &facts.name, remedy(key));
            format!(
                "The harness `{harness}` cannot run: {peer} cannot keep `{key}`, since {why}. \
                 {remedy}, or choose another harness."
            )
        };
        if facts.control == Control::Enforced {
            return Ok(Self::default());
        }
        metered(spec).map_err(|(key, why)| refuse(&key, why))?;
        if facts.is_remote {
            return Ok(Self::default());
        }
        let mut terms = Self::default();
        terms.by_asking(spec, profile, facts).map_err(|(key, why)| refuse(&key, why))?;
        match (terms.by_confining(spec, profile, facts), no_sandbox) {
            (Some(key), Some(why)) => Err(refuse(
                &key,
                &format!("that needs a sandbox, and this machine has none ({why})"),
            )),
            _ => Ok(terms),
        }
    }

    /// For a peer on this machine that acts for itself, as a sentence.
    pub fn confinement(&self) -> &'static str {
        match (self.sandboxed, self.read_only) {
            (true, true) => "Ours is around its process, with the workspace read-only.",
            (true, false) => "Ours is around its process, with the workspace writable.",
            _ if self.switches != Switches::default() => {
                "None of ours. Its own switches keep the spec."
            }
            _ => "None of ours: it runs with your rights, and with the network.",
        }
    }

    /// Gives the key that calls for our sandbox, if one does.
    fn by_confining(&mut self, spec: &Spec, profile: Profile, facts: &Facts) -> Option<String> {
        let (policy, has) = (&spec.execution_policy, facts.switches);
        let asks_all = facts.asks.is_some_and(|it| it.edits && it.commands >= Commands::Changing);
        // A profile that only reads approves nothing, so a peer that always asks cannot write.
        let by_profile = (profile.latitude() == 0 && !asks_all).then(|| profile_key(profile));
        let read_only = spec.denial(Ability::Write).or(by_profile);
        let confined = (policy.written.sandbox && policy.sandbox != SandboxMode::Unconfined)
            .then(|| format!("execution_policy.sandbox: {}", policy.sandbox));
        self.switches.read_only = read_only.is_some() && has.read_only;
        self.switches.sandbox = confined.is_some() && has.sandbox;
        let read_only = read_only.filter(|_| !has.read_only);
        self.read_only = read_only.is_some();
        let key = read_only.or(confined.filter(|_| !has.sandbox));
        self.sandboxed = key.is_some();
        key
    }

    fn by_asking(&mut self, spec: &Spec, profile: Profile, facts: &Facts) -> Result<(), Broken> {
        let (policy, asks, has) =
            (&spec.execution_policy, facts.asks.unwrap_or_default(), facts.switches);
        let no_shell = spec.denial(Ability::Shell);
        self.switches.no_shell = no_shell.is_some() && has.no_shell;
        let commands = if self.switches.no_shell { Commands::Every } else { asks.commands };
        let (every, changing) = (commands == Commands::Every, commands >= Commands::Changing);
        let everything = asks.reads && asks.edits && every && asks.fetches;
        let offline = offline(spec);
        self.switches.no_network = offline.is_some() && has.no_network;
        // What nobody has seen may well ask, and these profiles say only how we answer.
        let asking = match profile {
            _ if facts.asks.is_none() => None,
            Profile::Careful => Some(asks.edits && every),
            Profile::Balanced if policy.written.approval_profile => Some(asks.edits && changing),
            _ => None,
        };
        let covers = |tool: &str| match tool {
            _ if is(tool, "bash") => every,
            _ if is(tool, "write_file") || is(tool, "edit_file") => asks.edits && changing,
            _ if is(tool, "fetch") => asks.fetches,
            _ if tool.trim().to_lowercase().starts_with("mcp_") => asks.names_mcp_tools,
            _ => everything,
        };
        let rules = policy.permission_rules.iter().filter(|rule| rule.action != RuleAction::Allow);
        let mut patterns = policy.config.deny_patterns.iter();
        let categories = policy.blocked_categories.iter();
        let judged = categories.filter(|it| !matches!(it, Category::Network | Category::Shell));
        let hooks = |point| spec.active_hooks().any(|hook| hook.point == Some(point));
        let key = |applies: bool, key: &str| applies.then(|| key.to_owned());
        let unasked = "it does not ask before every such call";
        let demands = [
            (spec.denial(Ability::Read), asks.reads && every, "it reads without asking"),
            (no_shell.clone(), every, "it runs commands without asking"),
            (
                offline,
                has.no_network || no_shell.is_some() && asks.fetches,
                "its commands share the network with its model",
            ),
            (asking.map(|_| profile_key(profile)), asking == Some(true), unasked),
            (
                key(!policy.allowed_commands.is_empty(), "execution_policy.allowed_commands"),
                changing,
                unasked,
            ),
            (
                Some("execution_policy.permission_rules".into()),
                rules.into_iter().all(|rule| covers(&rule.tool)),
                unasked,
            ),
            (
                Some("execution_policy.config.deny_patterns".into()),
                patterns.all(|pattern| covers(split_pattern(pattern).0.unwrap_or("*"))),
                unasked,
            ),
            (key(judged.count() > 0, "execution_policy.blocked_categories"), everything, unasked),
            (
                key(hooks(HookPoint::BeforeToolCall), "hooks.rules: before_tool_call"),
                everything,
                unasked,
            ),
            (
                key(spec.agent().is_some_and(|it| !it.tools.is_empty()), "agents[0].tools"),
                false,
                "its tools are its own",
            ),
        ];
        let broken =
            demands.into_iter().find_map(|(key, kept, why)| Some((key.filter(|_| !kept)?, why)));
        broken.map_or(Ok(()), Err)
    }
}

/// The written key that keeps commands and tools off the network.
pub(super) fn offline(spec: &Spec) -> Option<String> {
    match spec.blocks(Category::Network) {
        true => Some("execution_policy.blocked_categories: network".to_owned()),
        false => {
            spec.denial(Ability::Network).filter(|_| spec.execution_policy.written.allow_network)
        }
    }
}

/// How a spec gives up the limit that `key` sets.
pub(super) fn remedy(key: &str) -> &'static str {
    match key {
        "execution_policy.allow_network: false" => {
            "To run it with the network open, delete the line `allow_network: false` from the spec \
             (our own loop stays offline without it)"
        }
        _ => "Remove that limit",
    }
}

fn is(name: &str, tool: &str) -> bool {
    tool_names(tool).iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn profile_key(profile: Profile) -> String {
    format!("approval_profile: {profile}")
}

/// Limits on model requests, which only a loop that runs through our tools can be stopped at.
fn metered(spec: &Spec) -> Result<(), Broken> {
    let limits = [
        (spec.budget.max_steps.is_some(), "budget.max_steps"),
        (spec.budget.max_tokens.is_some(), "budget.max_tokens"),
        (spec.budget.max_cost_usd.is_some(), "budget.max_cost_usd"),
        (spec.max_iterations().is_some(), "max_iterations"),
    ];
    match limits.into_iter().find(|(is_set, _)| *is_set) {
        Some((_, key)) => Err((key.into(), "its model requests are its own")),
        None => Ok(()),
    }
}
