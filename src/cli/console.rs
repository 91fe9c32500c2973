//! The frontend of a headless run: the answer on stdout, everything else on stderr.

use std::sync::MutexGuard;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::output::print_exact;
use super::run::Format;
use super::{Failure, tell, warn};
use crate::event::text::{one_line, printable};
use crate::event::{Answer, Ask, Envelope, Event, Level, QUESTION, Shared};
use crate::host::Frontend;
use crate::session::Seen;

pub struct Console {
    format: Format,
    streams: bool,
    quiet: bool,
    seen: Shared<Seen>,
    mid_line: Shared<bool>,
    closed: CancellationToken,
}

impl Console {
    pub fn new(format: Format, streams: bool, quiet: bool) -> Self {
        let (seen, mid_line, closed) = Default::default();
        Self { format, streams: streams && format == Format::Text, quiet, seen, mid_line, closed }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock()
    }

    /// Completes when nobody reads stdout any more.
    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Prints the answer, unless it was streamed. Part of a failed answer is no answer.
    pub fn finish(&self, answered: bool) -> Result<(), Failure> {
        let seen = self.seen();
        match answered && !self.streams && !seen.answer.is_empty() {
            true => super::say(seen.answer.trim_end()),
            false => Ok(()),
        }
    }

    fn print(&self, text: &str) {
        if print_exact(text).is_err() {
            self.closed.cancel();
        }
    }
}

#[async_trait]
impl Frontend for Console {
    fn show(&self, envelope: &Envelope) {
        if self.format == Format::Jsonl && !matches!(envelope.event, Event::MenuChanged(_)) {
            self.print(&format!("{}\n", serde_json::json!(envelope)));
        }
        self.seen().add(envelope);
        let mut mid_line = self.mid_line.lock();
        if *mid_line && !matches!(envelope.event, Event::MessageDelta { .. }) {
            *mid_line = false;
            self.print("\n");
        }
        match &envelope.event {
            Event::MessageDelta { text } if self.streams => {
                *mid_line = !text.ends_with('\n');
                self.print(&printable(text));
            }
            Event::ToolRequested { tool_name, .. } | Event::ToolCompleted { tool_name, .. }
                if tool_name == QUESTION => {}
            Event::ToolRequested { label, .. } if !self.quiet => {
                tell(format_args!("> {}", label.title));
            }
            Event::ToolCompleted { outcome, tool_name, .. } if !outcome.success && !self.quiet => {
                tell(format_args!("  {tool_name} failed: {}", one_line(&outcome.output, 200)));
            }
            Event::ArtifactCreated(artifact) if self.format == Format::Text => {
                tell(artifact.describe());
            }
            Event::Notice { level: Level::Warning, text } => warn(text),
            Event::Notice { text, .. } if !self.quiet => tell(text),
            _ => {}
        }
    }

    async fn approve(&self, ask: &Ask) -> Answer {
        self.seen().denied.push(ask.label.title.clone());
        Answer::Nobody
    }
}
