//! `GET /models` in every dialect, and what llama.cpp and LM Studio say beside it.

use serde_json::Value;

use super::{Endpoint, ProbeError, Served, State, Survey};
use crate::model::catalog::ModelInfo;
use crate::model::provider::Engine;
use crate::model::route::{Prices, Wire};
use crate::model::wire::with_version;
use crate::net::Request;

/// Where servers put the size of the context, the loaded size before the trained one.
const WINDOWS: [&str; 7] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/max_input_tokens",
    "/inputTokenLimit",
    "/context_length",
    "/context_window",
    "/max_context_length",
];

impl Endpoint {
    pub(super) async fn survey_listing(&self, only: Option<&str>) -> Result<Survey, ProbeError> {
        let answer = self.json(self.listing_request()?).await?;
        let entries = [&answer["data"], &answer["models"], &answer].map(Value::as_array);
        let entries = entries.into_iter().flatten().next();
        let entries = entries.ok_or_else(|| self.fault("gave no list of models"))?;
        let models = entries.iter().filter_map(describe).collect();
        let mut survey = Survey { engine: entries.iter().find_map(|it| self.owner(it)), models };
        match survey.engine.or(self.engine) {
            Some(Engine::LlamaCpp) => self.add_llama_cpp_props(&mut survey).await,
            Some(Engine::LmStudio) => {
                if let Some(models) = self.survey_lm_studio().await {
                    survey = Survey { engine: Some(Engine::LmStudio), models };
                }
            }
            Some(Engine::Ollama) if self.is_ollama().await => {
                return self.survey_ollama(only).await;
            }
            Some(Engine::Ollama) => survey.engine = None,
            _ => {}
        }
        Ok(survey)
    }

    fn listing_request(&self) -> Result<Request, ProbeError> {
        let mut url = match self.wire {
            Wire::Anthropic => self.address.less("/v1").at("/v1/models"),
            _ => self.address.at(&format!("{}/models", self.path)),
        };
        let page_size = match (self.wire, self.engine) {
            (Wire::Anthropic, None) => Some("limit"),
            (Wire::Gemini, None) => Some("pageSize"),
            _ => None,
        };
        if let Some(name) = page_size {
            url.query_pairs_mut().append_pair(name, "1000");
        }
        Ok(with_version(Request::get(url), self.wire)?)
    }

    fn owner(&self, entry: &Value) -> Option<Engine> {
        // MLX and TGI do not name themselves, so they are only believed where they are expected.
        let expected = |engine| self.engine.filter(|expected| *expected == engine);
        let id = entry["id"].as_str().unwrap_or_default();
        match entry["owned_by"].as_str() {
            Some("llamacpp") => Some(Engine::LlamaCpp),
            Some("vllm") => Some(Engine::Vllm),
            Some("sglang") => Some(Engine::Sglang),
            Some("ds4.c") => Some(Engine::Ds4),
            Some("library") => Some(Engine::Ollama),
            // Ollama names a model's namespace as its owner. `is_ollama` settles it.
            Some(owner) if id.contains(&format!("{owner}/")) && id.contains(':') => {
                Some(Engine::Ollama)
            }
            Some("organization_owner") => Some(Engine::LmStudio),
            Some(owner) => expected(Engine::Tgi).filter(|_| id == owner),
            None => expected(Engine::Mlx),
        }
    }

    /// `/props` describes the one model of a plain server. A router has none of its own.
    async fn add_llama_cpp_props(&self, survey: &mut Survey) {
        let [served] = survey.models.as_mut_slice() else { return };
        let Ok(props) = self.json(self.native("/props", None)).await else { return };
        let info = &mut served.info;
        info.window = tokens(&props["default_generation_settings"]["n_ctx"]).or(info.window);
        info.tools = props["chat_template_caps"]["supports_tool_calls"].as_bool();
        info.vision = props["modalities"]["vision"].as_bool();
        served.state = State::Loaded;
    }

    async fn survey_lm_studio(&self) -> Option<Vec<Served>> {
        let answer = self.json(self.native("/api/v1/models", None)).await.ok()?;
        let models = answer["models"].as_array()?.iter().filter(|it| it["type"] != "embedding");
        Some(models.flat_map(lm_studio_instances).collect())
    }
}

pub(super) fn tokens(value: &Value) -> Option<u64> {
    value.as_u64().filter(|tokens| *tokens > 0)
}

fn describe(entry: &Value) -> Option<Served> {
    let name = entry["name"].as_str().map(|name| name.trim_start_matches("models/"));
    let id = entry["id"].as_str().or(name).filter(|id| !id.contains("embed"))?;
    let lists = |field, item: &str| Some(entry.pointer(field)?.as_array()?.contains(&item.into()));
    if lists("/supportedGenerationMethods", "generateContent") == Some(false) {
        return None;
    }
    let first = |fields: &[&str]| fields.iter().find_map(|field| tokens(entry.pointer(field)?));
    let window = first(&WINDOWS);
    let max_output = first(&["/max_tokens", "/outputTokenLimit"]);
    let info = ModelInfo {
        id: id.to_owned(),
        window,
        max_output: max_output.filter(|output| Some(*output) < window),
        tools: lists("/supported_parameters", "tools"),
        vision: lists("/architecture/input_modalities", "image"),
        reasons: lists("/supported_parameters", "reasoning").filter(|reasons| *reasons),
        prices: per_token_prices(&entry["pricing"]),
        deprecated: false,
    };
    Some(Served { info, ..Served::default() })
}

/// OpenRouter's form. It marks a price that varies with -1.
fn per_token_prices(pricing: &Value) -> Option<Prices> {
    let price = |name: &str| {
        let per_token = pricing[name].as_str()?.parse::<f64>().ok()?;
        (0.0..1.0).contains(&per_token).then(|| (per_token * 1e12).round() / 1e6)
    };
    Some(Prices {
        input: price("prompt")?,
        output: price("completion")?,
        cache_read: price("input_cache_read"),
        cache_write: price("input_cache_write"),
        long: None,
    })
}

/// Each loaded copy under its own name, or else the model on disk.
fn lm_studio_instances(model: &Value) -> Vec<Served> {
    let Some(key) = model["key"].as_str() else { return Vec::new() };
    let served = |id: &str, window, state| Served {
        info: ModelInfo {
            window,
            tools: model["capabilities"]["trained_for_tool_use"].as_bool(),
            vision: model["capabilities"]["vision"].as_bool(),
            ..ModelInfo::unknown(id)
        },
        state,
        longest: None,
        size_bytes: model["size_bytes"].as_u64(),
    };
    let loaded = model["loaded_instances"].as_array().into_iter().flatten().map(|copy| {
        let id = copy["id"].as_str().unwrap_or(key);
        served(id, tokens(&copy["config"]["context_length"]), State::Loaded)
    });
    match loaded.collect::<Vec<_>>() {
        none if none.is_empty() => vec![served(key, None, State::OnDisk)],
        loaded => loaded,
    }
}
