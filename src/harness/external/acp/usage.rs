//! What a turn took, from counts that may be the whole session's.

use serde_json::Value;

use crate::event::Usage;
use crate::harness::external::Memory;
use crate::harness::external::loose::Loose;
use crate::spec::agents::UsageScope;

/// The session's totals when the last turn ended. Those of a resumed one are unknown at first.
pub(super) struct Totals {
    usage: Option<Usage>,
    cost_usd: Option<f64>,
}

impl Totals {
    pub fn new(memory: Memory) -> Self {
        let is_new = memory == Memory::Empty;
        Self { usage: is_new.then(Usage::default), cost_usd: is_new.then_some(0.0) }
    }

    pub fn usage(&mut self, reported: &Value, scope: UsageScope) -> Option<Usage> {
        let now = read(reported)?;
        let before = match scope {
            UsageScope::Turn => return Some(now),
            UsageScope::LastRequest => return None,
            UsageScope::Session => self.usage.replace(now)?,
        };
        Some(Usage {
            input: now.input.checked_sub(before.input)?,
            output: now.output.checked_sub(before.output)?,
            cache_read: now.cache_read.saturating_sub(before.cache_read),
            cache_write: now.cache_write.saturating_sub(before.cache_write),
            reasoning: now.reasoning.saturating_sub(before.reasoning),
        })
    }

    pub fn cost_usd(&mut self, total: Option<f64>) -> Option<f64> {
        Some(total? - self.cost_usd.replace(total?)?).filter(|cost| *cost >= 0.0)
    }
}

/// Some agents count cached and thought tokens within the others, and some beside them.
/// The total tells which.
fn read(usage: &Value) -> Option<Usage> {
    let count = |key: &str| usage[key].number();
    let (input, output) = (usage["inputTokens"].as_u64()?, usage["outputTokens"].as_u64()?);
    let (cache_read, cache_write) = (count("cachedReadTokens"), count("cachedWriteTokens"));
    let (cached, reasoning) = (cache_read.saturating_add(cache_write), count("thoughtTokens"));
    let beside = count("totalTokens").saturating_sub(input.saturating_add(output));
    let cached = if beside >= cached { cached } else { 0 };
    let thought = reasoning.min(beside - cached);
    Some(Usage {
        input: input + cached,
        output: output + thought,
        cache_read,
        cache_write,
        reasoning,
    })
}
