//! A first spec, as a child of a template.

use std::path::Path;

use serde_json::{Value, json};

use crate::spec::{Flavor, Preset, Profile, Spec, SpecError, ToolCallFormat, yaml};

pub const FILE: &str = "harness.yaml";
/// Where a project keeps its other harnesses.
pub const FOLDER: &str = ".superqode/harnesses";
/// The keys of `execution_policy` that the wizard asks about, with its questions.
pub const ABILITIES: [(&str, &str); 3] = [
    ("allow_write", "May it edit files?"),
    ("allow_shell", "May it run commands?"),
    ("allow_network", "May they reach the network?"),
];

const HEADER: &str = "\
# `superqode harness explain` says what this harness may do.
# `superqode harness show` prints it with every key, and `superqode harness schema` describes them.
# An external harness runs only if it can keep each limit that is written here. Most cannot keep
# `allow_network: false`: without that line they have the network, and our own loop stays offline.
";
const EXAMPLES: &str = "
# Commands that must pass before a turn that changed files may end:
# checks:
#   custom_steps:
#     - {name: tests, command: make test}

# The most that one turn may use:
# budget: {max_steps: 100, max_seconds: 1800}
";

pub struct Starter {
    parent: Spec,
    written: Value,
}

impl Starter {
    /// `file` is where it will be written.
    pub fn new(name: &str, parent: Spec, file: Option<&Path>) -> Self {
        // A file comes before a template of its name.
        let is_hidden = file.is_some_and(|file| file.with_file_name(&parent.name).is_file());
        let prefix = if is_hidden { "template:" } else { "" };
        let written = json!({"name": name, "inherits": format!("{prefix}{}", parent.name)});
        Self { parent, written }
    }

    pub fn parent(&self) -> &Spec {
        &self.parent
    }

    pub fn has_tools(&self) -> bool {
        self.parent.flavor != Flavor::NoTool
    }

    /// Writes out the parent's main limits, so that they are there to be edited.
    pub fn spell_out_policy(&mut self) {
        let policy = &self.parent.execution_policy;
        if self.has_tools() {
            self.written["execution_policy"] = json!({
                "approval_profile": policy.approval_profile, "sandbox": policy.sandbox,
                "allow_write": policy.allow_write, "allow_shell": policy.allow_shell,
                "allow_network": policy.allow_network,
            });
        }
    }

    /// One of the [`ABILITIES`], once the policy is spelled out.
    pub fn allows(&self, ability: &str) -> bool {
        self.written["execution_policy"][ability] == true
    }

    pub fn set_ability(&mut self, ability: &str, allowed: bool) {
        self.written["execution_policy"][ability] = allowed.into();
    }

    pub fn set_profile(&mut self, profile: Profile) {
        self.written["execution_policy"]["approval_profile"] = json!(profile);
    }

    pub fn set_model(&mut self, model: &str) {
        self.written["model_policy"]["primary"] = model.into();
        if !self.parent.model_policy.fallbacks.is_empty() {
            self.written["model_policy"]["fallbacks"] = json!([]);
        }
    }

    pub fn usual_format(&self) -> ToolCallFormat {
        self.parent.model_settings("").tool_call_format
    }

    pub fn set_format(&mut self, format: ToolCallFormat) {
        if format != self.usual_format() {
            self.written["model_policy"]["tool_call_format"] = json!(format);
        }
    }

    pub fn set_preset(&mut self, preset: Preset) {
        self.written["workflow"]["preset"] = json!(preset);
        // A preset supplies its agents only where there are none.
        if preset != Preset::Single && !self.parent.agents.is_empty() {
            self.written["agents"] = json!([]);
        }
    }

    pub fn bare(&self) -> Result<String, SpecError> {
        yaml(&self.written)
    }

    pub fn commented(&self) -> Result<String, SpecError> {
        Ok(format!("{HEADER}{}{EXAMPLES}", self.bare()?))
    }
}

/// The folder's name, as a harness's.
pub fn project_name(workspace: &Path) -> String {
    file_stem(&workspace.file_name().unwrap_or_default().to_string_lossy())
}

pub fn file_stem(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    let stem = words.collect::<Vec<_>>().join("-").to_lowercase();
    if stem.is_empty() { "project".into() } else { crate::event::text::head(&stem, 64).into() }
}
