//! The servers' tools as a model sees them: their names, their schemas, and which are listed.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::Tool;
use sha2::{Digest, Sha256};

use super::Server;
use super::call::McpTool;
use super::resource::Resources;
use super::search::{Caller, Search};
use crate::event::{ToolDef, text};
use crate::spec::{Spec, mcp_name, safe_name};
use crate::tools::DynTool;

/// What every request carries at most. The rest is found by searching.
const LISTED_BYTES: usize = 12_000;
const LISTED_TOOLS: usize = 40;
const NAME_BYTES: usize = 64;
const HASH_BYTES: usize = 4;
const DESCRIPTION_BYTES: usize = 2048;

/// The servers, with the spec that says which of their tools may be used.
pub struct Catalog {
    pub servers: Vec<Arc<Server>>,
    spec: Spec,
}

impl Catalog {
    /// Every tool that may be used now, by server and then in the server's order.
    pub fn tools(&self) -> Vec<McpTool> {
        let listings: Vec<_> = self.servers.iter().map(|it| (it, it.status().listing)).collect();
        let all = listings.iter().flat_map(|(it, has)| has.tools.iter().map(move |t| (*it, t)));
        let usable: Vec<_> = all.filter(|(server, tool)| self.offers(server, &tool.name)).collect();
        let names = names(usable.iter().map(|(server, tool)| (server.id.as_str(), &*tool.name)));
        let tool = |((server, tool), name): ((&Arc<Server>, &Tool), _)| McpTool {
            server: server.clone(),
            name,
            listed: tool.clone(),
        };
        usable.into_iter().zip(names).map(tool).collect()
    }

    fn offers(&self, server: &Server, tool: &str) -> bool {
        server.launch.declared.withholds(|name| name == tool).is_none()
            && self.spec.offers_mcp_tool(&server.id, tool)
    }

    /// Waits for the servers that are still starting.
    pub async fn complete(&self) -> Vec<McpTool> {
        futures::future::join_all(self.servers.iter().map(|server| server.settled())).await;
        self.tools()
    }

    /// A server's tools are listed together or not at all, the smaller servers' first.
    fn listed_servers<'a>(&'a self, tools: &[McpTool]) -> Vec<&'a str> {
        let size = |server: &'a Arc<Server>| {
            let own = || tools.iter().filter(|tool| tool.server.id == server.id);
            let bytes = |tool: &McpTool| {
                let ToolDef { name, description, parameters } = tool.definition();
                name.len() + description.len() + parameters.to_string().len()
            };
            (own().take(LISTED_TOOLS + 1).map(bytes).sum::<usize>(), own().count(), &*server.id)
        };
        let mut sizes: Vec<_> = self.servers.iter().map(size).collect();
        sizes.sort_unstable();
        let (mut bytes, mut count) = (0, 0);
        sizes.retain(|(more_bytes, more, _)| {
            let fits = bytes + more_bytes <= LISTED_BYTES && count + more <= LISTED_TOOLS;
            if fits {
                (bytes, count) = (bytes + more_bytes, count + more);
            }
            fits
        });
        sizes.into_iter().map(|(_, _, id)| id).collect()
    }
}

pub fn offer(servers: Vec<Arc<Server>>, spec: &Spec) -> Vec<Arc<dyn DynTool>> {
    let catalog = Arc::new(Catalog { servers, spec: spec.clone() });
    let tools = catalog.tools();
    let listed = catalog.listed_servers(&tools);
    let (listed, unlisted): (Vec<_>, Vec<_>) = tools.into_iter().partition(|tool| {
        let id = tool.server.id.as_str();
        listed.contains(&id) || spec.names_mcp_tool(id, &tool.listed.name)
    });
    let mut offered: Vec<_> =
        listed.into_iter().map(|it| Arc::new(it) as Arc<dyn DynTool>).collect();

    let searched = catalog.servers.iter().filter_map(|server| {
        let id = text::one_line(&server.id, NAME_BYTES);
        match unlisted.iter().filter(|tool| tool.server.id == server.id).count() {
            0 if server.is_starting() => Some(format!("{id} (starting)")),
            0 => None,
            count => Some(format!("{id} ({count} tools)")),
        }
    });
    let searched = searched.collect::<Vec<_>>().join(", ");
    if !searched.is_empty() {
        offered.push(Arc::new(Search { catalog: catalog.clone(), servers: searched }));
        offered.push(Arc::new(Caller { catalog: catalog.clone() }));
    }
    // No list of tools names the empty one, so only a server that is offered whole offers it.
    let has_resources = |server: &&Arc<Server>| {
        catalog.offers(server, "") && !server.status().listing.resources.is_empty()
    };
    let servers: Vec<_> = catalog.servers.iter().filter(has_resources).cloned().collect();
    if !servers.is_empty() {
        offered.push(Arc::new(Resources { servers }));
    }
    offered
}

/// `mcp_SERVER_TOOL`, in the characters that every provider accepts. A name that is too long, or
/// that another tool has a better claim to, ends in a hash of what it stands for.
fn names<'a>(tools: impl Iterator<Item = (&'a str, &'a str)> + Clone) -> Vec<String> {
    let written = |(server, tool)| mcp_name(server, tool);
    let (mut as_written, mut as_safe) = (HashMap::new(), HashMap::new());
    for name in tools.clone().map(written) {
        *as_safe.entry(safe_name(&name)).or_insert(0) += 1;
        *as_written.entry(name).or_insert(0) += 1;
    }
    let name = |(server, tool)| {
        let written = written((server, tool));
        let name = safe_name(&written);
        let claims = if name == written { &as_written } else { &as_safe };
        if name.len() <= NAME_BYTES && claims.get(&name) == Some(&1) {
            return name;
        }
        let hash = Sha256::digest(format!("{server}\0{tool}"));
        let hash: String = hash[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{}_{hash}", text::head(&name, NAME_BYTES - 1 - hash.len()))
    };
    tools.map(name).collect()
}

pub fn definition(name: &str, tool: &Tool) -> ToolDef {
    let about = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
    ToolDef {
        name: name.into(),
        description: text::head(about.trim(), DESCRIPTION_BYTES).into(),
        parameters: super::schema::parameters(&tool.input_schema),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::property::config())]

        #[test]
        fn names_are_distinct_safe_and_independent_of_order(
            tools in prop::collection::btree_set(("[a_.]{0,3}", "x{0,1}(y{60})?[a_. 語]{0,3}"), 1..30)
        ) {
            let pairs = || tools.iter().map(|(server, tool)| (server.as_str(), tool.as_str()));
            let given = names(pairs());
            let safe = regex::Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap();
            prop_assert!(given.iter().all(|name| safe.is_match(name)), "{:?}", given);
            prop_assert_eq!(given.iter().collect::<BTreeSet<_>>().len(), tools.len());
            prop_assert!(names(pairs().rev()).iter().rev().eq(&given));
        }
    }
}
