//! The saved connections to remote agents, and their OAuth tokens. The Python edition reads and
//! writes the same files.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{Local, NaiveDateTime, TimeDelta};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Env;
use super::json::{FileError, JsonFile};

const OAUTH_FOLDER: &str = "a2a-oauth";
/// The credentials of remote agents, and that of our own MCP server.
pub(super) const VARIABLES: [&str; 5] = [
    "SUPERQODE_MCP_TOKEN",
    "SUPERQODE_A2A_CLIENT_TOKEN",
    "SUPERQODE_A2A_TOKEN",
    "SUPERQODE_A2A_OAUTH_CLIENT_SECRET",
    "SUPERQODE_UHP_API_KEY",
];

/// `~/.superqode/a2a.json`. What is empty is not set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedA2a {
    pub url: String,
    pub name: String,
    pub token: String,
    pub headers: BTreeMap<String, String>,
    pub cert: String,
    pub key: String,
    pub allowed_origins: Vec<String>,
    pub jws_trust_root: String,
}

/// `~/.superqode/uhp.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedUhp {
    pub base_url: String,
    pub api_key: String,
    pub harness_id: String,
    pub max_output_tokens: Option<u64>,
}

/// A file in `~/.superqode/a2a-oauth`, for one agent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedOAuth {
    /// The agent's address.
    pub origin: String,
    pub oauth_tokens: Option<OAuthTokens>,
    pub client_id: String,
    pub client_secret: String,
    pub token_endpoint: String,
    pub revocation_endpoint: String,
}

#[derive(Serialize, Deserialize)]
pub struct OAuthTokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In local time with no zone, which is all that the Python edition can compare.
    expires_at: Option<String>,
}

impl SavedA2a {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        JsonFile::new(env, "a2a.json").load()
    }

    pub fn save(&self, env: &Env) -> Result<(), FileError> {
        JsonFile::new(env, "a2a.json").store(self)
    }
}

impl SavedUhp {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        JsonFile::new(env, "uhp.json").load()
    }

    pub fn save(&self, env: &Env) -> Result<(), FileError> {
        JsonFile::new(env, "uhp.json").store(self)
    }
}

impl SavedOAuth {
    pub fn load(env: &Env, address: &str) -> Result<Self, FileError> {
        Ok(Self { origin: address.into(), ..Self::file(env, address).load()? })
    }

    pub fn save(&self, env: &Env) -> Result<(), FileError> {
        Self::file(env, &self.origin).store(self)
    }

    /// Says whether there was one.
    pub fn remove(env: &Env, address: &str) -> Result<bool, FileError> {
        Self::file(env, address).remove()
    }

    fn file(env: &Env, address: &str) -> JsonFile {
        let digest = format!("{:x}", Sha256::digest(address));
        JsonFile::new(env, OAUTH_FOLDER).within(format!("{digest:.16}.json"))
    }
}

impl OAuthTokens {
    /// A token is renewed this long before it expires.
    const MARGIN: TimeDelta = TimeDelta::seconds(30);

    pub fn new(
        access_token: String,
        refresh_token: Option<String>,
        life: Option<Duration>,
    ) -> Self {
        let life = life.and_then(|life| TimeDelta::from_std(life).ok());
        let end = life.and_then(|life| Local::now().naive_local().checked_add_signed(life));
        let expires_at = end.map(|end| end.format("%FT%T").to_string());
        Self { access_token, refresh_token, expires_at }
    }

    pub fn is_expired(&self) -> bool {
        let end = self.expires_at.as_ref().and_then(|end| end.parse::<NaiveDateTime>().ok());
        end.is_some_and(|end| end < Local::now().naive_local() + Self::MARGIN)
    }
}

/// Other headers may hold ordinary words, which must not be masked.
pub fn is_credential_header(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "cookie", "key", "password", "secret", "token"].iter().any(|word| name.contains(word))
}

/// Those that are saved. A broken file adds none; connecting reports it.
pub(super) fn credentials(env: &Env) -> Vec<String> {
    let (a2a, uhp) = (SavedA2a::load(env).unwrap_or_default(), SavedUhp::load(env));
    let mut values = vec![a2a.token, uhp.unwrap_or_default().api_key];
    let headers = a2a.headers.into_iter().filter(|(name, _)| is_credential_header(name));
    values.extend(headers.filter_map(|(_, value)| Some(value.rsplit(' ').next()?.to_owned())));
    let folder = env.user_dir().and_then(|folder| folder.join(OAUTH_FOLDER).read_dir().ok());
    for entry in folder.into_iter().flatten().flatten() {
        let file = JsonFile::new(env, OAUTH_FOLDER).within(entry.file_name());
        let SavedOAuth { oauth_tokens, client_secret, .. } = file.load().unwrap_or_default();
        let tokens = oauth_tokens.map(|it| [Some(it.access_token), it.refresh_token]);
        values.extend(tokens.into_iter().flatten().flatten().chain([client_secret]));
    }
    values
}
