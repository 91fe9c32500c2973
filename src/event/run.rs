//! The events of a session.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Answer, Artifact, Ask, CallId, Label, MenuChange, Message, Outcome, RunId, SessionId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    #[serde(flatten)]
    pub event: Event,
    /// Seconds since the Unix epoch.
    pub timestamp: f64,
    pub session_id: SessionId,
    pub run_id: Option<RunId>,
    /// Counts from 1 in each run.
    pub sequence: u64,
    pub harness_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Event {
    #[serde(rename = "run.started")]
    RunStarted {
        harness: String,
        runtime: String,
        provider: Option<String>,
        model: Option<String>,
        prompt_preview: String,
    },
    /// A whole message. An assistant's replaces the deltas before it in the model's history.
    #[serde(rename = "message.created")]
    MessageCreated(Message),
    /// A slash command that the session answers itself, in deltas. The model sees neither.
    #[serde(rename = "command.requested")]
    CommandRequested { text: String },
    /// What a slash command that the model answers stands for. Only the model sees it.
    #[serde(rename = "command.expanded")]
    CommandExpanded { text: String },
    #[serde(rename = "message.delta")]
    MessageDelta { text: String },
    #[serde(rename = "model.thinking")]
    ModelThinking { text: String },
    /// An attempt starts. Deltas of an attempt before it that did not finish leave the history.
    #[serde(rename = "model.requested")]
    ModelRequested { model: String },
    #[serde(rename = "model.completed")]
    ModelCompleted {
        model: String,
        usage: Option<Usage>,
        cost_usd: Option<f64>,
        /// Who asked, if it was not for the conversation itself: a sub-agent, or `summary`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        aside: Option<String>,
    },
    #[serde(rename = "tool.requested")]
    ToolRequested {
        call_id: CallId,
        tool_name: String,
        arguments: Map<String, Value>,
        #[serde(flatten)]
        label: Label,
    },
    /// The gate let the call through.
    #[serde(rename = "tool.started")]
    ToolStarted { call_id: CallId },
    /// More output of a running call. Shown, never stored.
    #[serde(rename = "tool.output")]
    ToolOutput { call_id: CallId, text: String },
    #[serde(rename = "tool.completed")]
    ToolCompleted {
        call_id: CallId,
        tool_name: String,
        #[serde(flatten)]
        outcome: Outcome,
    },
    #[serde(rename = "approval.requested")]
    ApprovalRequested(Ask),
    #[serde(rename = "approval.resolved")]
    ApprovalResolved { call_id: CallId, answer: Answer },
    #[serde(rename = "artifact.created")]
    ArtifactCreated(Artifact),
    #[serde(rename = "plan.updated")]
    PlanUpdated { entries: Vec<PlanEntry> },
    /// For the person; the model never sees it.
    #[serde(rename = "notice")]
    Notice { level: Level, text: String },
    /// How full the context is, and what the session has cost if every price is known.
    #[serde(rename = "context.measured")]
    ContextMeasured { used: u64, window: u64, cost_usd: Option<f64> },
    #[serde(rename = "context.compacted")]
    ContextCompacted(Compaction),
    /// An external harness is given the prompt. `fresh`: it knows none of the turns before.
    #[serde(rename = "peer.prompted")]
    PeerPrompted { peer: String, name: String, fresh: bool },
    /// The id by which that harness resumes this conversation.
    #[serde(rename = "peer.session")]
    PeerSession { peer: String, session: String },
    #[serde(rename = "setting.changed")]
    SettingChanged { setting: Setting, value: String },
    /// What the person can choose and type now. Shown, never stored.
    #[serde(rename = "menu.changed")]
    MenuChanged(MenuChange),
    #[serde(rename = "run.completed")]
    RunCompleted { stop: Stop, usage: Option<Usage>, cost_usd: Option<f64> },
    #[serde(rename = "run.failed")]
    RunFailed { error: String },
    #[serde(rename = "run.cancelled")]
    RunCancelled {},
}

impl Event {
    pub fn ends_run(&self) -> bool {
        matches!(self, Self::RunCompleted { .. } | Self::RunFailed { .. } | Self::RunCancelled {})
    }

    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::ToolOutput { .. } | Self::MenuChanged(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
}

/// What a person can change during a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    Model,
    Mode,
    Harness,
    Reasoning,
}

impl Setting {
    pub const ALL: [Self; 4] = [Self::Model, Self::Mode, Self::Harness, Self::Reasoning];

    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Mode => "mode",
            Self::Harness => "harness",
            Self::Reasoning => "reasoning",
        }
    }
}

/// Why a run ended, when nothing failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    EndTurn,
    MaxTokens,
    MaxSteps,
    Refusal,
    Cancelled,
    ChecksFailed,
    StepBudget,
    TokenBudget,
    CostBudget,
    TimeBudget,
}

impl Stop {
    /// As scripts and hooks see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::EndTurn => "complete",
            Self::MaxTokens => "max_tokens",
            Self::MaxSteps => "max_iterations",
            Self::Refusal => "refusal",
            Self::Cancelled => "cancelled",
            Self::ChecksFailed => "checks_failed",
            Self::StepBudget => "step_budget",
            Self::TokenBudget => "token_budget",
            Self::CostBudget => "cost_budget",
            Self::TimeBudget => "time_budget",
        }
    }

    /// For a person, if the work is not done.
    pub fn shortfall(self) -> Option<&'static str> {
        Some(match self {
            Self::EndTurn => return None,
            Self::Cancelled => "Interrupted.",
            Self::MaxTokens => "The answer was cut off at the model's output limit.",
            Self::ChecksFailed => "The work did not pass its checks.",
            Self::Refusal => "The prompt was refused.",
            _ => "The run was stopped before the model had finished.",
        })
    }

    /// The key under `budget` that ended the run.
    pub fn spent_budget(self) -> Option<&'static str> {
        match self {
            Self::StepBudget => Some("max_steps"),
            Self::TokenBudget => Some("max_tokens"),
            Self::CostBudget => Some("max_cost_usd"),
            Self::TimeBudget => Some("max_seconds"),
            _ => None,
        }
    }
}

/// Token counts, in one meaning for every wire.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Includes `cache_read` and `cache_write`.
    pub input: u64,
    /// Includes `reasoning`.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.reasoning = self.reasoning.saturating_add(more.reasoning);
    }
}

/// What some model requests took.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spent {
    /// `None` until a server reports its counts.
    pub usage: Option<Usage>,
    priced_usd: Option<f64>,
    any_unpriced: bool,
}

impl Spent {
    pub fn add(&mut self, usage: Option<Usage>, cost_usd: Option<f64>) {
        if let Some(usage) = usage {
            *self.usage.get_or_insert_default() += usage;
        }
        match cost_usd {
            Some(cost) => *self.priced_usd.get_or_insert_default() += cost,
            None => self.any_unpriced = true,
        }
    }

    /// Unknown if any part of it is: a partial sum would pass for the whole.
    pub fn cost_usd(&self) -> Option<f64> {
        self.priced_usd.filter(|_| !self.any_unpriced)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PlanEntry {
    pub content: String,
    pub status: PlanStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    Pending,
    InProgress,
    Completed,
}

/// A change to the model's history. The log keeps what it replaces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "strategy", rename_all = "snake_case")]
pub enum Compaction {
    /// Long tool results shrink to a stub, except in the last `keep` messages.
    Prune { keep: usize },
    /// `summary` replaces all but the last `keep` messages.
    Summary { keep: usize, summary: String },
}
