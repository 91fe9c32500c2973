//! One message, and the task that it starts or continues.

mod output;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::output::Output;
use super::Agent;
use super::binding::{News, Operation, state};
use crate::event::{Part, Stop};
use crate::harness::external::loose::Loose;
use crate::harness::external::remote::{Channel, Fault, Feed, Polls, Task, Update};

const WAITING: [&str; 2] = ["input-required", "auth-required"];
const ENDED: [&str; 4] = ["completed", "failed", "rejected", "canceled"];

/// Where a conversation stands. It is kept in the session's log.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    address: String,
    context: String,
    /// A task that waits for our answer.
    task: String,
}

impl Place {
    /// Its ids mean nothing to another agent.
    pub fn parse(text: &str, address: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|place: &Self| place.address == address)
    }
}

pub struct Turn<'a> {
    agent: &'a mut Agent,
    place: Place,
    /// `None` once it is sent.
    message: Option<Value>,
    /// Without one, the task is asked after.
    feed: Option<Feed>,
    polls: Polls,
    id: String,
    state: String,
    /// The question that we are answering, which an early snapshot may still show.
    answered: Option<Value>,
    output: Output,
}

impl<'a> Turn<'a> {
    /// A waiting task is looked up first: it may be gone, and what it has made is no news.
    pub async fn after(agent: &'a mut Agent, place: Option<Place>) -> Self {
        let address = agent.connection.address();
        let place = place.unwrap_or(Place { address, ..Place::default() });
        let (message, feed, polls, id, state, answered, output) = Default::default();
        let mut turn = Self { agent, place, message, feed, polls, id, state, answered, output };
        if !turn.place.task.is_empty() {
            let id = turn.place.task.clone();
            match turn.ask(Operation::Get(&id)).await {
                Ok(answer) => turn.catch_up(&answer),
                Err(fault) if fault.has_status(&[404]) || fault.has_code(&["-32001"]) => {
                    turn.place.task.clear();
                }
                // Not every agent answers this, and the message itself will show a real fault.
                Err(_) => {}
            }
        }
        turn
    }

    fn catch_up(&mut self, answer: &Value) {
        let Some(News::Task(task)) = News::read(answer) else { return };
        let status = &task["status"];
        if ENDED.contains(&state(status).as_str()) {
            return self.place.task.clear();
        }
        self.output.skip(task);
        let is_unique = status["timestamp"].is_string() || status["message"].is_object();
        self.answered = is_unique.then(|| status.clone());
    }

    pub fn takes_images(&self) -> bool {
        self.agent.card.takes_images()
    }

    pub fn say(&mut self, parts: Vec<Part>) {
        let Place { context, task, .. } = &self.place;
        self.message = Some(self.agent.endpoint.binding.message(&parts, context, task));
        self.id.clone_from(task);
    }

    /// Whether the message itself was refused as invalid, so that no work has begun.
    pub fn is_turned_down(&self, fault: &Fault) -> bool {
        let is_invalid = fault.has_status(&[400, 404]) || fault.has_code(&["-32602", "-32001"]);
        is_invalid && self.id.is_empty() && self.state.is_empty()
    }

    /// The task's id and state.
    pub fn standing(&self) -> (String, String) {
        (self.id.clone(), self.state.clone())
    }

    async fn ask(&mut self, operation: Operation<'_>) -> Result<Value, Fault> {
        let answer = self.agent.open(operation).await?.next(&self.agent.channel).await?;
        self.checked(answer.ok_or_else(|| self.agent.channel.fault("sent an empty answer"))?)
    }

    fn checked(&self, answer: Value) -> Result<Value, Fault> {
        match answer["error"].is_null() {
            true => Ok(answer),
            false => Err(self.agent.channel.refusal(200, &answer)),
        }
    }

    /// A stream that stops early does not stop the task, so from then on it is asked after.
    async fn next(&mut self) -> Result<Value, Fault> {
        if let Some(message) = self.message.take() {
            if !self.agent.card.streams() {
                return self.ask(Operation::Send(&message)).await;
            }
            self.feed = Some(self.agent.open(Operation::Stream(&message)).await?);
        }
        if let Some(feed) = &mut self.feed {
            match feed.next(&self.agent.channel).await {
                Ok(Some(answer)) => return self.checked(answer),
                Ok(None) | Err(Fault::Lost(_)) if !self.id.is_empty() => self.feed = None,
                Ok(None) => return Err(self.agent.channel.fault("ended without an answer")),
                Err(fault) => return Err(fault),
            }
        }
        if self.id.is_empty() {
            return Err(self.agent.channel.fault("started a task and did not name it"));
        }
        self.polls.wait().await;
        let id = self.id.clone();
        self.ask(Operation::Get(&id)).await
    }

    fn take_in(&mut self, news: &News<'_>, updates: &mut Vec<Update>) {
        let (News::Task(about)
        | News::Message(about)
        | News::Status(about)
        | News::Artifact(about)) = *news;
        let id = if matches!(news, News::Task(_)) { &about["id"] } else { &about["taskId"] };
        if let Some(id) = id.filled() {
            self.id = id.into();
        }
        if let Some(context) = about["contextId"].filled() {
            self.place.context = context.into();
        }
        match news {
            News::Artifact(_) => {
                self.output.artifact(&about["artifact"], about["append"] == true, updates);
            }
            News::Message(_) => {
                self.output.message(about, updates);
                // Within a running task, a message is not the last word.
                if self.state.is_empty() {
                    self.state = "completed".into();
                }
            }
            News::Task(_) if self.answered.as_ref() == Some(&about["status"]) => {}
            News::Task(_) | News::Status(_) => {
                for artifact in about["artifacts"].items() {
                    self.output.artifact(artifact, false, updates);
                }
                self.state = state(&about["status"]);
                match self.state.as_str() {
                    "failed" | "rejected" => {}
                    "completed" | "canceled" | "input-required" | "auth-required" => {
                        self.output.conclude(about, updates);
                    }
                    _ => self.output.progress(&about["status"]["message"], updates),
                }
            }
        }
    }

    fn ending(&self, news: &News<'_>, updates: &mut Vec<Update>) -> Result<Option<Stop>, Fault> {
        let channel = &self.agent.channel;
        match (self.state.as_str(), news) {
            ("failed" | "rejected", News::Task(about) | News::Status(about)) => {
                let said = output::text_of(&about["status"]["message"]);
                let said = Some(channel.quote(&said)).filter(|said| !said.is_empty());
                let what = if self.state == "failed" { "failed" } else { "rejected the task" };
                Err(channel
                    .fault(&format!("{what}: {}", said.as_deref().unwrap_or("no cause was given"))))
            }
            ("canceled", _) => Ok(Some(Stop::Cancelled)),
            ("auth-required", _) => {
                let text =
                    "The A2A agent waits for an authorization. Reply once you have given it.";
                updates.push(Update::Warning(text.into()));
                Ok(Some(Stop::EndTurn))
            }
            ("completed" | "input-required", _) => Ok(Some(Stop::EndTurn)),
            _ => Ok(None),
        }
    }
}

#[async_trait]
impl Task for Turn<'_> {
    fn channel(&self) -> &Channel {
        &self.agent.channel
    }

    fn has_id(&self) -> bool {
        !self.id.is_empty()
    }

    async fn advance(&mut self, updates: &mut Vec<Update>) -> Result<Option<Stop>, Fault> {
        let answer = self.next().await?;
        let nonsense = || self.agent.channel.nonsense("a task or a message", &answer.to_string());
        let news = News::read(&answer).ok_or_else(nonsense)?;
        let before = self.place.clone();
        self.take_in(&news, updates);
        let waits = WAITING.contains(&self.state.as_str());
        self.place.task = if waits { self.id.clone() } else { String::new() };
        if self.place != before {
            updates.push(Update::Remember(serde_json::json!(self.place).to_string()));
        }
        self.ending(&news, updates)
    }

    async fn cancel(&mut self) -> Result<(), Fault> {
        if !self.has_id() || ENDED.contains(&self.state.as_str()) {
            return Ok(());
        }
        let id = self.id.clone();
        self.ask(Operation::Cancel(&id)).await.map(drop)
    }
}
