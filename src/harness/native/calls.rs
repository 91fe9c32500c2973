//! Running the tool calls of one answer.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;

use super::repeats::Repeats;
use crate::event::{Call, CallInfo, Event, Label, Outcome, ToolKind, text};
use crate::harness::Turn;
use crate::spec::HookPoint;
use crate::tools::{DynTool, ToolCx};

/// After a cancel, how long a tool has to return what it has so far.
const CANCEL_GRACE: Duration = Duration::from_millis(100);
const NOT_RUN: &str = "Not run: the turn was cancelled.";
const READS_AT_ONCE: usize = 8;

pub struct Calls<'a> {
    pub turn: &'a Turn<'a>,
    pub tools: &'a [Arc<dyn DynTool>],
    pub parallel: bool,
    pub result_bytes: usize,
}

struct Planned<'a> {
    call: &'a Call,
    tool: Option<&'a dyn DynTool>,
    label: Label,
}

impl Planned<'_> {
    fn reads_only(&self) -> bool {
        self.tool.is_none_or(DynTool::reads_only)
    }
}

impl<'a> Calls<'a> {
    /// Neighbouring reads run side by side. Anything else runs alone, in the model's order.
    pub async fn run(&self, calls: &'a [Call], repeats: &mut Repeats) {
        let planned: Vec<_> = calls.iter().map(|call| self.announce(call)).collect();
        for batch in planned.chunk_by(|a, b| self.parallel && a.reads_only() && b.reads_only()) {
            let running = batch.iter().map(|one| async move { (one, self.outcome(one).await) });
            let running: Vec<_> = running.collect();
            let mut finished = futures::stream::iter(running).buffer_unordered(READS_AT_ONCE);
            while let Some((one, outcome)) = finished.next().await {
                let nudge = repeats.note(one.call, &outcome, one.reads_only());
                self.complete(one.call, outcome, nudge);
            }
        }
    }

    pub async fn run_one(&self, call: &'a Call, repeats: &mut Repeats) -> Outcome {
        let planned = self.announce(call);
        let outcome = self.outcome(&planned).await;
        let nudge = repeats.note(call, &outcome, planned.reads_only());
        self.complete(call, outcome, nudge)
    }

    fn complete(&self, call: &Call, mut outcome: Outcome, nudge: &str) -> Outcome {
        let masked = self.turn.host.secrets.mask(&outcome.output);
        let room = self.result_bytes.saturating_sub(nudge.len());
        outcome.output = format!("{}{nudge}", text::head_and_tail(&masked, room));
        let (call_id, tool_name) = (call.id.clone(), call.name.clone());
        self.turn.events.emit(Event::ToolCompleted {
            call_id,
            tool_name,
            outcome: outcome.clone(),
        });
        outcome
    }

    fn announce(&self, call: &'a Call) -> Planned<'a> {
        let tool = self.tools.iter().find(|tool| tool.name() == call.name).map(Arc::as_ref);
        let label = match tool {
            Some(tool) => tool.describe(&call.arguments, &self.turn.host.workspace),
            None => Label::new(ToolKind::Other, &call.name),
        };
        self.turn.events.emit(Event::ToolRequested {
            call_id: call.id.clone(),
            tool_name: call.name.clone(),
            arguments: call.arguments.clone(),
            label: label.clone(),
        });
        Planned { call, tool, label }
    }

    async fn outcome(&self, planned: &Planned<'_>) -> Outcome {
        let Planned { call, tool, label } = planned;
        let Turn { host, events, cancel, hooks, .. } = *self.turn;
        if cancel.is_cancelled() {
            return Outcome::failed(NOT_RUN);
        }
        if let Some(fault) = &call.fault {
            return Outcome::failed(fault);
        }
        let Some(tool) = tool else { return Outcome::failed(self.not_offered(&call.name)) };
        let info = CallInfo { id: &call.id, tool: &call.name, label, arguments: &call.arguments };
        let cx = ToolCx { host, call: info, events, cancel, room: self.result_bytes };
        let meant = tool.meant(info);
        let before = hooks.about(HookPoint::BeforeToolCall, meant, || json!({}));
        let before = cancel.run_until_cancelled(before).await.filter(|_| !cancel.is_cancelled());
        let Some(before) = before else { return Outcome::failed(NOT_RUN) };
        if let Some(denial) = before.denial {
            return Outcome::failed(denial);
        }
        let grace_over = async {
            cancel.cancelled().await;
            tokio::time::sleep(CANCEL_GRACE).await;
        };
        let mut outcome = tokio::select! {
            biased;
            done = tool.call(&cx) => done.unwrap_or_else(|error| Outcome::failed(error.to_string())),
            () = grace_over => Outcome::failed("The turn was cancelled before this finished."),
        };
        let facts = || json!({"success": outcome.success, "output": outcome.output});
        let after =
            cancel.run_until_cancelled(hooks.about(HookPoint::AfterToolCall, meant, facts)).await;
        for note in before.notes.into_iter().chain(after.unwrap_or_default().notes) {
            outcome.output += &format!("\n{note}");
        }
        outcome
    }

    fn not_offered(&self, name: &str) -> String {
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name()).collect();
        let why =
            self.turn.live.why_withheld(name).unwrap_or_else(|| {
                format!("There is no tool named `{}`.", text::one_line(name, 80))
            });
        match names.as_slice() {
            [] => format!("{why} Answer without tools."),
            names => format!("{why} The tools are: {}.", names.join(", ")),
        }
    }
}
