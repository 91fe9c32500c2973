//! `superqode harness runs` and `superqode harness events`.

use std::path::PathBuf;
use std::process::ExitCode;

use chrono::{DateTime, SecondsFormat};
use clap::Args;
use serde_json::json;

use super::{Failure, Outcome, print_json, print_table};
use crate::config::Env;
use crate::event::text::one_line;
use crate::event::{Envelope, RunId};
use crate::store::{self, Store, Stored};

#[derive(Args)]
pub struct Source {
    /// A folder of sessions [default: those of this workspace]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct RunsArgs {
    /// Only the runs of the session whose id starts like this
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    source: Source,
}

#[derive(Args)]
pub struct EventsArgs {
    run_id: String,
    /// Only events with a higher sequence number
    #[arg(long, value_name = "N", default_value_t = 0)]
    after: u64,
    #[command(flatten)]
    source: Source,
}

impl Source {
    fn sessions(&self, env: &Env) -> Result<Vec<Stored>, Failure> {
        match &self.store {
            Some(folder) if folder.is_dir() => Ok(Store::list_folder(folder)),
            Some(other) => Err(Failure::new(format!("--store: {} is no folder", other.display()))),
            None => Ok(Store::new(env).list(Some(&std::env::current_dir()?))),
        }
    }
}

pub fn runs(args: RunsArgs, env: &Env) -> Outcome {
    let mut sessions = args.source.sessions(env)?;
    let prefix = args.session.unwrap_or_default();
    sessions.retain(|session| session.id.as_str().starts_with(&prefix));
    let runs = store::runs(&sessions);
    if args.source.json {
        print_json(&runs)?;
    } else {
        let rows = runs.into_iter().map(|run| {
            let (started, model) = (time(run.started_at), run.model.unwrap_or_default());
            let prompt = one_line(&run.prompt_preview, 50);
            [run.run_id.to_string(), started, run.status.into(), run.harness, model, prompt]
        });
        print_table(["RUN", "STARTED", "STATUS", "HARNESS", "MODEL", "PROMPT"], rows)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn events(args: EventsArgs, env: &Env) -> Outcome {
    let run = RunId::from(args.run_id.as_str());
    let mut sessions = args.source.sessions(env)?;
    if args.source.store.is_none() {
        sessions.extend(Store::new(env).list(None));
    }
    let mut events = store::events_of_run(&sessions, &run)?;
    if events.is_empty() {
        return Err(Failure::new(format!(
            "No run has the id `{run}`. See `superqode harness runs`."
        )));
    }
    events.retain(|envelope| envelope.sequence > args.after);
    if args.source.json {
        print_json(&events)?;
    } else {
        print_table(["N", "TIME", "TYPE", "DATA"], events.iter().map(row))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(envelope: &Envelope) -> [String; 4] {
    let event = json!(envelope.event);
    let kind = event["type"].as_str().unwrap_or_default().to_owned();
    let data = one_line(&event["data"].to_string(), 120);
    [envelope.sequence.to_string(), time(envelope.timestamp), kind, data]
}

fn time(seconds: f64) -> String {
    let time = DateTime::from_timestamp_secs(seconds as i64);
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap_or_default()
}
