//! `~/.superqode/auth.json`, the key store, and every other place that a provider key may be.

use std::path::Path;
use std::sync::LazyLock;

use jsonc_parser::cst::CstInputValue;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::json::{FORMAT, FileError, JsonFile, put};
use super::{Env, Secrets, UserConfig, built_in_providers, connections, one_or_more};

/// Shared with the Python edition, where each top-level key is a provider. So it is the entries
/// that name their `format`, and one that names none has format 1.
pub struct KeyStore {
    file: JsonFile,
    entries: Map<String, Value>,
}

impl KeyStore {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        let file = JsonFile::new(env, "auth.json");
        let entries = file.read()?;
        entries.values().filter_map(Value::as_object).try_for_each(|it| file.check_format(it))?;
        Ok(Self { entries, file })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn key(&self, provider: &str) -> Option<&str> {
        let key = self.entries.get(provider)?.get("key")?.as_str()?.trim();
        Some(key).filter(|key| !key.is_empty())
    }

    /// Each provider with the type of its entry, also those that only the Python edition uses.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.entries.iter().filter(|(_, entry)| entry.is_object());
        entries.map(|(id, entry)| (id.as_str(), entry["type"].as_str().unwrap_or("api")))
    }

    pub fn set(&self, provider: &str, key: &str) -> Result<(), FileError> {
        self.file.edit(|root| {
            let entry = root.object_value_or_set(provider);
            let fields: [(_, CstInputValue); 3] =
                [("type", "api".into()), ("key", key.into()), ("format", FORMAT.into())];
            fields.into_iter().for_each(|(name, value)| put(&entry, name, value));
        })
    }

    pub fn remove(&self, provider: &str) -> Result<(), FileError> {
        self.file.edit(|root| {
            while let Some(entry) = root.get(provider) {
                entry.remove();
            }
        })
    }

    fn values(&self) -> impl Iterator<Item = String> {
        let fields = ["key", "token", "access", "refresh"];
        let values = self.entries.values().flat_map(move |entry| fields.map(|name| &entry[name]));
        values.filter_map(|value| Some(value.as_str()?.to_owned()))
    }
}

/// The parts of a provider's entry that name secrets.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SecretNames {
    #[serde(deserialize_with = "one_or_more")]
    key_env: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    token_env: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    withhold: Vec<String>,
}

fn names((_, names): (String, SecretNames)) -> impl Iterator<Item = String> {
    [names.key_env, names.token_env, names.withhold].into_iter().flatten()
}

/// Every key that we know of, for a provider or a remote agent.
/// A broken file adds none; choosing a model reports it.
pub fn secrets(env: &Env) -> Secrets {
    // These count also where the user's entry replaces them.
    static BUILT_IN: LazyLock<Vec<String>> =
        LazyLock::new(|| built_in_providers().into_iter().flat_map(names).collect());
    let own = UserConfig::load(env).map(|config| config.providers()).unwrap_or_default();
    let mut variables: Vec<_> = own.into_iter().flatten().flat_map(names).collect();
    variables.extend_from_slice(&BUILT_IN);
    variables.extend(connections::VARIABLES.map(String::from));
    let mut values = connections::credentials(env);
    values.extend(variables.iter().filter_map(|name| Some(env.get(name)?.to_owned())));
    values.extend(KeyStore::load(env).iter().flat_map(KeyStore::values));
    // This one holds the path of a key, which needs no mask.
    variables.push("GOOGLE_APPLICATION_CREDENTIALS".to_owned());
    Secrets::new(variables, values)
}
