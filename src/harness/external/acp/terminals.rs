//! `terminal/*`: an agent's commands, run as our own are.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::DropGuard;

use super::NOT_FOUND;
use super::calls::{Effect, command_line};
use super::permission::Errand;
use super::turn::Turn;
use crate::event::text::tail;
use crate::event::{CallId, Exit, Label, Outcome, Shared, ToolKind};
use crate::harness::external::loose::Loose;
use crate::harness::external::rpc::{Answer, BAD_PARAMS, Fault};
use crate::host::gate::Wants;
use crate::host::sandbox::blocked;
use crate::host::shell::{Ending, Job, Mode, Start, Stdin};

const MOST_TERMINALS: usize = 256;
const KEPT_BYTES: usize = 64 << 10;
const LIVE_INTERVAL: Duration = Duration::from_millis(100);
const MOST_LIVE_BYTES: usize = 1 << 20;
const SIGKILL: i32 = 9;

/// They last until they are released, or the agent ends.
#[derive(Default)]
pub(super) struct Terminals(Shared<HashMap<String, Arc<Terminal>>>);

struct Terminal {
    job: Arc<Job>,
    errand: Errand,
    limit: usize,
    /// The end of the output, and whether there was more.
    output: Shared<(String, bool)>,
    _stop: DropGuard,
}

#[derive(Deserialize)]
struct Create {
    command: String,
    args: Option<Vec<String>>,
    env: Option<Vec<Variable>>,
    cwd: Option<String>,
    #[serde(rename = "outputByteLimit")]
    limit: Option<usize>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Create {
    /// Agents send a whole shell line as the command too.
    fn line(&self) -> Option<String> {
        match self.args.as_deref().unwrap_or_default() {
            [] => Some(self.command.clone()),
            args => command_line(&[std::slice::from_ref(&self.command), args].concat()),
        }
    }

    /// What is judged and run: the line, with its folder and variables.
    fn script(&self, line: &str, workspace: &std::path::Path) -> Option<String> {
        let mut script = String::new();
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| workspace.join(cwd) != workspace) {
            script += &format!("cd {} || exit; ", shlex::try_quote(cwd).ok()?);
        }
        for Variable { name, value } in self.env.iter().flatten() {
            name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_').then_some(())?;
            script += &format!("export {name}={}; ", shlex::try_quote(value).ok()?);
        }
        Some(script + line)
    }
}

impl Terminals {
    pub fn stop_all(&self) {
        self.0.lock().values().for_each(|terminal| terminal.job.stopper().cancel());
    }

    fn get(&self, params: &Value) -> Result<Arc<Terminal>, Fault> {
        let terminal = self.0.lock().get(params["terminalId"].text()).cloned();
        terminal.ok_or_else(|| Fault::new(NOT_FOUND, "There is no such terminal."))
    }
}

impl Terminal {
    fn output(&self) -> (String, bool) {
        let (job, mut output) = (&self.job, self.output.lock());
        let mut more = job.capture().take_unread(job.status().gone);
        let hint = job.limits.and_then(|limits| blocked::hint(&more, limits));
        more.extend(hint.map(|hint| format!("\n[{hint}]\n")));
        let all = std::mem::take(&mut output.0) + &more;
        *output = (tail(&all, self.limit).to_owned(), output.1 || all.len() > self.limit);
        output.clone()
    }

    fn exit(&self) -> Option<Exit> {
        self.job.status().ending.map(|ending| match ending {
            Ending::Exited(exit) => exit,
            _ => Exit::Signal(SIGKILL),
        })
    }
}

fn status(exit: Exit) -> Value {
    match exit {
        Exit::Code(code) => json!({"exitCode": code, "signal": null}),
        Exit::Signal(signal) => json!({"exitCode": null, "signal": signal.to_string()}),
    }
}

impl Turn<'_> {
    pub(super) async fn create_terminal(&self, params: &Value) -> Answer {
        let create = Create::deserialize(params).map_err(|error| Fault::new(BAD_PARAMS, error))?;
        let odd =
            || Fault::new(BAD_PARAMS, "The command or a variable has a character that none can.");
        let line = create.line().ok_or_else(odd)?;
        let script = create.script(&line, self.relay.at.workspace).ok_or_else(odd)?;
        if self.terminals.0.lock().len() >= MOST_TERMINALS {
            return Err(Fault::failed(format!("{MOST_TERMINALS} terminals are not released.")));
        }
        let label = Label::new(ToolKind::Execute, &line);
        let errand = self.errand(&Effect::Run(line), ("bash", "command", &script), label).await?;
        let job = match self.start(&errand, &script).await {
            Ok(job) => job,
            Err(fault) => return Err(self.refuse(&errand, fault).await),
        };
        let (id, _stop) = (uuid::Uuid::new_v4().to_string(), job.stopper().clone().drop_guard());
        let limit = create.limit.map_or(KEPT_BYTES, |limit| limit.min(KEPT_BYTES));
        let terminal = Terminal { job, errand, limit, output: Shared::default(), _stop };
        self.terminals.0.lock().insert(id.clone(), Arc::new(terminal));
        Ok(json!({"terminalId": id}))
    }

    /// It has no time limit, since it may be a server. The agent kills what takes too long.
    async fn start(&self, errand: &Errand, script: &str) -> Result<Arc<Job>, Fault> {
        let host = self.relay.host();
        let permit = errand.gate.exec(errand.call.info(), script, Wants::default());
        let permit = self.admitted(permit).await?;
        let hold = if permit.read_only { None } else { Some(host.before_command().await) };
        let (call, mode, stdin) = (&CallId::fresh(), Mode::Background, Stdin::Closed);
        let start = Start { call, mode, timeout: None, stdin, hold: Box::new(hold) };
        let job = host.shell.start(permit, start).await;
        job.map_err(|error| Fault::failed(format!("The command did not start: {error}.")))
    }

    pub(super) async fn terminal_output(&self, params: &Value) -> Answer {
        let terminal = self.terminals.get(params)?;
        let (exit, (output, truncated)) = (terminal.exit(), terminal.output());
        self.settle(&terminal).await?;
        Ok(json!({"output": output, "truncated": truncated, "exitStatus": exit.map(status)}))
    }

    pub(super) async fn wait_for_terminal(&self, params: &Value) -> Answer {
        let terminal = self.terminals.get(params)?;
        let (job, mut shown) = (&terminal.job, 0);
        let stream = async {
            while shown < MOST_LIVE_BYTES {
                job.printed().await;
                let text = job.capture().take_live(false);
                shown += text.len();
                self.relay.output(&terminal.errand.id, &text).await.map_err(Fault::failed)?;
                tokio::time::sleep(LIVE_INTERVAL).await;
            }
            std::future::pending::<Result<(), Fault>>().await
        };
        tokio::select! {
            () = job.shell_ended() => {}
            flood = stream => flood?,
        }
        let rest = job.capture().take_live(true);
        self.relay.output(&terminal.errand.id, &rest).await.map_err(Fault::failed)?;
        self.settle(&terminal).await?;
        Ok(terminal.exit().map(status).unwrap_or_default())
    }

    pub(super) async fn kill_terminal(&self, params: &Value, releases: bool) -> Answer {
        let terminal = self.terminals.get(params)?;
        if releases {
            self.terminals.0.lock().remove(params["terminalId"].text());
        }
        terminal.job.stopper().cancel();
        terminal.job.gone().await;
        self.settle(&terminal).await.map(|()| json!({}))
    }

    /// Gives the output of a command that has ended to its call, which only names the terminal.
    async fn settle(&self, terminal: &Terminal) -> Result<(), Fault> {
        let Some(exit) = terminal.exit() else { return Ok(()) };
        let (output, errand) = (terminal.output().0, &terminal.errand);
        if let Some(call) = self.state.lock().calls.get_mut(&errand.id) {
            (call.output, call.exit) = (output.clone(), Some(exit));
        }
        let success = exit == Exit::Code(0);
        self.end(errand, Outcome { success, output, exit: Some(exit), ..Outcome::default() }).await
    }
}
