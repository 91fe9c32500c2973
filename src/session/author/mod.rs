//! Making a spec out of what exists: other agents' configuration, or another project's harness.

mod claude;
mod guides;
mod omnigent;
pub mod portable;
mod rules;
pub mod saving;
mod servers;
pub mod starter;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::secret::Detector;
use crate::config::Env;
use crate::spec::{Spec, SpecError, templates};

/// A spec that is not saved yet.
pub struct Draft {
    /// What its file will say.
    pub spec: Value,
    /// Text that it refers to, by its path in the workspace.
    pub files: BTreeMap<String, String>,
    pub report: Report,
}

/// No line of it holds a secret.
#[derive(Default)]
pub struct Report {
    pub carried: Vec<String>,
    /// Carried over, but not as it was.
    pub changed: Vec<String>,
    pub left_out: Vec<String>,
    /// Left out, and it held the other agent back.
    pub lost_restrictions: Vec<String>,
}

impl Report {
    pub fn lists(&self) -> impl Iterator<Item = String> {
        let lists = [
            ("Carried over", &self.carried),
            ("Changed", &self.changed),
            ("Not carried over", &self.left_out),
            (
                "Not carried over, so this harness may allow more than before",
                &self.lost_restrictions,
            ),
        ];
        lists.into_iter().filter_map(|(heading, items)| saving::list(heading, items))
    }
}

/// The files and folders in `workspace` that configure another agent.
pub fn sources(workspace: &Path) -> Vec<&'static str> {
    let others = [".claude/settings.json", ".mcp.json", "agent.yaml", "agent.yml"];
    let all = guides::FILES.into_iter().chain(others);
    all.filter(|name| workspace.join(name).exists()).collect()
}

/// A spec while it takes shape.
struct Import<'a> {
    workspace: &'a Path,
    spec: Spec,
    report: Report,
    secrets: Detector,
}

impl<'a> Import<'a> {
    fn new(spec: Spec, workspace: &'a Path, env: &Env) -> Self {
        Self { workspace, spec, report: Report::default(), secrets: Detector::new(env) }
    }

    fn has(&self, path: &str) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }
}

/// A child of the default template, from the files that other agents read in `workspace`.
pub fn from_repository(name: &str, workspace: &Path, env: &Env) -> Result<Draft, SpecError> {
    let parent = templates::load(templates::DEFAULT)?.spec;
    let mut import = Import::new(parent.clone(), workspace, env);
    import.guides();
    import.ignored_files()?;
    let turned_off = import.claude_settings()?;
    import.server_files(&turned_off);
    let Import { spec, report, .. } = import;
    if report.lists().next().is_none() {
        return Err(SpecError::Other(
            "there is nothing to import here: no AGENTS.md, CLAUDE.md, .claude/settings.json, \
             Cursor rules or MCP file. `superqode harness init` starts a spec"
                .into(),
        ));
    }
    let mut written = json!({"name": name, "inherits": templates::DEFAULT});
    let (all, inherited) = (spec.standalone(), parent.standalone());
    for section in ["context", "runtime", "execution_policy"] {
        let keys = all[section].as_object().into_iter().flatten();
        for (key, value) in keys.filter(|(key, value)| inherited[section][*key] != **value) {
            written[section][key] = value.clone();
        }
    }
    Ok(Draft { spec: written, files: BTreeMap::new(), report })
}

/// From an export, any other spec, or an Omnigent agent.
pub fn from_file(path: &Path, workspace: &Path, env: &Env) -> Result<Draft, SpecError> {
    let (document, _) = crate::spec::document::read::<Value>(path)?;
    match omnigent::is_agent(&document) {
        true => omnigent::read(path, workspace, env),
        false => portable::read(path, workspace, env),
    }
}
