//! Codex's items, as our calls, requests and results.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::event::{Diff, Exit, Label, Outcome, ToolKind};
use crate::harness::external::broker::shell_script;
use crate::harness::external::loose::Loose;
use crate::harness::external::vendors::content_text;
use crate::harness::external::{Change, Request};
use crate::spec::mcp_name;

/// `None` for an item that is no call.
pub fn call(item: &Value, workspace: &Path) -> Option<(String, Label, Map<String, Value>)> {
    let (name, label, arguments) = match item["type"].text() {
        "commandExecution" => {
            let command = script(item["command"].text());
            ("bash".into(), Label::new(ToolKind::Execute, &command), json!({"command": command}))
        }
        "fileChange" => {
            let paths: Vec<_> =
                item["changes"].items().iter().map(|it| it["path"].text()).collect();
            let inside = paths.iter().map(|it| Path::new(it).strip_prefix(workspace).ok());
            let shown =
                inside.zip(&paths).map(|(it, &path)| it.and_then(Path::to_str).unwrap_or(path));
            let title = format!("Edit {}", shown.collect::<Vec<_>>().join(", "));
            let label = Label::new(ToolKind::Edit, &title);
            let label = paths.iter().fold(label, |label, path| label.at(path.into(), None));
            ("apply_patch".into(), label, json!({"changes": item["changes"]}))
        }
        "mcpToolCall" => {
            let (server, tool) = (item["server"].text(), item["tool"].text());
            let label = Label::new(ToolKind::Other, &format!("{server}: {tool}"));
            (mcp_name(server, tool), label, item["arguments"].clone())
        }
        "webSearch" => {
            let title = format!("Search the web for {}", item["query"].text());
            let label = Label::new(ToolKind::Fetch, &title);
            ("web_search".into(), label, json!({"query": item["query"]}))
        }
        "imageView" => {
            let label = Label::new(ToolKind::Read, &format!("View {}", item["path"].text()));
            ("view_image".into(), label, json!({"path": item["path"]}))
        }
        _ => return None,
    };
    Some((name, label, arguments.fields()))
}

/// What a system shell is told to run. Any other command is judged whole.
pub fn script(command: &str) -> String {
    let words = shlex::split(command).unwrap_or_default();
    shell_script(&words).unwrap_or(command).into()
}

/// A question about a patch names only its item.
pub fn edit(item: &Value) -> Request {
    let changes = item["changes"].items().iter().flat_map(|change| {
        let moved = change["kind"]["move_path"].as_str();
        let moved = moved.map(|path| Change { path: path.into(), diff: None });
        std::iter::once(Change { path: change["path"].text().into(), diff: Some(diff(change)) })
            .chain(moved)
    });
    Request::Edit(changes.collect())
}

fn diff(change: &Value) -> Diff {
    let (path, text) = (PathBuf::from(change["path"].text()), change["diff"].text());
    let (old_text, new_text, lines_above) = match change["kind"]["type"].text() {
        "add" => (None, text.into(), 0),
        "delete" => (Some(text.into()), String::new(), 0),
        _ => {
            let first = text.split_once("@@ -").and_then(|(_, it)| it.split([',', ' ']).next());
            let first: usize = first.and_then(|line| line.parse().ok()).unwrap_or_default();
            (Some(side(text, '-')), side(text, '+'), first.saturating_sub(1))
        }
    };
    Diff { path, old_text, new_text, lines_above }
}

/// One side of a unified diff. The heading of each later hunk marks the gap before it.
fn side(hunks: &str, sign: char) -> String {
    let lines = hunks.split_inclusive('\n').skip_while(|line| !line.starts_with("@@")).skip(1);
    lines
        .filter_map(|line| {
            line.strip_prefix([' ', sign]).or(line.starts_with("@@").then_some(line))
        })
        .collect()
}

pub fn outcome(item: &Value) -> Outcome {
    let output = match item["type"].text() {
        "commandExecution" => item["aggregatedOutput"].text().into(),
        "mcpToolCall" => content_text(&item["result"]["content"]) + item["error"]["message"].text(),
        _ => item["status"].text().into(),
    };
    let success = matches!(item["status"].text(), "completed" | "");
    let exit = item["exitCode"].as_i64().and_then(|code| code.try_into().ok()).map(Exit::Code);
    let diff = match item["changes"].items() {
        [only] if success => Some(diff(only)),
        _ => None,
    };
    Outcome { success, output, exit, diff, ..Outcome::default() }
}
