//! Chooses a session's model and opens it.

use std::sync::Arc;

use futures::future::join_all;

use super::Client;
use super::catalog::{Catalog, ModelInfo};
use super::connect::{Connection, as_served, connect};
use super::discover::{self, Running, State};
use super::provider::{Kind, Provider, Providers, SetupError};
use super::resolve::{self, Choice, Named, Pins, Place};
use crate::config::{Env, UserConfig};
use crate::event::text::did_you_mean;
use crate::event::{Level, Sink};
use crate::net::Http;
use crate::spec::{Reasoning, Spec};

/// What to tell the person when no model resolves.
pub const NO_MODEL_HELP: &str = "\
No model is chosen, and no local server has one that can call tools.

- For a local model, run `superqode local init` in this project.
- For a hosted one, run `superqode auth login PROVIDER`, then pick a model in your editor, pass \
`--model PROVIDER/MODEL`, or set `model_policy.primary` in the harness spec.

`superqode providers list` shows what is ready.";

/// Reads the user's files anew each time, so that a set-up in another terminal counts at once.
#[derive(Clone)]
pub struct Models {
    env: Arc<Env>,
    http: Http,
}

/// A row of the model picker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub choice: Choice,
    /// The provider's name, and how it bills if that may surprise.
    pub description: String,
}

impl Models {
    pub fn new(env: Arc<Env>) -> Self {
        Self { http: Http::new(|name| env.get(name)), env }
    }

    pub fn http(&self) -> &Http {
        &self.http
    }

    /// The four steps, then the model last chosen, then a running local server. It asks no server
    /// if a model is named or remembered.
    pub async fn resolve(&self, pins: &Pins, spec: &Spec) -> Result<Option<Choice>, SetupError> {
        let config = UserConfig::load(&self.env)?;
        let providers = Providers::of(&config)?;
        let (place, pinned) = match resolve::named(pins, spec, &providers)? {
            Named::Model(choice) => return Ok(Some(choice)),
            Named::Provider { place, pinned } => (Some(place), pinned),
            Named::Nothing => (None, false),
        };
        let last =
            config.last_model().and_then(|last| resolve::parse(&last, None, &providers).ok());
        let last = last.filter(|last| last.place != Place::Unnamed);
        let choice = match last.filter(|last| place.as_ref().is_none_or(|it| *it == last.place)) {
            Some(last) => Some(last),
            None => match &place {
                Some(Place::Provider(id)) => Some(self.only_provider(providers.get(id)?).await?),
                _ => best(&discover::running(&providers, &self.http, &self.env).await),
            },
        };
        Ok(choice.map(|choice| Choice { pinned, ..choice }))
    }

    async fn only_provider(&self, provider: &Provider) -> Result<Choice, SetupError> {
        let id = &provider.id;
        let unnamed = SetupError::Invalid(format!(
            "No model of {id} is named. Pass --model; `superqode models --provider {id}` lists them."
        ));
        if provider.kind != Kind::Local {
            return Err(unnamed);
        }
        let server = discover::find(provider, None, &self.http, &self.env).await;
        best(&[server.map_err(|error| provider.explain(error))?]).ok_or(unnamed)
    }

    /// The model that a person picks during a session. A bare id is on the current provider.
    pub fn choose(&self, reference: &str, current: Option<&Choice>) -> Result<Choice, SetupError> {
        if let Some(current) = current.filter(|current| current.value() == reference) {
            return Ok(current.clone());
        }
        let providers = Providers::load(&self.env)?;
        let choice = resolve::parse(reference, current.map(|it| &it.place), &providers)?;
        Ok(Choice { pinned: current.is_some_and(|current| current.pinned), ..choice })
    }

    /// Keeps a person's pick for the sessions in which nothing names a model.
    pub fn remember(&self, choice: &Choice) -> Result<(), SetupError> {
        let reference = format!("{}/{}", choice.provider(), choice.model());
        Ok(UserConfig::load(&self.env)?.set_last_model(&reference)?)
    }

    /// The models of running local servers, then the tool-calling models of each hosted provider
    /// that has a credential. Of those, only the ones that the catalog lacks are asked.
    pub async fn usable(&self) -> Result<Vec<Offer>, SetupError> {
        let providers = Providers::load(&self.env)?;
        let catalog = Catalog::load(&self.env);
        let ready = providers.ready(&self.env).into_iter();
        let asked: Vec<_> = ready.map(|provider| self.offers(provider, &catalog)).collect();
        Ok(join_all(asked).await.into_iter().flatten().collect())
    }

    async fn offers(&self, provider: &Provider, catalog: &Catalog) -> Vec<Offer> {
        let offer = |info: &ModelInfo, remark: &str| Offer {
            choice: Choice::new(&provider.id, &info.id),
            description: format!("{}{remark}", provider.name),
        };
        let models = catalog.models(provider);
        if models.is_empty() {
            let server = discover::find(provider, None, &self.http, &self.env).await;
            let served = server.into_iter().flat_map(|server| server.survey.models);
            let remark = |state| if state == State::Remote { ", on a hosted service" } else { "" };
            return served.map(|served| offer(&served.info, remark(served.state))).collect();
        }
        let remark = if provider.kind == Kind::Credits { ", metered" } else { "" };
        models
            .iter()
            .filter(|it| it.tools == Some(true) && !it.deprecated)
            .map(|it| offer(it, remark))
            .collect()
    }

    /// What the provider's server lists now.
    pub async fn listed(&self, provider: &Provider) -> Result<Vec<ModelInfo>, SetupError> {
        let server = discover::find(provider, None, &self.http, &self.env).await;
        as_served(&server.map_err(|error| provider.explain(error))?, &self.env)
    }

    /// The client for a choice and its fallbacks. `effort` overrides the spec's reasoning.
    pub async fn open(
        &self,
        choice: &Choice,
        spec: &Spec,
        effort: Option<Reasoning>,
        sink: &Sink,
    ) -> Result<Client, SetupError> {
        let providers = Providers::load(&self.env)?;
        let mut settings = spec.model_settings(choice.model());
        settings.reasoning = effort.or(settings.reasoning);
        let window = settings.context_window.map(u64::from);
        let others =
            if choice.pinned { vec![] } else { resolve::fallbacks(spec, choice, &providers) };
        let others = others.into_iter().filter(|other| other.as_ref() != Ok(choice));
        let others = others.map(async |other| self.connect(&other?, window, &providers).await);
        let others: Vec<_> = others.collect();
        let (primary, others) =
            futures::join!(self.connect(choice, window, &providers), join_all(others));
        let warn = |text| sink.notice(Level::Warning, text);
        let on_plan = providers.find(choice.provider()).is_some_and(|it| it.kind == Kind::Plan);
        let mut fallbacks = Vec::new();
        for other in others {
            match other {
                Ok(other) if on_plan && other.kind.is_metered() => warn(format!(
                    "The fallback {} is off: it is billed by the token, and {} is a plan.",
                    other.route.reference(),
                    choice.provider()
                )),
                Ok(other) => fallbacks.push(other),
                // Most users of a template never set its fallbacks up, and need not hear of them.
                Err(SetupError::NotReady(cause)) => tracing::info!("a fallback is off: {cause}"),
                Err(SetupError::Invalid(cause)) => warn(format!("A fallback is off. {cause}")),
            }
        }
        let primary = match primary {
            // No local server has the model, which is as good as unreachable.
            Err(error) if !matches!(choice.place, Place::Provider(_)) && !fallbacks.is_empty() => {
                let first = fallbacks.remove(0);
                warn(format!("{error} Falling back to {}.", first.route.reference()));
                first
            }
            primary => primary?,
        };
        primary.notes.into_iter().for_each(warn);
        let fallbacks = fallbacks.into_iter().map(|other| other.route).collect();
        Ok(Client::new(self.http.clone(), primary.route, fallbacks, settings))
    }

    async fn connect(
        &self,
        choice: &Choice,
        window: Option<u64>,
        providers: &Providers,
    ) -> Result<Connection, SetupError> {
        let provider = match &choice.place {
            Place::Provider(id) => providers.get(id)?,
            Place::AnyLocal | Place::Unnamed => self.locate(choice, providers).await?,
        };
        connect(provider, choice.model(), window, &self.http, &self.env).await
    }

    async fn locate<'a>(
        &self,
        choice: &Choice,
        providers: &'a Providers,
    ) -> Result<&'a Provider, SetupError> {
        let model = choice.model();
        let servers = discover::running(providers, &self.http, &self.env).await;
        let lists = servers.iter().find(|server| server.survey.find(model).is_some());
        // A server with no listing may have any model.
        let may_have = |server: &&Running| {
            choice.place == Place::AnyLocal
                || (server.survey.engine.is_none() && server.survey.models.is_empty())
        };
        if let Some(server) = lists.or_else(|| servers.iter().find(may_have)) {
            return Ok(server.provider);
        }
        if choice.place == Place::AnyLocal {
            return Err(SetupError::NotReady(format!(
                "No local server is running for `{model}`. Start one, or run `superqode local init`."
            )));
        }
        Err(SetupError::NotReady(format!(
            "`{model}` names no provider, and no local server lists it. Write provider/model.{}",
            self.suggestions(model, &servers, providers)
        )))
    }

    fn suggestions(&self, model: &str, servers: &[Running], providers: &Providers) -> String {
        let catalog = Catalog::load(&self.env);
        let slip = model.split_once('/').map(|(provider, _)| providers.did_you_mean(provider));
        let hosts = providers.iter().filter(|it| it.kind == Kind::Hosted);
        let hosts = hosts.filter(|provider| catalog.find(provider, model).is_some());
        let hosts: Vec<_> = hosts.map(|provider| format!("`{}/{model}`", provider.id)).collect();
        match slip.filter(|slip| !slip.is_empty()) {
            _ if !hosts.is_empty() => format!(" The catalog has {}.", hosts.join(", ")),
            Some(slip) => slip,
            None => did_you_mean(model, servers.iter().flat_map(|server| server.survey.ids())),
        }
    }
}

fn best(servers: &[Running]) -> Option<Choice> {
    discover::best(servers).map(|(provider, served)| Choice::new(&provider.id, &served.info.id))
}
