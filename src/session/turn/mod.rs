//! What the agents of one turn share, and the turn's course from prompt to ending.

mod acceptance;
mod aside;
mod delegate;
mod intake;
mod parallel;
mod peer;
mod python;
mod role;
mod shell;
mod step;
mod workflow;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use role::Role;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::prepare::Ready;
use super::{Prompt, Session};
use crate::event::{Level, Message, Part, Stop};
use crate::harness::{Hooks, Meter, RunError};
use crate::host::Host;
use crate::spec::{HookPoint, Spec};
use crate::tools::Skill;

pub(super) struct Run {
    session: Arc<Session>,
    spec: Spec,
    home: Bench,
    instructions: String,
    skills: Vec<Skill>,
    meter: Meter,
    /// Tripped by the user's cancel, and when the time is up.
    cancel: CancellationToken,
    sub_agents: AtomicU32,
    sub_calls: AtomicU32,
}

/// Where an agent works: the workspace, or a worktree of its own.
#[derive(Clone)]
struct Bench {
    host: Arc<Host>,
    hooks: Arc<Hooks>,
}

impl Bench {
    fn new(session: &Session, spec: &Spec, host: Arc<Host>) -> Self {
        let hooks = Hooks::new(spec, host.clone(), session.events.clone(), session.id.clone());
        Self { host, hooks: Arc::new(hooks) }
    }
}

impl Run {
    pub fn new(session: &Arc<Session>, ready: Ready, cancel: &CancellationToken) -> Arc<Self> {
        let Ready { spec, host, instructions, skills } = ready;
        let home = Bench::new(session, &spec, host);
        home.host.gate.set_guard(Arc::<Hooks>::downgrade(&home.hooks));
        Arc::new(Self {
            session: session.clone(),
            meter: Meter::new(&spec),
            cancel: cancel.child_token(),
            sub_agents: AtomicU32::new(0),
            sub_calls: AtomicU32::new(0),
            spec,
            home,
            instructions,
            skills,
        })
    }

    /// `is_stored`: the prompt is in the history already, since no hook can deny it.
    pub async fn converse(
        self: &Arc<Self>,
        prompt: &Prompt,
        is_stored: bool,
    ) -> Result<Stop, RunError> {
        let Bench { host, hooks } = &self.home;
        self.begin_undo();
        host.changes.watch(self.spec.active_checks().next().is_some()).await;
        let stop = self.within_time(self.work(prompt, is_stored)).await;
        self.session.report_on_servers();
        if let Some(why) = stop.as_ref().ok().and_then(|stop| stop.spent_budget()) {
            self.warn(format!("Stopped: the turn has used up `budget.{why}`."));
        }
        let ending = stop.as_ref().map_or("error", |stop| stop.name());
        let facts = || json!({"stop_reason": ending, "answer": self.answer()});
        self.cancel.run_until_cancelled(hooks.at(HookPoint::AfterTurnComplete, facts)).await;
        host.undo.end().await;
        stop
    }

    /// Summarises the conversation. Gives the context's size before and after.
    pub async fn compact(self: &Arc<Self>, focus: &str) -> Result<(u64, u64), RunError> {
        if self.spec.backend().is_some_and(|backend| !backend.reads_our_history()) {
            return Err(RunError::of("An external harness compacts its own context."));
        }
        let lead = self.lead();
        lead.agent.compact(&lead.main_turn(), focus).await
    }

    async fn work(self: &Arc<Self>, prompt: &Prompt, is_stored: bool) -> Result<Stop, RunError> {
        let lead = self.lead();
        match self.cancel.run_until_cancelled(lead.begin(prompt, is_stored)).await {
            None => return Ok(Stop::Cancelled),
            Some(false) => return Ok(Stop::Refusal),
            Some(true) => {}
        }
        let (stop, repairer) = self.follow_workflow(lead).await?;
        self.accept(stop, &repairer).await
    }

    async fn within_time(
        &self,
        work: impl Future<Output = Result<Stop, RunError>>,
    ) -> Result<Stop, RunError> {
        let mut work = Box::pin(work);
        tokio::select! {
            stop = &mut work => stop,
            () = self.meter.out_of_time() => {
                self.cancel.cancel();
                work.await.map(|_| Stop::TimeBudget)
            }
        }
    }

    fn begin_undo(&self) {
        let folder = self.session.recorder.folder();
        if let Some(folder) = folder.filter(|_| self.spec.execution_policy.config.undo) {
            self.home.host.undo.begin(&folder);
        }
    }

    fn lead(self: &Arc<Self>) -> Role {
        Role::main(self, self.spec.team().swap_remove(0))
    }

    /// What the user has sent that nobody has answered yet.
    fn prompt(&self) -> Vec<Part> {
        match self.session.recorder.history.lock().messages().last() {
            Some(Message::User { content }) => content.clone(),
            _ => Vec::new(),
        }
    }

    fn answer(&self) -> String {
        self.session.recorder.history.lock().answer()
    }

    /// Adds notes that the model reads and the user is not shown.
    fn tell(&self, notes: impl IntoIterator<Item = String>) {
        self.session.tell_model(notes.into_iter().map(Part::context).collect());
    }

    fn warn(&self, text: String) {
        self.session.events.notice(Level::Warning, text);
    }
}
