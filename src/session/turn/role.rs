//! One agent of the spec, with its own prompt, model and tools.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::aside::Listener;
use super::delegate::Delegate;
use super::python::Python;
use super::{Bench, Run};
use crate::harness::native::Agent;
use crate::harness::{Live, RunError, Turn};
use crate::model::Client;
use crate::spec::{self, Spec, SystemLevel, WorkflowMode};
use crate::tools::{self, DynTool, Remember, SkillTool};

pub(super) struct Role {
    pub run: Arc<Run>,
    /// Led by this agent.
    pub spec: Spec,
    pub id: String,
    pub seat: Seat,
    pub agent: Agent,
    /// Set for one that hears steering although it works aside.
    pub listener: Option<Listener>,
    /// `None`: the session's model.
    model: Option<String>,
    client: OnceCell<Arc<Client>>,
    tools: Vec<Arc<dyn DynTool>>,
}

#[derive(Clone)]
pub(super) struct Seat {
    pub bench: Bench,
    /// It works in the user's conversation, and so hears their steering.
    pub is_main: bool,
    /// How many `agent` calls lead to it.
    pub depth: u32,
    pub reach: Reach,
}

/// Narrows the tools that the spec gives an agent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Nothing,
    Reading,
    Everything,
}

impl Seat {
    pub fn aside(bench: &Bench, reach: Reach) -> Self {
        Self { bench: bench.clone(), is_main: false, depth: 0, reach }
    }
}

impl Role {
    pub fn main(run: &Arc<Run>, member: spec::Agent) -> Self {
        Self::new(run, member, Seat { is_main: true, ..Seat::aside(&run.home, Reach::Everything) })
    }

    pub fn new(run: &Arc<Run>, member: spec::Agent, seat: Seat) -> Self {
        // A lone agent's model is the session's, which flags and the picker can change.
        let is_lone = seat.is_main && run.spec.workflow_mode() == WorkflowMode::Single;
        let (id, model) = (member.id.clone(), member.model.clone().filter(|_| !is_lone));
        let mut skills = run.skills.clone();
        let is_listed = |name: &str| member.skills.iter().any(|it| it.eq_ignore_ascii_case(name));
        skills.retain(|skill| member.skills.is_empty() || is_listed(&skill.name));
        let mut spec = run.spec.led_by(member);
        if seat.reach == Reach::Nothing {
            spec.model_policy.config.system_level = Some(SystemLevel::NoTool);
        }
        let skill = SkillTool::new(skills).map(|tool| Arc::new(tool) as Arc<dyn DynTool>);
        let delegate = Delegate::new(run, &spec, &seat).map(|it| Arc::new(it) as Arc<dyn DynTool>);
        let offered = spec.tools();
        let mut tools: Vec<_> =
            tools::built_in().into_iter().chain(skill).chain(delegate).collect();
        tools.push(Arc::new(Remember { file: spec.context.memory.file.clone().into() }));
        tools.push(Arc::new(Python { run: run.clone(), seat: seat.clone() }));
        tools.retain(|tool| offered.iter().any(|name| name == tool.name()));
        let session = &run.session;
        let agent = Agent {
            system: session.recorder.secrets.mask(&system(run, &spec, &seat)).into_owned(),
            max_steps: spec.max_iterations(),
            steps: Default::default(),
            parallel_tools: spec.parallel_tools(),
            auto_compact: spec.context.compaction.enabled
                && session.setup.env.get("SUPERQODE_AUTO_COMPACT") != Some("0"),
            edit_nudge: spec.guidance.edit_nudge,
            cache_key: session.id.to_string(),
        };
        Self {
            run: run.clone(),
            spec,
            id,
            seat,
            agent,
            listener: None,
            model,
            client: OnceCell::new(),
            tools,
        }
    }

    pub fn main_turn(&self) -> Turn<'_> {
        Turn {
            events: &self.run.session.events,
            history: &self.run.session.recorder.history,
            host: &self.seat.bench.host,
            hooks: &self.seat.bench.hooks,
            meter: &self.run.meter,
            live: self,
            cancel: &self.run.cancel,
        }
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name() == name)
    }

    pub fn may_write(&self) -> bool {
        self.spec.allows(spec::Ability::Write) && self.tools.iter().any(|tool| !tool.reads_only())
    }
}

/// It holds nothing that changes within a session, so that prompt caches hit.
fn system(run: &Run, spec: &Spec, seat: &Seat) -> String {
    let facts = match spec.system_level() {
        SystemLevel::None => String::new(),
        _ => format!(
            "Workspace: {}\nSystem: {}\nDate: {}",
            seat.bench.host.workspace.display(),
            std::env::consts::OS,
            run.session.opened_at.date_naive()
        ),
    };
    let prompt = spec.system_prompt();
    let parts = [&prompt, &facts, &run.instructions].map(|part| part.trim());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

#[async_trait]
impl Live for Role {
    async fn client(&self) -> Result<Arc<Client>, RunError> {
        let session = &self.run.session;
        let Some(model) = &self.model else { return session.client(&self.run.spec).await };
        self.client.get_or_try_init(|| session.other_client(model, &self.spec)).await.cloned()
    }

    async fn tools(&self) -> Vec<Arc<dyn DynTool>> {
        if self.seat.reach == Reach::Nothing {
            return Vec::new();
        }
        let mut tools =
            [self.tools.clone(), self.run.session.server_tools(&self.spec).await].concat();
        // The plan that the user sees belongs to their conversation.
        let is_seen = |tool: &dyn DynTool| self.seat.is_main || tool.name() != "todo_write";
        tools.retain(|tool| {
            (self.seat.reach == Reach::Everything || tool.reads_only()) && is_seen(&**tool)
        });
        tools
    }

    fn why_withheld(&self, tool: &str) -> Option<String> {
        self.spec.why_not_offered(tool)
    }

    async fn take_steering(&self) -> bool {
        if let Some(listener) = &self.listener {
            return listener.catch_up(&self.run).await;
        }
        let (session, mut steered) = (&self.run.session, false);
        while self.seat.is_main
            && let Some(prompt) = session.next_steering(&self.run.cancel)
        {
            let is_stored = session.store_unless_guarded(&prompt, &self.spec);
            let taken = self.run.cancel.run_until_cancelled(self.take_in(&prompt, is_stored));
            steered |= taken.await == Some(true);
        }
        steered
    }

    async fn steering_arrives(&self) {
        self.run.session.steering_arrives(&self.run.cancel).await;
    }

    fn reminders(&self) -> Vec<String> {
        if !self.seat.is_main {
            return Vec::new();
        }
        let notes = [self.run.session.mode_reminder(), self.run.meter.time_reminder()];
        notes.into_iter().flatten().chain(self.seat.bench.host.shell.take_job_notes()).collect()
    }
}
