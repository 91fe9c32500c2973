//! Why a model gave no answer.

use std::time::Duration;

use reqwest::header::{HeaderMap, LOCATION};
use serde_json::Value;

use super::Route;
use crate::event::text::{head, one_line};
use crate::net::{self, NetError};

/// A failure that retries and fallbacks did not cure. Each text is whole, and fit to show.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit. `window` is the size in tokens, where it is known.
    #[error("{message}")]
    Overflow { window: Option<u64>, message: String },
    /// No text and no call, as some servers answer when the window is nearly full.
    #[error("{0}")]
    Empty(String),
    #[error("{0}")]
    Auth(String),
    /// No request would be answered just now, whatever it held.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

/// One failed attempt.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Failure {
    pub cause: Cause,
    pub status: Option<u16>,
    /// One line. It is shortened only when it is shown, so that a key in it can be masked whole.
    pub message: String,
    /// The server's message, codes and parameter names in lower case, to match against.
    pub clues: String,
    pub wait: Option<Duration>,
    /// The server's own word on whether a retry can help.
    pub retry: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Overflow(Option<u64>),
    Key,
    Forbidden,
    Quota,
    RateLimit,
    Overloaded,
    UnknownModel,
    /// The server could not read a call that its model wrote.
    BrokenCall,
    Server,
    /// The request is at fault.
    Rejected,
    Unreachable,
    Silent,
    /// The stream ended early or made no sense.
    Stream,
    Empty,
    /// A fault on this side, which no retry cures.
    Local,
}

const MESSAGE_CHARS: usize = 400;
const CLUE_BYTES: usize = 4000;

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "exceeds the context length",
    "exceeds the available context size",
    "configured context size is",
    "context size has been exceeded",
    "context size exceeded",
    "context length exceeded",
    "context window exceeded",
    "exceeds the context window",
    "maximum context length",
    "exceed the configured limit",
    "prompt is too long",
    "exceed context limit",
    "input is too long",
    "exceeds the maximum number of tokens allowed",
    "greater than the context length",
    "longer than the model's context length",
    "context length of only",
    "maximum prompt length",
    "reduce the length of the messages",
    "exceeded model token limit",
    "context window exceeds limit",
];
/// What stands just before the window's size in an overflow message.
const BEFORE_WINDOW: &[&str] = &[
    "context size",
    "context length",
    "configured limit",
    "tokens allowed",
    "prompt length",
    "model token limit",
    "n_ctx",
    " >",
];
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "credit balance",
    "billing_hard_limit",
    "billing_error",
    "usage_limit_reached",
];
const BAD_KEY: &[&str] =
    &["invalid_api_key", "api key not valid", "incorrect api key", "authentication_error"];
const BROKEN_CALL: &[&str] =
    &["error parsing tool call", "failed to parse tool call", "tool_use_failed"];
const NO_SUCH_MODEL: &[&str] = &[
    "model_not_found",
    "unknown model",
    "invalid model",
    "not a valid model",
    "model not found",
    "model not exist",
];
/// The codes of errors inside a stream that the same request would meet again.
const REJECTED: &[&str] = &[
    "invalid_request",
    "invalid_prompt",
    "not_found_error",
    "bio_policy",
    "policy_violation",
    "data_residency_mismatch",
    "_image",
    "image_",
];

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, status: None, message, clues: String::new(), wait: None, retry: None }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let mut failure = match header(LOCATION.as_str()).filter(|_| status / 100 == 3) {
            Some(to) => {
                let to = one_line(to.split('?').next().unwrap_or(to), 200);
                Self::from_text(Some(status), &format!("the server redirects to {to}"))
            }
            None => Self::from_text(Some(status), body),
        };
        failure.wait = net::retry_after(headers).or(failure.wait);
        failure.retry = header("x-should-retry").and_then(|word| word.parse().ok());
        failure
    }

    /// `status` is `None` for an error that came inside a stream.
    pub fn from_text(status: Option<u16>, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(page_text(body)));
        Self::from_json(status, &json)
    }

    pub fn from_json(status: Option<u16>, body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
        let said = [error, &error["message"], &error["error"], &error["detail"]];
        let mut message = match said.into_iter().find_map(Value::as_str) {
            Some(text) => text.to_owned(),
            None => error.to_string(),
        };
        // OpenRouter keeps the upstream provider's reason here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {raw}");
        }
        let codes = ["code", "type", "param", "status"].map(|key| error[key].as_str());
        let clues = codes.into_iter().flatten().chain([head(&message, CLUE_BYTES)]);
        let clues = clues.collect::<Vec<_>>().join(" ").to_lowercase();
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code));
        let status = status.or(code.and_then(|code| code.try_into().ok()));
        let cause = match classify(status, &clues) {
            Cause::Overflow(_) => {
                let told = [error["n_ctx"].as_u64(), window_in(&clues)];
                Cause::Overflow(told.into_iter().flatten().find(|tokens| *tokens > 0))
            }
            cause => cause,
        };
        let message = one_line(&message, CLUE_BYTES);
        Self { cause, status, message, clues, wait: retry_delay(error), retry: None }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        contains_any(&self.clues, phrases)
    }

    /// Harbor sorts failed runs by the phrases "rate limit", "API Error", "Connection refused",
    /// "Request timed out" and "Invalid API key".
    pub fn describe(&self, route: &Route) -> String {
        let model = route.reference();
        let what = match self.cause {
            Cause::Overflow(_) => format!("The request does not fit the context window of {model}"),
            Cause::Key => format!("Invalid API key for {}", route.provider),
            Cause::Forbidden => format!("Access to {model} is denied"),
            Cause::Quota => format!("API Error: no quota or credit is left for {model}"),
            Cause::RateLimit => format!("Hit the rate limit of {model}"),
            Cause::Overloaded => format!("API Error: {model} is overloaded"),
            Cause::UnknownModel => format!("The server does not know the model {model}"),
            Cause::BrokenCall | Cause::Server | Cause::Rejected | Cause::Stream | Cause::Empty => {
                format!("API Error from {model}")
            }
            Cause::Unreachable => format!("Cannot reach {model}"),
            Cause::Silent => format!("Request timed out for {model}"),
            Cause::Local => format!("Cannot use {model}"),
        };
        let status = self.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        match one_line(&self.message, MESSAGE_CHARS).trim_end_matches('.') {
            "" => format!("{what}{status}."),
            message if message.ends_with(['?', '!', '…']) => format!("{what}{status}: {message}"),
            message => format!("{what}{status}: {message}."),
        }
    }
}

impl From<NetError> for Failure {
    fn from(error: NetError) -> Self {
        let cause = match error {
            NetError::Refused(_) | NetError::TimedOut(_) | NetError::Unreachable(..) => {
                Cause::Unreachable
            }
            NetError::Lost(..) => Cause::Stream,
            NetError::Untrusted { .. } | NetError::Invalid(_) => Cause::Local,
        };
        Self::new(cause, error.to_string())
    }
}

impl From<net::TooLong> for Failure {
    fn from(error: net::TooLong) -> Self {
        Self::new(Cause::Rejected, error.to_string())
    }
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn classify(status: Option<u16>, clues: &str) -> Cause {
    let says = |phrases: &[&str]| contains_any(clues, phrases);
    match status {
        Some(402) => Cause::Quota,
        _ if says(QUOTA) => Cause::Quota,
        Some(429) => Cause::RateLimit,
        _ if says(OVERFLOW) => Cause::Overflow(None),
        Some(413) => Cause::Overflow(None),
        Some(401) => Cause::Key,
        _ if says(BAD_KEY) => Cause::Key,
        Some(403) => Cause::Forbidden,
        _ if says(BROKEN_CALL) => Cause::BrokenCall,
        _ if says(NO_SUCH_MODEL) => Cause::UnknownModel,
        Some(404) if says(&["model"]) => Cause::UnknownModel,
        Some(529) => Cause::Overloaded,
        Some(408 | 409 | 500..) | None if says(&["overloaded", "loading model"]) => {
            Cause::Overloaded
        }
        Some(408 | 409 | 500..) => Cause::Server,
        Some(_) => Cause::Rejected,
        None if says(&["rate_limit", "rate limit"]) => Cause::RateLimit,
        None if says(&["permission_error"]) => Cause::Forbidden,
        None if says(REJECTED) => Cause::Rejected,
        None => Cause::Server,
    }
}

/// The number that closely follows `anchor`, as in "is 4096" or "(4,096 tokens)".
pub(super) fn number_after(text: &str, anchor: &str) -> Option<u64> {
    text.match_indices(anchor).find_map(|(at, _)| {
        let words = text[at + anchor.len()..].split([' ', '(', ':', '=']);
        let word = words.into_iter().find(|word| !matches!(*word, "" | "is" | "of" | "only"))?;
        let digits = word.chars().filter(|&c| c != ',').take_while(char::is_ascii_digit);
        digits.collect::<String>().parse().ok()
    })
}

fn window_in(clues: &str) -> Option<u64> {
    BEFORE_WINDOW.iter().find_map(|anchor| number_after(clues, anchor))
}

/// Gemini asks for its wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|item| item["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// Plain text as it is; of an HTML page, its title.
fn page_text(body: &str) -> String {
    if !body.trim_start().starts_with('<') {
        return body.to_owned();
    }
    let lower = body.to_ascii_lowercase();
    let title = ["<title", "<h1"].into_iter().find_map(|tag| {
        let (_, inside) = body[lower.find(tag)?..].split_once('>')?;
        inside.split('<').next()
    });
    match title {
        Some(title) => format!("the server sent an HTML page, \"{}\"", one_line(title, 100)),
        None => "the server sent an HTML page".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_servers_overflow_gives_its_window() {
        let messages = [
            ("the input length exceeds the context length", None),
            ("request (5030 tokens) exceeds the available context size (4096 tokens)", Some(4096)),
            ("Context size has been exceeded.", None),
            ("exceeds the available context size (0 tokens)", None),
            ("This model's maximum context length is 8,192 tokens. You sent 9000", Some(8192)),
            ("Input tokens exceed the configured limit of 272000 tokens", Some(272_000)),
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("input and `max_tokens` exceed context limit: 188240 + 21333 > 200000", Some(200_000)),
            (
                "count (1200000) exceeds the maximum number of tokens allowed (1048576)",
                Some(1 << 20),
            ),
            ("input (5000 tokens) is longer than the model's context length (4096)", Some(4096)),
            ("loaded with context length of only 4096 tokens", Some(4096)),
            ("This model's maximum prompt length is 131072 but it has 140000", Some(131_072)),
            ("Your request exceeded model token limit: 262144", Some(262_144)),
            ("invalid params, context window exceeds limit (2013)", None),
        ];
        for (message, window) in messages {
            for status in [Some(400), Some(500), None] {
                let failure = Failure::from_json(status, &json!({"error": {"message": message}}));
                assert_eq!(failure.cause, Cause::Overflow(window), "{message}");
            }
        }
    }

    #[test]
    fn every_shape_of_error_gives_its_message() {
        let bodies = [
            r#"{"error":{"message":"no\nluck","code":400}}"#,
            r#"{"error":"no luck"}"#,
            r#"{"object":"error","message":"no luck"}"#,
            r#"[{"error":{"message":"no luck"}}]"#,
            r#"{"detail":"no luck"}"#,
            "no luck\n",
        ];
        for body in bodies {
            assert_eq!(Failure::from_text(Some(400), body).message, "no luck", "{body}");
        }
    }

    #[test]
    fn inside_a_stream_only_the_servers_own_faults_are_outages() {
        let causes = [
            ("server_error", Cause::Server),
            ("timeout_error", Cause::Server),
            ("permission_error", Cause::Forbidden),
            ("not_found_error", Cause::Rejected),
            ("bio_policy", Cause::Rejected),
            ("misalignment_policy_violation", Cause::Rejected),
            ("data_residency_mismatch", Cause::Rejected),
            ("image_too_large", Cause::Rejected),
            ("invalid_base64_image", Cause::Rejected),
        ];
        for (code, cause) in causes {
            let failure = Failure::from_json(None, &json!({"code": code, "message": "No."}));
            assert_eq!(failure.cause, cause, "{code}");
        }
    }

    #[test]
    fn a_limit_by_the_minute_is_not_an_empty_account() {
        let gemini = json!({"error": {"code": 429, "details": [{"retryDelay": "37s"}],
            "message": "You exceeded your current quota, please check your plan and billing"}});
        let failure = Failure::from_json(None, &gemini);
        assert_eq!(
            (failure.cause, failure.wait),
            (Cause::RateLimit, Some(Duration::from_secs(37)))
        );
        let openai = json!({"error": {"message": "quota", "code": "insufficient_quota"}});
        assert_eq!(Failure::from_json(Some(429), &openai).cause, Cause::Quota);
    }
}
