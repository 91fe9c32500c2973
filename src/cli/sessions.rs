//! `superqode sessions`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use chrono::SecondsFormat::{AutoSi, Secs};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};

use super::output::print_exact;
use super::{Failure, Outcome, print_json, print_table, say};
use crate::config::{Env, private};
use crate::event::text::{fenced, head, one_line, printable};
use crate::event::{Envelope, Event, Message, Part};
use crate::session::prune::{Fate, Item, Pruning};
use crate::store::{self, Store, Stored};

#[derive(Subcommand)]
pub enum SessionsCommand {
    /// The sessions of this workspace, newest first
    List {
        /// Those of every workspace
        #[arg(long)]
        all: bool,
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a conversation, with tool output shortened
    Show(Shown),
    /// Write a whole conversation
    Export {
        #[command(flatten)]
        shown: Shown,
        /// A file to write instead of stdout
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete a session, its command output and its undo history
    Delete {
        /// The id, or its first characters
        id: String,
    },
    /// Delete old sessions, with their command output, undo history and worktrees
    Prune(Prune),
}

#[derive(Args)]
pub struct Prune {
    /// Only those that have not been used for this long
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u16,
    /// Spare the newest N, however old
    #[arg(long, value_name = "N", default_value_t = 0)]
    keep: usize,
    /// Those of every workspace, and what deleted workspaces have left
    #[arg(long)]
    all: bool,
    /// List them, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Shown {
    /// The id, or its first characters
    id: String,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

const SHOWN_OUTPUT_BYTES: usize = 600;

pub async fn run(command: SessionsCommand, env: &Env) -> Outcome {
    let (store, cwd) = (Store::new(env), std::env::current_dir()?);
    match command {
        SessionsCommand::List { all, limit, json } => {
            let mut sessions = store.list((!all).then_some(&cwd));
            sessions.truncate(limit.unwrap_or(usize::MAX));
            list(&sessions, json)?;
        }
        SessionsCommand::Show(shown) => {
            let stored = store.find_by_prefix(&shown.id, &cwd)?;
            print_exact(&shown.render(&stored, SHOWN_OUTPUT_BYTES)?)?;
        }
        SessionsCommand::Export { shown, output } => {
            let text = shown.render(&store.find_by_prefix(&shown.id, &cwd)?, usize::MAX)?;
            match output {
                None => print_exact(&text)?,
                // In place, since it may be a pipe or a device.
                Some(file) => private::options()
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .open(&file)
                    .and_then(|mut file| file.write_all(text.as_bytes()))
                    .map_err(|error| Failure::new(format!("{}: {error}", file.display())))?,
            }
        }
        SessionsCommand::Delete { id } => {
            let stored = store.find_by_prefix(&id, &cwd)?;
            crate::session::delete(env, &stored)?;
            say(format_args!("Deleted {}: {}", stored.id, stored.title))?;
        }
        SessionsCommand::Prune(Prune { older_than, keep, all, dry_run, json }) => {
            let workspace = (!all).then_some(cwd);
            let pruning = Pruning { workspace, days: older_than, keep, dry_run };
            return report(&pruning.run(env).await, dry_run, json);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn report(items: &[Item], dry_run: bool, as_json: bool) -> Outcome {
    let count = |is: fn(&Fate) -> bool| items.iter().filter(|item| is(&item.fate)).count();
    if as_json {
        print_json(&items)?;
    } else {
        let verb = if dry_run { "Would delete" } else { "Deleted" };
        for Item { id, title, fate } in items {
            let title = one_line(title, 50);
            say(match fate {
                Fate::Deleted | Fate::Due => format!("{verb} {id}: {title}"),
                Fate::Kept(why) | Fate::Failed(why) => format!("Kept {id}: {title}. {why}"),
            })?;
        }
        say(format_args!("{verb} {}.", count(|it| matches!(it, Fate::Deleted | Fate::Due))))?;
    }
    match count(|fate| matches!(fate, Fate::Failed(_))) {
        0 => Ok(ExitCode::SUCCESS),
        failed => Err(Failure::new(format!("{failed} could not be deleted."))),
    }
}

fn list(sessions: &[Stored], as_json: bool) -> Result<(), Failure> {
    if as_json {
        return print_json(&sessions.iter().map(facts).collect::<Vec<_>>());
    }
    let row = |session: &Stored| {
        let (updated, cwd) =
            (session.updated_at.to_rfc3339_opts(Secs, true), session.cwd.display());
        [session.id.to_string(), updated, one_line(&session.title, 50), cwd.to_string()]
    };
    print_table(["ID", "UPDATED", "TITLE", "WORKSPACE"], sessions.iter().map(row))
}

fn facts(session: &Stored) -> Value {
    json!({
        "session_id": session.id,
        "title": session.title,
        "cwd": session.cwd.to_string_lossy(),
        "updated_at": session.updated_at.to_rfc3339_opts(AutoSi, true),
    })
}

impl Shown {
    fn render(&self, stored: &Stored, output_bytes: usize) -> Result<String, Failure> {
        let events = store::read(&stored.folder)?.events;
        if self.json || self.format == Format::Json {
            let mut all = facts(stored);
            all["events"] = serde_json::to_value(&events)?;
            return Ok(serde_json::to_string_pretty(&all)? + "\n");
        }
        let title =
            format!("# {}\n\nSession `{}` in `{}`", stored.title, stored.id, stored.cwd.display());
        let blocks = events.iter().filter_map(|envelope| markdown(envelope, output_bytes));
        let text = std::iter::once(title).chain(blocks).collect::<Vec<_>>().join("\n\n");
        Ok(format!("{}\n", printable(&text)))
    }
}

fn markdown(envelope: &Envelope, output_bytes: usize) -> Option<String> {
    let asked = |text: &str| format!("## User\n\n{text}\n\n## SuperQode");
    let output = |text: &str| {
        let start = head(text, output_bytes);
        fenced(&if start.len() < text.len() { format!("{start}…") } else { text.to_owned() })
    };
    Some(match &envelope.event {
        Event::MessageCreated(Message::User { content }) => {
            let typed = content.iter().filter_map(|part| match part {
                Part::Text { text } => Some(text.as_str()),
                Part::Image { .. } => Some("*(an image)*"),
                Part::Context { .. } => None,
            });
            asked(&Some(typed.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())?)
        }
        Event::CommandRequested { text } => asked(text),
        Event::MessageDelta { text } => text.trim().to_owned(),
        Event::ToolRequested { tool_name, arguments, .. } => {
            format!("Call of `{tool_name}`:\n\n{}", output(&json!(arguments).to_string()))
        }
        Event::ToolCompleted { tool_name, outcome, .. } => {
            let word = if outcome.success { "Result" } else { "Failure" };
            format!("{word} of `{tool_name}`:\n\n{}", output(&outcome.output))
        }
        Event::RunFailed { error } => format!("*Failed:* {error}"),
        Event::RunCancelled {} => "*Cancelled.*".to_owned(),
        _ => return None,
    })
}
