//! Providers as data: `config/providers.json`, and the user's entries in the same form.

mod address;
mod aws;
mod credential;
mod grok;
mod program;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

pub use address::Address;
pub use credential::Credential;
pub use program::{find_program, run_program};
use serde::{Deserialize, Serialize};

use super::discover::ProbeError;
use super::route::{Quirk, Wire};
use crate::config::{Env, FileError, UserConfig, built_in_providers, one_or_more};
use crate::event::text::did_you_mean;

/// The provider that stands for any running local server.
pub const ANY_LOCAL: &str = "local";

/// Why no model could be chosen or opened. The text says what to do.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    /// A key, an address or a running server is missing, which set-up can mend.
    #[error("{0}")]
    NotReady(String),
    #[error("{0}")]
    Invalid(String),
}

impl From<FileError> for SetupError {
    fn from(error: FileError) -> Self {
        Self::Invalid(error.to_string())
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object, such as {\"base_url\": \"…\"}")]
pub struct Provider {
    #[serde(skip)]
    pub id: String,
    pub name: String,
    #[serde(deserialize_with = "one_or_more")]
    aliases: Vec<String>,
    pub kind: Kind,
    wire: Option<Wire>,
    /// May hold `${A|B:-default}`: the first of these variables that is set.
    base_url: Option<String>,
    /// Goes between the base and the wire's own path. A base that already ends in it is fine.
    path: String,
    #[serde(deserialize_with = "one_or_more")]
    pub base_url_env: Vec<String>,
    /// A second port at which the server is looked for.
    other_port: Option<u16>,
    #[serde(deserialize_with = "one_or_more")]
    pub key_env: Vec<String>,
    /// Like `key_env`, but always sent as a bearer.
    #[serde(deserialize_with = "one_or_more")]
    token_env: Vec<String>,
    /// Secrets that are not this provider's key. `config::secrets` acts on them.
    #[serde(deserialize_with = "one_or_more", rename = "withhold")]
    _withhold: Vec<String>,
    /// Without it, the key is sent in the wire's own way.
    key_header: Option<String>,
    /// What sets a plan's key apart from a metered one.
    key_prefix: Option<String>,
    /// The provider whose stored key serves this one too.
    shares_key: Option<String>,
    login: Option<Login>,
    /// Hosts that would bill a plan's user by the token.
    metered_hosts: Vec<String>,
    headers: BTreeMap<String, String>,
    quirks: Vec<Quirk>,
    families: Vec<Family>,
    pub engine: Option<Engine>,
    /// The command that starts a local server.
    pub start: Option<String>,
    /// Its id at models.dev, where that differs.
    catalog: Option<String>,
    /// For models of which neither the catalog nor the server says.
    pub context_window: Option<u64>,
    /// The model that the pickers offer first.
    pub suggested: Option<String>,
    /// Why our loop cannot use this route, and what can.
    pub card: Option<String>,
    pub docs_url: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Billed by the token.
    #[default]
    Hosted,
    /// The user's own server.
    Local,
    /// A flat rate.
    Plan,
    /// Sold as a plan, and billed by the token from prepaid credits.
    Credits,
}

impl Kind {
    pub fn is_metered(self) -> bool {
        matches!(self, Self::Hosted | Self::Credits)
    }

    pub fn billing(self) -> &'static str {
        match self {
            Self::Hosted => "metered",
            Self::Local => "your server",
            Self::Plan => "flat rate",
            Self::Credits => "metered credits",
        }
    }
}

/// The program behind a local server, which decides how it is asked about its models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
    Sglang,
    Mlx,
    Ds4,
    Tgi,
}

/// Another program's sign-in, which stands in for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Login {
    Aws,
    Gcloud,
    Grok,
}

/// Models that a provider serves in another way than the rest.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Family {
    prefixes: Vec<String>,
    wire: Option<Wire>,
    path: Option<String>,
    key_header: Option<String>,
    quirks: Vec<Quirk>,
}

/// How one model of a provider is spoken to.
pub struct Surface<'a> {
    pub wire: Wire,
    pub path: &'a str,
    pub quirks: Vec<Quirk>,
    key_header: Option<&'a str>,
}

impl Provider {
    fn named((id, provider): (String, Self)) -> Self {
        let name = if provider.name.is_empty() { id.clone() } else { provider.name };
        Self { id, name, ..provider }
    }

    /// With no model, the surface that lists the provider's models.
    pub fn surface(&self, model: Option<&str>) -> Surface<'_> {
        let has = |family: &&Family| {
            model.is_some_and(|model| family.prefixes.iter().any(|start| model.starts_with(start)))
        };
        let family = self.families.iter().find(has);
        let own_quirks = family.iter().flat_map(|family| &family.quirks);
        Surface {
            wire: family.and_then(|family| family.wire).or(self.wire).unwrap_or(Wire::Chat),
            path: family.and_then(|family| family.path.as_ref()).unwrap_or(&self.path),
            quirks: self.quirks.iter().chain(own_quirks).copied().collect(),
            key_header: family
                .and_then(|family| family.key_header.as_deref())
                .or(self.key_header.as_deref()),
        }
    }

    pub fn catalog_id(&self) -> &str {
        self.catalog.as_ref().unwrap_or(&self.id)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        std::iter::once(&self.id).chain(&self.aliases).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether it has an address and a credential, and where that came from. Asks no server.
    pub fn check(&self, env: &Arc<Env>) -> Result<Option<String>, SetupError> {
        let source = self.credential(&self.surface(None), env)?.source;
        self.address(env).map(|_| source)
    }

    /// Why its server gave no listing, and what to do about it.
    pub fn explain(&self, error: ProbeError) -> SetupError {
        let help = match error {
            ProbeError::Setup(error) => return error,
            ProbeError::Status(_, 401 | 403) => Some(self.key_help()),
            _ => self.connect_help(),
        };
        SetupError::NotReady(format!("{error}. {}", help.unwrap_or_default()).trim().to_owned())
    }

    /// Vertex has no listing beside its models.
    pub fn lists_models(&self) -> bool {
        self.login != Some(Login::Gcloud)
    }

    /// What to do when a local server does not answer.
    pub fn connect_help(&self) -> Option<String> {
        let start = self.start.as_ref().map(|command| format!("Start it with `{command}`"));
        match (start, self.base_url_env.first()) {
            (Some(start), Some(variable)) => {
                Some(format!("{start}, or set {variable} to its address."))
            }
            (Some(start), None) => Some(format!("{start}.")),
            (None, variable) => variable
                .filter(|_| self.kind == Kind::Local)
                .map(|variable| format!("Start the server, or correct {variable}.")),
        }
    }
}

pub struct Providers(Cow<'static, [Provider]>);

impl Providers {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        Self::of(&UserConfig::load(env)?)
    }

    pub fn of(config: &UserConfig) -> Result<Self, FileError> {
        static BUILT_IN: LazyLock<Vec<Provider>> =
            LazyLock::new(|| built_in_providers().into_iter().map(Provider::named).collect());
        let mut all = Cow::from(&BUILT_IN[..]);
        for entry in config.providers() {
            let own = Provider::named(entry?);
            match all.iter().position(|known| known.id == own.id) {
                Some(at) => all.to_mut()[at] = own,
                None => all.to_mut().push(own),
            }
        }
        Ok(Self(all))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Provider> {
        self.0.iter()
    }

    pub fn find(&self, name: &str) -> Option<&Provider> {
        let by_id = self.iter().find(|provider| provider.id.eq_ignore_ascii_case(name));
        by_id.or_else(|| self.iter().find(|provider| provider.answers_to(name)))
    }

    pub fn get(&self, name: &str) -> Result<&Provider, SetupError> {
        self.find(name.trim()).ok_or_else(|| self.unknown(name))
    }

    pub fn unknown(&self, name: &str) -> SetupError {
        SetupError::Invalid(format!(
            "There is no provider `{name}`.{} `superqode providers list` shows them all.",
            self.did_you_mean(name)
        ))
    }

    pub fn did_you_mean(&self, name: &str) -> String {
        did_you_mean(name, self.iter().map(|provider| provider.id.as_str()))
    }
}
