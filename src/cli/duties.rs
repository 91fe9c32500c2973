//! What both `explain` and `doctor` say of a spec: its duties, its sandbox and its MCP servers.

use std::path::Path;

use crate::config::Env;
use crate::event::text::one_line;
use crate::host::sandbox::Support;
use crate::session::secret::Detector;
use crate::spec::{Ability, Backend, Hook, McpServer, SandboxMode, Spec, WorkflowMode};

const COMMAND_CHARS: usize = 200;
/// Words that start a command and are no program.
const SHELL_WORDS: &str = "cd if for while until case exit export set source exec eval command \
    read time umask unset trap type test echo true false";

/// A workflow, checks, hooks, a budget or a memory.
pub struct Duty {
    pub topic: &'static str,
    pub key: &'static str,
    pub meaning: String,
}

impl Duty {
    pub fn section(&self) -> &'static str {
        self.key.trim_start_matches("context.").split('.').next().unwrap_or(self.key)
    }
}

/// Only those that the spec has.
pub fn duties(spec: &Spec, workspace: &Path, env: &Env) -> Vec<Duty> {
    let secrets = Detector::new(env);
    let shown = |command: &str| one_line(&secrets.redact(command), COMMAND_CHARS);
    let mode = if spec.workflow.preset.is_some() { "workflow.preset" } else { "workflow.mode" };
    let all = [
        ("Workflow", mode, workflow(spec)),
        ("Checks", "checks.custom_steps", checks(spec, shown)),
        ("Hooks", "hooks.rules", hooks(spec, shown)),
        ("Budget", "budget", budget(spec)),
        ("Memory", "context.memory", memory(spec, workspace)),
    ];
    let duty = |(topic, key, meaning): (_, _, Option<String>)| {
        Some(Duty { topic, key, meaning: meaning? + "." })
    };
    all.into_iter().filter_map(duty).collect()
}

fn joined(parts: impl Iterator<Item = String>, gap: &str) -> Option<String> {
    Some(parts.collect::<Vec<_>>().join(gap)).filter(|text| !text.is_empty())
}

fn workflow(spec: &Spec) -> Option<String> {
    let (mode, at_once) = (spec.workflow_mode(), spec.parallelism());
    let how = match mode {
        WorkflowMode::Single => return None,
        WorkflowMode::Chain => "in turn".to_owned(),
        WorkflowMode::Parallel => format!("{at_once} at a time"),
        WorkflowMode::Orchestrator => {
            format!("{at_once} at a time, then one step joins the answers")
        }
        WorkflowMode::Router => "one is picked for each prompt".to_owned(),
        WorkflowMode::EvaluatorOptimizer => "the second judges the work of the first".to_owned(),
    };
    let ids = joined(spec.team().iter().map(|agent| one_line(&agent.id, 60)), ", ")?;
    Some(format!("{mode} of {ids}: {how}"))
}

fn checks(spec: &Spec, shown: impl Fn(&str) -> String) -> Option<String> {
    let steps = spec.active_checks();
    let steps = steps.map(|it| format!("{} (`{}`)", one_line(&it.name, 60), shown(&it.command)));
    let (steps, repairs) = (joined(steps, ", ")?, spec.checks.max_repairs);
    let end = if spec.checks.fail_on_error { "an error" } else { "a warning" };
    Some(format!("After a change, unasked: {steps}. Repairs: at most {repairs}, then {end}"))
}

fn hooks(spec: &Spec, shown: impl Fn(&str) -> String) -> Option<String> {
    let hooks = spec.active_hooks().map(|it| format!("`{}` {}", shown(&script(it)), when(it)));
    Some(format!("Unasked: {}", joined(hooks, "; ")?))
}

fn script(hook: &Hook) -> String {
    hook.command.as_ref().map(|command| command.script()).unwrap_or_default()
}

fn when(hook: &Hook) -> String {
    let point = hook.point.map_or("", |point| point.name());
    let of = if hook.matcher == "*" { String::new() } else { format!(" of {:?}", hook.matcher) };
    let place = if hook.outside_sandbox { ", outside the sandbox" } else { "" };
    format!("at {point}{of}{place}")
}

fn budget(spec: &Spec) -> Option<String> {
    let budget = spec.budget;
    let limits = [
        budget.max_steps.map(|most| format!("{most} model requests")),
        budget.max_tokens.map(|most| format!("{most} tokens")),
        budget.max_cost_usd.map(|most| format!("${most}")),
        budget.max_seconds.map(|most| format!("{most} s")),
    ];
    Some(format!("At most {} a turn", joined(limits.into_iter().flatten(), ", ")?))
}

fn memory(spec: &Spec, workspace: &Path) -> Option<String> {
    // An agent that acts for itself has its own.
    let file = spec.memory_file().filter(|_| spec.backend().is_none_or(Backend::is_bridged))?;
    let adds = spec.tools().iter().any(|tool| tool == "remember");
    let state = match (workspace.join(file).exists(), adds) {
        (true, true) => "which sessions read and the agent can add to",
        (true, false) => "which sessions read",
        (false, true) => "once the agent has something to note",
        (false, false) => return None,
    };
    Some(format!("In {}, {state}", one_line(file, COMMAND_CHARS)))
}

/// The checks and hooks whose first word is plainly a program that is not there, by section.
pub fn missing_programs(spec: &Spec, workspace: &Path, env: &Env) -> Vec<(&'static str, String)> {
    let checks = spec.active_checks().map(|step| ("checks", step.command.clone()));
    let hooks = spec.active_hooks().map(|hook| ("hooks", script(hook)));
    let missing = |(section, script): (&'static str, String)| {
        let word = script.split_whitespace().next()?.trim_matches('\'');
        let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
            && SHELL_WORDS.split_whitespace().all(|known| known != word);
        let folders = if word.contains('/') { "." } else { env.get("PATH")? };
        let mut places = std::env::split_paths(folders).map(|it| workspace.join(it).join(word));
        (is_plain && !places.any(|path| path.exists()))
            .then(|| (section, format!("There is no program `{}`.", one_line(word, 80))))
    };
    checks.chain(hooks).filter_map(missing).collect()
}

/// What confines this spec's commands here.
pub fn sandbox_in_force(spec: &Spec, support: &Support) -> String {
    let mode = spec.execution_policy.sandbox;
    let confined = match (mode, support) {
        (SandboxMode::Remote, _) => return "A remote service, which is unsupported.".to_owned(),
        _ if !spec.allows(Ability::Shell) => return "None is needed: no command runs.".to_owned(),
        (SandboxMode::Unconfined, _) => {
            return "None: commands can do whatever you can.".to_owned();
        }
        (SandboxMode::Container, Support::Missing(why)) => {
            return format!(
                "One is required and this machine has none, so no command runs ({why})."
            );
        }
        (_, Support::Missing(why)) => {
            format!(
                "This machine has none ({why}). Each command that is not read-only asks to run unconfined."
            )
        }
        (_, Support::Available(route)) => {
            let writes = match spec.allows(Ability::Write) {
                true => "the workspace, a temporary folder and a private cache",
                false => "a temporary folder",
            };
            let (name, limits) = (route.name(), route.limits());
            format!(
                "{name}. Commands write only to {writes}, and cannot read your credentials. {limits}"
            )
        }
    };
    match mode {
        SandboxMode::Container => confined + " No container is used.",
        SandboxMode::GitWorktree => {
            confined + " The workspace is a git worktree of the session's own."
        }
        _ => confined,
    }
}

/// Each by its id, and by its `mcp.json` unless the spec declares it.
pub fn servers_in_use(spec: &Spec) -> Vec<String> {
    let servers = spec.mcp_servers().iter();
    let in_use = servers.filter(|(id, server)| server.is_enabled() && spec.uses_mcp_server(id));
    let name = |(id, server): (&String, &McpServer)| match &server.file {
        Some(file) => format!("{id:?} of {}", file.display()),
        None => format!("{id:?}"),
    };
    in_use.map(name).collect()
}
