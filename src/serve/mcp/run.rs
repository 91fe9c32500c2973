//! One call of `run_harness`: a session of its own, with nobody to ask.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Harnesses, Task};
use crate::event::{Answer, Ask, Envelope, Event, Level, QUESTION, Setting, Shared, Stop};
use crate::host::Frontend;
use crate::model::Pins;
use crate::session::{Opening, Overrides, Prompt, Seen, Session, Setup};

#[derive(Default)]
struct Caller {
    seen: Shared<Seen>,
    warnings: Shared<Vec<String>>,
    /// How many calls have started, and the title of the last.
    progress: watch::Sender<(u32, String)>,
}

#[async_trait]
impl Frontend for Caller {
    fn show(&self, envelope: &Envelope) {
        self.seen.lock().add(envelope);
        match &envelope.event {
            Event::ToolRequested { tool_name, label, .. } if tool_name != QUESTION => {
                self.progress.send_replace((self.seen.lock().calls, label.title.clone()));
            }
            Event::Notice { level: Level::Warning, text } => {
                self.warnings.lock().push(text.clone())
            }
            _ => {}
        }
    }

    async fn approve(&self, ask: &Ask) -> Answer {
        self.seen.lock().denied.push(ask.label.title.clone());
        Answer::Nobody
    }
}

impl Harnesses {
    pub(super) async fn run(
        &self,
        task: Task,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResult, String> {
        let prompt = Prompt::text(task.task);
        if prompt.is_empty() || prompt.is_built_in() {
            return Err("`task` must say what to do. It cannot be empty, or a command.".into());
        }
        let (_, search) = self.pick(task.harness.as_deref())?;
        let pins = Pins::for_mcp(task.provider.as_deref(), task.model.as_deref(), &self.env);
        // As beside `--harness`, the model is meant for an external harness too.
        let overrides = Overrides { flagged: vec![Setting::Harness], ..Overrides::default() };
        let setup = Arc::new(Setup::new(search, pins, overrides, self.env.clone()));
        let caller = Arc::new(Caller::default());
        let opening = Opening::fresh(self.workspace.clone(), caller.clone());
        // A task of its own closes the session even if this future is dropped.
        let cancel = self.closing.child_token();
        let (running, _on_drop) = (self.runs.clone().read_owned().await, cancel.drop_guard_ref());
        let (progress, stop) = (caller.progress.subscribe(), cancel.clone());
        let mut ended = tokio::spawn(async move {
            let _running = running;
            converse(&setup, opening, prompt, &stop).await
        });
        let ended = tokio::select! {
            ended = &mut ended => ended,
            _ = context.ct.run_until_cancelled(report(progress, &context)) => {
                cancel.cancel();
                ended.await
            }
        };
        Ok(caller.result(ended.unwrap_or_else(|bug| Err(bug.to_string()))))
    }
}

async fn converse(
    setup: &Arc<Setup>,
    opening: Opening,
    prompt: Prompt,
    cancel: &CancellationToken,
) -> Result<Stop, String> {
    let session = Session::new(setup, opening).await.map_err(|error| error.to_string())?;
    let ended = cancel.run_until_cancelled(session.prompt(prompt)).await;
    session.close().await;
    ended.map_or(Ok(Stop::Cancelled), |it| it.map(|it| it.stop).map_err(|it| it.to_string()))
}

/// Many clients give up on a call that stays silent. It runs for as long as the call does.
async fn report(mut progress: watch::Receiver<(u32, String)>, to: &RequestContext<RoleServer>) {
    while progress.changed().await.is_ok() {
        let Some(token) = to.meta.get_progress_token() else { continue };
        let (calls, title) = progress.borrow_and_update().clone();
        let step = ProgressNotificationParam::new(token, calls.into()).with_message(title);
        // If the client is gone, the call is about to be cancelled.
        to.peer.notify_progress(step).await.ok();
    }
}

impl Caller {
    /// The answer or the cause of the failure, and then what the caller should know about the run.
    fn result(&self, ended: Result<Stop, String>) -> CallToolResult {
        let seen = self.seen.lock();
        let mut notes = std::mem::take(&mut *self.warnings.lock());
        notes.extend(seen.denied.iter().map(|it| format!("Denied, with nobody to ask: {it}")));
        notes.extend(seen.session.iter().map(|id| format!("Session: {id}")));
        let said = match &ended {
            Ok(Stop::EndTurn) => seen.answer.clone(),
            Ok(stop) => format!("The run stopped early ({}).\n{}", stop.name(), seen.answer),
            Err(cause) => cause.clone(),
        };
        let texts = [said, notes.join("\n")].into_iter().filter(|text| !text.is_empty());
        let content = texts.map(ContentBlock::text).collect();
        match ended {
            Ok(Stop::EndTurn) => CallToolResult::success(content),
            _ => CallToolResult::error(content),
        }
    }
}
