//! One prompt in one session of its own, with nobody to ask.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::EvalError;
use crate::event::{Answer, Ask, Envelope, Event, Level, Shared, Stop};
use crate::host::Frontend;
use crate::session::{Opening, Prompt, RunError, Seen, Session, Setup};

/// Only these are kept, since a run can repeat a warning without end.
const MOST_WARNINGS: usize = 5;

pub struct Attempt {
    pub seen: Seen,
    pub warnings: Vec<String>,
    /// A run that is out of time is cancelled.
    pub stop: Result<Stop, String>,
    pub seconds: f64,
}

#[derive(Default)]
struct Watcher {
    seen: Shared<Seen>,
    warnings: Shared<Vec<String>>,
}

#[async_trait]
impl Frontend for Watcher {
    fn show(&self, envelope: &Envelope) {
        self.seen.lock().add(envelope);
        let Event::Notice { level: Level::Warning, text } = &envelope.event else { return };
        let mut warnings = self.warnings.lock();
        // Told apart here, since `approve` is also asked about trust.
        if text.starts_with("Denied `") {
            self.seen.lock().denied.push(text.clone());
        } else if warnings.len() < MOST_WARNINGS {
            warnings.push(text.clone());
        }
    }

    async fn approve(&self, _: &Ask) -> Answer {
        Answer::Nobody
    }
}

/// When it returns, nothing that the agent started is left.
pub async fn attempt(
    setup: Setup,
    workspace: &Path,
    prompt: &str,
    seconds: u32,
    cancel: &CancellationToken,
) -> Result<Attempt, EvalError> {
    let watcher = Arc::new(Watcher::default());
    let opening = Opening::fresh(workspace.into(), watcher.clone());
    let session = Session::new(&Arc::new(setup), opening).await;
    let session = session.map_err(|error| EvalError(error.to_string()))?;
    let start = Instant::now();
    let mut ended = std::pin::pin!(session.prompt(Prompt::text(prompt)));
    let limit = tokio::time::timeout(Duration::from_secs(seconds.into()), cancel.cancelled());
    let ended = tokio::select! {
        ended = &mut ended => ended,
        _ = limit => {
            session.cancel();
            ended.await
        }
    };
    let seconds = start.elapsed().as_secs_f64();
    session.close().await;
    let stop = match ended {
        Ok(ended) => Ok(ended.stop),
        Err(RunError::Failed(why)) => Err(why),
        // Every other trial would end the same way.
        Err(RunError::NeedsSetup(help)) => return Err(EvalError(help)),
    };
    let (seen, warnings) =
        (std::mem::take(&mut *watcher.seen.lock()), watcher.warnings.lock().clone());
    Ok(Attempt { seen, warnings, stop, seconds })
}
