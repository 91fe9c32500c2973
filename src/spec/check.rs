//! What the types alone do not rule out.

use std::collections::BTreeSet;

use super::mcp::NO_PATTERNS;
use super::node::{Kind, Node};
use super::{Hook, McpServer, Spec, SpecError, split_pattern};
use crate::event::text::{did_you_mean, one_line};

pub(super) fn check(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    check_items(spec, written)?;
    check_ids(spec, written)?;
    check_values(spec, written)?;
    check_patterns(spec, written)?;
    check_rules(spec, written)
}

fn check_values(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    let (policy, model) = (&spec.execution_policy, &spec.model_policy);
    let steps = &spec.checks.custom_steps;
    let (team, budget) = (spec.team(), &spec.budget);
    let ids: BTreeSet<_> = team.iter().map(|agent| &agent.id).collect();
    let counts = [budget.max_steps, budget.max_tokens, budget.max_seconds];
    let faults = [
        (blank(&spec.name), "name", "a spec needs a name, or a parent under `inherits`"),
        (spec.version == 0, "version", "must be 1 or more"),
        (
            policy.allowed_commands.iter().any(|prefix| blank(prefix)),
            "execution_policy.allowed_commands",
            "an empty prefix would allow every command",
        ),
        (
            policy.config.command_timeout == 0,
            "execution_policy.config.command_timeout",
            "must be 1 or more",
        ),
        (
            model.config.first_byte_timeout == 0,
            "model_policy.config.first_byte_timeout",
            "must be 1 or more",
        ),
        (model.config.idle_timeout == 0, "model_policy.config.idle_timeout", "must be 1 or more"),
        (ids.len() < team.len(), "agents", "two agents have the same `id`"),
        (
            counts.contains(&Some(0)) || budget.max_cost_usd.is_some_and(|cost| cost <= 0.0),
            "budget",
            "a limit must be more than 0; leave it out for no limit",
        ),
        (
            spec.checks.timeout_seconds == 0 || steps.iter().any(|step| step.timeout == Some(0)),
            "checks",
            "a timeout must be 1 or more",
        ),
        (
            spec.hooks.rules.iter().any(|hook| hook.timeout == 0),
            "hooks.rules",
            "a timeout must be 1 or more",
        ),
        (
            url::Url::parse(&spec.runtime.config.url)
                .is_ok_and(|url| url.authority().contains('@')),
            "runtime.config.url",
            "must not hold a user or a password; `superqode connect` stores credentials",
        ),
        (
            spec.mcp_servers().values().any(McpServer::disables_by_pattern),
            "runtime.config.mcp_servers",
            NO_PATTERNS,
        ),
        (blank(&spec.context.session_storage), "context.session_storage", "must name a folder"),
    ];
    match faults.into_iter().find(|(found, ..)| *found) {
        Some((_, key, cause)) => Err(fault_at(written, key, None, cause)),
        None => Ok(()),
    }
}

fn blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// On the line of a list's item, if there is one, and else on that of the key.
fn fault_at(written: &Node, key: &str, item: Option<usize>, cause: &str) -> SpecError {
    let node = written.get(key).unwrap_or(written);
    let item = match &node.kind {
        Kind::List(items) => item.and_then(|at| items.get(at)),
        _ => None,
    };
    item.unwrap_or(node).place.fault(format!("{key}: {cause}"))
}

fn check_items(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    let (steps, hooks) = (&spec.checks.custom_steps, &spec.hooks.rules);
    let is_idle = |hook: &Hook| hook.command.is_none() && hook.handler.is_none();
    let lacking = [
        ("agents", spec.agents.iter().position(|it| blank(&it.id)), "each agent needs an `id`"),
        (
            "checks.custom_steps",
            steps.iter().position(|step| blank(&step.name) || blank(&step.command)),
            "each step needs a `name` and a `command`",
        ),
        (
            "hooks.rules",
            hooks.iter().position(|hook| hook.point.is_none() || is_idle(hook)),
            "each hook needs a `point` and a `command`",
        ),
    ];
    match lacking.into_iter().find(|(_, item, _)| item.is_some()) {
        Some((key, item, cause)) => Err(fault_at(written, key, item, cause)),
        None => Ok(()),
    }
}

fn check_ids(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    let (team, flow) = (spec.team(), &spec.workflow.config);
    let ids: BTreeSet<_> = team.iter().map(|agent| agent.id.as_str()).collect();
    let fallback = flow.on_failure().fallback_step_id;
    let delegates = team.iter().enumerate().flat_map(|(at, agent)| {
        agent.delegates_to.iter().map(move |id| ("agents", Some(at), "delegates_to", id))
    });
    let mut named = delegates
        .chain(flow.route_to.iter().map(|id| ("workflow.config.route_to", None, "route_to", id)))
        .chain(fallback.iter().map(|id| ("workflow.config", None, "fallback_step_id", id)));
    let Some((key, item, name, id)) = named.find(|(.., id)| !ids.contains(id.as_str())) else {
        return Ok(());
    };
    let (hint, id) = (did_you_mean(id, ids), one_line(id, 80));
    Err(fault_at(
        written,
        key,
        item,
        &format!("`{name}` names `{id}`, an id that no agent has.{hint}"),
    ))
}

fn check_patterns(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    let config = &spec.execution_policy.config;
    for (key, patterns) in [
        ("execution_policy.config.allow_patterns", &config.allow_patterns),
        ("execution_policy.config.deny_patterns", &config.deny_patterns),
    ] {
        for (at, pattern) in patterns.iter().enumerate() {
            if let Err(error) = regex::Regex::new(split_pattern(pattern).1) {
                let (error, shown) = (error.to_string(), one_line(pattern, 80));
                let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let cause = format!("`{shown}` is no regular expression: {why}");
                return Err(fault_at(written, key, Some(at), &cause));
            }
        }
    }
    Ok(())
}

/// A misspelt rule would restrict nothing, and a blank in one would match everything.
fn check_rules(spec: &Spec, written: &Node) -> Result<(), SpecError> {
    let key = "execution_policy.permission_rules";
    let Some(Node { kind: Kind::List(nodes), .. }) = written.get(key) else { return Ok(()) };
    for (rule, node) in spec.execution_policy.permission_rules.iter().zip(nodes) {
        let is_blank = |name: &&str| node.get(name).is_some_and(|it| matches!(it.kind, Kind::Null));
        if let Some(name) = ["tool", "pattern", "action"].into_iter().find(is_blank) {
            return Err(node.place.fault(format!("{key}: `{name}` has no value")));
        }
        if let Some((name, Some(meant))) = rule.unknown_name() {
            return Err(node
                .place
                .fault(format!("{key}: `{name}` is unknown. Did you mean `{meant}`?")));
        }
    }
    Ok(())
}
