//! Which model a reference means. Nothing here asks a server.

use super::provider::{ANY_LOCAL, Kind, Providers, SetupError};
use crate::config::Env;
use crate::spec::{Spec, WorkflowMode};

/// What flags, variables and Harbor say, in the order in which they count.
#[derive(Debug, Clone, Default)]
pub struct Pins(Vec<Step>);

#[derive(Debug, Clone)]
struct Step {
    provider: Option<String>,
    model: Option<String>,
    origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    User,
    Harbor,
    Spec,
}

impl Step {
    fn new(provider: Option<&str>, model: Option<&str>, origin: Origin) -> Self {
        let named = |text: Option<&str>| text.filter(|it| !it.trim().is_empty()).map(str::to_owned);
        Self { provider: named(provider), model: named(model), origin }
    }

    fn of(spec: &Spec) -> Self {
        let policy = &spec.model_policy;
        Self::new(policy.config.provider.as_deref(), policy.primary.as_deref(), Origin::Spec)
    }
}

impl Pins {
    /// For `serve acp`, given its `--provider` and `--model`.
    pub fn for_server(provider: Option<&str>, model: Option<&str>, env: &Env) -> Self {
        let harbor = env.first(&["HARBOR_ACP_REQUESTED_MODEL", "ACP_RUNNER_REQUESTED_MODEL"]);
        Self(vec![
            Step::new(provider, model, Origin::User),
            Step::new(
                env.get("SUPERQODE_ACP_PROVIDER"),
                env.get("SUPERQODE_ACP_MODEL"),
                Origin::User,
            ),
            Step::new(None, harbor, Origin::Harbor),
        ])
    }

    /// `--model`, as it was typed.
    pub fn flagged_model(&self) -> Option<&str> {
        self.0.first()?.model.as_deref()
    }

    /// For a run that a client of `superqode mcp` asks for, given the arguments of its call.
    pub fn for_mcp(provider: Option<&str>, model: Option<&str>, env: &Env) -> Self {
        let mut pins = Self::for_run(provider, model, env);
        let (provider, model) = (env.get("SUPERQODE_MCP_PROVIDER"), env.get("SUPERQODE_MCP_MODEL"));
        pins.0.insert(1, Step::new(provider, model, Origin::User));
        pins
    }

    /// The first provider and the first model that are named.
    pub fn as_typed(&self, spec: &Spec) -> (Option<String>, Option<String>) {
        let last = Step::of(spec);
        let steps = || self.0.iter().chain([&last]);
        (steps().find_map(|it| it.provider.clone()), steps().find_map(|it| it.model.clone()))
    }

    /// For a headless run, which also reads `SUPERQODE_PROVIDER` and `SUPERQODE_MODEL`.
    pub fn for_run(provider: Option<&str>, model: Option<&str>, env: &Env) -> Self {
        let mut pins = Self::for_server(provider, model, env);
        let own =
            Step::new(env.get("SUPERQODE_PROVIDER"), env.get("SUPERQODE_MODEL"), Origin::User);
        pins.0.insert(1, own);
        pins
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    pub(super) place: Place,
    pub(super) model: String,
    /// Harbor selects its model by the string that it sent.
    pub(super) verbatim: Option<String>,
    /// Somebody asked for just this model or provider, so the spec's fallbacks are off.
    pub(super) pinned: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Place {
    Provider(String),
    /// The local server that lists the model, else the first that runs.
    AnyLocal,
    /// Nothing names a provider: only a local server that may have the model will do.
    Unnamed,
}

impl Choice {
    pub fn new(provider: &str, model: &str) -> Self {
        Self::at(Place::Provider(provider.to_owned()), model)
    }

    fn at(place: Place, model: &str) -> Self {
        Self { place, model: model.to_owned(), verbatim: None, pinned: false }
    }

    pub fn provider(&self) -> &str {
        match &self.place {
            Place::Provider(id) => id,
            Place::AnyLocal | Place::Unnamed => ANY_LOCAL,
        }
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned
    }

    /// The form that means this model wherever it is read.
    pub fn reference(&self) -> String {
        match self.place {
            Place::Unnamed => self.model.clone(),
            _ => format!("{}/{}", self.provider(), self.model),
        }
    }

    /// What the `model` option shows.
    pub fn value(&self) -> String {
        self.verbatim.clone().unwrap_or_else(|| self.reference())
    }
}

/// How far the four steps get.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Named {
    Model(Choice),
    Provider { place: Place, pinned: bool },
    Nothing,
}

pub(super) fn named(pins: &Pins, spec: &Spec, providers: &Providers) -> Result<Named, SetupError> {
    let lone = spec.agent().filter(|_| spec.workflow_mode() == WorkflowMode::Single);
    let agent = Step::new(None, lone.and_then(|agent| agent.model.as_deref()), Origin::Spec);
    let last = Step::of(spec);
    let steps: Vec<_> = pins.0.iter().chain([&agent, &last]).collect();
    let first_model =
        steps.iter().enumerate().find_map(|(at, step)| Some((at, step.model.as_ref()?)));
    let (earlier, later) = steps.split_at(first_model.map_or(steps.len(), |(at, _)| at + 1));
    let explicit = earlier.iter().find_map(|step| step.provider.as_deref());
    let explicit = explicit.map(|name| place(name, providers)).transpose()?;
    let pinned = pins.0.iter().any(|step| step.provider.is_some() || step.model.is_some());
    let Some((at, reference)) = first_model else {
        return Ok(explicit.map_or(Named::Nothing, |place| Named::Provider { place, pinned }));
    };
    let mut choice = match explicit {
        Some(place) => on_provider(place, reference, providers)?,
        None => parse(reference, None, providers)?,
    };
    if choice.place == Place::Unnamed {
        let named = later.iter().find_map(|step| match &step.provider {
            Some(name) => Some(place(name, providers)),
            None => Some(Ok(split(step.model.as_ref()?, providers)?.0)),
        });
        choice.place = named.transpose()?.unwrap_or(Place::Unnamed);
    }
    let verbatim = (steps[at].origin == Origin::Harbor).then(|| reference.clone());
    Ok(Named::Model(Choice { verbatim, pinned, ..choice }))
}

/// A reference that names its own provider, or else a bare id on the `current` one.
pub(super) fn parse(
    reference: &str,
    current: Option<&Place>,
    providers: &Providers,
) -> Result<Choice, SetupError> {
    let bare = || (current.cloned().unwrap_or(Place::Unnamed), reference.trim());
    let (place, model) = split(reference, providers).unwrap_or_else(bare);
    checked(place, model)
}

/// The spec's fallbacks. A bare one is on the provider of the model that it stands in for.
pub(super) fn fallbacks(
    spec: &Spec,
    primary: &Choice,
    providers: &Providers,
) -> Vec<Result<Choice, SetupError>> {
    let policy = &spec.model_policy;
    let read = |reference: &String| match (&policy.config.provider, split(reference, providers)) {
        (_, Some((own, model))) if is_local(&own, providers) => checked(own, model),
        (Some(name), _) => on_provider(place(name, providers)?, reference, providers),
        (None, _) => parse(reference, Some(&primary.place), providers),
    };
    policy.fallbacks.iter().map(read).collect()
}

/// The providers other than local ones that a spec's models may be sent to.
pub fn hosted_providers(spec: &Spec, providers: &Providers) -> Vec<String> {
    let primary = match named(&Pins::default(), spec, providers) {
        Ok(Named::Model(choice)) => choice,
        Ok(Named::Provider { place, .. }) => Choice::at(place, ""),
        Ok(Named::Nothing) | Err(_) => Choice::at(Place::Unnamed, ""),
    };
    let others = fallbacks(spec, &primary, providers).into_iter().flatten();
    let hosted =
        std::iter::once(primary).chain(others).filter(|it| !is_local(&it.place, providers));
    let ids: std::collections::BTreeSet<_> = hosted.map(|it| it.provider().to_owned()).collect();
    ids.into_iter().collect()
}

/// An explicit provider keeps the id whole, less its own prefix.
fn on_provider(place: Place, reference: &str, providers: &Providers) -> Result<Choice, SetupError> {
    match split(reference, providers) {
        Some((own, model)) if place == Place::AnyLocal && is_local(&own, providers) => {
            checked(own, model)
        }
        Some((own, model)) if own == place => checked(place, model),
        _ => checked(place, reference.trim()),
    }
}

fn split<'a>(reference: &'a str, providers: &Providers) -> Option<(Place, &'a str)> {
    let (provider, model) = reference.trim().split_once('/')?;
    Some((place(provider, providers).ok()?, model.trim()))
}

fn place(name: &str, providers: &Providers) -> Result<Place, SetupError> {
    match providers.find(name.trim()) {
        Some(provider) => Ok(Place::Provider(provider.id.clone())),
        None if name.trim().eq_ignore_ascii_case(ANY_LOCAL) => Ok(Place::AnyLocal),
        None => Err(providers.unknown(name)),
    }
}

fn is_local(place: &Place, providers: &Providers) -> bool {
    match place {
        Place::Provider(id) => providers.find(id).is_some_and(|it| it.kind == Kind::Local),
        Place::AnyLocal | Place::Unnamed => true,
    }
}

fn checked(place: Place, model: &str) -> Result<Choice, SetupError> {
    let choice = Choice::at(place, model);
    if model.is_empty() || model.len() > 1024 || model.contains(char::is_control) {
        let shown = crate::event::text::one_line(&choice.reference(), 80);
        return Err(SetupError::Invalid(format!(
            "`{shown}` names no model. Write provider/model, such as ollama/qwen3-coder."
        )));
    }
    Ok(choice)
}
