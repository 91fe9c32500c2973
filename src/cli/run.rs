//! One prompt with nobody to ask: `superqode -p` and `superqode harness run`.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::console::Console;
use super::spec::SpecArgs;
use super::{Failure, Outcome, print_json, signal};
use crate::config::Env;
use crate::event::text::one_line;
use crate::event::{Setting, Stop};
use crate::model::Pins;
use crate::session::RunError;
use crate::session::{Beginning, Ended, Opening, Overrides, Prompt, Replay, Session, Setup};
use crate::spec::{Profile, SandboxMode};

const INPUT_BYTES: u64 = 32 << 20;
pub const INTERRUPTED: u8 = 130;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// The answer
    Text,
    /// One object with the answer, the ids and the usage
    Json,
    /// Each event on a line, then that object
    Jsonl,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    harness: SpecArgs,
    /// The provider, which makes --model a whole model id
    #[arg(long)]
    provider: Option<String>,
    /// PROVIDER/MODEL, or a bare model id
    #[arg(long, short)]
    model: Option<String>,
    /// careful, balanced, sandboxed, deny, plan or yolo. With -p, what would ask is denied
    #[arg(long, visible_alias = "approval-mode", value_name = "PROFILE")]
    approval_profile: Option<Profile>,
    /// Short for --approval-profile plan
    #[arg(long, conflicts_with = "approval_profile")]
    plan: bool,
    /// Overrides the spec's execution_policy.sandbox
    #[arg(long)]
    sandbox: Option<SandboxMode>,
    /// The workspace [default: the current folder]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<PathBuf>,
    /// Go on with this session
    #[arg(long, visible_alias = "session", value_name = "ID", group = "earlier")]
    resume: Option<String>,
    /// Go on with the newest session of this workspace
    #[arg(long = "continue", group = "earlier")]
    newest: bool,
    /// Go on in a copy of this session
    #[arg(long, value_name = "ID", group = "earlier")]
    fork: Option<String>,
    /// What goes to stdout
    #[arg(long, value_enum, default_value = "text")]
    mode: Format,
    /// Short for --mode json
    #[arg(long, conflicts_with = "mode")]
    json: bool,
    /// Print text as it arrives, as on a terminal
    #[arg(long)]
    stream: bool,
    /// Do not report tool calls on stderr
    #[arg(long, short)]
    quiet: bool,
}

#[derive(Args)]
pub struct HarnessRunArgs {
    /// The prompt, or a spec and then the prompt
    #[arg(value_name = "[SPEC] PROMPT", num_args = 0..=2)]
    words: Vec<String>,
    #[arg(long, short, allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    run: RunArgs,
}

/// `superqode -p`: piped input goes before the prompt.
pub async fn print(words: Vec<String>, args: RunArgs, env: Arc<Env>) -> Outcome {
    let parts = [piped_input()?, words.join(" ")];
    let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    run(parts.collect::<Vec<_>>().join("\n\n"), args, env).await
}

pub async fn harness_run(args: HarnessRunArgs, env: Arc<Env>) -> Outcome {
    let HarnessRunArgs { mut words, prompt, run: mut args } = args;
    let text = prompt.or_else(|| words.pop()).map_or_else(piped_input, Ok)?;
    match (words.pop(), &args.harness.spec) {
        (Some(spec), None) if words.is_empty() => args.harness.spec = Some(spec),
        (Some(extra), _) => {
            let extra = one_line(&extra, 60);
            return Err(Failure::new(format!(
                "`{extra}` is one argument too many. Quote the prompt."
            )));
        }
        (None, _) => {}
    }
    run(text, args, env).await
}

fn piped_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > INPUT_BYTES {
        return Err(Failure::new("The piped input is over the limit of 32 MiB."));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

async fn run(text: String, args: RunArgs, env: Arc<Env>) -> Outcome {
    if text.trim().is_empty() {
        return Err(Failure::new(
            "The prompt is empty. Try: superqode -p \"Explain this project\"",
        ));
    }
    let format = if args.json { Format::Json } else { args.mode };
    let streams = args.stream || io::stdout().is_terminal();
    let console = Arc::new(Console::new(format, streams, args.quiet));
    let stop = signal::stop()?;
    let (setup, cwd, beginning) = args.prepare(env)?;
    let opening = Opening::fresh(cwd, console.clone());
    let session = Session::begin(&setup, beginning, opening, Replay::Nothing).await?;
    let mut ended = std::pin::pin!(session.prompt(Prompt::text(text)));
    let ended = tokio::select! {
        ended = &mut ended => ended,
        () = async { tokio::select! { () = stop => {}, () = console.closed() => {} } } => {
            session.cancel();
            ended.await
        }
    };
    session.close().await;
    let result = report(&console, &ended);
    match format {
        Format::Text => console.finish(ended.is_ok())?,
        Format::Json => print_json(&result)?,
        Format::Jsonl => super::output::print_exact(&format!("{result}\n"))?,
    }
    match ended?.stop {
        Stop::Cancelled => Ok(INTERRUPTED.into()),
        stop => stop.shortfall().map_or(Ok(ExitCode::SUCCESS), |why| Err(Failure::new(why))),
    }
}

impl RunArgs {
    /// What the flags say, with the session that they name looked up.
    pub fn prepare(self, env: Arc<Env>) -> Result<(Arc<Setup>, PathBuf, Beginning), Failure> {
        let cwd = std::path::absolute(self.working_dir.unwrap_or_else(|| ".".into()))?;
        let pins = Pins::for_run(self.provider.as_deref(), self.model.as_deref(), &env);
        let profile = self.approval_profile.or(self.plan.then_some(Profile::Plan));
        let flags = [
            (Setting::Mode, profile.is_some()),
            (Setting::Model, self.model.is_some() || self.provider.is_some()),
            (Setting::Harness, self.harness.is_given()),
        ];
        let flagged = flags.into_iter().filter_map(|(setting, given)| given.then_some(setting));
        let overrides = Overrides {
            profile,
            sandbox: self.sandbox,
            flagged: flagged.collect(),
            ..Overrides::default()
        };
        let setup = Arc::new(Setup::new(self.harness.search(&env), pins, overrides, env));
        let named = |prefix: &str| setup.store.find_by_prefix(prefix, &cwd).map(|stored| stored.id);
        let beginning = if let Some(prefix) = &self.resume {
            Beginning::Resume(named(prefix)?)
        } else if let Some(prefix) = &self.fork {
            Beginning::Fork(named(prefix)?)
        } else if self.newest {
            let newest = setup.store.list(Some(&cwd)).into_iter().next();
            let newest =
                newest.ok_or_else(|| Failure::new("This workspace has no session yet."))?;
            Beginning::Resume(newest.id)
        } else {
            Beginning::New
        };
        Ok((setup, cwd, beginning))
    }

    pub fn chooses_who_answers(&self) -> bool {
        self.harness.is_given() || self.model.is_some() || self.provider.is_some()
    }

    /// A flag that was given and that only shapes what a headless run prints.
    pub fn headless_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--mode", self.mode != Format::Text),
            ("--json", self.json),
            ("--stream", self.stream),
            ("--quiet", self.quiet),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

/// Some facts have two names, since scripts know one from `-p` and one from `harness run`.
fn report(console: &Console, ended: &Result<Ended, RunError>) -> Value {
    let seen = console.seen();
    let stopped_reason = ended.as_ref().map_or("error", |ended| ended.stop.name());
    let usage = seen.spent.usage;
    let (input, output) = (usage.map(|usage| usage.input), usage.map(|usage| usage.output));
    json!({
        "type": "superqode.result",
        "success": stopped_reason == "complete",
        "stopped_reason": stopped_reason,
        "error": ended.as_ref().err().map(RunError::to_string),
        "content": seen.answer,
        "run_id": seen.run,
        "session_id": seen.session,
        "harness": seen.harness,
        "provider": seen.provider,
        "model": seen.model,
        "iterations": seen.steps,
        "tool_calls_made": seen.calls,
        "denied": seen.denied,
        "artifacts": seen.artifacts,
        "input_tokens": input,
        "output_tokens": output,
        "tokens_in": input,
        "tokens_out": output,
        "total_tokens": usage.map(|usage| usage.total()),
        "cost_usd": seen.spent.cost_usd(),
    })
}
