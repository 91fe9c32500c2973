//! `superqode local init`: from a bare machine to a project with a working local model.

mod pick;
mod pull;
mod starter;
mod trial;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Subcommand};
use serde_json::json;

use self::pick::{Picked, Picker};
use self::trial::Proof;
use super::{Failure, Outcome, ask, print_json, say, tell, warn};
use crate::config::Env;
use crate::model::Models;
use crate::model::discover::{self, Running};
use crate::model::machine::Machine;
use crate::model::provider::Providers;
use crate::spec::{self, Search};

#[derive(Subcommand)]
pub enum LocalCommand {
    /// Find a local model that fits, try it, and write superqode.local.yaml
    Init(InitArgs),
}

#[derive(Args, Default)]
pub struct InitArgs {
    /// The project [default: the current folder]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Take this model instead of the suggested one
    #[arg(long, short)]
    model: Option<String>,
    /// Use this server only, such as ollama or lmstudio
    #[arg(long, value_name = "PROVIDER")]
    engine: Option<String>,
    /// Write this file of the project instead
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Do not try the model
    #[arg(long)]
    skip_smoke: bool,
    /// Download the model and replace the file without asking. The old file is kept as .bak
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The Python edition's flag for what is always so here.
    #[arg(long = "minimal", hide = true)]
    _minimal: bool,
}

impl InitArgs {
    pub fn for_model(model: Option<String>) -> Self {
        Self { model, ..Self::default() }
    }
}

pub async fn init(args: InitArgs, env: Arc<Env>) -> Outcome {
    let repo = args.repo.as_deref().unwrap_or(Path::new("."));
    let project = repo.canonicalize().ok().filter(|project| project.is_dir());
    let project = project.ok_or(Failure::new(format!("{} is not a folder.", repo.display())))?;
    let path = project.join(args.output.as_deref().unwrap_or(Path::new(starter::FILE)));
    let search = Search { home: env.home().map(Path::to_owned), ..Search::default() };
    let parent = spec::beneath_local(&search, &project)?;
    if path.canonicalize().is_ok_and(|real| parent.files().any(|file| file == real)) {
        let name = path.display();
        return Err(Failure::new(format!("{name} is part of the project's own harness.")));
    }
    let replace = starter::is_taken(&path) && may_replace(&path, &args)?;

    let (machine, models) = (Machine::detect(&env).await, Models::new(env.clone()));
    let Picked { choice, missing } = pick(&args, &machine, &models, &env).await?;
    let proof = match &missing {
        None if args.skip_smoke => None,
        None => {
            tell(format_args!("Asking {} for a tool call...", choice.reference()));
            Some(trial::prove(&models, &choice).await?)
        }
        Some(missing) => {
            warn(missing);
            if !args.yes && ask::confirm("Write the harness for it anyway?", false)? == Some(false)
            {
                let hosted = "For a hosted model, see `superqode providers guide`.";
                return Err(Failure::new(format!("Nothing was written. {hosted}")));
            }
            None
        }
    };

    let text = starter::text(&choice, proof.as_ref(), &parent, path.parent().unwrap_or(&project));
    let kept = starter::write(&path, &text, replace);
    let kept = kept.map_err(|error| Failure::new(format!("{}: {error}", path.display())))?;
    warn_if_passed_over(&path, &search, &project, &env);
    if args.json {
        print_json(&json!({
            "output": path, "backup": kept, "model": choice.reference(),
            "proven": proof.is_some(), "missing": missing,
            "context_window": proof.and_then(|proof| proof.window),
            "hardware": machine, "suggested": machine.suggestion(),
        }))?;
    } else {
        report(&path, kept.as_deref(), &choice.reference(), proof.as_ref())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn may_replace(path: &Path, args: &InitArgs) -> Result<bool, Failure> {
    let name = path.display();
    if path.is_dir() {
        return Err(Failure::new(format!("{name} is a folder.")));
    }
    if args.yes || ask::confirm(&format!("Replace {name}?"), false)? == Some(true) {
        return Ok(true);
    }
    Err(Failure::new(format!("{name} exists, and was left as it is. --yes replaces it.")))
}

async fn pick(
    args: &InitArgs,
    machine: &Machine,
    models: &Models,
    env: &Arc<Env>,
) -> Result<Picked, Failure> {
    let providers = Providers::load(env)?;
    let engine = args.engine.as_ref().map(|name| pick::local(providers.get(name)?)).transpose()?;
    let mut servers = discover::running(&providers, models.http(), env).await;
    servers.retain(|server| engine.is_none_or(|engine| engine.id == server.provider.id));
    let name = |it: &Running| format!("{} at {}", it.provider.id, it.endpoint.address);
    let names: Vec<_> = servers.iter().map(name).collect();
    let names = if names.is_empty() { "none is running".to_owned() } else { names.join(", ") };
    tell(format_args!("Machine:   {machine}\nServers:   {names}"));
    Picker { args, machine, providers: &providers, engine, servers: &servers }.pick(models).await
}

fn warn_if_passed_over(path: &Path, search: &Search, project: &Path, env: &Env) {
    let used = spec::resolve(search, project);
    if !used.is_ok_and(|used| used.origin.source.path() == Some(path)) {
        let name = path.display();
        warn(format_args!("another harness comes first here. Pass --spec {name}."));
    }
    let pins =
        ["SUPERQODE_ACP_SPEC", "SUPERQODE_HARNESS", "SUPERQODE_ACP_MODEL", "SUPERQODE_MODEL"];
    for variable in pins.into_iter().filter(|variable| env.get(variable).is_some()) {
        warn(format_args!("{variable} is set, and comes before this file."));
    }
}

fn report(
    path: &Path,
    kept: Option<&Path>,
    model: &str,
    proof: Option<&Proof>,
) -> Result<(), Failure> {
    say(match proof.map(|proof| proof.window) {
        Some(Some(tokens)) => format!("{model} made the call. Its context is {tokens} tokens."),
        Some(None) => format!("{model} made the call."),
        None => format!("{model} has not been tried."),
    })?;
    kept.iter()
        .try_for_each(|kept| say(format_args!("The old file is now {}.", kept.display())))?;
    say(format_args!("Wrote {}.", path.display()))
}
