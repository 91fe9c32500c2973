//! Handing the session's model to an agent, and choosing among the agent's own.

use serde_json::{Value, json};

use super::launch::Blanks;
use crate::config::Secrets;
use crate::event::Pick;
use crate::event::text::one_line;
use crate::harness::RunError;
use crate::harness::external::Relay;
use crate::harness::external::loose::Loose;
use crate::model::provider::{Kind, Providers};
use crate::model::{Auth, Route, Wire};
use crate::spec::agents::{Addition, Agent};

const MOST_MODELS: usize = 2_000;

/// What the agent is given so that it can use the session's model.
#[derive(Default)]
pub(super) struct Handover {
    pub addition: Addition,
    pub blanks: Blanks,
    /// The names that the model may have in the agent's list.
    pub names: Vec<String>,
    /// What to tell the person if it is not in that list.
    pub unless_listed: Option<String>,
}

/// A key or an address goes only under a variable that the agent is known to read.
pub(super) async fn hand_over(agent: &Agent, relay: &Relay<'_>) -> Result<Handover, RunError> {
    let (route, providers) = (relay.endpoint().await?, Providers::load(relay.at.env));
    let providers = providers.map_err(RunError::of)?;
    let provider = providers.get(&route.provider).map_err(RunError::of)?;
    let (name, reference, is_local) =
        (&agent.name, route.reference(), provider.kind == Kind::Local);
    let key = match &route.auth {
        // Agents insist on one.
        Auth::None => Some("none".to_owned()),
        Auth::Key(key) | Auth::Bearer(key) => Some(key.trim().to_owned()),
        Auth::Header { .. } | Auth::Token(_) => None,
    };
    relay.host().secrets.learn(&Secrets::new([], key.clone()));
    let wire = json!(if route.wire == Wire::Ollama { Wire::Chat } else { route.wire });
    let same_wire = agent.model.iter().find(|it| wire == *it.wire);
    let recipe = same_wire.or(agent.model.first().filter(|_| is_local));
    if let Some((recipe, key)) = recipe.zip(key.clone()) {
        if same_wire.is_none() && !["chat", "local"].contains(&recipe.wire.as_str()) {
            let wire = &recipe.wire;
            relay.notice(format!("{name} speaks the `{wire}` wire, which the server must offer."));
        }
        let base_url = base_url(&route, &recipe.wire);
        return Ok(Handover {
            addition: recipe.clone(),
            blanks: vec![("base_url", base_url), ("model", route.model.clone()), ("key", key)],
            names: vec![format!("superqode/{}", route.model)],
            unless_listed: None,
        });
    }
    let reads = |id: &str| agent.providers.iter().any(|known| known == id);
    let own = agent.key_env.first().filter(|_| reads(&provider.id));
    let variable = own.or(provider.key_env.first().filter(|_| reads("*") && !is_local));
    let inside = format!("Set the model inside {name}; until then it runs on its own");
    let Some((variable, key)) = variable.zip(key) else {
        let text = format!("{name} reads no variable that could name {reference}. {inside}.");
        relay.warn(text);
        return Ok(Handover::default());
    };
    let env = [(variable.clone(), "${key}".into())].into();
    Ok(Handover {
        addition: Addition { env, ..Addition::default() },
        blanks: vec![("key", key)],
        unless_listed: Some(format!(
            "{name} has the key, but does not list {reference}. {inside}."
        )),
        names: vec![reference, route.model],
    })
}

/// Anthropic's clients add `/v1` themselves. A local server has its other wires under it.
fn base_url(route: &Route, wire: &str) -> String {
    let url = route.base_url.as_str().trim_end_matches('/');
    match (route.wire, wire) {
        (_, "anthropic") => url.trim_end_matches("/v1").to_owned(),
        (Wire::Ollama | Wire::Anthropic, _) => format!("{}/v1", url.trim_end_matches("/v1")),
        _ => url.to_owned(),
    }
}

/// The agent's own models.
#[derive(Clone)]
pub(super) struct Models {
    /// The config option that sets one. `None`: the older `session/set_model` does.
    option: Option<String>,
    pub current: String,
    /// Each one's value, and its name.
    listed: Vec<(String, String)>,
}

impl Models {
    /// From the answer that opens a session, or from an update of its options.
    pub fn of(setup: &Value) -> Option<Self> {
        let is_model = |option: &&Value| option["category"] == "model" || option["id"] == "model";
        let named = |item: &Value, key: &str| {
            Some((item[key].as_str()?.to_owned(), one_line(item["name"].text(), 100)))
        };
        let Some(option) = setup["configOptions"].items().iter().find(is_model) else {
            let listed = setup["models"]["availableModels"].items().iter().take(MOST_MODELS);
            let listed = listed.filter_map(|model| named(model, "modelId")).collect();
            let current = setup["models"]["currentModelId"].as_str()?.to_owned();
            return Some(Self { option: None, current, listed });
        };
        let listed = option["options"]
            .items()
            .iter()
            .flat_map(|it| it["options"].items().iter().chain([it]));
        Some(Self {
            option: Some(option["id"].as_str()?.to_owned()),
            current: option["currentValue"].as_str()?.to_owned(),
            listed: listed.filter_map(|it| named(it, "value")).take(MOST_MODELS).collect(),
        })
    }

    /// The value of the model that has this value or name.
    pub fn find(&self, wanted: &str) -> Option<&str> {
        let by_value = self.listed.iter().find(|(value, _)| value == wanted);
        let by_name = || self.listed.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted));
        by_value.or_else(by_name).map(|(value, _)| value.as_str())
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.listed.iter().map(|(value, _)| value.as_str())
    }

    pub fn picks(&self) -> Vec<Pick> {
        let pick = |(value, name): &(String, String)| Pick {
            value: value.clone(),
            description: Some(name.clone()).filter(|name| !name.is_empty() && name != value),
        };
        self.listed.iter().map(pick).collect()
    }

    /// The request that chooses one.
    pub fn request(&self, session: &str, value: &str) -> (&'static str, Value) {
        match &self.option {
            Some(id) => (
                "session/set_config_option",
                json!({"sessionId": session, "configId": id, "value": value}),
            ),
            None => ("session/set_model", json!({"sessionId": session, "modelId": value})),
        }
    }
}
