//! The person's side of a session: an editor, a terminal, or nobody.

use std::io;
use std::path::Path;

use async_trait::async_trait;

use crate::event::{Answer, Ask, Emit, Envelope, Event, Sink};

#[async_trait]
pub trait Frontend: Send + Sync {
    /// Queues an event for display. Questions asked later are shown after it.
    fn show(&self, envelope: &Envelope);

    /// Queues an event from the log of a session that is being loaded.
    fn replay(&self, _envelope: &Envelope) {}

    /// Waits while too much is queued.
    async fn ready(&self) {}

    async fn approve(&self, ask: &Ask) -> Answer;

    /// The editor's text for a file, unsaved changes included. `None`: use the disk.
    async fn read_text(&self, _path: &Path) -> Option<io::Result<String>> {
        None
    }

    /// Writes through the editor. `None`: use the disk.
    async fn write_text(&self, _path: &Path, _text: &str) -> Option<io::Result<()>> {
        None
    }
}

/// Puts a question to the person, on the record. A diff is left off it, since the model can read
/// the log, and a diff quotes a file that it may not be allowed to read.
pub(super) async fn put(ask: Ask, frontend: &dyn Frontend, sink: &Sink) -> Answer {
    sink.emit(Event::ApprovalRequested(Ask { diff: None, ..ask.clone() }));
    let answer = frontend.approve(&ask).await;
    sink.emit(Event::ApprovalResolved { call_id: ask.call_id, answer });
    answer
}

/// Has no files, and nobody behind it.
pub(super) struct Absent;

#[async_trait]
impl Frontend for Absent {
    fn show(&self, _: &Envelope) {}

    async fn approve(&self, _: &Ask) -> Answer {
        Answer::Nobody
    }
}

#[async_trait]
impl Emit for Absent {
    fn emit(&self, _: Event) {}

    async fn ready(&self) {}
}
