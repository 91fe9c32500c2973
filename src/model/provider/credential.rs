//! The one lookup of a provider's credential: variables, the key store, another program's sign-in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::Mutex;

use super::{
    Kind, Login, Provider, Providers, SetupError, Surface, aws, find_program, grok, run_program,
};
use crate::config::{Env, KeyStore};
use crate::model::route::Auth;

/// `gcloud` hands out a cached token until a few minutes before it expires.
const GCLOUD_TOKEN_LIFE: Duration = Duration::from_secs(180);

pub struct Credential {
    pub auth: Auth,
    /// Where it came from, for the person.
    pub source: Option<String>,
}

impl Provider {
    /// Asks no server and runs no program.
    pub fn credential(&self, surface: &Surface, env: &Arc<Env>) -> Result<Credential, SetupError> {
        self.credential_from(surface, env, || Ok(self.stored_key(&KeyStore::load(env)?)))
    }

    fn credential_from(
        &self,
        surface: &Surface,
        env: &Arc<Env>,
        stored: impl FnOnce() -> Result<Option<(String, String)>, SetupError>,
    ) -> Result<Credential, SetupError> {
        if let Some(card) = &self.card {
            return Err(SetupError::NotReady(format!("{} cannot run here. {card}", self.id)));
        }
        let set = |names: &[String]| {
            names.iter().find_map(|name| Some((env.get(name)?.trim().to_owned(), name.clone())))
        };
        let key = match (set(&self.key_env), set(&self.token_env)) {
            (None, Some((token, name))) => {
                return Ok(Credential { auth: Auth::Bearer(token), source: Some(name) });
            }
            (None, None) if self.takes_key() => stored()?,
            (key, _) => key,
        };
        if let Some((key, source)) = key {
            self.check_key(&key, &source)?;
            let auth = match surface.key_header {
                None => Auth::Key(key),
                Some(name) if name.eq_ignore_ascii_case("authorization") => Auth::Bearer(key),
                Some(name) => Auth::Header { name: name.to_owned(), key },
            };
            return Ok(Credential { auth, source: Some(source) });
        }
        match self.login {
            Some(Login::Aws) => aws::credential(env).ok_or_else(|| self.lacks_key()),
            Some(Login::Gcloud) => gcloud(env),
            Some(Login::Grok) => grok::credential(env),
            None if self.kind == Kind::Local || self.key_env.is_empty() => {
                Ok(Credential { auth: Auth::None, source: None })
            }
            None => Err(self.lacks_key()),
        }
    }

    /// The variable that comes before a stored key, if one is set.
    pub fn key_variable(&self, env: &Env) -> Option<&String> {
        self.key_env.iter().chain(&self.token_env).find(|name| env.get(name).is_some())
    }

    /// Runs the program that hands out its tokens, if it has one.
    pub async fn try_sign_in(&self, env: &Arc<Env>) -> Result<(), SetupError> {
        let auth = self.credential(&self.surface(None), env)?.auth;
        auth.key().await.map(drop).map_err(SetupError::NotReady)
    }

    /// The headers that go with the credential.
    pub async fn headers(
        &self,
        model: Option<&str>,
        env: &Env,
    ) -> Result<Vec<(String, String)>, SetupError> {
        let mut headers: Vec<_> = self.headers.clone().into_iter().collect();
        if self.login == Some(Login::Grok) {
            headers.extend(grok::headers(model, env).await.map_err(SetupError::NotReady)?);
        }
        Ok(headers)
    }

    /// Whether `auth login` has anything to store.
    pub fn takes_key(&self) -> bool {
        !self.key_env.is_empty() || (self.login.is_none() && self.card.is_none())
    }

    /// Keeps a key as a person typed or pasted it.
    pub fn store_key(&self, typed: &str, store: &KeyStore) -> Result<(), SetupError> {
        let key = typed.trim().trim_matches(['"', '\'']);
        let refused = |why| Err(SetupError::Invalid(format!("{why}. Nothing was stored.")));
        if key.is_empty() {
            return refused("The key is empty");
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return refused("A key is one word of ASCII characters");
        }
        self.check_key(key, "your input")?;
        Ok(store.set(&self.id, key)?)
    }

    /// A plan's endpoint bills any other key by the token.
    fn check_key(&self, key: &str, source: &str) -> Result<(), SetupError> {
        match &self.key_prefix {
            Some(prefix) if !key.starts_with(prefix) => Err(SetupError::NotReady(format!(
                "The key in {source} is not a key of {}: those start with `{prefix}`. \
                 It would be billed by the token, so it is not used.",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    /// How to give this provider a credential.
    pub fn key_help(&self) -> String {
        let login = format!("`superqode auth login {}`", self.id);
        match (self.login, self.key_env.first()) {
            (Some(Login::Gcloud), _) => "Install `gcloud` and run `gcloud auth login`.".to_owned(),
            (Some(Login::Grok), _) => grok::HELP.to_owned(),
            (Some(Login::Aws), Some(variable)) => format!(
                "Set {variable}, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run {login}."
            ),
            (_, Some(variable)) => format!("Set {variable}, or run {login}."),
            (_, None) => format!("Run {login}."),
        }
    }

    /// The key, and where it is kept.
    fn stored_key(&self, store: &KeyStore) -> Option<(String, String)> {
        let key = store.key(&self.id).or_else(|| store.key(self.shares_key.as_ref()?));
        key.map(|key| (key.to_owned(), store.path().display().to_string()))
    }

    fn lacks_key(&self) -> SetupError {
        SetupError::NotReady(format!("There is no API key for {}. {}", self.id, self.key_help()))
    }
}

impl Providers {
    /// Those that pass [`Provider::check`], for one reading of the key store.
    pub fn ready(&self, env: &Arc<Env>) -> Vec<&Provider> {
        let store = KeyStore::load(env).map_err(SetupError::from);
        let is_ready = |it: &&Provider| {
            let stored = || Ok(it.stored_key(store.as_ref().map_err(SetupError::clone)?));
            it.credential_from(&it.surface(None), env, stored).is_ok() && it.address(env).is_ok()
        };
        self.iter().filter(is_ready).collect()
    }
}

fn gcloud(env: &Arc<Env>) -> Result<Credential, SetupError> {
    let program = find_program("gcloud", env).ok_or_else(|| {
        let help = "Vertex takes its token from `gcloud`, which is not on PATH. \
                    Install it and run `gcloud auth login`.";
        SetupError::NotReady(help.to_owned())
    })?;
    let arguments: &[&str] = match env.get("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(_) => &["auth", "application-default", "print-access-token"],
        None => &["auth", "print-access-token"],
    };
    let shared = Arc::new((program, env.clone(), Mutex::new(None::<(String, Instant)>)));
    let token = move || {
        let shared = shared.clone();
        async move {
            let (program, env, cache) = &*shared;
            let mut cache = cache.lock().await;
            if let Some((token, _)) = cache.as_ref().filter(|(_, until)| Instant::now() < *until) {
                return Ok(token.clone());
            }
            let token = run_program(program, arguments, env).await?;
            *cache = Some((token.clone(), Instant::now() + GCLOUD_TOKEN_LIFE));
            Ok(token)
        }
        .boxed()
    };
    Ok(Credential { auth: Auth::Token(Arc::new(token)), source: Some("gcloud".to_owned()) })
}
