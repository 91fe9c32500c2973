//! `mcp_search` and `mcp_call`: the way to tools that are not listed. What is found goes into the
//! conversation, not the list of tools, so the start of the prompt stays cached.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::Phase;
use super::call::McpTool;
use super::catalog::Catalog;
use super::content::Content;
use crate::event::text::{did_you_mean, one_line};
use crate::event::{CallInfo, Label, Outcome, ToolDef, ToolKind};
use crate::tools::{DynTool, ToolCx, ToolError, trimmed_argument};

const SHOWN_WHOLE: usize = 5;
const SHOWN_BY_NAME: usize = 100;
const MOST_WORDS: usize = 32;
/// A word in a tool's name says more than one in its description.
const NAME_WEIGHT: f64 = 3.0;

pub struct Search {
    pub catalog: Arc<Catalog>,
    /// Which servers have tools that are not listed.
    pub servers: String,
}

pub struct Caller {
    pub catalog: Arc<Catalog>,
}

#[async_trait]
impl DynTool for Search {
    fn name(&self) -> &str {
        "mcp_search"
    }

    fn definition(&self) -> ToolDef {
        ToolDef {
            name: self.name().into(),
            description: format!("Find more tools by keywords, on the servers: {}.", self.servers),
            parameters: json!({
                "type": "object",
                "properties": {"query": {"type": "string"}},
                "required": ["query"],
            }),
        }
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn describe(&self, arguments: &Map<String, Value>, _: &Path) -> Label {
        Label::new(
            ToolKind::Search,
            &format!("Search MCP tools for {}", trimmed_argument(arguments, "query")),
        )
    }

    async fn call(&self, cx: &ToolCx<'_>) -> Result<Outcome, ToolError> {
        cx.host.gate.plain(cx.call).await?;
        let (query, mut content) =
            (trimmed_argument(cx.call.arguments, "query"), Content::default());
        let mut tools = self.catalog.tools();
        // Only a search that finds nothing, or that names it, needs a server that is still starting.
        let is_named = |id: &str| query.to_lowercase().contains(&id.to_lowercase());
        let mut starting = self.catalog.servers.iter().filter(|server| server.is_starting());
        if starting.any(|server| is_named(&server.id)) || ranked(query, &tools).is_empty() {
            tools = self.catalog.complete().await;
        }
        for server in &self.catalog.servers {
            match server.status().phase {
                Phase::Failed(why) => content.add_text(format!("{} failed: {why}.", server.id)),
                Phase::Starting => content.add_text(format!("{} is still starting.", server.id)),
                Phase::Ready(_) | Phase::Stopped(_) => {}
            }
        }
        content.add_text(report(query, &tools));
        Ok(content.outcome(true, cx))
    }
}

fn report(query: &str, tools: &[McpTool]) -> String {
    let names = |tools: &[&McpTool]| {
        let shown: Vec<_> = tools.iter().take(SHOWN_BY_NAME).map(|it| it.name.as_str()).collect();
        match tools.len() - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    };
    let found = ranked(query, tools);
    if found.is_empty() {
        let all: Vec<_> = tools.iter().collect();
        return format!("Nothing matches. There are {} tools: {}", all.len(), names(&all));
    }
    let (best, others) = found.split_at(found.len().min(SHOWN_WHOLE));
    let whole = best.iter().map(|tool| {
        let ToolDef { name, description, parameters } = tool.definition();
        format!("\n\n{name}: {description}\nArguments: {parameters}")
    });
    let others = match others {
        [] => String::new(),
        others => format!("\n\nSearch for one of these to see its arguments: {}", names(others)),
    };
    format!("Call these with mcp_call.{}{others}", whole.collect::<String>())
}

/// The best match first. A word that few tools have counts for more.
fn ranked<'a>(query: &str, tools: &'a [McpTool]) -> Vec<&'a McpTool> {
    let query = query.to_lowercase();
    let texts = |tool: &McpTool| {
        let about = tool.listed.description.as_deref().unwrap_or_default();
        (format!("{} {}", tool.server.id, tool.listed.name).to_lowercase(), about.to_lowercase())
    };
    let texts: Vec<_> = tools.iter().map(texts).collect();
    let exact = |tool: &McpTool| tool.name.eq_ignore_ascii_case(&query);
    let mut scores: Vec<_> =
        tools.iter().map(|it| if exact(it) { f64::MAX } else { 0.0 }).collect();
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    for word in words.take(MOST_WORDS) {
        let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word);
        let weight = |(name, about): &(String, String)| match name.contains(stem) {
            true => NAME_WEIGHT,
            false => f64::from(about.contains(stem)),
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count().max(1);
        let rarity = (tools.len() as f64 / holders as f64).ln_1p();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut found: Vec<_> = scores.into_iter().zip(tools).filter(|it| it.0 > 0.0).collect();
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().map(|(_, tool)| tool).collect()
}

fn named(tools: Vec<McpTool>, arguments: &Map<String, Value>) -> Option<McpTool> {
    tools.into_iter().find(|tool| tool.name == trimmed_argument(arguments, "name"))
}

#[async_trait]
impl DynTool for Caller {
    fn name(&self) -> &str {
        "mcp_call"
    }

    fn definition(&self) -> ToolDef {
        let arguments = json!({"type": "object", "additionalProperties": true});
        ToolDef {
            name: self.name().into(),
            description: "Call a tool that mcp_search found.".into(),
            parameters: json!({
                "type": "object",
                "properties": {"name": {"type": "string"}, "arguments": arguments},
                "required": ["name", "arguments"],
            }),
        }
    }

    fn reads_only(&self) -> bool {
        false
    }

    fn describe(&self, arguments: &Map<String, Value>, workspace: &Path) -> Label {
        match named(self.catalog.tools(), arguments) {
            Some(tool) => tool.describe(arguments, workspace),
            None => Label::new(
                ToolKind::Other,
                &format!("Call {}", trimmed_argument(arguments, "name")),
            ),
        }
    }

    fn meant<'a>(&self, call: CallInfo<'a>) -> CallInfo<'a> {
        let inner = call.arguments.get("arguments").and_then(Value::as_object);
        let tool = trimmed_argument(call.arguments, "name");
        CallInfo { tool, arguments: inner.unwrap_or(call.arguments), ..call }
    }

    /// The gate sees the tool that is meant, so rules hold whichever way it is called.
    async fn call(&self, cx: &ToolCx<'_>) -> Result<Outcome, ToolError> {
        let tool = match named(self.catalog.tools(), cx.call.arguments) {
            None => named(self.catalog.complete().await, cx.call.arguments),
            found => found,
        };
        let Some(tool) = tool else {
            let (name, tools) =
                (one_line(trimmed_argument(cx.call.arguments, "name"), 80), self.catalog.tools());
            let hint = did_you_mean(&name, tools.iter().map(|tool| tool.name.as_str()));
            return Err(ToolError::new(format!("There is no MCP tool `{name}`.{hint}")));
        };
        let arguments = match cx.call.arguments.get("arguments") {
            None | Some(Value::Null) => &Map::new(),
            Some(Value::Object(arguments)) => arguments,
            Some(_) => {
                return Err(ToolError::new("`arguments` must be an object. Nothing was run."));
            }
        };
        let call = CallInfo { tool: &tool.name, arguments, ..cx.call };
        tool.call(&ToolCx { call, ..*cx }).await
    }
}
