//! One step of a workflow: its place in the plan, its tool entry, and what happens if it fails.

use std::sync::Arc;

use super::Run;
use super::aside::Done;
use super::role::{Role, Seat};
use crate::event::{
    Entry, Event, Label, Message, Outcome, Part, PlanEntry, PlanStatus, Shared, Stop, ToolKind,
};
use crate::harness::{RunError, native};
use crate::spec::{Agent, WorkflowMode};

/// How much of the conversation an agent in a context of its own is shown.
const EARLIER_BYTES: usize = 24_000;

/// A workflow in progress.
pub(super) struct Flow {
    pub run: Arc<Run>,
    plan: Shared<Vec<PlanEntry>>,
    /// What the user has just sent.
    task: Vec<Part>,
}

/// A line of the plan.
#[derive(Clone, Copy)]
pub(super) struct Line(usize);

impl Done {
    /// An agent that only ran out of its own steps leaves the rest of the work to the others.
    pub(super) fn ends_workflow(&self) -> bool {
        !matches!(self.stop, Stop::EndTurn | Stop::MaxSteps)
    }
}

impl Flow {
    pub fn new(run: &Arc<Run>) -> Self {
        Self { run: run.clone(), plan: Shared::default(), task: run.prompt() }
    }

    pub fn plan(&self, content: impl Into<String>) -> Line {
        let mut plan = self.plan.lock();
        plan.push(PlanEntry { content: content.into(), status: PlanStatus::Pending });
        Line(plan.len() - 1)
    }

    pub fn plan_for(&self, agent: &Agent) -> Line {
        let role = if agent.role.is_empty() { String::new() } else { format!(": {}", agent.role) };
        self.plan(format!("{}{role}", agent.id))
    }

    fn mark(&self, Line(line): Line, status: PlanStatus) {
        let entries = {
            let mut plan = self.plan.lock();
            plan[line].status = status;
            plan.clone()
        };
        self.run.session.events.emit(Event::PlanUpdated { entries });
    }

    /// `seat` is `None` for the user's own conversation.
    pub async fn step(
        &self,
        line: Line,
        agent: &Agent,
        seat: Option<&Seat>,
        note: &str,
    ) -> Result<Done, RunError> {
        self.mark(line, PlanStatus::InProgress);
        let policy = self.run.spec.workflow.config.on_failure();
        let mut done = self.attempt(agent, seat, note).await;
        for _ in 0..policy.max_retries.unwrap_or(0) {
            let Err(RunError::Failed(_)) = done else { break };
            done = self.attempt(agent, seat, note).await;
        }
        let team = self.run.spec.team();
        let stand_in = team.iter().find(|it| Some(&it.id) == policy.fallback_step_id.as_ref());
        if let Err(RunError::Failed(why)) = &done
            && (stand_in.is_some() || policy.fallback_prompt.is_some())
        {
            let advice = policy.fallback_prompt.unwrap_or_default();
            let note = format!("{note}\nAn earlier try by {} failed: {why}\n{advice}", agent.id);
            done = self.attempt(stand_in.unwrap_or(agent), seat, note.trim_end()).await;
        }
        match done {
            Err(RunError::Failed(why)) if policy.continue_on_error == Some(true) => {
                let failure = format!("The agent {} failed: {why}", agent.id);
                self.mark(line, PlanStatus::Pending);
                self.run.warn(format!("{failure} The workflow goes on."));
                Ok(Done { stop: Stop::MaxSteps, answer: format!("[{failure}]") })
            }
            done => {
                let finished = done.as_ref().is_ok_and(|done| done.stop == Stop::EndTurn);
                self.mark(line, if finished { PlanStatus::Completed } else { PlanStatus::Pending });
                done
            }
        }
    }

    async fn attempt(
        &self,
        agent: &Agent,
        seat: Option<&Seat>,
        note: &str,
    ) -> Result<Done, RunError> {
        let run = &self.run;
        let label = Label::new(ToolKind::Think, &format!("Agent {}", agent.id));
        let entry = Entry::open(&run.session.events, "workflow_step", label, Default::default());
        entry.start();
        let done = match seat {
            Some(seat) => {
                let role = Role::new(run, agent.clone(), seat.clone());
                match run.spec.workflow_mode() {
                    WorkflowMode::Parallel | WorkflowMode::Orchestrator => {
                        role.work_steered(self.brief(note), self.task.len()).await
                    }
                    // A router or a judge would use the steering up, and do none of it.
                    _ => role.work_aside(self.brief(note), &run.cancel).await,
                }
            }
            None => {
                run.tell([format!("[{note}]")]);
                let stop = Role::main(run, agent.clone()).speak().await;
                stop.map(|stop| Done { stop, answer: run.answer() })
            }
        };
        entry.close(match &done {
            Ok(done) if done.stop != Stop::EndTurn => Outcome::failed(&done.answer),
            // The user has just read the answer itself.
            Ok(_) if seat.is_none() => Outcome::ok("Done."),
            Ok(done) => Outcome::ok(&done.answer),
            Err(error) => Outcome::failed(error.to_string()),
        });
        done
    }

    fn brief(&self, note: &str) -> Vec<Part> {
        let messages = self.run.session.recorder.history.lock().messages();
        let is_task = |last: &Message| match last {
            Message::User { content } => content.starts_with(&self.task),
            _ => false,
        };
        let earlier = match messages.split_last() {
            Some((last, earlier)) if is_task(last) => earlier,
            _ => &messages,
        };
        let earlier = (!earlier.is_empty()).then(|| {
            let transcript = native::transcript(earlier, EARLIER_BYTES);
            Part::context(format!("<conversation>\n{transcript}\n</conversation>"))
        });
        earlier
            .into_iter()
            .chain(self.task.clone())
            .chain([Part::context(format!("[{note}]"))])
            .collect()
    }
}
