//! What a spec says that has no effect here, and when that must stop a run.

use std::fmt;

use serde::Serialize;

use super::format::RuntimeConfig;
use super::planned::{GateMode, PromptPersistence};
use super::tools::{ToolProfile, built_in_names};
use super::workflow::{Recursion, Workflow, WorkflowConfig, WorkflowMode};
use super::{ExecutionConfig, Flavor, FreeForm, HookPoint, ModelConfig, SandboxMode, Spec};
use crate::event::text::{did_you_mean, one_line};

/// A setting that we know and do not act on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unused {
    pub key: String,
    pub reason: String,
}

impl fmt::Display for Unused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.reason)
    }
}

#[derive(Default)]
struct List(Vec<Unused>);

impl List {
    fn add(&mut self, applies: bool, key: &str, reason: &str) {
        if applies {
            self.0.push(Unused { key: key.to_owned(), reason: reason.to_owned() });
        }
    }

    /// The rest of a free-form map. `read` is a section whose keys show what a slip was meant for.
    fn add_keys(&mut self, section: &str, keys: &FreeForm, read: impl Serialize) {
        let read = serde_json::to_value(read).unwrap_or_default();
        for key in keys.keys() {
            let mut known = read.as_object().into_iter().flat_map(|read| read.keys());
            let near = |known: &&String| key.len() < 40 && strsim::levenshtein(key, known) <= 2;
            let reason = match known.find(near) {
                Some(known) => format!("nothing reads this key. Did you mean `{known}`?"),
                None => "nothing reads this key".to_owned(),
            };
            self.add(true, &format!("{section}.{}", one_line(key, 80)), &reason);
        }
    }
}

impl Spec {
    /// Why this spec must not run: going on without a part of it would do what it forbids.
    pub fn refusal(&self) -> Option<String> {
        let unrun = self.hooks.rules.iter().filter(|hook| hook.command.is_none());
        let guard = unrun.filter_map(|it| it.point).find(|it| self.hooks.enabled && it.can_deny());
        let reason = if !self.is_native() && self.backend().is_none() {
            let backend = one_line(&self.runtime.backend, 80);
            format!("runtime.backend is `{backend}`, which `superqode runtime list` does not have")
        } else if self.backend().is_some() && self.workflow_mode() != WorkflowMode::Single {
            "an external harness runs its own agents, so it cannot follow `workflow`".to_owned()
        } else if self.backend().is_some_and(|backend| !backend.is_bridged())
            && self.has_hook_at(HookPoint::BeforeLlmCall)
        {
            "an external harness makes its own model requests, so no hook sees `before_llm_call`"
                .to_owned()
        } else if self.flavor == Flavor::Decision {
            "`flavor: decision` is not supported".to_owned()
        } else if self.execution_policy.sandbox == SandboxMode::Remote {
            "execution_policy.sandbox names a remote service, and those are unsupported".to_owned()
        } else if self.remote_harness.enabled {
            "remote_harness.enabled is true, and managed services are unsupported".to_owned()
        } else if self.systemone.enabled && self.systemone.mode == GateMode::Enforce {
            "systemone.enabled asks a service to judge tool calls, which is unsupported".to_owned()
        } else {
            format!(
                "hooks.rules has a Python `handler` at `{}`, where it could deny. Only a `command` is run",
                guard?
            )
        };
        Some(format!("The harness `{}` cannot run: {reason}.", one_line(&self.name, 80)))
    }

    pub fn not_acted_on(&self) -> Vec<Unused> {
        let mut list = List::default();
        list.add(self.version > 1, "version", "the file is read as version 1");
        self.unused_in_model_and_runtime(&mut list);
        self.unused_in_agents(&mut list);
        self.unused_in_context(&mut list);
        self.unused_features(&mut list);
        list.0
    }

    fn unused_in_model_and_runtime(&self, list: &mut List) {
        let (runtime, model) = (&self.runtime, &self.model_policy);
        let is_external = self.backend().is_some();
        list.add(!self.is_native() && !is_external, "runtime.backend", "not supported");
        let config = &runtime.config;
        let of_peers = [
            ("agent", config.agent.is_empty()),
            ("command", config.command.is_empty()),
            ("url", config.url.is_empty()),
            ("model", config.model.is_empty()),
            ("credentials", config.credentials == RuntimeConfig::default().credentials),
            ("env", config.env.is_empty()),
            ("key_env", config.key_env.is_empty()),
            ("strip_env", config.strip_env.is_empty()),
            ("writable", config.writable.is_empty()),
        ];
        for (key, is_unset) in of_peers {
            let why = "only an external harness reads it";
            list.add(!is_external && !is_unset, &format!("runtime.config.{key}"), why);
        }
        let fallbacks = !runtime.fallback_backends.is_empty();
        list.add(fallbacks, "runtime.fallback_backends", "no other backend is tried");
        list.add_keys("runtime.config", &runtime.config.other, RuntimeConfig::default());
        for (id, server) in self.mcp_servers().iter().filter(|(_, it)| it.file.is_none()) {
            let key = format!("runtime.config.mcp_servers.{}.sse_read_timeout", one_line(id, 80));
            list.add(server.sse_read_timeout.is_some(), &key, "`timeout` bounds each call");
        }
        let profile = model.profile.is_some() && model.named_profile().is_none();
        list.add(profile, "model_policy.profile", "no built-in profile has this name");
        let pack = model.pack.is_some() && model.named_pack().is_none();
        list.add(pack, "model_policy.pack", "no built-in pack has this name");
        list.add(model.local_hardware.is_some(), "model_policy.local_hardware", "only a label");
        list.add_keys("model_policy.config", &model.config.other, ModelConfig::default());
        list.add(
            model.config.tool_profile == Some(ToolProfile::Unsupported),
            "model_policy.config.tool_profile",
            "only none, core and full differ; list the tools to offer in agents[0].tools",
        );
        let rules = self.execution_policy.permission_rules.iter().enumerate();
        for (n, (name, _)) in rules.filter_map(|(n, rule)| Some((n, rule.unknown_name()?))) {
            let reason = format!("no built-in tool or argument is named `{}`", one_line(name, 80));
            list.add(true, &format!("execution_policy.permission_rules[{n}]"), &reason);
        }
        let other = &self.execution_policy.config.other;
        list.add_keys("execution_policy.config", other, ExecutionConfig::default());
    }

    fn unused_in_agents(&self, list: &mut List) {
        let is_alone = self.workflow_mode() == WorkflowMode::Single;
        for (n, agent) in self.agents.iter().enumerate() {
            let is_called = self.agents.iter().any(|other| other.delegates_to.contains(&agent.id));
            let why = "workflow.mode is `single`, and no agent delegates to this one";
            list.add(is_alone && n > 0 && !is_called, &format!("agents[{n}]"), why);
            for tool in self.led_by(agent.clone()).unknown_tools() {
                let hint = did_you_mean(tool, built_in_names());
                let reason = format!("there is no tool `{}`.{hint}", one_line(tool, 80));
                list.add(true, &format!("agents[{n}].tools"), &reason);
            }
            let schema = !agent.output_schema.is_empty();
            list.add(schema, &format!("agents[{n}].output_schema"), "answers are free text");
            list.add_keys(&format!("agents[{n}].config"), &agent.config, ());
        }
    }

    fn unused_in_context(&self, list: &mut List) {
        let (context, usual) = (&self.context, super::Context::default());
        list.add(context.roles_dir != usual.roles_dir, "context.roles_dir", "roles are not read");
        list.add(
            context.prompt_persistence == PromptPersistence::Off,
            "context.prompt_persistence",
            "a run has no preview, but its session's log still holds whole prompts",
        );
        list.add_keys("context.compaction", &context.compaction.other, &usual.compaction);
        list.add_keys("context.memory", &context.memory.other, &usual.memory);
        let observability = self.observability != Default::default();
        list.add(
            observability,
            "observability",
            "events always go to the session's log, and only there",
        );
    }

    fn unused_features(&self, list: &mut List) {
        let merging = self.workflow.merge_strategy != Workflow::default().merge_strategy;
        list.add(merging, "workflow.merge_strategy", "the mode decides how answers are joined");
        list.add_keys("workflow.config", &self.workflow.config.other, WorkflowConfig::default());
        let steps = self.checks.custom_steps.iter().any(|step| step.enabled);
        list.add(steps && !self.checks.enabled, "checks.custom_steps", "checks.enabled is false");
        list.add_keys("checks.config", &self.checks.config, ());
        for (n, hook) in self.hooks.rules.iter().enumerate().filter(|_| self.hooks.enabled) {
            let key = format!("hooks.rules[{n}].handler");
            let is_unseen = self.backend().is_some_and(|backend| !backend.is_bridged())
                && hook.point.is_some_and(HookPoint::is_inside_loop);
            list.add(is_unseen, &format!("hooks.rules[{n}]"), "this harness runs its own loop");
            list.add(hook.handler.is_some(), &key, "Python is not imported; give a `command`");
        }
        let (recursion, usual) = (&self.recursion, Recursion::default());
        list.add(recursion.max_budget.is_some(), "recursion.max_budget", "`budget` bounds a turn");
        let sandbox = recursion.child_sandbox != usual.child_sandbox;
        list.add(sandbox, "recursion.child_sandbox", "sub-agents share the session's sandbox");
        list.add_keys("recursion.config", &recursion.config, ());
        for (enabled, key) in [
            (self.remote_harness.enabled, "remote_harness"),
            (self.tool_discovery.enabled, "tool_discovery"),
            (self.optimization.enabled, "optimization"),
            (self.systemone.enabled, "systemone"),
        ] {
            list.add(enabled, key, "not supported");
        }
    }
}
