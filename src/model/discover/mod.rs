//! Asks servers which models they have, and how large a context each has really loaded.

mod endpoint;
mod listing;
mod ollama;

use std::sync::Arc;

pub use endpoint::{Endpoint, ProbeError};
use futures::future::join_all;
pub use ollama::Progress;

use super::catalog::ModelInfo;
use super::provider::{Engine, Kind, Provider, Providers};
use crate::config::Env;
use crate::net::Http;

/// What Ollama is asked to load when nobody says. Its own default can be 4,096, too small to code.
pub const USUAL_WINDOW: u64 = 32_768;

const OLLAMA_CLOUD: &str = "ollama.com";

/// A model as its server describes it.
#[derive(Debug, Clone, Default)]
pub struct Served {
    pub info: ModelInfo,
    pub state: State,
    /// The context that the model is trained for, where we choose how much of it to load.
    pub longest: Option<u64>,
    pub size_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Loaded,
    #[default]
    Unknown,
    OnDisk,
    /// The server passes it on to a hosted service.
    Remote,
}

impl Served {
    /// Whether it may be taken when nobody named a model.
    fn is_candidate(&self) -> bool {
        self.state != State::Remote && self.info.tools != Some(false)
    }

    /// The lower, the better for coding now.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.info.tools != Some(true), self.state, !self.info.id.to_lowercase().contains("coder"))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// The program that answered, where its answer shows that.
    pub engine: Option<Engine>,
    pub models: Vec<Served>,
}

impl Survey {
    pub fn find(&self, model: &str) -> Option<&Served> {
        let short = model.strip_suffix(":latest").unwrap_or(model);
        let exact = self.models.iter().find(|served| served.info.id == model);
        exact.or_else(|| self.models.iter().find(|it| it.info.id.eq_ignore_ascii_case(short)))
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.models.iter().map(|served| served.info.id.as_str())
    }
}

/// A server that answers.
pub struct Running<'a> {
    pub provider: &'a Provider,
    pub endpoint: Endpoint,
    pub survey: Survey,
}

impl Running<'_> {
    /// Whether the model runs on the user's own hardware, so that its tokens cost nothing.
    pub fn is_free(&self, served: &Served) -> bool {
        self.provider.kind == Kind::Local
            && self.survey.engine.or(self.provider.engine).is_some()
            && self.endpoint.address.host() != OLLAMA_CLOUD
            && served.state != State::Remote
    }

    /// The models to take when nobody named one. A gateway elsewhere, or Ollama's cloud, is a
    /// hosted provider under a local name, and has none.
    pub fn candidates(&self) -> impl Iterator<Item = &Served> {
        let address = &self.endpoint.address;
        let own = match self.survey.engine.or(self.provider.engine) {
            Some(_) => address.host() != OLLAMA_CLOUD,
            None => address.is_this_machine() || self.survey.models.len() == 1,
        };
        self.survey.models.iter().filter(move |served| own && served.is_candidate())
    }
}

/// Every local server that answers, asked side by side.
pub async fn running<'a>(
    providers: &'a Providers,
    http: &Http,
    env: &Arc<Env>,
) -> Vec<Running<'a>> {
    let local = providers.iter().filter(|provider| provider.kind == Kind::Local);
    let asked: Vec<_> = local.map(|provider| find(provider, None, http, env)).collect();
    join_all(asked).await.into_iter().flatten().collect()
}

/// The provider's server and its models. With `only`, it is asked for the details of no other.
pub async fn find<'a>(
    provider: &'a Provider,
    only: Option<&str>,
    http: &Http,
    env: &Arc<Env>,
) -> Result<Running<'a>, ProbeError> {
    let endpoint = Endpoint::new(provider, http, env).await?;
    let other = provider.other_address(&endpoint.address);
    let other = other.map(|address| Endpoint { address, ..endpoint.clone() });
    match (identify(provider, endpoint, only).await, other) {
        (Err(error), Some(other)) => identify(provider, other, only).await.map_err(|_| error),
        (found, _) => found,
    }
}

/// Servers share their usual ports, so there the answer has to be this provider's.
async fn identify<'a>(
    provider: &'a Provider,
    endpoint: Endpoint,
    only: Option<&str>,
) -> Result<Running<'a>, ProbeError> {
    let address = &endpoint.address;
    let guessed =
        provider.engine.is_some() && address.variable.is_none() && address.is_this_machine();
    let survey = match endpoint.survey(only).await {
        // A server of no known make may have no listing.
        Err(ProbeError::Status(_, 404 | 405))
            if provider.engine.is_none() && provider.kind == Kind::Local =>
        {
            Survey::default()
        }
        surveyed => surveyed?,
    };
    if guessed && survey.engine != provider.engine {
        return Err(ProbeError::Other(format!("another server answers at {address}")));
    }
    Ok(Running { provider, endpoint, survey })
}

/// The best model of these servers for coding now.
pub fn best<'a>(servers: &'a [Running]) -> Option<(&'a Provider, &'a Served)> {
    let all = servers.iter().flat_map(|server| server.candidates().map(|it| (server.provider, it)));
    all.min_by_key(|(_, served)| served.rank())
}
