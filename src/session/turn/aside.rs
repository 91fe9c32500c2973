//! An agent at work in a context of its own. The user sees its tool calls and its answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::Run;
use super::role::Role;
use crate::event::{Emit, Event, Label, Message, Part, Shared, Sink, Stop};
use crate::harness::{History, Live, RunError, Turn};

/// How an agent's work ended.
pub(super) struct Done {
    pub stop: Stop,
    pub answer: String,
}

struct Aside {
    agent: String,
    history: Shared<History>,
    /// Its replies without calls. Each was its answer, until steering made it go on.
    answers: Shared<Vec<String>>,
    session: Sink,
}

/// Passes steering on to an agent aside. Until someone answers the user, it joins their prompt.
pub(super) struct Listener {
    aside: Arc<Aside>,
    /// How many parts of that prompt it has.
    heard: AtomicUsize,
}

impl Listener {
    /// Says whether there was anything, also if another agent has taken it in.
    pub async fn catch_up(&self, run: &Arc<Run>) -> bool {
        if run.session.waiting() > 0 {
            run.lead().take_steering().await;
        }
        let mut prompt = run.prompt();
        let heard = self.heard.fetch_max(prompt.len(), Ordering::Relaxed);
        let has_news = heard < prompt.len();
        if has_news {
            self.aside
                .emit(Event::MessageCreated(Message::User { content: prompt.split_off(heard) }));
        }
        has_news
    }
}

impl Role {
    /// As `work_aside`, with steering. `content` has the first `heard` parts of the prompt.
    pub(super) async fn work_steered(
        mut self,
        content: Vec<Part>,
        heard: usize,
    ) -> Result<Done, RunError> {
        let aside = self.aside();
        self.listener = Some(Listener { aside: aside.clone(), heard: heard.into() });
        self.work_in(aside, content, &self.run.cancel).await
    }

    pub(super) async fn work_aside(
        &self,
        content: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<Done, RunError> {
        self.work_in(self.aside(), content, cancel).await
    }

    fn aside(&self) -> Arc<Aside> {
        let session = self.run.session.events.clone();
        let (history, answers) = Default::default();
        Arc::new(Aside { agent: self.id.clone(), history, answers, session })
    }

    async fn work_in(
        &self,
        aside: Arc<Aside>,
        content: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<Done, RunError> {
        let events: Sink = aside.clone();
        events.emit(Event::MessageCreated(Message::User { content }));
        let turn = Turn { events: &events, history: &aside.history, cancel, ..self.main_turn() };
        let stop = self.agent.run(&turn).await?;
        let mut answers = aside.answers.lock().clone();
        answers.push(aside.history.lock().answer());
        answers.retain(|text| !text.trim().is_empty());
        answers.dedup();
        let mut answer = answers.join("\n\n");
        if stop != Stop::EndTurn {
            answer += &format!("\n[{} did not finish: {}]", self.id, stop.name());
        }
        Ok(Done { stop, answer })
    }
}

#[async_trait]
impl Emit for Aside {
    fn emit(&self, mut event: Event) {
        self.history.lock().apply(&event);
        match &mut event {
            Event::MessageCreated(Message::Assistant(reply)) if reply.calls().next().is_none() => {
                return self.answers.lock().push(reply.text());
            }
            Event::ModelCompleted { aside, .. } => *aside = Some(self.agent.clone()),
            Event::ToolRequested { label, .. } => {
                label.title =
                    Label::new(label.kind, &format!("{}: {}", self.agent, label.title)).title;
            }
            Event::ToolOutput { .. } | Event::ToolCompleted { .. } | Event::Notice { .. } => {}
            _ => return,
        }
        self.session.emit(event);
    }

    async fn ready(&self) {
        self.session.ready().await;
    }
}
