//! Which model Prime Agent runs on, and the key that it gets.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::config::prime::register;
use crate::harness::RunError;
use crate::harness::external::{Launch, Relay, Setting};
use crate::model::{Auth, Quirk, Route, Wire};
use crate::spec::{Credentials, expand_path};

/// `models.json` names this variable, so that the key is never written there.
const KEY_VARIABLE: &str = "SUPERQODE_PRIME_KEY";

/// Prime's providers whose variables we know. It gets the key of the one that is named, since with
/// any key at hand it would choose a provider by itself.
const KEYS: [(&str, &str); 5] = [
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("google", "GEMINI_API_KEY"),
    ("groq", "GROQ_API_KEY"),
    ("openai", "OPENAI_API_KEY"),
    ("openrouter", "OPENROUTER_API_KEY"),
];

pub fn home<'a>(at: &Setting<'a>) -> &'a str {
    at.env.get("PRIME_AGENT_CODING_AGENT_DIR").unwrap_or("~/.prime/agent")
}

pub fn home_path(at: &Setting<'_>) -> Result<PathBuf, RunError> {
    match (home(at), at.env.home()) {
        (written, None) if written.starts_with('~') => {
            Err(RunError::of("Prime Agent needs a home folder. Set HOME."))
        }
        (written, home) => Ok(expand_path(written, at.workspace, home)),
    }
}

pub async fn choose(relay: &Relay<'_>, launch: &mut Launch) -> Result<(), RunError> {
    let config = &relay.at.spec.runtime.config;
    if config.credentials != Credentials::Model {
        let provider = config.model.split_once('/').map(|(provider, _)| provider);
        let named = KEYS.iter().filter(|(name, _)| Some(*name) == provider).map(|(_, key)| *key);
        launch.key_env = named.chain(["PRIME_API_KEY"]).map(str::to_owned).collect();
        if !config.model.is_empty() {
            launch.command.extend(["--model".into(), config.model.clone()]);
        }
        return Ok(());
    }
    let route = relay.endpoint().await?;
    let unusable = |why: &str| relay.fault(&format!("cannot use {}: {why}", route.reference()));
    let (name, (provider, model)) =
        (format!("superqode-{}", route.provider), entry(&route).map_err(unusable)?);
    let file = home_path(&relay.at)?.join("models.json");
    register(file, &name, &provider, &model).map_err(|error| unusable(&error.to_string()))?;
    let key = route.auth.key().await.map_err(|why| unusable(&why))?;
    launch.variables.push((KEY_VARIABLE.into(), if key.is_empty() { "none".into() } else { key }));
    launch.command.extend(["--provider".into(), name, "--model".into(), route.model.clone()]);
    Ok(())
}

/// The provider and the model, as `models.json` has them.
fn entry(route: &Route) -> Result<(Value, Value), &'static str> {
    let is_plain = matches!(route.auth, Auth::None | Auth::Key(_) | Auth::Bearer(_));
    if !is_plain || !route.headers.is_empty() || route.base_url.query().is_some() {
        return Err("that provider needs more than an address and a key");
    }
    let base = route.base_url.as_str().trim_end_matches('/');
    let (api, path) = match route.wire {
        Wire::Chat => ("openai-completions", ""),
        Wire::Ollama => ("openai-completions", "/v1"),
        Wire::Responses => ("openai-responses", ""),
        Wire::Anthropic => ("anthropic-messages", ""),
        Wire::Gemini => ("google-generative-ai", ""),
    };
    let mut provider = json!({
        "baseUrl": format!("{base}{path}"),
        "api": api,
        "apiKey": KEY_VARIABLE,
        "authHeader": matches!(route.auth, Auth::Bearer(_)),
    });
    if api == "openai-completions" {
        let is_new = route.quirks.contains(&Quirk::MaxCompletionTokens);
        let field = if is_new { "max_completion_tokens" } else { "max_tokens" };
        provider["compat"] = json!({"supportsDeveloperRole": false, "supportsStore": false, "maxTokensField": field});
    }
    let mut model = json!({"id": route.model});
    for (key, tokens) in [("contextWindow", route.window), ("maxTokens", route.max_output)] {
        if let Some(tokens) = tokens {
            model[key] = tokens.into();
        }
    }
    if route.vision == Some(true) {
        model["input"] = json!(["text", "image"]);
    }
    Ok((provider, model))
}
