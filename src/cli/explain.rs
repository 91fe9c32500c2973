//! `harness explain`: what a harness may do on this machine, and where each setting came from.

use std::process::ExitCode;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::duties::{Duty, duties, sandbox_in_force, servers_in_use};
use super::spec::{InspectRun, current_workspace};
use super::{Failure, Outcome, print_json, say};
use crate::config::{Env, TrustStore};
use crate::host::sandbox::{self, Support};
use crate::model::provider::SetupError;
use crate::model::{Choice, Models, Pins};
use crate::session::external::{self, Control, Facts};
use crate::session::instructions;
use crate::session::library::Library;
use crate::session::trust::{Review, review};
use crate::spec::{Ability, Category, Profile, SandboxMode, Spec};

#[derive(Serialize)]
struct Setting {
    topic: &'static str,
    meaning: String,
    key: String,
    /// A file and line, a template, or `default`.
    from: String,
}

struct Explanation<'a> {
    review: &'a Review,
    /// The spec as written and as it applies, which differ until it is trusted.
    values: [Value; 2],
    settings: Vec<Setting>,
    /// Why it would not run.
    refusal: Option<String>,
}

pub async fn explain(args: &InspectRun, env: &Arc<Env>) -> Outcome {
    let workspace = current_workspace()?;
    let review = review(&args.harness.load(&workspace, env)?, &workspace, env);
    let (spec, loaded) = (review.spec(), review.loaded());
    let Explanation { settings, refusal, .. } =
        Explanation::of(&review, &args.pins(env), env).await?;
    let lineage: Vec<_> = loaded.lineage.iter().map(ToString::to_string).collect();
    let waiting = if review.is_trusted() { Vec::new() } else { review.listed(env) };
    let mut warnings = review.warnings.clone();
    let always = TrustStore::new(env).grants(&workspace).unwrap_or_else(|error| {
        warnings.push(format!("The \"Always allow\" answers cannot be read: {error}."));
        Vec::new()
    });
    let unused: Vec<_> = loaded.spec.not_acted_on().iter().map(ToString::to_string).collect();
    if args.harness.json {
        print_json(&json!({
            "name": spec.name, "lineage": lineage, "refusal": refusal, "settings": settings,
            "needs_trust": waiting, "always_allowed": always, "not_acted_on": loaded.spec.not_acted_on(),
            "warnings": warnings,
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    say(format_args!(
        "The harness {:?} comes from {}.",
        spec.name,
        lineage.join(", which inherits ")
    ))?;
    refusal.map_or(Ok(()), say)?;
    for Setting { topic, meaning, key, from } in &settings {
        say(format_args!("\n{topic:<13}{meaning}\n{:<13}({key}, from {from})", ""))?;
    }
    for (heading, lines) in [
        ("Left out until you agree, at the first prompt or with `superqode trust`", &waiting),
        ("Always allowed in this workspace", &always),
        ("Not acted on", &unused),
        ("Warnings", &warnings),
    ] {
        if !lines.is_empty() {
            say(format_args!("\n{heading}:\n  - {}", lines.join("\n  - ")))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> Explanation<'a> {
    async fn of(review: &'a Review, pins: &Pins, env: &Arc<Env>) -> Result<Self, Failure> {
        let (spec, workspace) = (review.spec(), review.workspace());
        let values = [serde_json::to_value(&review.loaded().spec)?, serde_json::to_value(spec)?];
        let mut all = Self { review, values, settings: Vec::new(), refusal: None };
        let at = external::Setting { spec, env, workspace };
        let peer = at.route().and_then(|route| route.facts(&at)).ok();
        let acts_for_itself = peer.as_ref().filter(|peer| peer.control != Control::Enforced);
        match acts_for_itself {
            Some(peer) => all.refusal = all.reach(peer, &at).await,
            None => all.abilities(&sandbox::support(env, workspace).await),
        }
        all.refusal = spec.refusal().or(all.refusal);
        all.rules();
        if peer.as_ref().is_none_or(|peer| peer.uses_model) {
            all.model(&Models::new(env.clone()).resolve(pins, spec).await);
        }
        all.context(env);
        if acts_for_itself.is_some() {
            all.settings.retain(|it| !["Tools", "Skills", "Time limit"].contains(&it.topic));
        }
        for Duty { topic, key, meaning } in duties(spec, workspace, env) {
            all.add(topic, key, meaning);
        }
        Ok(all)
    }

    fn spec(&self) -> &'a Spec {
        self.review.spec()
    }

    fn add(&mut self, topic: &'static str, key: &str, meaning: impl Into<String>) {
        let pointer = format!("/{}", key.replace('.', "/"));
        let [written, applied] = self.values.each_ref().map(|spec| spec.pointer(&pointer));
        let from = match self.review.loaded().place(key) {
            Some(place) if written != applied => format!("{place}, less what needs trust"),
            Some(place) => place.to_string(),
            None => "default".to_owned(),
        };
        self.settings.push(Setting { topic, meaning: meaning.into(), key: key.to_owned(), from });
    }

    fn add_list(
        &mut self,
        topic: &'static str,
        key: &str,
        lead: &str,
        items: impl IntoIterator<Item = String>,
    ) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.add(topic, key, format!("{lead}{}.", items.join(", ")));
        }
    }

    /// The first of these keys that the spec sets, else the last.
    fn deciding<'k>(&self, keys: &[&'k str]) -> &'k str {
        let written = keys.iter().find(|key| self.review.loaded().place(key).is_some());
        written.or(keys.last()).copied().unwrap_or_default()
    }

    /// For a harness that acts for itself. Gives the reason if it cannot keep the spec.
    async fn reach(&mut self, peer: &Facts, at: &external::Setting<'_>) -> Option<String> {
        let profile = self.spec().execution_policy.approval_profile;
        self.add("Reach", "runtime.backend", peer.reach());
        if peer.control == Control::Brokered {
            let meaning = format!("{profile}, for what it asks. {}.", profile.description());
            self.add("Approvals", "execution_policy.approval_profile", meaning);
        }
        let terms = match at.terms(profile).await {
            Ok((_, terms)) => terms,
            Err(refusal) => return Some(refusal),
        };
        if !peer.is_remote {
            self.add("Sandbox", "execution_policy.sandbox", terms.confinement());
        }
        None
    }

    fn abilities(&mut self, support: &Support) {
        let spec = self.spec();
        let profile = spec.execution_policy.approval_profile;
        self.add(
            "Approvals",
            "execution_policy.approval_profile",
            format!("{profile}. {}.", profile.description()),
        );
        let [read, write, shell] = by_profile(profile);
        for (topic, ability, key, allowed) in [
            ("Reading", Ability::Read, "execution_policy.allow_read", read),
            ("Editing", Ability::Write, "execution_policy.allow_write", write),
            ("Commands", Ability::Shell, "execution_policy.allow_shell", shell),
            (
                "Network",
                Ability::Network,
                "execution_policy.allow_network",
                "Commands may reach it.",
            ),
        ] {
            let commands = spec.allows(Ability::Shell);
            let Some(denial) = spec.denial(ability) else {
                self.add(topic, key, allowed);
                continue;
            };
            let meaning = match ability {
                Ability::Network
                    if commands && spec.execution_policy.sandbox == SandboxMode::Unconfined =>
                {
                    "Open all the same, since there is no sandbox to close it."
                }
                Ability::Network
                    if commands && profile.latitude() > 0 && !spec.blocks(Category::Network) =>
                {
                    "Off. A command can ask you for it."
                }
                _ => "Off.",
            };
            self.add(topic, denial.split(':').next().unwrap_or(key), meaning);
        }
        self.add("Sandbox", "execution_policy.sandbox", sandbox_in_force(spec, support));
    }

    fn rules(&mut self) {
        let policy = &self.spec().execution_policy;
        let quoted =
            |texts: &[String]| texts.iter().map(|text| format!("{text:?}")).collect::<Vec<_>>();
        let lead = "Apart from read-only ones, only commands that start ";
        self.add_list(
            "Commands",
            "execution_policy.allowed_commands",
            lead,
            quoted(&policy.allowed_commands),
        );
        let categories = policy.blocked_categories.iter().map(ToString::to_string);
        self.add_list("Blocked", "execution_policy.blocked_categories", "", categories);
        let rules = policy.permission_rules.iter();
        let rules =
            rules.map(|rule| format!("{} {:?} with {:?}", rule.action, rule.tool, rule.pattern));
        self.add_list("Rules", "execution_policy.permission_rules", "", rules);
        let config = &policy.config;
        self.add_list(
            "Rules",
            "execution_policy.config.deny_patterns",
            "deny ",
            quoted(&config.deny_patterns),
        );
        self.add_list(
            "Rules",
            "execution_policy.config.allow_patterns",
            "allow ",
            quoted(&config.allow_patterns),
        );
        if self.spec().allows(Ability::Shell) {
            let timeout =
                format!("{} s a command, unless the call says more.", config.command_timeout);
            self.add("Time limit", "execution_policy.config.command_timeout", timeout);
        }
        if !config.undo {
            self.add("Undo", "execution_policy.config.undo", "Off.");
        }
        if config.keep_services {
            self.add(
                "Services",
                "execution_policy.config.keep_services",
                "They outlive the session.",
            );
        }
    }

    fn model(&mut self, resolved: &Result<Option<Choice>, SetupError>) {
        let (spec, policy) = (self.spec(), &self.spec().model_policy);
        let choice = resolved.as_ref().ok().and_then(Option::as_ref);
        let pinned = choice.is_some_and(Choice::is_pinned);
        let meaning = match resolved {
            Ok(Some(choice)) if pinned || policy.primary.is_some() => choice.reference(),
            Ok(Some(choice)) => format!("{}, your last choice or a local one", choice.reference()),
            Ok(None) => "None is chosen, and no local server has one".to_owned(),
            Err(error) => error.to_string().trim_end_matches('.').to_owned(),
        };
        self.add("Model", "model_policy.primary", meaning + ".");
        if let Some(setting) = self.settings.last_mut().filter(|_| pinned) {
            "a flag or a variable".clone_into(&mut setting.from);
        } else {
            let provider = policy.config.provider.clone();
            self.add_list("Provider", "model_policy.config.provider", "", provider);
            self.add_list("Fallbacks", "model_policy.fallbacks", "", policy.fallbacks.clone());
        }
        let settings = spec.model_settings(choice.map_or("", Choice::model));
        let key = self.deciding(&[
            "model_policy.config.temperature",
            "model_policy.temperature",
            "model_policy.pack",
            "model_policy.primary",
            "flavor",
        ]);
        self.add_list("Temperature", key, "", settings.temperature.map(|value| value.to_string()));
        let key =
            self.deciding(&["model_policy.config.reasoning", "model_policy.reasoning", "flavor"]);
        self.add_list("Reasoning", key, "", settings.reasoning.map(|value| value.to_string()));
        let window = settings.context_window.map(|tokens| format!("{tokens} tokens"));
        self.add_list("Window", "model_policy.context_window", "", window);
        let key = match spec.max_iterations() == policy.config.max_iterations {
            true => "model_policy.config.max_iterations",
            false => "agents",
        };
        self.add_list(
            "Steps",
            key,
            "At most ",
            spec.max_iterations().map(|steps| format!("{steps} a turn")),
        );
    }

    fn context(&mut self, env: &Env) {
        let (spec, library) = (self.spec(), Library::load(self.review, env));
        let mut tools = spec.tools();
        tools.retain(|tool| tool != "skill" || !library.skills.is_empty());
        let key = match spec.agent().is_some_and(|agent| !agent.tools.is_empty()) {
            true => "agents",
            false => self.deciding(&[
                "model_policy.config.tool_profile",
                "model_policy.profile",
                "flavor",
                "agents",
            ]),
        };
        self.add(
            "Tools",
            key,
            if tools.is_empty() { "None.".to_owned() } else { tools.join(", ") + "." },
        );
        self.add_list("MCP servers", "runtime.config.mcp_servers", "", servers_in_use(spec));
        let files = instructions::load(self.review, env).files;
        self.add_list("Instructions", "context.instruction_files", "", files);
        self.add_list(
            "Skills",
            "context.skills_dir",
            "",
            library.skills.into_iter().map(|skill| skill.name),
        );
        let sessions = match spec.session_folder(self.review.workspace(), env.home()) {
            Some(folder) => format!("Kept in {}.", folder.display()),
            None => "Kept in your state folder, outside the workspace.".to_owned(),
        };
        self.add("Sessions", "context.session_storage", sessions);
    }
}

/// What happens to reads, edits and commands that the spec allows at all.
fn by_profile(profile: Profile) -> [&'static str; 3] {
    let read = "The workspace, freely. Secret files and paths outside it ask.";
    match profile {
        Profile::Careful => [read, "Each edit asks.", "Each command asks."],
        Profile::Balanced => [read, "Each edit asks.", "Read-only commands run; the others ask."],
        Profile::Sandboxed => [
            read,
            "The workspace, freely. Harness files and paths outside it ask.",
            "They run in the sandbox unasked, but for those that discard work.",
        ],
        Profile::Deny | Profile::Plan => [
            "The workspace, freely. Secret files and paths outside it are denied.",
            "Denied by the approval profile.",
            "Read-only commands run; the others are denied.",
        ],
        Profile::Yolo => ["Any file, unasked.", "Any file, unasked.", "They run unasked."],
    }
}
