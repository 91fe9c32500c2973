//! `harness list`, `current`, `use` and `show`.

use std::collections::HashSet;
use std::path::Path;

use clap::Args;
use serde_json::{Value, json};

use super::save::{Place, in_force, load, search};
use crate::cli::output::print_exact;
use crate::cli::spec::Inspect;
use crate::cli::{Failure, print_json, print_table, say, tell, warn};
use crate::config::Env;
use crate::event::text::one_line;
use crate::session::author::saving::{shown, what_runs};
use crate::spec::{self, Loaded, Source, yaml};

#[derive(Args)]
pub struct Here {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn summary(loaded: &Loaded, workspace: &Path) -> Value {
    let spec = &loaded.spec;
    json!({
        "name": spec.name, "flavor": spec.flavor, "runtime": spec.runtime.backend,
        "description": spec.description, "source": shown(&loaded.origin.source, workspace),
    })
}

pub fn list(args: &Here, workspace: &Path, env: &Env) -> Result<(), Failure> {
    let current = in_force(workspace, env).ok().and_then(|it| it.lineage.into_iter().next());
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for loaded in spec::every_harness(&search(env), workspace) {
        match loaded {
            Ok(loaded) if seen.insert(loaded.lineage.first().map(Source::to_string)) => {
                let mut entry = summary(&loaded, workspace);
                entry["current"] = (loaded.lineage.first() == current.as_ref()).into();
                entry["refusal"] = loaded.spec.refusal().into();
                entries.push(entry);
            }
            Err(error) if seen.insert(Some(error.to_string())) => {
                warn(error);
            }
            _ => {}
        }
    }
    if args.json {
        return print_json(&entries);
    }
    let row = |entry: &Value| {
        let text = |key: &str| entry[key].as_str().unwrap_or_default();
        let mark = if entry["current"] == true { "*" } else { "" };
        let about = entry["refusal"].as_str().unwrap_or(text("description"));
        [mark.into(), one_line(text("name"), 60), text("source").into(), one_line(about, 200)]
    };
    print_table(["", "NAME", "SOURCE", "DESCRIPTION"], entries.iter().map(row))
}

pub fn current(args: &Here, workspace: &Path, env: &Env) -> Result<(), Failure> {
    let loaded = in_force(workspace, env)?;
    if args.json {
        return print_json(&summary(&loaded, workspace));
    }
    let (spec, source) = (&loaded.spec, shown(&loaded.origin.source, workspace));
    let line = format!("{} ({}, {}), from {source}", spec.name, spec.flavor, spec.runtime.backend);
    say(one_line(&line, usize::MAX))
}

pub fn choose(reference: &str, workspace: &Path, env: &Env) -> Result<(), Failure> {
    let loaded = load(reference, workspace, env)?;
    let reference = match &loaded.origin.source {
        Source::Template(_) | Source::Runtime(_) => {
            loaded.reference.trim_start_matches("template:").to_owned()
        }
        Source::File(path) => {
            let runtime = loaded.users_runtime.map(|runtime| format!("@{runtime}"));
            portable_path(path, workspace, env) + &runtime.unwrap_or_default()
        }
    };
    let before = in_force(workspace, env);
    let (path, bytes) = spec::project_config_choosing(&reference, workspace)?;
    let name = path.strip_prefix(workspace).unwrap_or(&path);
    Place::File { path: name.into(), replace: path.exists() }.write(&bytes)?;
    loaded.spec.refusal().into_iter().for_each(tell);
    let wanted = loaded.lineage.first().unwrap_or(&loaded.origin.source);
    tell(what_runs(wanted, before, &search(env), workspace));
    Ok(())
}

/// It should mean the same in a colleague's clone, and never be taken for a name.
fn portable_path(path: &Path, workspace: &Path, env: &Env) -> String {
    let in_home = env.home().and_then(|home| path.strip_prefix(home).ok());
    match (path.strip_prefix(workspace), in_home) {
        (Ok(inside), _) if inside.iter().count() > 1 => inside.display().to_string(),
        (Ok(inside), _) => format!("./{}", inside.display()),
        (_, Some(inside)) => format!("~/{}", inside.display()),
        _ => path.display().to_string(),
    }
}

pub fn show(args: &Inspect, workspace: &Path, env: &Env) -> Result<(), Failure> {
    let loaded = args.load(workspace, env)?;
    loaded.warnings.iter().for_each(warn);
    let lineage: Vec<_> = loaded.lineage.iter().map(|it| shown(it, workspace)).collect();
    if args.json {
        let mut report = summary(&loaded, workspace);
        report["lineage"] = lineage.into();
        report["spec"] = loaded.spec.resolved();
        return print_json(&report);
    }
    let origin = one_line(&lineage.join(", which inherits "), usize::MAX);
    print_exact(&format!("# From {origin}.\n{}", yaml(&loaded.spec.resolved())?))
}
