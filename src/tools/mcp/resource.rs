//! `mcp_resource`: list the servers' resources, or read one.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::ReadResourceRequestParams;
use serde_json::{Map, Value, json};

use super::Server;
use super::content::Content;
use crate::event::{Label, Outcome, ToolDef, ToolKind};
use crate::tools::{DynTool, ToolCx, ToolError, trimmed_argument};

pub struct Resources {
    /// Those that have any.
    pub servers: Vec<Arc<Server>>,
}

impl Resources {
    fn ids(&self) -> Vec<&str> {
        self.servers.iter().map(|server| server.id.as_str()).collect()
    }
}

#[async_trait]
impl DynTool for Resources {
    fn name(&self) -> &str {
        "mcp_resource"
    }

    fn definition(&self) -> ToolDef {
        ToolDef {
            name: self.name().into(),
            description: "Read an MCP server's resource. Without `uri`, list its resources.".into(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "server": {"type": "string", "enum": self.ids()},
                    "uri": {"type": "string"},
                },
                "required": ["server"],
            }),
        }
    }

    fn reads_only(&self) -> bool {
        true
    }

    fn describe(&self, arguments: &Map<String, Value>, _: &Path) -> Label {
        let server = trimmed_argument(arguments, "server");
        match trimmed_argument(arguments, "uri") {
            "" => Label::new(ToolKind::Search, &format!("{server}: list resources")),
            uri => Label::new(ToolKind::Read, &format!("{server}: read {uri}")),
        }
    }

    async fn call(&self, cx: &ToolCx<'_>) -> Result<Outcome, ToolError> {
        let id = trimmed_argument(cx.call.arguments, "server");
        let Some(server) = self.servers.iter().find(|server| server.id == id) else {
            return Err(ToolError::new(format!("`server` is one of: {}.", self.ids().join(", "))));
        };
        let permit = cx.host.gate.mcp(cx.call, id, "resources/read", true).await?;
        let mut content = Content::default();
        match trimmed_argument(&permit.arguments, "uri") {
            "" => content.add_text(server.status().listing.resources.join("\n")),
            uri => {
                let params = ReadResourceRequestParams::new(uri);
                let read = server.request(|peer| async move { peer.read_resource(params).await });
                let parts = read.await.map_err(ToolError::new)?.contents;
                parts.into_iter().for_each(|part| content.add_resource(part));
            }
        }
        Ok(content.outcome(true, cx))
    }
}
