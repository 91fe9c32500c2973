//! The parts of Harbor's `result.json` files that a comparison needs. Any object may be null.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use crate::config::Secrets;
use crate::event::text::one_line;
use crate::measure::words::listed;
use crate::measure::{Status, Trial};

const KNOWN_VERSION: u32 = 1;
const TIMEOUT: &str = "AgentTimeoutError";
const REASON_CHARS: usize = 240;

#[derive(Deserialize)]
pub struct JobResult {
    pub n_total_trials: usize,
}

#[derive(Deserialize)]
pub struct TrialResult {
    pub task_name: String,
    pub task_checksum: Option<String>,
    schema_version: Option<u32>,
    /// Older versions of Harbor leave it out.
    reward_valid: Option<bool>,
    config: Option<Config>,
    step_results: Option<Vec<Step>>,
    #[serde(flatten)]
    own: Step,
}

/// A trial of several steps has these for each, and little of its own.
#[derive(Deserialize)]
struct Step {
    agent_result: Option<AgentResult>,
    verifier_result: Option<VerifierResult>,
    exception_info: Option<Exception>,
    agent_execution: Option<Timing>,
}

#[derive(Deserialize)]
struct Config {
    agent: Option<AgentConfig>,
}

#[derive(Deserialize)]
struct AgentConfig {
    model_name: Option<String>,
}

#[derive(Deserialize)]
struct AgentResult {
    n_input_tokens: Option<u64>,
    n_cache_tokens: Option<u64>,
    n_output_tokens: Option<u64>,
    cost_usd: Option<f64>,
    metadata: Option<Value>,
}

#[derive(Deserialize)]
struct VerifierResult {
    /// Harbor writes a reward that is not a number as null.
    rewards: Option<BTreeMap<String, Option<f64>>>,
}

#[derive(Deserialize)]
struct Exception {
    exception_type: String,
    exception_message: Option<String>,
}

#[derive(Deserialize)]
struct Timing {
    started_at: Option<String>,
    finished_at: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Score {
    Graded(f64),
    /// There is no reward, or Harbor holds it to be invalid.
    Void,
}

impl TrialResult {
    pub fn of_known_version(self) -> Result<Self, String> {
        match self.schema_version.filter(|version| *version > KNOWN_VERSION) {
            None => Ok(self),
            Some(version) => Err(format!(
                "its results have schema version {version}, and this SuperQode reads up to \
                 {KNOWN_VERSION}. Upgrade it."
            )),
        }
    }

    /// The job was interrupted, which says nothing about the agent.
    pub fn is_cancelled(&self) -> bool {
        self.exceptions().any(|exception| exception.exception_type == "CancelledError")
    }

    pub fn missed_its_model(&self) -> bool {
        self.runner_says("/acp/set_model_error").is_some()
    }

    pub fn score(&self, wanted: Option<&str>) -> Result<Score, String> {
        let rewards = self.own.verifier_result.as_ref().and_then(|it| it.rewards.as_ref());
        let Some(rewards) = rewards.filter(|it| !it.is_empty() && self.reward_valid != Some(false))
        else {
            return Ok(Score::Void);
        };
        let only = rewards.values().next().filter(|_| rewards.len() == 1 && wanted.is_none());
        let name = wanted.unwrap_or("reward");
        let reward = rewards.get(name).or(only).ok_or_else(|| {
            format!(
                "has no reward named `{name}`. Choose with --reward: {}.",
                listed(rewards.keys())
            )
        })?;
        Ok(reward.map_or(Score::Void, Score::Graded))
    }

    pub fn trial(&self, id: String, score: Score, secrets: &Secrets) -> Trial {
        let timed_out = self.exceptions().any(|exception| exception.exception_type == TIMEOUT);
        let fault = self.exceptions().find(|exception| exception.exception_type != TIMEOUT);
        let (status, reason) = match (score, fault) {
            (Score::Graded(1.0..), _) => (Status::Passed, String::new()),
            (_, Some(fault)) => (Status::Crashed, self.describe(fault)),
            (Score::Void, None) => (Status::Crashed, "the verifier gave no valid reward".into()),
            (Score::Graded(reward), None) => (Status::Failed, format!("reward {reward}")),
        };
        let results = self.own_or_steps(|step| step.agent_result.as_ref());
        let tokens = |of: fn(&AgentResult) -> Option<u64>| {
            results.iter().filter_map(|result| of(result)).reduce(u64::saturating_add)
        };
        let seconds = self.own_or_steps(|step| step.agent_execution.as_ref()?.seconds());
        let requested = || self.config.as_ref()?.agent.as_ref()?.model_name.clone();
        Trial {
            task: self.task_name.clone(),
            id,
            status,
            reason: one_line(&secrets.mask(&reason), REASON_CHARS),
            timed_out,
            model: requested().filter(|_| !self.missed_its_model()),
            input_tokens: tokens(|result| result.n_input_tokens),
            cached_tokens: tokens(|result| result.n_cache_tokens),
            output_tokens: tokens(|result| result.n_output_tokens),
            cost_usd: results.iter().filter_map(|result| result.cost_usd).reduce(|a, b| a + b),
            seconds: seconds.into_iter().reduce(|a, b| a + b),
            ..Trial::default()
        }
    }

    /// An exception starts with a long command line. The runner's error or stderr has the cause.
    fn describe(&self, fault: &Exception) -> String {
        let error = self.runner_says("/acp/error");
        let cause = error.and_then(|error| error.get("message").unwrap_or(error).as_str());
        let message = fault.exception_message.as_deref().map(|message| {
            let stderr = message.rsplit_once("\nstderr: ").map(|(_, stderr)| stderr.trim());
            stderr.filter(|stderr| !["", "None"].contains(stderr)).unwrap_or(message)
        });
        match cause.or(message).filter(|cause| !cause.is_empty()) {
            Some(cause) => format!("{}: {cause}", fault.exception_type),
            None => fault.exception_type.clone(),
        }
    }

    fn runner_says(&self, pointer: &str) -> Option<&Value> {
        let mut metadata =
            self.steps().filter_map(|it| it.agent_result.as_ref()?.metadata.as_ref());
        metadata.find_map(|metadata| metadata.pointer(pointer).filter(|value| !value.is_null()))
    }

    fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        self.steps().filter_map(|step| step.exception_info.as_ref())
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        std::iter::once(&self.own).chain(self.step_results.iter().flatten())
    }

    fn own_or_steps<'a, T>(&'a self, part: impl Fn(&'a Step) -> Option<T>) -> Vec<T> {
        part(&self.own).map_or_else(|| self.steps().filter_map(&part).collect(), |own| vec![own])
    }
}

impl Timing {
    fn seconds(&self) -> Option<f64> {
        // Some versions of Harbor write no time zone.
        let at = |text: &Option<String>| {
            let text = text.as_ref()?;
            text.parse::<DateTime<Utc>>().or_else(|_| format!("{text}Z").parse()).ok()
        };
        let span = at(&self.finished_at)? - at(&self.started_at)?;
        Some(span.as_seconds_f64()).filter(|seconds| *seconds >= 0.0)
    }
}
