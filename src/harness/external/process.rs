//! A peer that runs on this machine, and speaks lines on its stdin and stdout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::pulse::Pulse;
use super::{Missing, Setting, Terms};
use crate::config::{Env, KeyStore, Secrets, StreamMask};
use crate::event::Exit;
use crate::event::text::one_line;
use crate::harness::RunError;
use crate::host::keeper::{Output, read_waiting};
use crate::host::sandbox::Reach;
use crate::host::shell::{PeerPlan, PeerProcess};
use crate::host::{Host, helper};
use crate::model::provider::Providers;
use crate::net::Lines;
use crate::spec::{Credentials, expand_path};

/// How long a peer that starts with something other than JSON has to come to its senses. Later,
/// such a line is its log, and it may well be waiting for its model or for a person.
const NONSENSE_PATIENCE: Duration = Duration::from_secs(10);
const MOST_NONSENSE_LINES: usize = 100;
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Launch {
    /// The program, by its path or its name on `PATH`, and its arguments.
    pub command: Vec<String>,
    /// The command that installs it.
    pub install: Option<String>,
    /// `None`: the workspace.
    pub folder: Option<PathBuf>,
    pub variables: Vec<(String, String)>,
    /// The variables from which it is known to read a key. They are filled from the environment
    /// or the key store, or removed under `credentials: subscription`.
    pub key_env: Vec<String>,
    /// More that would bill by the token, removed under `credentials: subscription`.
    pub strip_env: Vec<String>,
    /// What it must read and write in our sandbox, such as `~/.codex/`. One that ends in `/` is
    /// made if it is missing.
    pub homes: Vec<String>,
}

/// Starts peers, in a run or for a doctor.
pub struct Launcher<'a> {
    at: Setting<'a>,
    host: &'a Host,
    name: &'a str,
    pub(super) terms: Terms,
    pub(super) pulse: Pulse,
}

/// Dropping it ends the peer and all that it started.
pub struct Process {
    name: String,
    child: PeerProcess,
    lines: Lines,
    buffer: Box<[u8]>,
    pulse: Pulse,
    secrets: Arc<Secrets>,
    /// It ends with the pipe.
    stderr: tokio::task::JoinHandle<()>,
    exit: Option<Option<Exit>>,
    has_sent_json: bool,
    nonsense: Option<Nonsense>,
}

/// The lines since the last message, none of which is JSON.
struct Nonsense {
    first: String,
    count: usize,
    since: Instant,
}

impl Launch {
    /// A bare name is never looked up in the workspace.
    pub fn program(&self, name: &str, env: &Env, workspace: &Path) -> Result<PathBuf, Missing> {
        let program = self.command.first().map_or("", String::as_str);
        let (found, place) = match program.contains(std::path::is_separator) {
            true => (
                Some(expand_path(program, workspace, env.home())).filter(|it| it.is_file()),
                "does not exist",
            ),
            false => (helper::find_agent(program, env, workspace), "is not on PATH"),
        };
        found.ok_or_else(|| Missing {
            why: format!("{name} is not installed: `{}` {place}.", one_line(program, 200)),
            install: self.install.clone(),
        })
    }
}

/// The value of a key's variable: from the environment, else stored for a provider that reads it.
pub fn key_named(variable: &str, env: &Env) -> Option<String> {
    env.get(variable).map(str::to_owned).or_else(|| {
        let (providers, store) = (Providers::load(env).ok()?, KeyStore::load(env).ok()?);
        let readers = providers.iter().filter(|it| it.key_env.iter().any(|name| name == variable));
        readers.into_iter().find_map(|provider| store.key(&provider.id)).map(str::to_owned)
    })
}

impl<'a> Launcher<'a> {
    pub fn new(at: Setting<'a>, host: &'a Host, name: &'a str) -> Self {
        Self { at, host, name, terms: Terms::default(), pulse: Pulse::default() }
    }

    /// The spec's `env`, `key_env` and `strip_env` are added to the launch's.
    pub async fn spawn(&self, launch: Launch) -> Result<Process, RunError> {
        let Setting { env, workspace, .. } = self.at;
        let program = launch.program(self.name, env, workspace)?;
        let arguments = launch.command.iter().skip(1).map(OsString::from);
        let (variables, withheld) = self.environment(&launch);
        let plan = PeerPlan {
            argv: std::iter::once(program.into()).chain(arguments).collect(),
            folder: launch.folder.clone().unwrap_or_else(|| workspace.into()),
            variables: variables.into_iter().map(|(name, it)| (name.into(), it.into())).collect(),
            withheld,
            reach: self.terms.sandboxed.then(|| self.reach(&launch)),
        };
        let started = self.host.shell.start_peer(plan).await;
        let (child, stderr) = started
            .map_err(|error| RunError::of(format!("{} did not start: {error}.", self.name)))?;
        let stderr = keep_tail(stderr, self.pulse.clone(), self.host.secrets.clone());
        let reading = self.pulse.reading_stderr();
        Ok(Process {
            name: self.name.to_owned(),
            child,
            lines: Lines::default(),
            buffer: vec![0; READ_BYTES].into(),
            pulse: self.pulse.clone(),
            secrets: self.host.secrets.clone(),
            stderr: tokio::spawn(stderr.map(|()| drop(reading))),
            exit: None,
            has_sent_json: false,
            nonsense: None,
        })
    }

    /// The variables that a subscription keeps from the peer, of those that are set.
    pub fn stripped(&self, launch: &Launch) -> Vec<String> {
        let mut names = self.environment(launch).1;
        names.retain(|name| self.at.env.get(name).is_some());
        names.sort();
        names.dedup();
        names
    }

    /// What is added, and what is removed.
    fn environment(&self, launch: &Launch) -> (Vec<(String, String)>, Vec<String>) {
        let (config, env) = (&self.at.spec.runtime.config, self.at.env);
        let keys = launch.key_env.iter().chain(&config.key_env);
        let mut removed = config.strip_env.clone();
        let mut added = Vec::new();
        match config.credentials {
            Credentials::Subscription => removed.extend(keys.chain(&launch.strip_env).cloned()),
            _ => {
                let keys = keys.filter(|name| !removed.contains(name));
                added.extend(keys.filter_map(|name| Some((name.clone(), key_named(name, env)?))));
            }
        }
        self.host.secrets.learn(&Secrets::new([], added.iter().map(|(_, key)| key.clone())));
        added.extend(launch.variables.iter().cloned());
        added.extend(config.env.iter().map(|(name, value)| (name.clone(), env.expand(value))));
        (added, removed)
    }

    fn reach(&self, launch: &Launch) -> Reach {
        let Setting { env, workspace, spec } = self.at;
        let homes = launch.homes.iter().chain(&spec.runtime.config.writable);
        let homes = homes.filter(|it| env.home().is_some() || !it.starts_with('~'));
        let home = |written: &String| {
            (expand_path(written, workspace, env.home()), written.ends_with('/'))
        };
        Reach {
            network: true,
            workspace_writable: !self.terms.read_only,
            protected: self.host.gate.protected(),
            homes: homes.map(home).collect(),
            ..Reach::default()
        }
    }

    /// An error of this peer, with the end of its stderr.
    pub fn explain(&self, error: RunError) -> RunError {
        error.map(|cause| self.pulse.with_stderr(cause))
    }
}

async fn keep_tail(mut stderr: Output, pulse: Pulse, secrets: Arc<Secrets>) {
    let (mut buffer, mut mask) = (vec![0; 8 << 10], StreamMask::default());
    while let Ok(filled @ 1..) = stderr.read(&mut buffer).await {
        pulse.add_stderr(&String::from_utf8_lossy(&mask.push(&secrets, &buffer[..filled])));
    }
    pulse.add_stderr(&String::from_utf8_lossy(&mask.finish()));
}

impl Process {
    /// Never waits for the peer to read it.
    pub async fn send(&mut self, message: &Value) {
        self.child.keeper.send(&format!("{message}\n")).await;
    }

    pub async fn close_stdin(&mut self) {
        self.child.keeper.end_input().await;
    }

    /// The next JSON object. A peer that ends or talks nonsense is an error. Cancel-safe.
    pub async fn next(&mut self) -> Result<Value, RunError> {
        loop {
            let line = match self.nonsense.as_ref().filter(|_| !self.has_sent_json) {
                Some(nonsense) => {
                    let until = nonsense.since + NONSENSE_PATIENCE;
                    timeout_at(until, self.next_line()).await.unwrap_or(Ok(None))?
                }
                None => self.next_line().await?,
            };
            let Some(line) = line else { return Err(self.ending()) };
            match serde_json::from_str(&line) {
                Ok(message @ Value::Object(_)) => {
                    (self.has_sent_json, self.nonsense) = (true, None);
                    return Ok(message);
                }
                _ if line.trim().is_empty() => {}
                _ => {
                    // Half a key would not be masked later.
                    let line = self.secrets.mask(&line);
                    let nonsense = self.nonsense.get_or_insert_with(|| Nonsense {
                        first: one_line(&line, 200),
                        count: 0,
                        since: Instant::now(),
                    });
                    nonsense.count += 1;
                    if nonsense.count > MOST_NONSENSE_LINES {
                        return Err(self.ending());
                    }
                }
            }
        }
    }

    /// `None` once the peer has exited. Cancel-safe.
    async fn next_line(&mut self) -> Result<Option<String>, RunError> {
        loop {
            // A peer that never pauses must not keep a cancel from being read.
            tokio::task::consume_budget().await;
            match self.lines.pop() {
                Ok(None) if self.exit.is_none() => self.read().await?,
                Ok(None) => {
                    // Its last words are the likeliest cause.
                    if !self.stderr.is_finished() {
                        self.child.keeper.stop().await;
                        timeout(EXIT_PATIENCE, &mut self.stderr).await.ok();
                    }
                    return Ok(None);
                }
                line => {
                    return line.map_err(|error| self.fault(&format!("talked nonsense: {error}")));
                }
            }
        }
    }

    async fn read(&mut self) -> Result<(), RunError> {
        let PeerProcess { keeper, stdout, .. } = &mut self.child;
        let exited = tokio::select! {
            biased;
            Ok(filled @ 1..) = stdout.read(&mut self.buffer) => {
                self.lines.push(&self.buffer[..filled]);
                return self.pulse.received(filled).map_err(|flood| self.fault(&flood.to_string()));
            }
            exited = keeper.next() => exited,
        };
        self.lines.push(&read_waiting(stdout).unwrap_or_default());
        self.lines.close();
        self.exit = Some(exited.map(|exited| exited.exit));
        Ok(())
    }

    /// Whether it has gone since the last run, so that this one should start another.
    pub fn has_ended(&mut self) -> bool {
        while self.exit.is_none() && matches!(self.read().now_or_never(), Some(Ok(()))) {}
        self.exit.is_some()
    }

    /// Closes its stdin, and gives it a moment to leave.
    pub async fn close(&mut self) {
        self.close_stdin().await;
        let drained = async { while let Ok(Some(_)) = self.next_line().await {} };
        timeout(EXIT_PATIENCE, drained).await.ok();
    }

    /// The error for a peer that has stopped talking sense, or talking at all.
    fn ending(&self) -> RunError {
        let nonsense = self.nonsense.as_ref().map(|nonsense| &nonsense.first);
        let ended = self.exit.map(|exit| match exit {
            Some(Exit::Code(code)) => format!("exited with code {code}"),
            Some(Exit::Signal(signal)) => format!("was killed by signal {signal}"),
            None => "was lost".to_owned(),
        });
        let printed = nonsense.map(|line| format!("printed something that is not JSON ({line:?})"));
        self.fault(&printed.into_iter().chain(ended).collect::<Vec<_>>().join(" and "))
    }

    pub(super) fn fault(&self, what: &str) -> RunError {
        RunError::Failed(format!("{} {}.", self.name, what.trim_end_matches('.')))
    }
}
