//! Gemini's `streamGenerateContent`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::draft::Draft;
use super::reader::Decoder;
use super::transcript::{Answer, Input, Output, Transcript, Turn, WireId};
use super::{Lenient, Settings};
use crate::event::Usage;
use crate::model::error::{Cause, Failure};
use crate::model::repair::RawCall;
use crate::model::{Finish, Quirk, Route};
use crate::spec::Reasoning;

/// Stands in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";
/// The models that have a level above `HIGH`. The others refuse it.
const WITH_XHIGH: [&str; 2] = ["gemini-4-neon", "gemini-4-hydrogen"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    generation_config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    contents: Vec<Content<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tools<'a> {
    FunctionDeclarations(Vec<Declaration<'a>>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Data<'a> {
    Text(&'a str),
    #[serde(rename = "inlineData")]
    Image {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        args: &'a Map<String, Value>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Response<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Response<'a> {
    Output(&'a str),
    Error(&'a str),
}

impl<'a> From<Data<'a>> for Part<'a> {
    fn from(data: Data<'a>) -> Self {
        Self { data, thought: false, thought_signature: None }
    }
}

pub fn frame(route: &Route, settings: &Settings, transcript: &Transcript<'_>) -> super::Frame {
    let declarations = transcript.tools.iter().map(|tool| Declaration {
        name: &tool.name,
        description: &tool.description,
        parameters_json_schema: &tool.parameters,
    });
    let body = Body {
        generation_config: super::present([
            ("maxOutputTokens", json!(settings.output_limit)),
            ("temperature", json!(settings.temperature)),
            ("thinkingConfig", thinking(&route.model, settings)),
        ]),
        system_instruction: (transcript.system())
            .map(|text| Content { role: "user", parts: vec![Data::Text(text).into()] }),
        tools: (!transcript.tools.is_empty())
            .then(|| [Tools::FunctionDeclarations(declarations.collect())]),
        contents: Vec::new(),
    };
    let model = route.model.trim_start_matches("models/");
    let mut url = super::endpoint(route, &format!("models/{model}:streamGenerateContent"));
    url.query_pairs_mut().append_pair("alt", "sse");
    Ok((url, super::json(&body)?))
}

fn thinking(model: &str, settings: &Settings) -> Value {
    match settings.effort {
        None if settings.reasons == Some(true) => json!({"includeThoughts": true}),
        None => Value::Null,
        Some(Reasoning::Off) => json!({"thinkingBudget": 0}),
        Some(effort) if settings.has(Quirk::ThinkingBudget) => {
            json!({"includeThoughts": true, "thinkingBudget": super::thinking_budget(effort)})
        }
        Some(Reasoning::Max) if WITH_XHIGH.iter().any(|name| model.contains(name)) => {
            json!({"includeThoughts": true, "thinkingLevel": "XHIGH"})
        }
        Some(effort) => {
            let level = effort.min(Reasoning::High).name().to_uppercase();
            json!({"includeThoughts": true, "thinkingLevel": level})
        }
    }
}

pub fn contents(turns: &[Turn<'_>]) -> impl Serialize {
    Vec::from_iter(turns.iter().map(content))
}

fn content<'a>(turn: &'a Turn<'_>) -> Content<'a> {
    match turn {
        Turn::User(inputs) => Content { role: "user", parts: inputs.iter().map(input).collect() },
        Turn::Results(all) => Content { role: "user", parts: all.iter().map(result).collect() },
        Turn::Assistant(outputs) => {
            let mut parts: Vec<_> = outputs.iter().filter_map(output).collect();
            let is_call = |part: &&mut Part<'_>| matches!(part.data, Data::FunctionCall { .. });
            if let Some(first) = parts.iter_mut().find(is_call) {
                first.thought_signature.get_or_insert(UNSIGNED);
            }
            Content { role: "model", parts }
        }
    }
}

fn input<'a>(input: &'a Input<'_>) -> Part<'a> {
    Part::from(match input {
        Input::Text(text) => Data::Text(text),
        Input::Image(image) => Data::Image { mime_type: image.mime_type, data: image.data },
    })
}

/// Vertex refuses ids that it did not give.
fn given(id: WireId<'_>) -> Option<&str> {
    matches!(id, WireId::Given(_)).then(|| id.as_str())
}

fn result<'a>(answer: &'a Answer<'_>) -> Part<'a> {
    let response = if answer.is_error { Response::Error } else { Response::Output }(&answer.text);
    Data::FunctionResponse { id: given(answer.id), name: answer.name, response }.into()
}

fn output<'a>(output: &'a Output<'_>) -> Option<Part<'a>> {
    let (data, echo) = match output {
        Output::Text { text, echo } => (Data::Text(text), echo),
        Output::Reasoning { text, echo } => (Data::Text(text), echo),
        Output::Call { id, name, arguments, echo } => {
            (Data::FunctionCall { id: given(*id), name, args: arguments }, echo)
        }
    };
    let thought_signature = echo["thought_signature"].as_str();
    let thought = matches!(output, Output::Reasoning { .. });
    (!thought || thought_signature.is_some()).then_some(Part { data, thought, thought_signature })
}

pub struct Stream;

impl Decoder for Stream {
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        for part in candidate["content"]["parts"].items() {
            read_part(part, draft);
        }
        if let Some(input) = usage["promptTokenCount"].as_u64() {
            let reasoning = usage["thoughtsTokenCount"].count();
            draft.usage = Some(Usage {
                input,
                output: usage["candidatesTokenCount"].count().saturating_add(reasoning),
                cache_read: usage["cachedContentTokenCount"].count(),
                cache_write: 0,
                reasoning,
            });
        }
        draft.finish = Some(match candidate["finishReason"].text() {
            _ if event["promptFeedback"]["blockReason"].is_string() => Finish::Refusal,
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
            "STOP" => Finish::Done,
            "MAX_TOKENS" | "CONTINUATION" => Finish::Length,
            "MISSING_THOUGHT_SIGNATURE" => {
                return Err(Failure::from_text(Some(400), "a thought signature is missing"));
            }
            reason @ ("MALFORMED_FUNCTION_CALL"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS"
            | "MALFORMED_RESPONSE"
            | "OTHER") => {
                return Err(Failure::new(Cause::Server, format!("the reply ended in `{reason}`")));
            }
            _ => Finish::Refusal,
        });
        Ok(())
    }
}

/// A signature must go back on the part that it came on, even an empty one.
fn read_part(part: &Value, draft: &mut Draft<'_>) {
    let echo = part["thoughtSignature"].filled().map(|signed| json!({"thought_signature": signed}));
    let (call, text) = (&part["functionCall"], part["text"].text());
    if call.is_object() {
        let unsigned = RawCall::new(&call["id"], &call["name"], call["args"].arguments());
        draft.call(RawCall { echo, ..unsigned });
    } else if part["thought"] == true {
        draft.reasoning(text);
        if let Some(echo) = echo {
            draft.close_reasoning(echo);
        }
    } else if let Some(echo) = echo {
        draft.begin_text();
        draft.text(text);
        draft.close_text(echo);
    } else {
        draft.text(text);
    }
}
