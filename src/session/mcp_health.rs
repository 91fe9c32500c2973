//! The MCP servers of a harness, and whether each one starts.

use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use url::Url;

use super::secret::Detector;
use super::trust::Review;
use crate::config::{self, Env};
use crate::event::text::command_line;
use crate::spec::{McpServer, McpTransport};
use crate::tools::mcp::{Launch, Phase, Server, Surroundings};

pub const NO_SERVERS: &str = "No MCP server is configured. Add one to .superqode/mcp.json.";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Enabled,
    Disabled,
    Untrusted,
    Unused,
    Ready,
    Failed,
}

#[derive(Serialize)]
pub struct Row {
    pub id: String,
    pub state: State,
    pub transport: McpTransport,
    pub target: String,
    pub source: String,
    #[serde(flatten)]
    pub offers: Option<Offers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    launch: Launch,
}

#[derive(Serialize)]
pub struct Offers {
    pub tools: Vec<String>,
    resources: usize,
}

/// Starts nothing.
pub fn declared(review: &Review, env: &Env) -> Vec<Row> {
    let secrets = Detector::new(env);
    let servers = review.loaded().spec.mcp_servers().iter();
    servers.map(|(id, server)| Row::new(id, server, review, env, &secrets)).collect()
}

/// Starts and stops each server that a session would use.
pub async fn examine(rows: &mut [Row], env: Arc<Env>) {
    let (secrets, keys) = (Detector::new(&env), Arc::new(config::secrets(&env)));
    let around = Surroundings::new(env, keys);
    let enabled = rows.iter_mut().filter(|row| row.state == State::Enabled);
    join_all(enabled.map(|row| row.examine(&around, &secrets))).await;
}

impl Row {
    fn new(id: &str, server: &McpServer, review: &Review, env: &Env, secrets: &Detector) -> Self {
        let launch = Launch::configured(server, review.workspace(), env);
        let state = match review.spec() {
            _ if !server.is_enabled() => State::Disabled,
            spec if spec.mcp_servers().get(id) != Some(server) => State::Untrusted,
            spec if !spec.uses_mcp_server(id) => State::Unused,
            _ => State::Enabled,
        };
        let source = match &server.file {
            Some(file) => file.display().to_string(),
            None => review.loaded().origin.source.to_string(),
        };
        let transport = launch.transport();
        let target = secrets.redact(&target(server, transport));
        Self { id: id.into(), state, transport, target, source, offers: None, error: None, launch }
    }

    async fn examine(&mut self, around: &Arc<Surroundings>, secrets: &Detector) {
        let server = Server::start(&self.id, self.launch.clone(), around);
        server.settled().await;
        let status = server.status();
        server.close().await;
        if let Phase::Failed(cause) | Phase::Stopped(cause) = status.phase {
            (self.state, self.error) = (State::Failed, Some(secrets.redact_prose(&cause)));
        } else {
            let tools = status.listing.tools.iter().map(|tool| tool.name.to_string()).collect();
            let offers = Offers { tools, resources: status.listing.resources.len() };
            (self.state, self.offers) = (State::Ready, Some(offers));
        }
    }

    pub fn state_in_words(&self) -> String {
        match (self.state, &self.offers) {
            (_, Some(Offers { tools, resources })) => {
                format!("ready: {} tools, {resources} resources", tools.len())
            }
            (State::Enabled | State::Ready, _) => "enabled".into(),
            (State::Disabled, _) => "disabled".into(),
            (State::Untrusted, _) => "needs `superqode trust`".into(),
            (State::Unused, _) => "not used by this harness".into(),
            (State::Failed, _) => "failed".into(),
        }
    }
}

/// The command line, or the URL without its password and query.
fn target(server: &McpServer, transport: McpTransport) -> String {
    if transport == McpTransport::Stdio {
        return command_line(server.command.iter().chain(&server.args));
    }
    let url = server.url.as_deref().and_then(|url| Url::parse(url).ok()).filter(Url::has_host);
    url.map_or("(no valid URL)".into(), |url| url.origin().ascii_serialization() + url.path())
}
