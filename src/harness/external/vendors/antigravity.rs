//! The Antigravity CLI in its print mode: one process for each prompt, which asks us nothing.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    command, guessed_label, named_model, on_its_own_login, say_servers_are_left_out,
    say_session_is_lost,
};
use crate::event::text::one_line;
use crate::event::{Outcome, Stop, Usage};
use crate::harness::RunError;
use crate::harness::external::loose::Loose;
use crate::harness::external::{
    Asks, Connector, Control, Facts, Launch, Memory, Missing, Relay, Route, Setting,
};

const NAME: &str = "Antigravity";
/// It cuts a longer message, and reports success.
const PROMPT_BYTES: usize = 190_000;

const ARGUMENTS: [&str; 6] = [
    "--sandbox",
    // The prompt goes over stdin, since any local user can read a command line.
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--disable-slash-commands",
    // Its own limit is five minutes. Ours is on silence.
    "--print-timeout=24h",
    "--print=",
];

pub struct Antigravity;

#[async_trait]
impl Route for Antigravity {
    fn facts(&self, at: &Setting<'_>) -> Result<Facts, String> {
        on_its_own_login(at, NAME)?;
        Ok(Facts::local(NAME, Control::Observed, Some(Asks::default())))
    }

    async fn missing(&self, at: &Setting<'_>) -> Option<Missing> {
        launch(at, None).program(NAME, at.env, at.workspace).err()
    }

    fn connector(&self, _: &Setting<'_>) -> Result<Box<dyn Connector>, RunError> {
        Ok(Box::new(Self))
    }
}

/// It gets no key, so it runs on its Google sign-in.
fn launch(at: &Setting<'_>, resume: Option<&str>) -> Launch {
    let mut command = command(at, "agy", None);
    command.push(resume.map_or("--new-project".into(), |id| format!("--conversation={id}")));
    command.extend(named_model(at).map(|model| format!("--model={model}")));
    command.extend(ARGUMENTS.map(String::from));
    Launch {
        command,
        install: Some("curl -fsSL https://antigravity.google/cli/install.sh | bash".into()),
        strip_env: vec!["GEMINI_API_KEY".into(), "GOOGLE_API_KEY".into()],
        homes: vec!["~/.gemini/".into()],
        ..Launch::default()
    }
}

#[async_trait]
impl Connector for Antigravity {
    async fn run(&mut self, relay: &Relay<'_>) -> Result<Stop, RunError> {
        let whole = async {
            if let Some(id) = relay.remembered() {
                match converse(relay, Some(&id)).await? {
                    Some(stop) => return Ok(stop),
                    None => say_session_is_lost(relay),
                }
            }
            say_servers_are_left_out(relay);
            converse(relay, None).await.map(|stop| stop.unwrap_or(Stop::EndTurn))
        };
        tokio::select! {
            ended = whole => ended,
            () = relay.cancelled() => Ok(Stop::Cancelled),
        }
    }
}

/// `None`: it started a conversation other than the one to resume.
async fn converse(relay: &Relay<'_>, resume: Option<&str>) -> Result<Option<Stop>, RunError> {
    let mut process = relay.spawn(launch(&relay.at, resume)).await?;
    let text = relay.prompt_text(resume.map_or(Memory::Empty, |_| Memory::Kept));
    if text.len() > PROMPT_BYTES {
        return Err(relay.fault(&format!("takes no prompt of over {PROMPT_BYTES} bytes")));
    }
    process.send(&json!({"event": "user", "message": {"role": "user", "content": text}})).await;
    process.close_stdin().await;
    let (mut model, mut has_spoken) = (NAME.to_owned(), false);
    loop {
        let message = process.next().await?;
        match (message["event"].text(), message["conversation_id"].as_str()) {
            ("init", Some(id)) if resume.is_some_and(|wanted| wanted != id) => return Ok(None),
            ("init", Some(id)) => {
                relay.remember(id);
                message["init"]["model"].as_str().unwrap_or(NAME).clone_into(&mut model);
            }
            ("step_update", _) => {
                let step = &message["step_update"];
                has_spoken |= !step["text_delta"].text().is_empty();
                show(relay, step, &model).await?;
            }
            ("result", _) => {
                let result = &message["result"];
                relay.text(if has_spoken { "" } else { result["response"].text() }).await?;
                process.close().await;
                return ending(relay, result).map(Some);
            }
            _ => {}
        }
    }
}

async fn show(relay: &Relay<'_>, step: &Value, model: &str) -> Result<(), RunError> {
    let (id, is_over) = (step["step_index"].to_string(), step["state"] != "ACTIVE");
    match step["step_type"].text() {
        "agent_response" => relay.text(step["text_delta"].text()).await?,
        "tool" => {
            let (tool, info) = (step["tool_name"].text(), &step["tool_info"]);
            let arguments = info["parameters"].fields();
            relay.call(&id, tool, guessed_label(tool, &arguments), arguments).await?;
            if is_over {
                let output = [info["output"].text(), info["error"]["message"].text()].concat();
                let success = step["state"] == "DONE" && info["error"].is_null();
                relay.result(&id, Outcome { success, ..Outcome::ok(output) }).await?;
            }
        }
        _ => {}
    }
    // The counts in its result are those of the whole conversation.
    let tokens = &step["usage"];
    let cache_read = tokens["cache_read_tokens"].number();
    let usage = Usage {
        input: tokens["input_tokens"].number().saturating_add(cache_read),
        output: tokens["output_tokens"].number(),
        cache_read,
        reasoning: tokens["thinking_tokens"].number(),
        ..Usage::default()
    };
    if is_over && usage.total() > 0 {
        relay.usage(model, Some(usage), None);
    }
    Ok(())
}

fn ending(relay: &Relay<'_>, result: &Value) -> Result<Stop, RunError> {
    if !result["denied_actions"].items().is_empty() {
        let text = "Antigravity denied some of its own calls, since it cannot ask here. \
            Allow them under `permissions` in ~/.gemini/antigravity-cli/settings.json.";
        relay.warn(text.into());
    }
    let cause = result["error"].as_str().filter(|error| !error.is_empty());
    match result["status"].text() {
        "SUCCESS" if result["finished_reason"] == "print_timeout" => Ok(Stop::TimeBudget),
        "SUCCESS" => Ok(Stop::EndTurn),
        status => Err(relay.fault(&format!("failed: {}", one_line(cause.unwrap_or(status), 2000)))),
    }
}
