//! A peer's calls at our gate, when it asks about them.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::Relay;
use crate::event::{CallId, CallInfo, Diff, Label};
use crate::spec::HookPoint;

/// What a peer asks to do itself. A relative path starts at the workspace.
pub enum Request {
    Read(Vec<PathBuf>),
    Edit(Vec<Change>),
    Exec {
        command: String,
        folder: Option<PathBuf>,
    },
    Fetch(url::Url),
    Mcp {
        server: String,
        tool: String,
        reads_only: bool,
    },
    /// It acts on nothing outside the conversation, as a list of to-dos does.
    Harmless,
    Other,
}

pub struct Change {
    pub path: PathBuf,
    pub diff: Option<Diff>,
}

/// What a system shell is told to run, if these words are no more than that.
pub(super) fn shell_script(words: &[String]) -> Option<&str> {
    const FOLDERS: [&str; 4] = ["/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
    let [shell, flag, script] = words else { return None };
    let name = FOLDERS.iter().find_map(|folder| shell.strip_prefix(folder)).unwrap_or(shell);
    (["sh", "bash", "zsh"].contains(&name) && ["-c", "-lc"].contains(&&**flag)).then_some(script)
}

/// An open call, under the name and with the main argument by which rules and hooks know its kind.
pub(super) struct Judged {
    id: CallId,
    tool: String,
    label: Label,
    arguments: Map<String, Value>,
}

impl Judged {
    pub fn like(&self, tool: &str, argument: &str, value: &str) -> Self {
        let mut arguments = self.arguments.clone();
        arguments.insert(argument.into(), value.into());
        Self { id: self.id.clone(), tool: tool.into(), label: self.label.clone(), arguments }
    }

    pub fn info(&self) -> CallInfo<'_> {
        CallInfo { id: &self.id, tool: &self.tool, label: &self.label, arguments: &self.arguments }
    }
}

impl Relay<'_> {
    /// Answers for a call that `call` has announced. The error is the reason, for the peer's model.
    pub async fn ask(&self, id: &str, request: Request) -> Result<(), String> {
        let _hold = self.hold();
        let call = self.judged(id).ok_or("Denied: there is no such call.")?;
        let answer = self.halt.run_until_cancelled(self.judge(&call, request)).await;
        let answer = answer.filter(|_| !self.is_cancelled());
        let answer = answer.unwrap_or_else(|| Err("Not run: the turn was cancelled.".into()));
        if let Some(open) = self.state.lock().open.get_mut(id) {
            open.refusal = answer.clone().err();
        }
        answer
    }

    pub(super) fn judged(&self, id: &str) -> Option<Judged> {
        self.state.lock().open.get(id).map(|open| Judged {
            id: open.call.id.clone(),
            tool: open.call.name.clone(),
            label: open.label.clone(),
            arguments: open.call.arguments.clone(),
        })
    }

    async fn judge(&self, call: &Judged, request: Request) -> Result<(), String> {
        let (gate, workspace) = (&self.host().gate, &self.host().workspace);
        let refused = |refusal: crate::host::gate::Refusal| refusal.to_string();
        match request {
            Request::Read(paths) if !paths.is_empty() => {
                for path in paths {
                    let call = call.like("read_file", "path", &path.to_string_lossy());
                    gate.read(self.hooked(&call).await?, &path).await.map_err(refused)?;
                }
                Ok(())
            }
            Request::Edit(changes) if !changes.is_empty() => {
                for Change { path, diff } in changes {
                    let is_new = !workspace.join(&path).exists();
                    let tool = if is_new { "write_file" } else { "edit_file" };
                    let call = call.like(tool, "path", &path.to_string_lossy());
                    let call = self.hooked(&call).await?;
                    gate.brokered_write(call, &path, diff.as_ref()).await.map_err(refused)?;
                }
                Ok(())
            }
            Request::Exec { command, folder } => {
                let command = match folder.filter(|it| workspace.join(it) != *workspace) {
                    Some(folder) => {
                        let folder = folder.to_string_lossy();
                        let folder = shlex::try_quote(&folder).map_err(|it| it.to_string())?;
                        format!("cd {folder} && {command}")
                    }
                    None => command,
                };
                let call = call.like("bash", "command", &command);
                gate.brokered_exec(self.hooked(&call).await?, &command).await.map_err(refused)
            }
            Request::Fetch(url) => {
                let call = call.like("fetch", "url", url.as_str());
                gate.brokered_fetch(self.hooked(&call).await?, &url).await.map_err(refused)
            }
            Request::Mcp { server, tool, reads_only } => {
                let call = self.hooked(call).await?;
                gate.mcp(call, &server, &tool, reads_only).await.map(drop).map_err(refused)
            }
            Request::Harmless => gate.plain(self.hooked(call).await?).await.map_err(refused),
            _ => gate.brokered_other(self.hooked(call).await?).await.map_err(refused),
        }
    }

    pub(super) async fn hooked<'c>(&self, call: &'c Judged) -> Result<CallInfo<'c>, String> {
        let said = self.turn.hooks.about(HookPoint::BeforeToolCall, call.info(), || json!({}));
        said.await.denial.map_or(Ok(call.info()), Err)
    }
}
