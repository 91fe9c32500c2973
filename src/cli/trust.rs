//! `superqode trust`: grant, list and revoke what a workspace may do.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::json;

use super::ask::confirm;
use super::spec::{SpecArgs, current_workspace};
use super::{Failure, Outcome, print_json, say};
use crate::config::{Env, TrustStore, WorkspaceTrust};
use crate::event::text::did_you_mean;
use crate::session::secret::Detector;
use crate::session::trust::review;
use crate::spec;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct TrustArgs {
    #[command(subcommand)]
    command: Option<TrustCommand>,
    #[command(flatten)]
    grant: Grant,
}

#[derive(Subcommand)]
enum TrustCommand {
    /// Show what a workspace asks for, and agree to it (the default)
    Grant(Grant),
    /// Show what is trusted, and the "Always allow" answers
    List {
        /// Default: every workspace
        workspace: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget a workspace's trust and its "Always allow" answers
    Revoke {
        /// Default: the current folder
        workspace: Option<PathBuf>,
        /// Forget only this "Always allow" answer, as `trust list` prints it
        #[arg(long, value_name = "ANSWER")]
        always: Option<String>,
    },
}

#[derive(Args)]
struct Grant {
    /// Default: the current folder
    workspace: Option<PathBuf>,
    #[command(flatten)]
    choice: SpecArgs,
    /// Do not ask for confirmation on a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: TrustArgs, env: &Env) -> Outcome {
    let store = TrustStore::new(env);
    match args.command.unwrap_or(TrustCommand::Grant(args.grant)) {
        TrustCommand::Grant(args) => grant(&args, env),
        TrustCommand::List { workspace, json } => list(&store, workspace.as_deref(), json, env),
        TrustCommand::Revoke { workspace, always } => {
            // The folder may be gone by now.
            let workspace =
                workspace.map_or_else(current_workspace, |path| Ok(std::path::absolute(path)?))?;
            revoke(&store, &workspace, always.as_deref(), env)
        }
    }
}

fn grant(args: &Grant, env: &Env) -> Outcome {
    let workspace = args.workspace.as_deref().map_or_else(current_workspace, existing_folder)?;
    let mut loaded = spec::resolve(&args.choice.search(env), &workspace)?;
    let mut as_named = review(&loaded, &workspace, env);
    // The answer is also for sessions that find this file by themselves.
    if args.choice.spec.is_some()
        && loaded.files().next().is_some_and(|file| file.starts_with(&workspace))
    {
        loaded.attribute_to_repository();
    }
    let mut review = review(&loaded, &workspace, env);
    let name = workspace.display();
    if review.items().is_empty() {
        say(format_args!("Nothing in {name} needs trust."))?;
        return Ok(ExitCode::SUCCESS);
    }
    // In a script, running the command is the answer.
    let asks = !review.is_trusted() && !args.yes && io::stdin().is_terminal();
    let items = if asks { review.items().to_vec() } else { review.listed(env) };
    say(format_args!("{name} asks to:"))?;
    items.iter().try_for_each(|item| say(format_args!("  - {item}")))?;
    if asks && confirm("Trust these?", false)? != Some(true) {
        return Err(Failure::new("nothing was trusted"));
    }
    review.accept()?;
    if as_named.items().iter().all(|item| review.granted().contains(item)) {
        as_named.accept()?;
    }
    say("Trusted, until one of these changes. `superqode trust revoke` takes it back.")?;
    Ok(ExitCode::SUCCESS)
}

fn existing_folder(path: &Path) -> Result<PathBuf, Failure> {
    let folder = path.canonicalize().ok().filter(|folder| folder.is_dir());
    folder.ok_or_else(|| {
        let hint = did_you_mean(&path.to_string_lossy(), ["grant", "list", "revoke"]);
        Failure::new(format!("{} is not a folder.{hint}", path.display()))
    })
}

fn list(store: &TrustStore, workspace: Option<&Path>, json: bool, env: &Env) -> Outcome {
    let mut entries = match workspace {
        None => store.all()?,
        Some(path) => {
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            [(path.display().to_string(), store.workspace(&path)?)].into()
        }
    };
    entries.retain(|_, entry| *entry != WorkspaceTrust::default());
    let secrets = Detector::new(env);
    let trusted = |entry: &WorkspaceTrust| -> BTreeSet<_> {
        entry.items().iter().map(|item| secrets.redact(item)).collect()
    };
    let always = |entry: &WorkspaceTrust| -> Vec<_> {
        entry.always.iter().map(|grant| secrets.redact(grant)).collect()
    };
    if json {
        let entries = entries.iter().map(
            |(path, it)| json!({"workspace": path, "trusted": trusted(it), "always": always(it)}),
        );
        print_json(&entries.collect::<Vec<_>>())?;
        return Ok(ExitCode::SUCCESS);
    }
    if entries.is_empty() {
        say("Nothing is trusted, and nothing is always allowed.")?;
    }
    for (path, entry) in entries {
        say(path)?;
        trusted(&entry).iter().try_for_each(|item| say(format_args!("  trusted: {item}")))?;
        always(&entry).iter().try_for_each(|grant| say(format_args!("  always:  {grant}")))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn revoke(store: &TrustStore, workspace: &Path, always: Option<&str>, env: &Env) -> Outcome {
    let (name, before) = (workspace.display(), store.workspace(workspace)?);
    let secrets = Detector::new(env);
    let is_named =
        |known: &String| always.is_some_and(|it| known == it || secrets.redact(known) == it);
    match always {
        Some(grant) if !before.always.iter().any(is_named) => {
            let listed: Vec<_> = before.always.iter().map(|it| secrets.redact(it)).collect();
            let hint = did_you_mean(grant, listed.iter().map(String::as_str));
            return Err(Failure::new(format!("`{grant}` is not always allowed in {name}.{hint}")));
        }
        Some(grant) => {
            store.update(workspace, |entry| entry.always.retain(|known| !is_named(known)))?;
            say(format_args!("`{grant}` is no longer always allowed in {name}."))?;
        }
        None if before == WorkspaceTrust::default() => {
            say(format_args!("Nothing was granted to {name}."))?
        }
        None => {
            store.update(workspace, std::mem::take)?;
            say(format_args!("Revoked all that was granted to {name}."))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
