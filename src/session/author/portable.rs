//! A harness in one file, with its parents merged in and the text that it refers to.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::guides::{files_under, is_markdown};
use super::{Draft, Import, Report};
use crate::config::Env;
use crate::event::text::one_line;
use crate::policy::is_secret_file;
use crate::session::exposure::has_link;
use crate::session::secret::{has_secret_word, is_literal, is_secret_name};
use crate::spec::{Loaded, Spec, SpecError, document, yaml};

const FORMAT: u32 = 1;
/// Every project has its own.
const PROJECT_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "SUPERQODE.md"];
const SKILL_FOLDERS: [&str; 2] = [".agents/skills/", ".claude/skills/"];

/// What an export has beside `harness`, under which any spec may sit.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Export {
    superqode_export: u32,
    files: BTreeMap<String, String>,
}

/// The text of the export, which also loads as a spec.
pub fn export(loaded: &Loaded, workspace: &Path, env: &Env) -> Result<(String, Report), SpecError> {
    let mut import = Import::new(loaded.spec.clone(), workspace, env);
    import.make_shareable()?;
    let files = import.gather();
    let export =
        json!({"superqode_export": FORMAT, "harness": import.spec.standalone(), "files": files});
    let text = yaml(&export)?;
    match text.len() > document::MAX_BYTES {
        true => Err(too_large()),
        false => Ok((text, import.report)),
    }
}

fn too_large() -> SpecError {
    SpecError::Other(
        "with its skills and instructions, the export is past the limit of 1 MiB".into(),
    )
}

pub(super) fn read(path: &Path, workspace: &Path, env: &Env) -> Result<Draft, SpecError> {
    let fault = |cause: String| SpecError::Other(format!("{}: {cause}", path.display()));
    let (Export { superqode_export: format, files }, _) = document::read(path)?;
    if format > FORMAT {
        return Err(fault(format!("it has export format {format}, which needs a newer SuperQode")));
    }
    if let Some(name) = files.keys().find(|name| !is_portable(name)) {
        let name = one_line(name, 200);
        return Err(fault(format!("{name:?} is no instruction file or skill in the workspace")));
    }
    if let Some(name) = files.keys().find(|name| has_link(&workspace.join(name), workspace)) {
        return Err(fault(format!("{name} would be written through a link")));
    }
    let loaded = Loaded::from_text(&document::read_text(path)?, path, env.home())?;
    let mut import = Import::new(loaded.spec, workspace, env);
    import.report.left_out = loaded.warnings;
    import.make_shareable()?;
    Ok(Draft { spec: import.spec.standalone(), files, report: import.report })
}

/// An export comes from someone else, so it may not bring a file that another program would run.
fn is_portable(name: &str) -> bool {
    let is_plain = |part: &str| {
        !["", ".", "..", "~"].contains(&part)
            && !part.eq_ignore_ascii_case(".git")
            && !part.contains(|c: char| c.is_control() || "\\:".contains(c))
    };
    let is_skill = SKILL_FOLDERS.iter().any(|folder| name.starts_with(folder));
    name.split('/').all(is_plain)
        && !is_secret_file(Path::new(name))
        && (is_markdown(name) || is_skill || name == ".cursorrules")
}

impl Import<'_> {
    /// A server's values become variables. A secret anywhere else is for the user to take out.
    pub(super) fn make_shareable(&mut self) -> Result<(), SpecError> {
        let mut servers = std::mem::take(&mut self.spec.runtime.config.mcp_servers);
        let mut secret = None;
        for (id, server) in &mut servers {
            let key = format!("runtime.config.mcp_servers.{id}");
            self.hide_values(&key, id, server);
            let words = server.command.iter().chain(&server.args).chain(&server.url);
            let line = words.map(String::as_str).collect::<Vec<_>>().join(" ");
            secret = secret.or(self.secrets.maybe_in(&line).then_some(key));
        }
        self.spec.runtime.config.mcp_servers = servers;
        let spec = self.spec.standalone();
        match secret.or_else(|| self.secret_in("", &spec)) {
            None => Ok(()),
            Some(key) => Err(SpecError::Other(format!(
                "{key} seems to hold a secret. Pass it in a variable instead, and try again"
            ))),
        }
    }

    /// The dotted key of the first one.
    fn secret_in(&self, key: &str, value: &Value) -> Option<String> {
        let name = key.rsplit('.').next().unwrap_or(key);
        // One of three fixed words.
        if key == ".runtime.config.credentials" {
            return None;
        }
        let is_secret = |text: &str| {
            // Where a command, a variable or a URL's query may set one by name.
            let settings = match name {
                "command" | "pattern" | "allowed_commands" => text,
                _ if key.starts_with(".runtime.config.env.") => text,
                _ if name.ends_with("url") => text.split_once('?').unwrap_or_default().1,
                _ => "",
            };
            self.secrets.in_text(text)
                || self.secrets.in_command(settings)
                || is_secret_name(name) && (!text.contains("${") || is_literal(text))
                || has_secret_word(name) && self.secrets.maybe_in(settings)
        };
        match value {
            Value::String(text) => is_secret(text).then(|| key.trim_start_matches('.').to_owned()),
            Value::Array(words) if name == "command" => {
                let line = words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
                self.secret_in(key, &line.into())
            }
            Value::Array(items) => items.iter().find_map(|item| self.secret_in(key, item)),
            Value::Object(keys) => keys
                .iter()
                .find_map(|(name, value)| self.secret_in(&format!("{key}.{name}"), value)),
            _ => None,
        }
    }

    fn gather(&mut self) -> BTreeMap<String, String> {
        let Spec { context, .. } = &self.spec;
        let listed = context.instruction_files.iter().map(|it| it.trim_start_matches("./"));
        let listed = listed.filter(|name| !PROJECT_FILES.contains(name)).map(String::from);
        let names: Vec<_> =
            listed.chain(files_under(&context.skills_dir, self.workspace)).collect();
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        if !crate::spec::expand_path(&context.skills_dir, self.workspace, Some(Path::new("/")))
            .starts_with(self.workspace)
        {
            self.report.left_out.push("context.skills_dir: it is outside the workspace".into());
        }
        for name in names {
            if !is_portable(&name) {
                let why = "only Markdown and skills in the workspace are exported";
                self.report.left_out.push(format!("{name}: {why}"));
            } else if bytes <= document::MAX_BYTES
                && let Some(text) = self.own_text(&name)
            {
                if self.secrets.in_text(&text) {
                    self.report.left_out.push(format!("{name}: it seems to hold a secret"));
                    continue;
                }
                bytes += text.len();
                self.report.carried.push(name.clone());
                files.insert(name, text);
            }
        }
        if self.has(".superqode/mcp.json") {
            self.report.left_out.push(".superqode/mcp.json: it belongs to the project".into());
        }
        if self.spec.active_checks().next().is_some() || self.spec.active_hooks().next().is_some() {
            self.report.left_out.push("The scripts that checks and hooks call".into());
        }
        files
    }
}
