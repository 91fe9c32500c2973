//! `fs/*`: an agent's reads and writes, as our own tools would make them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::NOT_FOUND;
use super::calls::Effect;
use super::permission::Errand;
use super::turn::Turn;
use crate::event::{CallInfo, Diff, Outcome, ToolKind};
use crate::harness::external::rpc::{Answer, BAD_PARAMS, Fault};
use crate::host::files::FileError;
use crate::tools::file_label;

impl Turn<'_> {
    pub(super) async fn read(&self, params: &Value) -> Answer {
        let (path, host) = (self.path(params)?, self.relay.host());
        let like = ("read_file", "path", &*path.to_string_lossy());
        let label = file_label(ToolKind::Read, "Read", &path, self.relay.at.workspace, None);
        let errand = self.errand(&Effect::Read(path.clone()), like, label).await?;
        let read = async {
            let permit = self.admitted(errand.gate.read(errand.call.info(), &path)).await?;
            host.files.whole(permit).await.map_err(about(&path))
        };
        let text = match read.await {
            Ok(text) => text,
            Err(fault) => return Err(self.refuse(&errand, fault).await),
        };
        let count = |key: &str| params[key].as_u64().and_then(|it| usize::try_from(it).ok());
        let lines = text.split_inclusive('\n').skip(count("line").unwrap_or(1).saturating_sub(1));
        let content: String = lines.take(count("limit").unwrap_or(usize::MAX)).collect();
        self.end(&errand, Outcome::ok(&content)).await?;
        Ok(json!({"content": content}))
    }

    pub(super) async fn write(&self, params: &Value) -> Answer {
        if self.agent.conduct.repeats_writes {
            return Ok(json!({}));
        }
        let (path, content) = (self.path(params)?, params["content"].as_str());
        let content = content.ok_or_else(|| Fault::new(BAD_PARAMS, "`content` is missing."))?;
        let like = ("write_file", "path", &*path.to_string_lossy());
        let label = file_label(ToolKind::Edit, "Write", &path, self.relay.at.workspace, None);
        let errand = self.errand(&Effect::Write(path.clone()), like, label).await?;
        match self.replace(&errand, &path, content).await {
            Ok(diff) => {
                let told = Outcome::ok(format!("Wrote {}.", path.display()));
                self.end(&errand, Outcome { diff: Some(diff), ..told }).await.map(|()| json!({}))
            }
            Err(fault) => Err(self.refuse(&errand, fault).await),
        }
    }

    async fn replace(&self, errand: &Errand, path: &Path, content: &str) -> Result<Diff, Fault> {
        let (host, gate, call) = (self.relay.host(), &errand.gate, errand.call.info());
        // The agent's edit is this too, so a rule against either tool holds.
        let as_edit = CallInfo { tool: "edit_file", ..call };
        gate.prepare_write(as_edit, path).await.map_err(Fault::failed)?;
        let pending = gate.prepare_write(call, path).await.map_err(Fault::failed)?;
        let draft = host.files.draft(&pending).await.map_err(about(path))?;
        let (replacement, is_private) = (draft.rewrite(content), pending.is_private);
        let replacement = replacement.map_err(about(path))?;
        let permit = self.admitted(gate.write(call, pending, &replacement.diff)).await?;
        let mut diff = host.write_file(permit, replacement).await.map_err(about(path))?;
        diff.old_text.take_if(|_| is_private);
        Ok(diff)
    }

    fn path(&self, params: &Value) -> Result<PathBuf, Fault> {
        let path = params["path"].as_str().filter(|path| !path.is_empty());
        let path = path.ok_or_else(|| Fault::new(BAD_PARAMS, "`path` is missing."))?;
        Ok(self.relay.at.workspace.join(path))
    }
}

fn about(path: &Path) -> impl Fn(FileError) -> Fault {
    move |error| {
        let message = format!("{} {error}", path.display());
        match error {
            FileError::Absent(_) => Fault::new(NOT_FOUND, message),
            _ => Fault::failed(message),
        }
    }
}
