//! An agent's tool call: its updates folded together, and what it means to do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::event::{Diff, Exit, Label, Outcome, ToolKind};
use crate::harness::external::broker::shell_script;
use crate::harness::external::loose::Loose;
use crate::harness::external::{Change, Request};

const PATH_KEYS: [&str; 8] = [
    "path",
    "file_path",
    "filePath",
    "filepath",
    "fileName",
    "absolute_path",
    "source",
    "destination",
];
const FOLDER_KEYS: [&str; 4] = ["cwd", "workdir", "directory", "dir_path"];
const MOST_LOCATIONS: usize = 20;

#[derive(Default)]
pub(super) struct Call {
    name: String,
    title: String,
    kind: Option<ToolKind>,
    status: String,
    pub input: Map<String, Value>,
    locations: Vec<(PathBuf, Option<u32>)>,
    diffs: Vec<Diff>,
    pub output: String,
    pub exit: Option<Exit>,
    /// Whether our frontend has it, and whether it is still as it was shown.
    pub is_shown: bool,
    pub has_changed: bool,
    /// What was allowed, if it was asked about.
    pub allowed: Option<Vec<Effect>>,
}

/// One thing that we may be asked to do for a call.
#[derive(Clone, PartialEq)]
pub(super) enum Effect {
    Read(PathBuf),
    Write(PathBuf),
    Run(String),
}

impl Call {
    /// Takes in a `tool_call`, an update, or the call in a question. `tools` is `Conduct::tools`.
    pub fn apply(&mut self, update: &Value, tools: &BTreeMap<String, ToolKind>) {
        for (field, key) in
            [(&mut self.name, "name"), (&mut self.title, "title"), (&mut self.status, "status")]
        {
            if let Some(value) = update[key].as_str() {
                value.clone_into(field);
            }
        }
        if update["kind"].is_string() || self.kind.is_none() {
            let named = || tools.get(self.title.split(' ').next()?).copied();
            self.kind = Some(match update["kind"].text() {
                "delete" | "move" => ToolKind::Edit,
                "" | "other" => named().unwrap_or(ToolKind::Other),
                _ => ToolKind::deserialize(&update["kind"]).unwrap_or(ToolKind::Other),
            });
        }
        // A question may leave out, or send empty, what the call has said already.
        let input = match &update["rawInput"] {
            Value::Object(input) => input.clone(),
            Value::Null => Map::new(),
            other => Map::from_iter([("input".to_owned(), other.clone())]),
        };
        if !input.is_empty() && input != self.input {
            (self.input, self.has_changed) = (input, true);
        }
        let line = |place: &Value| place["line"].as_u64()?.try_into().ok();
        let place = |place: &Value| Some((place["path"].as_str()?.into(), line(place)));
        replace(
            &mut self.locations,
            update["locations"].items().iter().filter_map(place).collect(),
        );
        replace(&mut self.diffs, update["content"].items().iter().filter_map(diff).collect());
        if update["sessionUpdate"].is_string() {
            self.take_output(update);
        }
    }

    fn take_output(&mut self, update: &Value) {
        let (raw, meta) = (&update["rawOutput"], &update["_meta"]);
        let texts =
            update["content"].items().iter().filter_map(|item| item["content"]["text"].as_str());
        let texts: Vec<_> = texts.collect();
        let mut raws = ["aggregated_output", "output", "content", "stdout", "error", "message"]
            .into_iter()
            .map(|key| &raw[key])
            .chain([raw]);
        if !texts.is_empty() {
            self.output = texts.join("\n");
        } else if let Some(output) = raws.find_map(Value::as_str) {
            output.clone_into(&mut self.output);
        } else if !raw.is_null() && self.output.is_empty() {
            self.output = raw.to_string();
        }
        for key in ["terminal_output", "terminal_output_delta"] {
            self.output += meta[key]["data"].text();
        }
        let codes = [&meta["terminal_exit"]["exit_code"], &raw["exit_code"], &raw["exitCode"]];
        let code = codes.into_iter().chain([&raw["metadata"]["exit"]]).find_map(Value::as_i64);
        self.exit = code.and_then(|code| code.try_into().ok()).map(Exit::Code).or(self.exit);
    }

    /// The model is still writing its arguments.
    pub fn is_sketch(&self) -> bool {
        self.status == "pending" && self.input.keys().all(|key| key == "cwd")
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "completed" | "failed")
    }

    pub fn into_outcome(self) -> Outcome {
        let success = self.status == "completed";
        let diff = self.diffs.into_iter().next().filter(|_| success);
        Outcome { success, output: self.output, diff, exit: self.exit, images: Vec::new() }
    }

    pub fn name(&self) -> String {
        match self.name.as_str() {
            "" => serde_json::json!(self.kind()).text().to_owned(),
            name => name.to_owned(),
        }
    }

    fn kind(&self) -> ToolKind {
        self.kind.unwrap_or(ToolKind::Other)
    }

    /// A command is its own title: the model's description of it may say anything.
    pub fn label(&self, workspace: &Path) -> Label {
        let (kind, paths) = (self.kind(), self.paths());
        let title = match (self.command(), paths.first()) {
            (Some(command), _) => command,
            (None, Some(path)) if !self.title.contains([' ', '/']) => {
                let path = path.strip_prefix(workspace).unwrap_or(path);
                format!("{} {}", self.title, path.display())
            }
            _ if self.title.is_empty() => self.name(),
            _ => self.title.clone(),
        };
        let places = self.locations.iter().filter(|_| kind != ToolKind::Execute);
        let at = |label: Label, (path, line): &(PathBuf, _)| label.at(workspace.join(path), *line);
        places.take(MOST_LOCATIONS).fold(Label::new(kind, &title), at)
    }

    /// Codex calls a command a read if it looks like one.
    fn command(&self) -> Option<String> {
        if !matches!(self.kind(), ToolKind::Execute | ToolKind::Read | ToolKind::Search) {
            return None;
        }
        match self.input.get("command").or_else(|| self.input.get("cmd"))? {
            Value::String(line) => Some(line.clone()),
            words => command_line(&Vec::<String>::deserialize(words).ok()?),
        }
    }

    fn first_of(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.input.get(*key)?.as_str()).filter(|it| !it.is_empty())
    }

    /// Every path that it names anywhere, each once.
    fn paths(&self) -> Vec<PathBuf> {
        let named = PATH_KEYS.iter().filter_map(|key| self.first_of(&[key]));
        let changes = self.input.get("changes").and_then(Value::as_object).into_iter().flatten();
        let changed = changes.flat_map(|(path, change)| [path, change["move_path"].text()]);
        let listed =
            self.locations.iter().map(|it| &it.0).chain(self.diffs.iter().map(|it| &it.path));
        let written = named.chain(changed).filter(|path| !path.is_empty()).map(PathBuf::from);
        let mut paths: Vec<_> = listed.cloned().chain(written).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    pub fn effects(&self, workspace: &Path) -> Vec<Effect> {
        let paths = self.paths().into_iter().map(|path| workspace.join(path));
        match (self.command(), self.kind()) {
            (Some(command), _) => vec![Effect::Run(command)],
            (None, ToolKind::Edit) => paths.map(Effect::Write).collect(),
            (None, ToolKind::Read) => paths.map(Effect::Read).collect(),
            _ => Vec::new(),
        }
    }

    /// What cannot be told is `Other`, which asks.
    pub fn request(&self, workspace: &Path) -> Request {
        if let Some(command) = self.command() {
            return Request::Exec { command, folder: self.first_of(&FOLDER_KEYS).map(Into::into) };
        }
        let mut paths: Vec<_> = self.paths().iter().map(|path| workspace.join(path)).collect();
        paths.sort();
        paths.dedup();
        match self.kind() {
            ToolKind::Read | ToolKind::Search => Request::Read(paths),
            ToolKind::Edit => {
                Request::Edit(paths.into_iter().map(|path| self.change(path, workspace)).collect())
            }
            ToolKind::Fetch => {
                let url = self.first_of(&["url"]).and_then(|url| url.parse().ok());
                url.map_or(Request::Other, Request::Fetch)
            }
            ToolKind::Think => Request::Harmless,
            ToolKind::Execute | ToolKind::Other => Request::Other,
        }
    }

    /// Several hunks of one file make one diff, since a dialog shows all that a yes allows.
    fn change(&self, path: PathBuf, workspace: &Path) -> Change {
        let hunks = self.diffs.iter().filter(|diff| workspace.join(&diff.path) == path).cloned();
        let diff = hunks.reduce(|mut whole, hunk| {
            *whole.old_text.get_or_insert_default() += "\n…\n";
            *whole.old_text.get_or_insert_default() += &hunk.old_text.unwrap_or_default();
            whole.new_text += &format!("\n…\n{}", hunk.new_text);
            whole
        });
        Change { path, diff }
    }
}

fn replace<T>(items: &mut Vec<T>, newer: Vec<T>) {
    if !newer.is_empty() {
        *items = newer;
    }
}

fn diff(item: &Value) -> Option<Diff> {
    let path = item["path"].as_str().filter(|_| item["type"] == "diff")?.into();
    let old_text = item["oldText"].as_str().map(str::to_owned);
    Some(Diff { path, old_text, new_text: item["newText"].text().to_owned(), lines_above: 0 })
}

/// The shell line that does what these words do. The system's shell around a line is taken off.
pub(super) fn command_line(words: &[String]) -> Option<String> {
    let joined = || shlex::try_join(words.iter().map(String::as_str)).ok();
    shell_script(words).map(str::to_owned).or_else(joined).filter(|_| !words.is_empty())
}
