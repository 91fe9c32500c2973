//! Before each run: read the spec again, ask what needs a yes, and apply it.

use std::sync::Arc;

use super::library::Library;
use super::recorder::Discreet;
use super::secret::Detector;
use super::trust::{self, Review};
use super::{Session, instructions};
use crate::event::{Answer, Entry, Event, Label, Level, Outcome, QUESTION, Setting, ToolKind};
use crate::harness::RunError;
use crate::harness::external::{self, Facts};
use crate::host::worktree::Worktree;
use crate::host::{Frontend, Host, sandbox, shell};
use crate::spec::{Ability, Credentials, SandboxMode, Spec};
use crate::store;
use crate::tools::Skill;

/// The harness as its files are now, not yet agreed to.
pub(super) struct Next {
    pub review: Review,
    /// The `harness` setting that it came from.
    choice: Option<String>,
}

/// What a run works with.
pub(super) struct Ready {
    pub spec: Spec,
    pub host: Arc<Host>,
    pub instructions: String,
    pub skills: Vec<Skill>,
}

impl Session {
    pub(super) async fn refresh(&self) -> Result<Next, RunError> {
        let host = self.state.lock().host.clone();
        if let Some(host) = host {
            host.shell.restore_policy().await;
        }
        self.read_harness(self.setting(Setting::Harness))
    }

    pub(super) fn read_harness(&self, choice: Option<String>) -> Result<Next, RunError> {
        let loaded = self.load_harness(choice.as_deref()).map_err(RunError::of)?;
        let review = self.setup.review(&loaded, &self.project);
        Ok(Next { review: review.after(&self.state.lock().review), choice })
    }

    pub(super) async fn prepare(&self, next: Next) -> Result<Ready, RunError> {
        let Next { mut review, choice } = self.agree_to_switch(next).await?;
        self.agree_to_trust(&mut review).await?;
        if review.withholds_users_harness() {
            // The next prompt asks again.
            self.state.lock().declined = None;
            return Err(RunError::of(format!(
                "The harness `{}` was not started, since it would act on this project's settings \
                 for it. `superqode trust`, with the same --harness or --spec, allows that.",
                review.spec().name
            )));
        }
        let library = Library::load(&review, &self.setup.env);
        let instructions = instructions::load(&review, &self.setup.env);
        self.warn_once([&review.warnings, &library.warnings, &instructions.warnings]);
        let skills = library.skills.clone();
        self.recorder.name_harness(&review.spec().name);
        {
            let mut state = self.state.lock();
            if state.review.spec() != review.spec() {
                state.client = None;
            }
            let (before, now) = (state.review.spec(), review.spec());
            let names_the_same = before.model_policy == now.model_policy
                && before.workflow_mode() == now.workflow_mode()
                && before.agent().and_then(|it| it.model.as_ref())
                    == now.agent().and_then(|it| it.model.as_ref());
            state.keeps_model &= names_the_same;
            (state.review, state.reviewed_choice, state.library) = (review, choice, library);
        }
        let spec = self.spec();
        self.follow_harness(&spec);
        let keeps_model = self.state.lock().keeps_model;
        if !keeps_model && self.uses_our_model(&spec) {
            self.resolve_model(&spec).await;
            let mut state = self.state.lock();
            state.keeps_model = matches!(state.model, Ok(Some(_)));
        }
        self.show_menu();
        if let Some(refusal) = spec.refusal() {
            return Err(RunError::Failed(refusal));
        }
        let host = self.host(&spec).await?;
        self.apply_policy();
        self.apply_servers(&spec, &host.workspace);
        let confines = spec.execution_policy.sandbox != SandboxMode::Unconfined;
        if confines && spec.allows(Ability::Shell) && spec.backend().is_none() {
            sandbox::warm_up(&self.setup.env, &host.workspace);
        }
        Ok(Ready { spec, host, instructions: instructions.text, skills })
    }

    /// The spec in force, with what the command line overrides.
    pub(super) fn spec(&self) -> Spec {
        let spec = self.state.lock().review.spec().clone();
        self.overridden(spec)
    }

    pub(super) fn overridden(&self, mut spec: Spec) -> Spec {
        let policy = &mut spec.execution_policy;
        policy.sandbox = self.setup.overrides.sandbox.unwrap_or(policy.sandbox);
        policy.written.sandbox |= self.setup.overrides.sandbox.is_some();
        if self.setup.overrides.trial_logs.is_some() {
            (policy.config.undo, policy.config.keep_services) = (false, false);
            if policy.sandbox == SandboxMode::GitWorktree {
                policy.sandbox = SandboxMode::Local;
            }
        }
        // `--model` is for the harness that the command line meant, and for no later one.
        let has_models = spec.backend().is_some_and(|backend| !backend.is_bridged())
            && spec.runtime.config.credentials != Credentials::Model;
        let is_meant = self.setup.search.pinned.is_some()
            || self.state.lock().flagged.contains(&Setting::Model);
        if has_models && is_meant && self.setting(Setting::Harness).is_none() {
            let flagged = self.setup.pins.flagged_model();
            flagged.into_iter().for_each(|model| model.clone_into(&mut spec.runtime.config.model));
        }
        self.state.lock().offers.apply_choice(&mut spec);
        spec
    }

    /// `None` for our own loop, and for an external harness that will refuse to run.
    pub(super) fn peer(&self, spec: &Spec) -> Option<Facts> {
        spec.backend()?;
        let at = external::Setting { spec, env: &self.setup.env, workspace: &self.project };
        at.route().and_then(|route| route.facts(&at)).ok()
    }

    /// A switch that allows more needs a yes. After a no, the session keeps the harness it had.
    async fn agree_to_switch(&self, next: Next) -> Result<Next, RunError> {
        let (before, items) = {
            let state = self.state.lock();
            (state.reviewed_choice.clone(), trust::loosens(state.review.spec(), next.review.spec()))
        };
        let title = format!("Switch to the harness {}", next.review.spec().name);
        let reason = "That harness allows more than the one in use.";
        if next.choice == before || items.is_empty() || self.confirm(&title, reason, &items).await?
        {
            return Ok(next);
        }
        let kept = self.read_harness(before)?;
        let name = kept.review.spec().name.clone();
        self.events.notice(Level::Warning, format!("The session stays on the harness {name}."));
        self.record_setting(Setting::Harness, name);
        Ok(kept)
    }

    async fn agree_to_trust(&self, review: &mut Review) -> Result<(), RunError> {
        let items = review.items().to_vec();
        if review.is_trusted() || self.state.lock().declined.as_ref() == Some(&items) {
            return Ok(());
        }
        let reason = "Files in this project ask for more than SuperQode allows by default. \
            Allow it only if you trust their author. If you reject it, the rest still applies.";
        if !self.confirm("Trust this project's settings", reason, &items).await? {
            let list = review.listed(&self.setup.env).join("\n- ");
            let text =
                format!("Not trusted, so not applied (`superqode trust` grants it):\n- {list}");
            self.events.notice(Level::Warning, text);
            self.state.lock().declined = Some(items);
        } else if let Err(error) = review.accept() {
            self.events.notice(Level::Warning, format!("Your answer could not be stored: {error}"));
        }
        Ok(())
    }

    async fn confirm(&self, title: &str, reason: &str, items: &[String]) -> Result<bool, RunError> {
        let entry = Entry::open(
            &self.events,
            QUESTION,
            Label::new(ToolKind::Other, title),
            Default::default(),
        );
        let ask = entry.question(reason, items.join("\n"));
        // The person must see every word. The log, which `--mode jsonl` prints, need not.
        let logged = Detector::new(&self.setup.env).redact(&items.join("\n"));
        self.events.emit(Event::ApprovalRequested(entry.question(reason, logged)));
        let answer = Discreet(self.recorder.clone()).approve(&ask).await;
        self.events.emit(Event::ApprovalResolved { call_id: ask.call_id, answer });
        let outcome = match answer {
            Answer::AllowOnce | Answer::AllowAlways => Outcome::ok("Allowed."),
            Answer::Reject => Outcome::failed("Rejected."),
            Answer::Nobody => Outcome::failed("There is nobody to ask."),
            // No answer to remember: the next prompt asks again.
            Answer::Cancelled => return Err(RunError::of("The turn was cancelled.")),
        };
        let agreed = outcome.success;
        entry.close(outcome);
        Ok(agreed)
    }

    fn warn_once(&self, lists: [&Vec<String>; 3]) {
        let fresh = {
            let told = &mut self.state.lock().told;
            let mut all = std::mem::take(&mut told.pending_warnings);
            all.extend(lists.into_iter().flatten().cloned());
            all.retain(|warning| told.warnings.insert(warning.clone()));
            all
        };
        fresh.into_iter().for_each(|warning| self.events.notice(Level::Warning, warning));
    }

    /// The same one from run to run, unless the spec moves the work to or from a worktree.
    pub(super) async fn host(&self, spec: &Spec) -> Result<Arc<Host>, RunError> {
        let (env, secrets) = (&self.setup.env, &self.recorder.secrets);
        let worktree = match spec.execution_policy.sandbox {
            SandboxMode::GitWorktree => Some(
                Worktree::open(&self.project, &self.id, env, secrets)
                    .await
                    .map_err(RunError::of)?,
            ),
            _ => None,
        };
        let workspace = worktree.as_ref().map_or(&self.project, |worktree| &worktree.workspace);
        let current = self.state.lock().host.clone();
        let host = match current {
            Some(host) if host.workspace == *workspace => host,
            other => {
                if let Some(other) = other {
                    self.link.lock().await.close().await;
                    other.close().await;
                }
                worktree.iter().for_each(|it| self.events.notice(Level::Warning, it.notice()));
                let frontend = Arc::new(Discreet(self.recorder.clone()));
                let (env, secrets, sink) = (env.clone(), secrets.clone(), self.events.clone());
                let host = Arc::new(Host::new(workspace.clone(), env, secrets, frontend, sink));
                self.state.lock().host.insert(host).clone()
            }
        };
        if let Some(folder) = self.recorder.folder() {
            host.shell.configure(shell::Settings {
                output_folder: folder.join(store::OUTPUT),
                default_timeout: spec.command_timeout(),
                services_outlive: spec.execution_policy.config.keep_services,
            });
        }
        Ok(host)
    }

    /// From the next call on.
    pub(super) fn apply_policy(&self) {
        let (spec, profile) = (self.spec(), self.profile());
        let state = self.state.lock();
        let Some(host) = &state.host else { return };
        let output = self.recorder.folder().map(|folder| folder.join(store::OUTPUT));
        let skills = state.library.skills.iter().map(|skill| skill.extent());
        let readable = output.into_iter().chain(skills.map(Into::into)).collect();
        let protected = state.review.loaded().files().map(Into::into).collect();
        host.gate.set_places(crate::host::gate::Places { readable, protected });
        host.gate.set_policy(crate::policy::Policy::new(&spec, profile));
    }
}
