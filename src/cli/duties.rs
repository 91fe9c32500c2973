//! A spec's workflow, checks, hooks, budget and memory, as `explain` and `doctor` put them.

use std::path::Path;

use crate::config::Env;
use crate::event::text::one_line;
use crate::session::secret::Detector;
use crate::spec::{Hook, Spec, WorkflowMode};

const COMMAND_CHARS: usize = 200;
/// Words that start a command and are no program.
const SHELL_WORDS: &str = "cd if for while until case exit export set source exec eval command \
    read time umask unset trap type test echo true false";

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
    let file = spec.memory_file()?;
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
