//! Turns models.dev's `api.json` into the catalog's lines.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::{HEADER, cache_path};
use crate::config::{Env, private};
use crate::model::provider::{Kind, Provider, Providers};
use crate::net::{Http, Request, read_body};

const SOURCE: &str = "https://models.dev/api.json";
const LARGEST: usize = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
const LEGEND: &str = "\
# Data: Copyright (c) 2025 models.dev, under the MIT licence (see NOTICE).
# provider, id, window, longest output, (t)ools (v)ision (r)easoning (d)eprecated,
# USD per million tokens as input/output/cache read/cache write, the same above so many tokens";

/// Replaces the cached catalog, and returns how many models it has. A failure changes nothing.
pub async fn refresh(http: &Http, providers: &Providers, env: &Env) -> Result<usize, String> {
    let path = cache_path(env).ok_or("there is no home folder to keep it in")?;
    let url = Url::parse(env.get("SUPERQODE_MODELS_URL").unwrap_or(SOURCE));
    let url = url.map_err(|error| format!("SUPERQODE_MODELS_URL: {error}"))?;
    let fetched = tokio::time::timeout(PATIENCE, fetch(http, url)).await;
    let api = fetched.map_err(|_| format!("no answer in {} s", PATIENCE.as_secs()))??;
    let hosted = providers.iter().filter(|it| it.kind != Kind::Local && it.card.is_none());
    let ids: BTreeSet<_> = hosted.map(Provider::catalog_id).collect();
    let rows: Vec<_> = ids.into_iter().flat_map(|id| rows(id, &api[id]["models"])).collect();
    if rows.is_empty() {
        return Err("the answer lists no models".to_owned());
    }
    let today = chrono::Utc::now().date_naive();
    let text = format!("{HEADER}{today}\n{LEGEND}\n{}\n", rows.join("\n"));
    private::replace(&path, text.as_bytes())
        .map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(rows.len())
}

async fn fetch(http: &Http, url: Url) -> Result<Value, String> {
    let response = http.send(Request::get(url)).await.map_err(|error| error.to_string())?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let body = read_body(response, LARGEST).await.map_err(|error| error.to_string())?;
    serde_json::from_slice(&body).map_err(|error| format!("the answer is not JSON: {error}"))
}

fn rows(provider: &str, models: &Value) -> BTreeSet<String> {
    let models = models.as_object().into_iter().flatten();
    models.filter_map(|(id, model)| row(provider, id, model)).collect()
}

fn row(provider: &str, id: &str, model: &Value) -> Option<String> {
    let limit = |name: &str| model["limit"][name].as_u64().filter(|tokens| *tokens > 0);
    let has = |direction: &str, kind: &str| {
        model["modalities"][direction].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    };
    let chats = has("input", "text") && has("output", "text") && !id.contains("embed");
    if !chats || id.contains(char::is_control) || (provider == "amazon-bedrock" && !on_mantle(id)) {
        return None;
    }
    let window = limit("input").or(limit("context"))?;
    // Many rows repeat the window here, and to ask for that much leaves no room for a prompt.
    let max_output = limit("output").filter(|output| Some(*output) < limit("context"));
    let max_output = max_output.map(|tokens| tokens.to_string()).unwrap_or_default();
    let marks = [
        ('t', model["tool_call"] == true),
        ('v', has("input", "image")),
        ('r', model["reasoning"] == true),
        ('d', model["status"] == "deprecated"),
    ];
    let abilities: String = marks.iter().filter(|(_, has)| *has).map(|(mark, _)| mark).collect();
    let mut cells = vec![format!("{provider}\t{id}\t{window}\t{max_output}\t{abilities}")];
    if let Some(usual) = prices(&model["cost"]) {
        cells.push(usual);
        let long = prices(&model["cost"]["context_over_200k"]);
        cells.extend(long.map(|long| format!("200000:{long}")));
    }
    Some(cells.join("\t"))
}

fn prices(cost: &Value) -> Option<String> {
    let price = |name: &str| Some(cost[name].as_f64()?.to_string());
    let [read, write] = ["cache_read", "cache_write"].map(|name| price(name).unwrap_or_default());
    let all = [price("input")?, price("output")?, read, write];
    Some(all.join("/").trim_end_matches('/').to_owned())
}

/// Ids with a region or a version belong to Bedrock's older endpoint.
fn on_mantle(id: &str) -> bool {
    let regions = ["au.", "apac.", "eu.", "global.", "jp.", "us."];
    !regions.iter().any(|region| id.starts_with(region))
        && !id.contains(':')
        && !id.ends_with("-v1")
}
