//! The one gate that every effect passes: it looks at the disk, has the policy judge, asks the
//! person if need be, and hands out a permit.

mod asking;
mod atlas;
mod brokered;
mod declared;
mod permit;
mod repository;
mod survey;
mod target;
#[cfg(all(test, unix))]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard, Weak};

pub use asking::Guard;
use asking::Shown;
use atlas::Atlas;
pub use atlas::Places;
pub use permit::{Exec, Fetch, Mcp, Permit, Read, Write};
pub use repository::runs_programs;
use serde_json::Value;
use survey::Survey;
pub use target::Target;

use super::Frontend;
use super::sandbox::{self, Support};
use crate::config::Env;
use crate::event::text::one_line;
use crate::event::{CallInfo, Diff, Level, Shared, Sink};
use crate::host::disk::blocking;
pub use crate::policy::Wants;
use crate::policy::command::{Analysis, Operand, Use, Word};
use crate::policy::{Grant, Invocation, Isolation, Place, Policy, Verdict};
use crate::spec::expand_path;

/// Why an effect must not happen, in words for the model.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

#[derive(Clone)]
pub struct Gate {
    workspace: PathBuf,
    /// The workspace whose "Always allow" answers count.
    project: PathBuf,
    env: Arc<Env>,
    frontend: Arc<dyn Frontend>,
    sink: Sink,
    state: Arc<Shared<State>>,
    /// The "Always allow" answers that end with the session.
    granted: Arc<tokio::sync::Mutex<Vec<Grant>>>,
    /// The person has just said yes to the effect at hand.
    is_answered: bool,
}

#[derive(Default)]
struct State {
    policy: Option<Arc<Policy>>,
    places: Places,
    warned: HashSet<String>,
    guard: Option<Weak<dyn Guard>>,
    /// The spec's own commands that may run on a machine with no sandbox.
    consented: HashSet<String>,
}

/// A write that is not refused outright. The old text may be read to make the diff.
pub struct PendingWrite {
    pub target: Target,
    /// The model may not read the old text unasked, so that stays out of the session's log.
    pub is_private: bool,
    place: Place,
}

impl Gate {
    /// It refuses everything until it has a policy.
    pub fn new(workspace: PathBuf, env: Arc<Env>, frontend: Arc<dyn Frontend>, sink: Sink) -> Self {
        Self {
            project: workspace.clone(),
            workspace,
            env,
            frontend,
            sink,
            state: Arc::default(),
            granted: Default::default(),
            is_answered: false,
        }
    }

    /// Applies from the next call.
    pub fn set_policy(&self, policy: Policy) {
        self.state().policy = Some(Arc::new(policy));
    }

    /// The same policy and answers, for a copy of the workspace.
    pub(super) fn elsewhere(&self, workspace: PathBuf) -> Self {
        Self { workspace, ..self.clone() }
    }

    pub fn set_guard(&self, guard: Weak<dyn Guard>) {
        self.state().guard = Some(guard);
    }

    pub fn set_places(&self, places: Places) {
        self.state().places = places;
    }

    /// The policy files that this workspace has besides the usual ones.
    pub fn protected(&self) -> Vec<PathBuf> {
        self.state().places.protected.clone()
    }

    pub async fn read(&self, call: CallInfo<'_>, path: &Path) -> Result<Permit<Read>, Refusal> {
        let (policy, (atlas, target, place)) = (self.policy()?, self.locate(path).await?);
        self.admit(call, &policy, policy.read(call, &place), Shown::Nothing).await?;
        let shows = move |found: &Path| {
            found == place.path || !policy.conceals(&atlas.place(found, found.to_owned()))
        };
        Ok(Permit::new(Read { target, shows: Arc::new(shows) }))
    }

    pub async fn prepare_write(
        &self,
        call: CallInfo<'_>,
        path: &Path,
    ) -> Result<PendingWrite, Refusal> {
        let (policy, (_, target, place)) = (self.policy()?, self.locate(path).await?);
        if let Verdict::Deny(why) = policy.write(call, &place) {
            return Err(Refusal(why));
        }
        let is_outside = matches!(place.standing, crate::policy::Standing::Outside { .. });
        Ok(PendingWrite { target, is_private: is_outside || policy.conceals(&place), place })
    }

    pub async fn write(
        &self,
        call: CallInfo<'_>,
        pending: PendingWrite,
        diff: &Diff,
    ) -> Result<Permit<Write>, Refusal> {
        let (policy, PendingWrite { target, place, .. }) = (self.policy()?, pending);
        self.admit(call, &policy, policy.write(call, &place), Shown::Diff(diff)).await?;
        if self.locate(&place.named).await?.1.path != target.path {
            let named = place.named.display();
            return Err(Refusal(format!(
                "{named} now leads to another file. Nothing was written."
            )));
        }
        Ok(Permit::new(Write { target }))
    }

    pub async fn exec(
        &self,
        call: CallInfo<'_>,
        command: &str,
        wants: Wants,
    ) -> Result<Permit<Exec>, Refusal> {
        self.exec_in(call, command, wants, None).await
    }

    /// `None`: in this machine's sandbox, if it has one.
    async fn exec_in(
        &self,
        call: CallInfo<'_>,
        command: &str,
        wants: Wants,
        isolation: Option<Isolation>,
    ) -> Result<Permit<Exec>, Refusal> {
        let (policy, text) = (self.policy()?, command.to_owned());
        let examined = self.surveying(&policy, move |survey, home| {
            let analysis = Analysis::of(&text, home);
            let findings = survey.of_command(&analysis);
            (analysis, findings)
        });
        let (analysis, findings) = examined.await?;
        let isolation = match isolation {
            Some(given) => given,
            None => self.isolation(&policy).await,
        };
        let run = Invocation {
            call,
            command,
            analysis: &analysis,
            findings: &findings,
            wants,
            isolation: &isolation,
        };
        let (verdict, confinement) = policy.exec(&run);
        self.admit(call, &policy, verdict, Shown::Text(command)).await?;
        let (read_only, hides) = (run.is_read_only(), run.hides(confinement));
        let hidden = findings.concealed.into_iter().filter(|_| hides).chain(findings.sessions);
        Ok(Permit::new(Exec {
            command: command.to_owned(),
            confinement,
            hidden: hidden.collect(),
            protected: self.protected(),
            masks_git: read_only
                && policy.conceals_secrets()
                && analysis.read_only_programs().any(|program| program == "git"),
            read_only,
        }))
    }

    /// `reads_only` is the server's own word.
    pub async fn mcp(
        &self,
        call: CallInfo<'_>,
        server: &str,
        tool: &str,
        reads_only: bool,
    ) -> Result<Permit<Mcp>, Refusal> {
        let policy = self.policy()?;
        let mut operands = Vec::new();
        call.arguments.values().for_each(|value| mentions(value, self.env.home(), &mut operands));
        let findings =
            self.surveying(&policy, move |survey, _| survey.of_operands(&operands)).await?;
        let mentioned: Vec<_> = findings.places.into_iter().map(|(place, _)| place).collect();
        let verdict = policy.mcp(call, server, tool, reads_only, &mentioned);
        let arguments = call.arguments.clone();
        let shown = format!("{:#}", Value::Object(arguments.clone()));
        self.admit(call, &policy, verdict, Shown::Text(&shown)).await?;
        Ok(Permit::new(Mcp { tool: tool.to_owned(), arguments }))
    }

    pub async fn fetch(&self, call: CallInfo<'_>, url: url::Url) -> Result<Permit<Fetch>, Refusal> {
        let policy = self.policy()?;
        self.admit(call, &policy, policy.fetch(call, &url), Shown::Text(url.as_str())).await?;
        Ok(Permit::new(Fetch { url }))
    }

    /// For a tool that acts on nothing outside the session, so that rules reach it too.
    pub async fn plain(&self, call: CallInfo<'_>) -> Result<(), Refusal> {
        let policy = self.policy()?;
        self.admit(call, &policy, policy.plain(call), Shown::Nothing).await
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn policy(&self) -> Result<Arc<Policy>, Refusal> {
        self.state().policy.clone().ok_or_else(|| Refusal("No harness is in force.".into()))
    }

    fn warn_once(&self, text: String) {
        if self.state().warned.insert(text.clone()) {
            self.sink.notice(Level::Warning, text);
        }
    }

    async fn isolation(&self, policy: &Policy) -> Isolation {
        if !policy.uses_sandbox() {
            return Isolation::Missing("the harness turns it off".into());
        }
        match sandbox::support(&self.env, &self.workspace).await {
            Support::Available(_) => Isolation::Available,
            Support::Missing(why) => {
                self.warn_once(format!(
                    "There is no sandbox on this machine ({why}), so each command that is not \
                     provably read-only needs a yes."
                ));
                Isolation::Missing(why)
            }
        }
    }

    async fn mapping<T: Send + 'static>(
        &self,
        work: impl FnOnce(Atlas) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (workspace, env, places) =
            (self.workspace.clone(), self.env.clone(), self.state().places.clone());
        blocking(move || Ok(work(Atlas::new(&workspace, env.home(), &places)))).await
    }

    async fn surveying<T: Send + 'static>(
        &self,
        policy: &Arc<Policy>,
        work: impl FnOnce(Survey<'_>, Option<&str>) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let (policy, env) = (policy.clone(), self.env.clone());
        self.mapping(move |atlas| work(Survey::new(&atlas, &policy, &env), env.get("HOME"))).await
    }

    async fn locate(&self, path: &Path) -> Result<(Atlas, Target, Place), Refusal> {
        let named = path.to_owned();
        let located = self.mapping(move |atlas| {
            atlas.locate(&named).map(|(target, place)| (atlas, target, place))
        });
        located.await?.map_err(|error| {
            Refusal(format!("Cannot use {}: {error}.", one_line(&path.to_string_lossy(), 200)))
        })
    }
}

/// Each string in an MCP call's arguments, as the path that it may be.
fn mentions(value: &Value, home: Option<&Path>, found: &mut Vec<Operand>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| mentions(item, home, found)),
        Value::Object(fields) => fields.values().for_each(|field| mentions(field, home, found)),
        Value::String(text) if text != "/" => {
            let url = url::Url::parse(text).ok().filter(|url| url.scheme() == "file");
            let path = url.and_then(|url| url.to_file_path().ok());
            let path = path.unwrap_or_else(|| expand_path(text, Path::new(""), home));
            let word = Word::literal(path.to_string_lossy().into_owned());
            found.push(Operand { word, how: Use::Mentioned });
        }
        _ => {}
    }
}

/// A check that fails to finish is a refusal.
impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self(format!("The call could not be checked: {error}"))
    }
}
