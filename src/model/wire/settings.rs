//! What is sent to one model: the user's options, less what its server has refused.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::discover::USUAL_WINDOW;
use crate::model::{Quirk, Route, Wire};
use crate::spec::{ModelSettings, Reasoning, ToolCallFormat};

/// A higher limit only takes room from the prompt, and counts against rate limits.
const OUTPUT_TOKENS: u64 = 32_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub wire: Wire,
    pub temperature: Option<f64>,
    pub effort: Option<Reasoning>,
    pub reasons: Option<bool>,
    pub tool_format: ToolCallFormat,
    pub vision: bool,
    pub window: Option<u64>,
    pub output_limit: Option<u64>,
    pub quirks: Vec<Quirk>,
    /// Signatures that the server no longer accepts.
    pub stale_echoes: HashSet<Value>,
}

impl Settings {
    pub fn new(route: &Route, options: &ModelSettings) -> Self {
        let window = route.window.or((route.wire == Wire::Ollama).then_some(USUAL_WINDOW));
        let max_output = route.max_output.or((route.wire == Wire::Anthropic).then_some(u64::MAX));
        let ceiling = window.map_or(OUTPUT_TOKENS, |window| OUTPUT_TOKENS.min(window / 4));
        let takes_effort = route.reasons != Some(false) && !route.quirks.contains(&Quirk::NoEffort);
        Self {
            wire: route.wire,
            temperature: options.temperature,
            effort: options.reasoning.filter(|_| takes_effort),
            reasons: route.reasons,
            tool_format: match route.tools {
                Some(false) => ToolCallFormat::Prompt,
                _ => options.tool_call_format,
            },
            vision: route.vision != Some(false),
            window,
            output_limit: max_output.map(|most| most.min(ceiling)),
            quirks: route.quirks.clone(),
            stale_echoes: HashSet::new(),
        }
    }

    /// The server's figure never raises a window that the user set lower.
    pub fn shrink_window(&mut self, told: u64) {
        let window = self.window.map_or(told, |window| window.min(told));
        self.window = Some(window);
        self.output_limit = self.output_limit.map(|limit| limit.min(window / 4));
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}
