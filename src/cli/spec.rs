//! `harness list-templates` and `harness validate`, and the flags that choose a harness.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use super::{Failure, Outcome, print_json, print_table, say, warn};
use crate::config::Env;
use crate::model::Pins;
use crate::spec::{self, Loaded, Search, templates};

#[derive(Args, Clone, Debug, Default)]
pub struct SpecArgs {
    /// The harness: a spec file, or template:NAME [env: SUPERQODE_ACP_SPEC]
    #[arg(long, value_name = "FILE")]
    pub spec: Option<String>,
    /// The harness, by the name of a template or a spec [env: SUPERQODE_HARNESS]
    #[arg(long, value_name = "NAME", conflicts_with = "spec")]
    pub harness: Option<String>,
    /// Run the harness on another backend, from `superqode runtime list`
    #[arg(long, value_name = "ID", value_parser = runtime_id)]
    pub runtime: Option<String>,
    /// Use the first spec in this folder
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
}

fn runtime_id(word: &str) -> Result<String, spec::UnknownWord> {
    match word {
        "builtin" => Ok(word.to_owned()),
        _ => word.parse::<spec::Backend>().map(|backend| backend.to_string()),
    }
}

impl SpecArgs {
    pub fn is_given(&self) -> bool {
        self.spec.is_some() || self.harness.is_some() || self.runtime.is_some()
    }

    pub fn search(&self, env: &Env) -> Search {
        let flag = self.spec.as_deref().or(self.harness.as_deref());
        let pinned = flag.or_else(|| env.first(&["SUPERQODE_ACP_SPEC", "SUPERQODE_HARNESS"]));
        let on_runtime = |runtime| format!("{}@{runtime}", pinned.unwrap_or_default());
        Search {
            pinned: self.runtime.as_ref().map(on_runtime).or(pinned.map(Into::into)),
            picked: None,
            dir: self.dir.clone(),
            home: env.home().map(Into::into),
        }
    }
}

/// For the commands that report on one harness.
#[derive(Args)]
pub struct Inspect {
    /// The same as --spec. Default: the harness that a session here would run
    #[arg(conflicts_with_all = ["spec", "harness"])]
    file: Option<String>,
    #[command(flatten)]
    choice: SpecArgs,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Inspect {
    pub fn load(&self, workspace: &Path, env: &Env) -> Result<Loaded, spec::SpecError> {
        let spec = self.file.clone().or_else(|| self.choice.spec.clone());
        spec::resolve(&SpecArgs { spec, ..self.choice.clone() }.search(env), workspace)
    }
}

/// For the commands that report on a harness as a run with the same flags would have it.
#[derive(Args)]
pub struct InspectRun {
    #[command(flatten)]
    pub harness: Inspect,
    /// The provider, which makes --model a whole model id
    #[arg(long)]
    provider: Option<String>,
    /// PROVIDER/MODEL, or a bare model id
    #[arg(long, short)]
    model: Option<String>,
}

impl InspectRun {
    pub fn pins(&self, env: &Env) -> Pins {
        Pins::for_run(self.provider.as_deref(), self.model.as_deref(), env)
    }
}

/// The process's folder, with links resolved.
pub fn current_workspace() -> Result<PathBuf, Failure> {
    let folder = Path::new(".").canonicalize();
    folder.map_err(|error| Failure::new(format!("the current folder cannot be opened: {error}")))
}

pub fn list_templates(json: bool) -> Outcome {
    let specs = templates::names().map(|name| templates::load(name).map(|loaded| loaded.spec));
    let specs = specs.collect::<Result<Vec<_>, _>>()?;
    if json {
        let entry = |spec: &spec::Spec| {
            json!({
                "name": spec.name, "flavor": spec.flavor, "runtime": spec.runtime.backend,
                "description": spec.description, "spec": spec,
            })
        };
        print_json(&specs.iter().map(entry).collect::<Vec<_>>())?;
    } else {
        print_table(
            ["NAME", "DESCRIPTION"],
            specs.into_iter().map(|spec| [spec.name, spec.description]),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn validate(args: &Inspect, env: &Env) -> Outcome {
    let loaded = match args.load(&current_workspace()?, env) {
        Err(error) if args.json => {
            print_json(&json!({"valid": false, "error": error.to_string()}))?;
            return Err(error.into());
        }
        loaded => loaded?,
    };
    let (spec, source) = (&loaded.spec, loaded.origin.source.to_string());
    let (unused, refusal) = (spec.not_acted_on(), spec.refusal());
    loaded.warnings.iter().for_each(warn);
    if args.json {
        print_json(&json!({
            "valid": true, "name": spec.name, "flavor": spec.flavor, "runtime": spec.runtime.backend,
            "workflow": spec.workflow_mode(), "source": source, "warnings": loaded.warnings,
            "not_acted_on": unused, "refusal": refusal, "spec": spec,
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    say(format_args!("{source} is a valid spec, named {:?}.", spec.name))?;
    if !unused.is_empty() {
        say("Not acted on:")?;
        unused.iter().try_for_each(|unused| say(format_args!("  {unused}")))?;
    }
    refusal.map_or(Ok(()), say)?;
    Ok(ExitCode::SUCCESS)
}
