//! Which tools a spec offers, and the other names by which specs know them.

use super::model::ModelProfile;
use super::word::{same_word, words};
use super::{Ability, Category, PermissionRule, Spec, mcp_name, mcp_spellings, safe_name};

struct Known {
    /// Ours first.
    names: &'static [&'static str],
    needs: Option<Ability>,
    in_core: bool,
}

const fn tool(names: &'static [&'static str], needs: Option<Ability>, in_core: bool) -> Known {
    Known { names, needs, in_core }
}

const READ: Option<Ability> = Some(Ability::Read);
const WRITE: Option<Ability> = Some(Ability::Write);
const SHELL: Option<Ability> = Some(Ability::Shell);

const TOOLS: &[Known] = &[
    tool(&["read_file", "read"], READ, true),
    tool(&["write_file", "write", "create_file"], WRITE, true),
    tool(&["edit_file", "edit", "patch", "apply_patch", "insert_text", "multi_edit"], WRITE, true),
    tool(&["bash", "shell", "shell_session"], SHELL, true),
    tool(&["job", "shell_session"], SHELL, false),
    tool(
        &["grep", "search", "repo_search", "code_search", "local_code_search", "semantic_search"],
        READ,
        false,
    ),
    tool(&["glob"], READ, false),
    tool(&["list_directory"], READ, false),
    tool(&["todo_write", "todo_read"], None, false),
    tool(&["skill", "read_skill"], READ, false),
    tool(&["agent", "spawn_agent", "spawn_harness", "agent_session"], READ, false),
    tool(&["remember"], WRITE, false),
    tool(&["fetch", "web_fetch"], Some(Ability::Network), false),
    tool(&["terminal"], SHELL, false),
    tool(&["python"], SHELL, false),
];

/// The arguments of built-in tools, by every name that a rule may use.
const ARGUMENTS: &str = "path file_path file command cmd content old_text new_text replace_all \
    start_line end_line pattern timeout run_in_background network outside_sandbox todos name \
    glob id wait stop task agent note url input code";
/// The Python edition's names that are one slip away from ours.
const NO_SLIPS: [&str; 2] = ["batch", "patch"];

impl PermissionRule {
    /// A tool or an argument that no call will have, and the name that it is one slip away from.
    pub(super) fn unknown_name(&self) -> Option<(&str, Option<&'static str>)> {
        let slip = |name: &str, known: &str| {
            name.len() < 40
                && !NO_SLIPS.contains(&name)
                && strsim::osa_distance(&name.to_lowercase(), known) <= 1
        };
        if self.tool.contains(['*', '?', '[']) || self.tool.starts_with("mcp_") {
            return None;
        }
        if !is_known(&self.tool) {
            let mut names = TOOLS.iter().flat_map(|known| known.names).copied();
            return Some((&self.tool, names.find(|known| slip(&self.tool, known))));
        }
        let mut known = ARGUMENTS.split_whitespace();
        let name = self.argument.as_deref().filter(|name| !name.is_empty())?;
        (!known.clone().any(|it| it == name)).then(|| (name, known.find(|it| slip(name, it))))
    }
}

words! {
    ToolProfile {
        None = "none",
        Core = "core",
        Full = "full" | "all" | "coding" | "ds4",
        /// Reported, and read as if it were not there.
        Unsupported = "standard" | "safe" | "default" | "minimal" | "small",
    }
}

/// Every name by which a spec may mean this built-in tool, ours first. Empty for any other tool.
pub fn tool_names(tool: &str) -> &'static [&'static str] {
    TOOLS.iter().find(|known| known.names[0] == tool).map_or(&[], |known| known.names)
}

/// The further names under which a restriction reaches this tool: those that run commands as `bash`
/// does are no way around what holds for it.
pub fn restricted_like(tool: &str) -> &'static [&'static str] {
    if matches!(tool, "terminal" | "python") { tool_names("bash") } else { &[] }
}

pub(super) fn built_in_names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|known| known.names[0])
}

pub(super) fn is_known(name: &str) -> bool {
    TOOLS.iter().any(|known| known.answers_to(name))
}

impl Known {
    fn answers_to(&self, name: &str) -> bool {
        self.names.iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
    }
}

impl Spec {
    /// The agent's own list, unless it stands for every tool.
    fn listed_tools(&self) -> Option<&[String]> {
        let listed = self.agent()?.tools.as_slice();
        let everything = |name: &String| ["full", "all"].contains(&name.as_str());
        (!listed.is_empty() && !listed.iter().any(everything)).then_some(listed)
    }

    fn tool_profile(&self) -> ToolProfile {
        let written = self.model_policy.config.tool_profile;
        let written = written.filter(|profile| *profile != ToolProfile::Unsupported);
        let lists_tools = self.agent().is_some_and(|agent| !agent.tools.is_empty());
        match self.model_profile() {
            _ if self.blocks(Category::Tools) => ToolProfile::None,
            ModelProfile::NoTool => ToolProfile::None,
            ModelProfile::Core if !lists_tools => written.unwrap_or(ToolProfile::Core),
            _ => written.unwrap_or(ToolProfile::Full),
        }
    }

    /// The built-in tools to offer, by our names.
    pub fn tools(&self) -> Vec<String> {
        let (profile, listed) = (self.tool_profile(), self.listed_tools());
        let is_rlm = same_word(&self.runtime.backend, "rlm");
        let wanted = |known: &Known| {
            let named = listed.map(|listed| listed.iter().any(|name| known.answers_to(name)));
            let in_profile = profile == ToolProfile::Full || known.in_core;
            let usual = in_profile && named.unwrap_or(!is_rlm);
            match known.names[0] {
                "agent" => usual || self.agent().is_some_and(|it| !it.delegates_to.is_empty()),
                "remember" => self.context.memory.enabled.unwrap_or(usual),
                "fetch" => {
                    usual && !self.blocks(Category::Fetch) && !self.blocks(Category::Download)
                }
                "terminal" => named == Some(true) || usual && self.execution_policy.config.terminal,
                "python" => named.unwrap_or(is_rlm),
                _ => usual,
            }
        };
        let offered = |known: &&Known| {
            profile != ToolProfile::None
                && wanted(known)
                && known.needs.is_none_or(|ability| self.allows(ability))
        };
        TOOLS.iter().filter(offered).map(|known| known.names[0].to_owned()).collect()
    }

    /// Names the key that keeps a built-in tool from being offered.
    pub fn why_not_offered(&self, tool: &str) -> Option<String> {
        let known = TOOLS.iter().find(|known| known.answers_to(tool))?;
        let key = known.needs.and_then(|ability| self.denial(ability))?;
        Some(format!("`{}` is denied by the harness (`{key}`).", known.names[0]))
    }

    /// Whether any tool of this MCP server can be offered. If not, it need not start.
    pub fn uses_mcp_server(&self, server: &str) -> bool {
        if self.agents.len() > 1 {
            return self.agents.iter().any(|it| self.led_by(it.clone()).uses_mcp_server(server));
        }
        let declared = self.mcp_servers().get(server).is_some_and(|it| it.file.is_none());
        match (self.tool_profile(), self.listed_tools()) {
            (ToolProfile::None, _) => false,
            (ToolProfile::Core, _) => declared,
            (_, None) => true,
            (_, Some(_)) => declared || self.listed_of(server).next().is_some(),
        }
    }

    /// `tool` is the server's own name for it.
    pub fn offers_mcp_tool(&self, server: &str, tool: &str) -> bool {
        let (mut listed, safe) = (self.listed_of(server).peekable(), safe_name(tool));
        let covers = |name: &str| match name.strip_suffix('*') {
            Some(start) => tool.starts_with(start) || safe.starts_with(start),
            None => name == tool || name == safe,
        };
        self.uses_mcp_server(server) && (listed.peek().is_none() || listed.any(covers))
    }

    /// Whether the agent's list names this server or one of its tools.
    pub fn names_mcp_server(&self, server: &str) -> bool {
        self.listed_of(server).next().is_some()
    }

    pub fn names_mcp_tool(&self, server: &str, tool: &str) -> bool {
        self.listed_of(server).any(|name| name == tool || name == safe_name(tool))
    }

    /// The tools of a server that the agent lists. A `*` at the end stands for any rest.
    fn listed_of<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a str> {
        self.listed_tools().unwrap_or_default().iter().filter_map(move |name| {
            let starts = mcp_spellings(server, "");
            if name == server || starts[..2].contains(&format!("{name}__")) {
                return Some("*");
            }
            let mut starts = starts.into_iter().chain([safe_name(&mcp_name(server, ""))]);
            starts.find_map(|start| name.strip_prefix(start.as_str()))
        })
    }

    /// The names in the agent's list that mean nothing here.
    pub(super) fn unknown_tools(&self) -> impl Iterator<Item = &String> {
        self.listed_tools().unwrap_or_default().iter().filter(|name| {
            !is_known(name)
                && !could_name_mcp_tools(name)
                && !self.mcp_servers().contains_key(*name)
        })
    }
}

/// The one pattern that a list may hold is a `*` at the end, after a server's whole name.
fn could_name_mcp_tools(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("mcp_") else { return false };
    let start = rest.strip_suffix('*').filter(|it| it.trim_start_matches('_').contains('_'));
    !start.unwrap_or(rest).contains(['*', '?', '['])
}
