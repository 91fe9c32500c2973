//! Claude Code's permission rules as ours. Where the two differ, a rule that restricts comes out
//! wider, and one that allows is left out.

use crate::spec::{PermissionRule, RuleAction};

const EDITING: &[&str] = &["edit_file", "write_file"];
const NO_SUCH_TOOL: &str = "there is no such tool here";

/// The rules for `Tool` or `Tool(what)`, or why there are none.
pub(super) fn convert(rule: &str, action: RuleAction) -> Result<Vec<PermissionRule>, &'static str> {
    let (tool, what) = match rule.trim().split_once('(') {
        Some((tool, rest)) => (tool, rest.strip_suffix(')').ok_or("it lacks a `)`")?.trim()),
        None => (rule.trim(), ""),
    };
    let (allows, all) = (action == RuleAction::Allow, || vec!["*".to_owned()]);
    let server_tool = tool.strip_prefix("mcp__").map(|name| match name.split_once("__") {
        Some((server, tool)) => format!("mcp_{server}_{tool}"),
        None if name.ends_with('*') => format!("mcp_{name}"),
        // `mcp_git_*` also takes in the server `git_hub`.
        None if allows => tool.to_owned(),
        None => format!("mcp_{name}_*"),
    });
    let (tools, patterns): (&[&str], _) = match (tool, server_tool.as_deref()) {
        (_, Some(_)) if allows && !what.is_empty() => return Err("it names arguments"),
        (_, Some(name)) => (&[name], all()),
        ("Bash", _) => (&["bash"], commands(what)),
        ("Edit" | "MultiEdit", _) if allows => (EDITING, allowed_paths(what)?),
        ("Write", _) if allows => (&["write_file"], allowed_paths(what)?),
        ("Read" | "Grep" | "Glob" | "LS", _) if allows => {
            return Err("reads in the workspace pass anyway, and others ask");
        }
        ("WebFetch", _) if allows => return Err("the network stays off until `allow_network`"),
        _ if allows => return Err("no tool here needs it"),
        ("Edit" | "MultiEdit" | "Write" | "NotebookEdit", _) if !what.is_empty() => {
            (EDITING, restricted_paths(what)?)
        }
        ("Edit" | "MultiEdit", _) => (EDITING, all()),
        ("Write", _) => (&["write_file"], all()),
        ("Read", _) if what.is_empty() => (&["read_file", "grep"], all()),
        ("Read", _) => (&["read_file"], restricted_paths(what)?),
        ("Grep" | "Glob" | "LS", _) if !what.is_empty() => {
            (&["read_file"], restricted_paths(what)?)
        }
        ("Grep", _) => (&["grep"], all()),
        ("Glob", _) => (&["glob"], all()),
        ("LS", _) => (&["list_directory"], all()),
        ("WebFetch", _) => (&["fetch"], vec![format!("*{}*", what.trim_start_matches("domain:"))]),
        ("Task" | "Agent", _) => (&["agent"], all()),
        ("Skill", _) => (&["skill"], all()),
        ("TodoWrite", _) => (&["todo_write"], all()),
        ("*", _) => (&["*"], all()),
        _ => return Err(NO_SUCH_TOOL),
    };
    let rule = |tool: &str, pattern: &String| {
        let is_file = tool.ends_with("_file") && pattern != "*";
        let pattern = pattern.replace("**", "*");
        PermissionRule {
            tool: tool.into(),
            pattern,
            argument: is_file.then(|| "path".into()),
            action,
        }
    };
    Ok(tools.iter().flat_map(|tool| patterns.iter().map(move |it| rule(tool, it))).collect())
}

/// `npm test:*` and `npm test *` take in `npm test` itself, and not `npm tests`.
fn commands(what: &str) -> Vec<String> {
    let literal = |text: &str| {
        text.replace(r"\(", "(").replace(r"\)", ")").replace('[', "[[]").replace('?', "[?]")
    };
    match what.strip_suffix(":*").or(what.strip_suffix(" *")).map(str::trim_end) {
        _ if what.is_empty() => vec!["*".into()],
        Some("") => vec!["*".into()],
        Some(prefix) => vec![literal(prefix), literal(prefix) + " *"],
        None => vec![literal(what)],
    }
}

/// Our `*` crosses `/`, so only a whole folder or one file means the same.
fn allowed_paths(what: &str) -> Result<Vec<String>, &'static str> {
    if what.starts_with("//") || what.starts_with('~') || what.contains("..") {
        return Err("it reaches outside the workspace");
    }
    let path = what.trim_start_matches("./").trim_start_matches('/');
    let (fixed, rest) = path.strip_suffix("/**").map_or((path, ""), |folder| (folder, "/*"));
    match fixed {
        "" | "**" => Ok(vec!["*".into()]),
        _ if fixed.contains(['*', '?', '[', '\\']) => Err("its pattern would match more here"),
        _ => Ok(vec![format!("{fixed}{rest}")]),
    }
}

/// A pattern as `.gitignore` has them: it covers what is under a folder, and at any depth unless
/// it starts with `/`. The `./` keeps it from matching the folders above the workspace.
fn restricted_paths(what: &str) -> Result<Vec<String>, &'static str> {
    if what.contains('\\') {
        return Err("it has a backslash");
    }
    let (starts, path): (&[&str], _) = match what {
        _ if what.starts_with("//") => (&["/"], what.trim_start_matches('/')),
        _ if what.starts_with("~/") => (&["/*/"], &what[2..]),
        _ if what.starts_with("../") => (&["/*/"], what.trim_start_matches("../")),
        _ if what.starts_with('/') => (&["./"], &what[1..]),
        _ => (&["./", "./*/"], what.trim_start_matches("./").trim_start_matches("**/")),
    };
    let path = path.trim_end_matches('/').replace("**/", "*").replace("[^", "[!");
    let path = if ["", "."].contains(&path.as_str()) { "*".to_owned() } else { path };
    let starts = if path.starts_with('*') { &starts[..1] } else { starts };
    let ends: &[&str] = if path.ends_with('*') { &[""] } else { &["", "/*"] };
    let patterns = starts.iter().flat_map(|start| ends.iter().map(move |end| (start, end)));
    Ok(patterns.map(|(start, end)| format!("{start}{path}{end}")).collect())
}

pub(super) fn is_moot(why: &str) -> bool {
    why == NO_SUCH_TOOL
}
