//! Finding a Python that has a runtime, and starting the bridge on it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::runtimes::Runtime;
use crate::config;
use crate::event::text::{one_line, tail};
use crate::harness::RunError;
use crate::harness::external::{Launch, Missing, Process, Relay, Setting};
use crate::host::helper;
use crate::spec::expand_path;

const BOOT: &str = include_str!("superqode_bridge/boot.py");
const HOST: &str = include_str!("superqode_bridge/host.py");
const PROBE_PATIENCE: Duration = Duration::from_secs(20);
const NAMES: [&str; 2] =
    if cfg!(windows) { ["python.exe", "python3.exe"] } else { ["python3", "python"] };

pub struct Interpreter {
    /// The program, and any arguments of the spec's.
    command: Vec<String>,
    /// The runtime's.
    version: String,
}

pub struct Peer {
    pub process: Process,
    /// Where it runs. In the workspace, it would obey a `.python-version` or load a `.env`.
    _folder: TempDir,
}

/// The first candidate that has the runtime. Tau is held to its pin; of the others, any version.
pub async fn find(runtime: &Runtime, at: &Setting<'_>) -> Result<Interpreter, Missing> {
    let (candidates, is_named) = candidates(runtime, at);
    let (name, requirement) = (runtime.name, runtime.requirement());
    let mut causes = Vec::new();
    for command in &candidates {
        let python = &command[0];
        match probe(runtime, command, at).await {
            Ok(version) if version.is_empty() => {
                causes.push(format!("{python} has no {}", runtime.package))
            }
            Ok(version) if runtime.is_tau() && !runtime.is_tested(&version) => {
                causes.push(format!("{python} has version {version}"));
            }
            Ok(version) => return Ok(Interpreter { command: command.clone(), version }),
            Err(why) => causes.push(format!("{python} {why}")),
        }
    }
    let cause = if causes.is_empty() { "no Python was found".into() } else { causes.join("; ") };
    let (extra, variable) = (runtime.backend, runtime.variable());
    let named = candidates.first().filter(|_| is_named).map(|command| command[0].as_str());
    let add = |python: &str| format!("uv pip install --python {python} '{requirement}'");
    // Only the library is fetched: our wheel is not published, so its name may be anybody's.
    let own = format!("~/{}", own_environment(runtime));
    let install = match named {
        Some(python) => add(&shlex::try_quote(python).unwrap_or_default()),
        None => format!("uv venv --allow-existing --python 3.12 {own} && {}", add(&own)),
    };
    let why = format!(
        "{name} is not installed: it needs {requirement}, and {cause}. The extra \
         `superqode-rs[{extra}]` of our wheel brings it, and {variable} names another interpreter."
    );
    Err(Missing { why, install: Some(install) })
}

/// From the home folder: where the install command puts the runtime.
fn own_environment(runtime: &Runtime) -> String {
    format!(".superqode/runtimes/{}", runtime.backend)
}

/// Also says whether the person named it. Unless they did, none is from the workspace's `PATH`.
fn candidates(runtime: &Runtime, at: &Setting<'_>) -> (Vec<Vec<String>>, bool) {
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    let variable = at.env.get(runtime.variable()).map(|python| vec![python.trim().to_owned()]);
    let written = Some(at.spec.runtime.config.command.clone()).filter(|it| !it.is_empty());
    if let Some(mut command) = written.or(variable) {
        let found = match command[0].contains(std::path::is_separator) {
            true => Some(expand_path(&command[0], at.workspace, at.env.home())),
            false => helper::find_agent(&command[0], at.env, at.workspace),
        };
        let Some(found) = found else { return (Vec::new(), true) };
        command[0] = text(found);
        return (vec![command], true);
    }
    let beside = |program: Option<PathBuf>| {
        let program = program?.canonicalize().ok()?;
        NAMES.map(|name| program.with_file_name(name)).into_iter().find(|it| it.is_file())
    };
    let on_path = |name: &str| helper::find_agent(name, at.env, at.workspace);
    // `uv tool install tau-ai` leaves only the `tau` command on PATH.
    let taus = beside(on_path("tau").filter(|_| runtime.is_tau()));
    let ours = beside(std::env::current_exe().ok());
    let own = at.env.home().map(|home| home.join(own_environment(runtime)).join("bin/python"));
    let mut found: Vec<_> =
        [ours, own.filter(|it| it.is_file()), NAMES.into_iter().find_map(on_path), taus]
            .into_iter()
            .flatten()
            .collect();
    found.dedup();
    (found.into_iter().map(|python| vec![text(python)]).collect(), false)
}

/// `-E` ignores `PYTHONPATH` and its like, and keeps the user's own site-packages.
fn boot_arguments(workspace: &Path) -> [String; 4] {
    ["-E", "-c", BOOT, &workspace.to_string_lossy()].map(str::to_owned)
}

fn scratch(at: &Setting<'_>) -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("superqode-python").tempdir_in(at.env.temp_dir())
}

/// The runtime's version, which is empty if it is not there.
async fn probe(runtime: &Runtime, command: &[String], at: &Setting<'_>) -> Result<String, String> {
    let not_started = |error: std::io::Error| format!("did not start ({error})");
    let folder = scratch(at).map_err(not_started)?;
    let mut python = helper::command(&command[0], at.env, &config::secrets(at.env));
    python.args(&command[1..]).args(boot_arguments(at.workspace)).arg(runtime.package);
    let output = tokio::time::timeout(PROBE_PATIENCE, helper::output(python.current_dir(&folder)));
    let output = output.await.map_err(|_| format!("gave no answer in {PROBE_PATIENCE:?}"))?;
    let output = output.map_err(not_started)?;
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    match output.status.success() {
        true => Ok(one_line(stdout.lines().last().unwrap_or_default(), 40)),
        false => Err(format!("failed ({}: {})", output.status, one_line(tail(&stderr, 300), 300))),
    }
}

/// Completes once the runtime is imported.
pub async fn start(runtime: &Runtime, relay: &Relay<'_>) -> Result<Peer, RunError> {
    let Interpreter { mut command, version } = find(runtime, &relay.at).await?;
    if !runtime.is_tested(&version) {
        let text =
            format!("{} {version} is untested; {} is tested.", runtime.name, runtime.requirement());
        relay.warn(text);
    }
    command.extend(boot_arguments(relay.at.workspace));
    let folder =
        scratch(&relay.at).map_err(|error| relay.fault(&format!("did not start: {error}")))?;
    let launch = Launch { command, folder: Some(folder.path().into()), ..Launch::default() };
    let mut process = relay.spawn(launch).await?;
    process.send(&json!({"host": HOST, "runtime": runtime.source})).await;
    match process.next().await? {
        first if first["type"] == "ready" => Ok(Peer { process, _folder: folder }),
        first => Err(super::protocol::nonsense(relay, &first)),
    }
}
