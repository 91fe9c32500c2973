//! A session's commands: starting them under a permit, and ending them with the session.

mod capture;
mod custody;
mod interpreter;
mod job;
mod peer;
mod tau_file;
mod window;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard, Weak};
use std::time::Duration;

use capture::Capture;
use custody::{Custody, Watched};
pub use interpreter::{Interpreter, Report};
use job::Process;
pub use job::{Ending, Job, Status};
pub use peer::{PeerPlan, PeerProcess};
pub use tau_file::TauFile;

use super::gate::{Exec, Permit};
use super::helper;
pub use super::keeper::Stdin;
use super::keeper::{Confine, Keeper, Outlive, Output, Plan};
use super::sandbox::blocked::Limits;
use super::sandbox::guard::Watch;
use super::sandbox::{OutputFolder, Reach, Sandbox};
use crate::config::{Env, Secrets};
use crate::event::text::one_line;
use crate::event::{CallId, Shared, Sink};
use crate::policy::{Confinement, SESSIONS};

/// Linux takes no longer argument.
const LONGEST_COMMAND: usize = 128 * 1024 - 1;
const MOST_JOBS: usize = 64;

/// Nobody is there to page, edit or answer.
const UNATTENDED: [(&str, &str); 11] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
];

#[derive(Clone)]
pub struct Settings {
    /// Where long output and displaced policy files go. It is made when first needed.
    pub output_folder: PathBuf,
    pub default_timeout: Duration,
    /// Background commands, and what a command leaves running, go on after the session.
    pub services_outlive: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Foreground,
    /// It has no time limit unless one is given.
    Background,
}

/// How to run a command that the gate has allowed.
pub struct Start<'a> {
    pub call: &'a CallId,
    pub mode: Mode,
    pub timeout: Option<Duration>,
    pub stdin: Stdin,
    /// Dropped once nothing of the command is left.
    pub hold: Box<dyn Send>,
}

pub struct Shell {
    workspace: PathBuf,
    env: Arc<Env>,
    secrets: Arc<Secrets>,
    sandbox: Arc<Sandbox>,
    custody: Custody,
    state: Shared<State>,
}

struct State {
    settings: Settings,
    /// Every command that may still be running.
    started: Vec<Weak<Job>>,
    /// Those that the model can name, by number.
    jobs: BTreeMap<u32, Arc<Job>>,
    /// Background jobs whose end the model has not heard of.
    awaited: Vec<u32>,
    /// Policy files that were put back between commands, which the model has not heard of.
    restored: Vec<String>,
    interpreter: Option<Interpreter>,
}

impl Shell {
    pub fn new(workspace: PathBuf, env: Arc<Env>, secrets: Arc<Secrets>, sink: Sink) -> Self {
        let settings = Settings {
            output_folder: workspace.join(SESSIONS).join("output"),
            default_timeout: Duration::from_secs(120),
            services_outlive: false,
        };
        let (started, jobs, awaited, restored) = Default::default();
        let state = State { settings, started, jobs, awaited, restored, interpreter: None };
        let sandbox = Sandbox::new(workspace.clone(), env.clone());
        Self {
            workspace,
            env,
            secrets,
            sandbox,
            custody: Custody::new(sink),
            state: Shared::new(state),
        }
    }

    /// Applies from the next command.
    pub fn configure(&self, settings: Settings) {
        self.state().settings = settings;
    }

    pub fn settings(&self) -> Settings {
        self.state().settings.clone()
    }

    pub async fn start(&self, permit: Permit<Exec>, start: Start<'_>) -> io::Result<Arc<Job>> {
        self.check_limits(&permit.command, start.mode)?;
        let settings = self.settings();
        let outlive = match (settings.services_outlive, start.mode) {
            (false, _) => Outlive::Never,
            (true, Mode::Foreground) => Outlive::AfterExit,
            (true, Mode::Background) => Outlive::Always,
        };
        let has_terminal = start.stdin == Stdin::Terminal;
        let plan = Plan { stdin: start.stdin, ..self.plan(&permit.command, outlive) };
        let (keeper, output, watched) = self.launch(plan, &permit).await?;

        let usual = (start.mode == Mode::Foreground).then_some(settings.default_timeout);
        let timeout = start.timeout.or(usual);
        let process = Process { keeper, output, timeout, watched, has_terminal, hold: start.hold };
        let log = format!("{}.log", start.call);
        let capture = Capture::new(self.output_folder(), log, self.secrets.clone());
        let job =
            Job::follow(permit.command.clone(), start.mode, limits(&permit), capture, process);
        let mut state = self.state();
        state.started.retain(|job| job.strong_count() > 0);
        state.started.push(Arc::downgrade(&job));
        Ok(job)
    }

    /// Another tool's output, cut and saved as a command's is.
    pub fn excerpt(&self, call: &CallId, text: &str) -> String {
        let log = format!("{call}.log");
        let mut capture = Capture::new(self.output_folder(), log, self.secrets.clone());
        capture.push(text.as_bytes());
        capture.flush();
        capture.take_unread(true)
    }

    /// Gives a command that goes on a number, by which the model can poll and stop it.
    pub fn list(&self, job: Arc<Job>) -> u32 {
        let mut state = self.state();
        let number = state.jobs.last_key_value().map_or(1, |(last, _)| last + 1);
        if job.mode == Mode::Background {
            state.awaited.push(number);
        }
        let forgotten = number.saturating_sub(MOST_JOBS as u32);
        state.jobs.retain(|number, job| *number > forgotten || !job.status().gone);
        state.jobs.insert(number, job);
        number
    }

    pub fn jobs(&self) -> BTreeMap<u32, Arc<Job>> {
        self.state().jobs.clone()
    }

    /// The model has seen this job's end, and needs no note of it.
    pub fn acknowledge(&self, number: u32) {
        self.state().awaited.retain(|awaited| *awaited != number);
    }

    /// What background jobs have done since the last call, for the model.
    pub fn take_job_notes(&self) -> Vec<String> {
        let State { jobs, awaited, restored, .. } = &mut *self.state();
        let mut notes = std::mem::take(restored);
        awaited.retain(|number| {
            let Some(job) = jobs.get(number) else { return false };
            let Some(ending) = job.status().ending else { return true };
            notes.push(format!("Job {number} (`{}`) ended: {ending}.", one_line(&job.command, 80)));
            false
        });
        notes
    }

    /// Puts back the policy files that a running job has changed. Call it before reading them.
    pub async fn restore_policy(&self) {
        let notes = self.custody.restore(self.output_folder()).await;
        self.state().restored.extend(notes);
    }

    /// Call after a write that the gate allowed, so that it is not taken for a running job's.
    pub async fn accept_change(&self, path: &Path) {
        self.custody.accept(path).await;
    }

    /// Kills what is left, except services that are to outlive the session.
    pub async fn close(&self) {
        let interpreter = self.state().interpreter.take();
        if let Some(interpreter) = interpreter {
            interpreter.end().await;
        }
        let outlive = self.state().settings.services_outlive;
        let is_service = |job: &Job| job.mode == Mode::Background || job.status().ending.is_some();
        let mut left = self.running();
        left.retain(|job| !(outlive && is_service(job)));
        left.iter().for_each(|job| job.stopper().cancel());
        futures::future::join_all(left.iter().map(|job| job.gone())).await;
        self.restore_policy().await;
        if let Err(error) = self.sandbox.close().await {
            tracing::warn!("cannot remove the sandbox's temporary folder: {error}");
        }
    }

    fn output_folder(&self) -> OutputFolder {
        OutputFolder::new(&self.workspace, self.state().settings.output_folder.clone())
    }

    fn running(&self) -> Vec<Arc<Job>> {
        self.state()
            .started
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|job| !job.status().gone)
            .collect()
    }

    fn check_limits(&self, command: &str, mode: Mode) -> io::Result<()> {
        let fault = if command.len() > LONGEST_COMMAND {
            "it is over 128 KiB; write long text to a file instead".to_owned()
        } else if command.contains('\0') {
            "it holds a NUL character".to_owned()
        } else if mode == Mode::Background && self.running().len() >= MOST_JOBS {
            format!("{MOST_JOBS} jobs are running; stop one first")
        } else {
            return Ok(());
        };
        Err(io::Error::other(fault))
    }

    fn plan(&self, command: &str, outlive: Outlive) -> Plan {
        let mut argv: Vec<OsString> = match helper::find("bash", &self.env, &self.workspace) {
            // Without `--norc`, bash reads ~/.bashrc when it thinks that sshd started it.
            Some(bash) => vec![bash.into(), "--norc".into()],
            None => vec!["/bin/sh".into()],
        };
        argv.extend(["-c", "--", command].map(OsString::from));
        let mut variables = Vec::from(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        variables.push(("PWD".into(), self.workspace.clone().into()));
        variables.extend(self.env.home().map(|home| ("HOME".into(), home.into())));
        let folder = self.workspace.clone().into();
        Plan { argv, folder, variables, stdin: Stdin::Closed, confine: Confine::Nothing, outlive }
    }

    async fn launch(&self, plan: Plan, exec: &Exec) -> io::Result<(Keeper, Output, Watched)> {
        let (plan, watches) = self.confine(plan, exec).await?;
        self.restore_policy().await;
        let watched = self.custody.begin(watches, self.output_folder()).await;
        let (keeper, output) = Keeper::start(&plan, &self.env, &self.secrets).await?;
        Ok((keeper, output, watched))
    }

    async fn confine(&self, plan: Plan, exec: &Exec) -> io::Result<(Plan, Option<Vec<Watch>>)> {
        let plan = if exec.masks_git { self.sandbox.mask_git(plan).await? } else { plan };
        let Some(Limits { network, workspace_writable }) = limits(exec) else {
            return Ok((plan, None));
        };
        let (secret_files, protected) = (exec.hidden.clone(), exec.protected.clone());
        let reach =
            Reach { network, workspace_writable, secret_files, protected, homes: Vec::new() };
        let (plan, watches) = self.sandbox.confine(plan, reach).await?;
        Ok((plan, Some(watches)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

fn limits(exec: &Exec) -> Option<Limits> {
    match exec.confinement {
        Confinement::Unconfined => None,
        Confinement::Sandboxed { network, workspace_writable } => {
            Some(Limits { network, workspace_writable })
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if !self.state().settings.services_outlive {
            self.running().iter().for_each(|job| job.stopper().cancel());
        }
    }
}
