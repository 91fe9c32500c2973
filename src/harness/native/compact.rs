//! Keeping the history inside the model's window: first prune old tool output, then summarise.

use super::{Step, summary};
use crate::event::{Compaction, Event, Level, Message};
use crate::harness::RunError;
use crate::harness::history::{self, boundary};
use crate::model::ModelError;
use crate::spec::HookPoint;

const LONGEST_RESERVE: u64 = 16_384;
const LONGEST_TAIL: u64 = 24_576;

#[derive(Clone, Copy, PartialEq)]
pub enum Pressure {
    /// Compact only if the next request would reach into the reserve.
    Filling,
    /// The server has refused this many requests in a row. Each time, less is kept.
    Refused(u32),
}

pub struct Compactor<'a> {
    step: &'a Step<'a>,
    window: u64,
}

impl<'a> Compactor<'a> {
    pub fn new(step: &'a Step<'a>) -> Self {
        Self { step, window: step.window() }
    }

    /// The window that the server named beats the one we knew.
    pub fn within(self, window: Option<u64>) -> Self {
        Self { window: window.unwrap_or(self.window), ..self }
    }

    /// Says whether the history became shorter.
    pub async fn relieve(&self, pressure: Pressure) -> Result<bool, ModelError> {
        let used = self.step.tokens();
        let limit = match pressure {
            Pressure::Filling if used <= usable(self.window) => return Ok(false),
            Pressure::Filling => usable(self.window),
            // The server has shown that our count was low, or the window is not what we thought.
            Pressure::Refused(times) => usable(self.window.min(used)) >> (times - 1),
        };
        let room = limit.saturating_sub(history::tokens(self.step.fixed_bytes));
        if room == 0 && pressure == Pressure::Filling {
            return Ok(false);
        }
        let messages = self.step.turn.history.lock().messages();
        let tail = start_of_tail(&messages, room);
        let (old, kept) = messages.split_at(boundary(&messages, tail));
        // Of results that cannot all stay, the last does, so that repeating the others gets on.
        let last_unread = unread_step(&messages).map(|step| boundary(&messages, step + 1) - 1);
        let stale = &messages[..last_unread.map_or(tail, |last| last.min(tail))];
        let prunable = history::tokens(stale.iter().map(history::prunable_bytes).sum());
        // Pruning to just under the limit would break the prompt cache again at the next step.
        let compaction = if prunable > 0 && used.saturating_sub(prunable) < limit / 10 * 7 {
            self.tell_hooks(HookPoint::BeforeCompact).await;
            Compaction::Prune { keep: messages.len() - stale.len() }
        } else if old.len() > 1 || old.iter().map(history::bytes).sum::<usize>() > budget(room) {
            self.tell_hooks(HookPoint::BeforeCompact).await;
            let written = summary::write(self.step, old, history::bytes_for(limit), "").await;
            let notes = match written {
                Ok(notes) => notes,
                // The turn would fail anyway, and a later one can still have a real summary.
                Err(error @ (ModelError::Auth(_) | ModelError::Unavailable(_))) => {
                    return Err(error);
                }
                Err(error) => {
                    let why =
                        format!("No summary could be made, so older steps are cut short. {error}");
                    self.step.turn.events.notice(Level::Warning, why);
                    summary::transcript(old, budget(room) / 2)
                }
            };
            Compaction::Summary { keep: kept.len(), summary: self.compose(&notes, budget(room)) }
        } else {
            return Ok(false);
        };
        drop(messages);
        self.apply(compaction).await;
        Ok(true)
    }

    pub async fn summarise_all(&self, focus: &str) -> Result<(), RunError> {
        let limit = usable(self.window);
        let messages = self.step.turn.history.lock().messages();
        self.tell_hooks(HookPoint::BeforeCompact).await;
        let notes = summary::write(self.step, &messages, history::bytes_for(limit), focus).await?;
        let room = limit.saturating_sub(history::tokens(self.step.fixed_bytes));
        let summary = self.compose(&notes, budget(room));
        drop(messages);
        self.apply(Compaction::Summary { keep: 0, summary }).await;
        Ok(())
    }

    async fn apply(&self, compaction: Compaction) {
        self.step.turn.events.emit(Event::ContextCompacted(compaction));
        self.step.turn.tell(self.tell_hooks(HookPoint::AfterCompact).await);
    }

    async fn tell_hooks(&self, point: HookPoint) -> Vec<String> {
        let facts = || serde_json::json!({"tokens": self.step.tokens(), "window": self.window});
        self.step.turn.hooks.at(point, facts).await.notes
    }

    fn compose(&self, notes: &str, bytes: usize) -> String {
        summary::compose(&self.step.turn.history.lock(), notes, bytes)
    }

    /// The error for a request that no compaction can make fit.
    pub fn too_large(&self, error: &ModelError) -> RunError {
        let messages = self.step.turn.history.lock().messages();
        let fixed = history::tokens(self.step.fixed_bytes);
        let newest = history::tokens(messages.last().map_or(0, history::bytes));
        let advice = if !self.step.agent.auto_compact {
            "Automatic compaction is off: use /compact.".into()
        } else if fixed >= newest {
            format!(
                "The instructions and tool definitions alone take about {fixed} tokens. Shorten the \
                 instruction files, offer fewer tools (as `core` does), or use a larger window."
            )
        } else {
            format!("The newest message alone takes about {newest} tokens. Send less at once.")
        };
        RunError::Failed(format!("{error} The window is {} tokens. {advice}", self.window))
    }
}

/// The window less a reserve for the answer.
pub fn usable(window: u64) -> u64 {
    window - (window / 5).min(LONGEST_RESERVE)
}

/// How many bytes a summary may take, of `room` tokens.
fn budget(room: u64) -> usize {
    history::bytes_for(room / 5 * 2).clamp(600, 60_000)
}

/// Where the messages start that stay as they are, in a context with `room` tokens for messages.
/// A prompt not yet answered always stays. So do results not yet read, if they fit beside a summary.
fn start_of_tail(messages: &[Message], room: u64) -> usize {
    let mut left = history::bytes_for((room / 5 * 2).min(LONGEST_TAIL));
    let fits =
        |message: &&Message| left.checked_sub(history::bytes(message)).map(|l| left = l).is_some();
    let kept = messages.iter().rev().take_while(fits).count();
    let unanswered = usize::from(matches!(messages.last(), Some(Message::User { .. })));
    let start = messages.len() - kept.max(unanswered);
    let size = |step: usize| history::tokens(messages[step..].iter().map(history::bytes).sum());
    let step = unread_step(messages).filter(|step| size(*step) <= room / 5 * 3);
    step.map_or(start, |step| step.min(start))
}

/// The model's last message, if it made calls. No request has carried their results yet.
fn unread_step(messages: &[Message]) -> Option<usize> {
    let last = messages.iter().rposition(|message| matches!(message, Message::Assistant(_)))?;
    matches!(messages.get(last + 1), Some(Message::Tool(_))).then_some(last)
}
