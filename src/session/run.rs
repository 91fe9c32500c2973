//! One run, from its prompt to its one terminal event.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::turn::Run;
use super::{Ended, Prompt, Session};
use crate::event::text::one_line;
use crate::event::{Event, Stop};
use crate::harness::RunError;
use crate::spec::PromptPersistence;

const PREVIEW_CHARS: usize = 200;

impl Session {
    pub(super) async fn run(
        self: &Arc<Self>,
        prompt: Prompt,
        cancel: CancellationToken,
    ) -> Result<Ended, RunError> {
        self.learn_keys();
        let refreshed = self.refresh().await;
        let command = prompt.built_in().filter(|(it, _)| !self.state.lock().offers.replaces(*it));
        if command.is_none() || prompt.is_shell {
            self.start_log(&prompt.text).map_err(RunError::of)?;
        }
        self.recorder.begin_run(cancel.clone());
        self.events.emit(self.started(&prompt, refreshed.as_ref().ok()));
        let work = async {
            match command {
                Some((command, rest)) => {
                    self.events.emit(Event::CommandRequested { text: prompt.text.clone() });
                    self.command(command, rest, refreshed, &cancel).await
                }
                None => {
                    let written = refreshed.as_ref().map(|next| next.review.loaded().spec.clone());
                    let is_stored = self
                        .store_unless_guarded(&prompt, &written.unwrap_or_else(|_| self.spec()));
                    let Some(ready) = cancel.run_until_cancelled(self.prepare(refreshed?)).await
                    else {
                        return Ok(Stop::Cancelled);
                    };
                    Run::new(self, ready?, &cancel).converse(&prompt, is_stored).await
                }
            }
        };
        let bug =
            |_| Err(RunError::of("SuperQode hit a bug: see its stderr. The session is intact."));
        let stop = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(bug);
        self.end(stop, &cancel)
    }

    fn started(&self, prompt: &Prompt, next: Option<&super::prepare::Next>) -> Event {
        let state = self.state.lock();
        let spec = next.map_or(&state.review, |next| &next.review).spec();
        self.recorder.name_harness(&spec.name);
        let choice = state.model.as_ref().ok().and_then(Option::as_ref);
        let choice = choice.filter(|_| self.uses_our_model(spec));
        let text = self.recorder.secrets.mask(&prompt.text);
        Event::RunStarted {
            harness: spec.name.clone(),
            runtime: spec.runtime.backend.clone(),
            provider: choice.map(|choice| choice.provider().to_owned()),
            model: choice.map(|choice| choice.model().to_owned()),
            prompt_preview: match spec.context.prompt_persistence {
                PromptPersistence::Off => String::new(),
                PromptPersistence::Preview => one_line(&text, PREVIEW_CHARS),
                PromptPersistence::Full => text.into_owned(),
            },
        }
    }

    fn end(
        &self,
        stop: Result<Stop, RunError>,
        cancel: &CancellationToken,
    ) -> Result<Ended, RunError> {
        let stop = match self.recorder.fault() {
            Some(fault) => Err(RunError::Failed(fault)),
            // Whatever went wrong after a cancel, the client is owed `cancelled`.
            None if cancel.is_cancelled() => Ok(Stop::Cancelled),
            None => stop,
        };
        let stop = stop.map_err(|error| error.map(|text| self.recorder.secrets.mask(&text).into()));
        if stop.is_err() {
            // By the next prompt, the person may have corrected a key or started the server.
            self.state.lock().client = None;
        }
        let spent = self.recorder.history.lock().spent_in_run;
        let ending = match &stop {
            Ok(Stop::Cancelled) => Event::RunCancelled {},
            Ok(stop) => {
                Event::RunCompleted { stop: *stop, usage: spent.usage, cost_usd: spent.cost_usd() }
            }
            Err(error) => Event::RunFailed { error: error.to_string() },
        };
        self.recorder.end_run("The turn ended before this finished.", ending);
        stop.map(|stop| Ended { stop, spent })
    }
}
