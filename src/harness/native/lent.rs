//! The steps of our loop, lent one by one to a loop that runs in another process.

use std::sync::Arc;

use super::calls::Calls;
use super::compact::{Compactor, Pressure};
use super::repeats::Repeats;
use super::summary::NoticesOnly;
use super::{Agent, Step, ask_hooks};
use crate::event::{Call, Level, Outcome, Sink, Stop, text};
use crate::harness::{RunError, Turn};
use crate::model::{Completion, ModelError, Request};

pub struct Lender<'a> {
    agent: &'a Agent,
    turn: &'a Turn<'a>,
    repeats: Repeats,
    /// Requests in a row that the server refused as too large.
    overflows: u32,
    result_bytes: usize,
}

impl<'a> Lender<'a> {
    pub fn new(agent: &'a Agent, turn: &'a Turn<'a>) -> Self {
        let repeats = Repeats::new(agent.edit_nudge);
        Self { agent, turn, repeats, overflows: 0, result_bytes: text::RESULT_BYTES }
    }

    /// Counts a model request, unless a limit ends the run first.
    pub fn take_step(&self) -> Result<Option<Stop>, RunError> {
        if let Some(why) = self.repeats.gave_up() {
            self.turn.events.notice(Level::Warning, why);
            return Ok(Some(Stop::MaxSteps));
        }
        self.agent.take_step(self.turn)
    }

    /// Adds steering and reminders to the history, and compacts it. Says whether it changed.
    pub async fn catch_up(&self) -> Result<bool, RunError> {
        let step = self.step().await?;
        let mut changed = step.take_news().await;
        if self.agent.auto_compact {
            changed |= Compactor::new(&step).relieve(Pressure::Filling).await?;
        }
        Ok(changed)
    }

    /// Compacts the history after a refusal, or else gives the error that ends the run.
    pub async fn make_room(&mut self, error: ModelError) -> Result<(), RunError> {
        self.overflows += 1;
        self.step().await?.make_room(error, self.overflows).await
    }

    /// Only an answer in the conversation itself is shown as it streams.
    pub async fn ask(
        &mut self,
        request: &Request<'_>,
        is_aside: bool,
    ) -> Result<Result<Completion, ModelError>, RunError> {
        let step = self.step().await?;
        self.result_bytes = step.calls().result_bytes;
        let quiet: Sink = Arc::new(NoticesOnly(self.turn.events.clone()));
        let answer = match is_aside {
            true => step.send(request, &quiet).await,
            false => step.converse(request).await,
        };
        Ok(answer.inspect(|_| self.overflows = 0))
    }

    /// For a request that the other loop sends itself.
    pub async fn allow(&self, model: &str, request: &Request<'_>) -> Result<(), RunError> {
        Ok(ask_hooks(self.turn, model, request).await?)
    }

    pub async fn report_fill(&self) -> Result<(), RunError> {
        self.step().await.map(|step| step.report_fill())
    }

    pub async fn run(&mut self, call: &Call) -> Outcome {
        let (turn, tools) = (self.turn, &self.turn.live.tools().await);
        let calls = Calls { turn, tools, parallel: false, result_bytes: self.result_bytes };
        calls.run_one(call, &mut self.repeats).await
    }

    async fn step(&self) -> Result<Step<'a>, RunError> {
        self.agent.step(self.turn).await
    }
}
