//! `~/.superqode/config.json`: the user's providers, and the model and harness last chosen.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::json::{FileError, JsonFile, name_format, put};
use super::{Env, built_in_providers};

pub struct UserConfig {
    file: JsonFile,
    settings: Map<String, Value>,
}

impl UserConfig {
    pub fn load(env: &Env) -> Result<Self, FileError> {
        let file = JsonFile::new(env, "config.json");
        Ok(Self { settings: file.read()?, file })
    }

    /// The user's entries. One with a built-in provider's id is laid over that provider's keys.
    pub fn providers<T: DeserializeOwned>(&self) -> Vec<Result<(String, T), FileError>> {
        let own = match self.settings.get("providers") {
            None | Some(Value::Null) => return Vec::new(),
            Some(Value::Object(own)) => own,
            Some(_) => return vec![Err(self.file.fault("providers: expected an object"))],
        };
        let built_in = built_in_providers::<&RawValue>();
        let whole = |(id, entry): (&String, &Value)| {
            let id = id.to_lowercase();
            let base = built_in.iter().find(|(known, _)| *known == id);
            let base = base.and_then(|(_, base)| base.get().parse::<Map<String, Value>>().ok());
            match (base, entry.clone()) {
                (Some(mut base), Value::Object(own)) => {
                    base.extend(own);
                    self.typed(id, base.into())
                }
                (_, own) => self.typed(id, own),
            }
        };
        own.iter().map(whole).collect()
    }

    fn typed<T: DeserializeOwned>(
        &self,
        id: String,
        entry: Value,
    ) -> Result<(String, T), FileError> {
        if id.is_empty() || id == "local" || id.contains(|c: char| c == '/' || c.is_whitespace()) {
            return Err(self.file.fault(format!("providers: `{id}` cannot be a provider's id")));
        }
        match serde_json::from_value(entry) {
            Ok(entry) => Ok((id, entry)),
            Err(error) => Err(self.file.fault(format!("providers.{id}: {error}"))),
        }
    }

    /// As `provider/model`. Until one is chosen here, the Python edition's choice stands.
    pub fn last_model(&self) -> Option<String> {
        let text = |section: &str, key: &str| {
            self.settings.get(section)?.get(key)?.as_str().filter(|text| !text.is_empty())
        };
        let pair = |section, provider, model| {
            Some(format!("{}/{}", text(section, provider)?, text(section, model)?))
        };
        // A model that was picked for another agent was not picked for us.
        let for_our_loop = text("connection", "acp_agent").is_none()
            && text("connection", "runtime_name").is_none_or(|runtime| runtime == "builtin");
        let own = self.settings.get("last_model").and_then(Value::as_str).map(str::to_owned);
        own.or_else(|| pair("connection", "provider", "model").filter(|_| for_our_loop))
            .or_else(|| pair("byok", "last_provider", "last_model"))
    }

    pub fn set_last_model(&self, reference: &str) -> Result<(), FileError> {
        self.file.edit(|root| {
            name_format(root);
            put(root, "last_model", reference.into());
        })
    }

    pub fn last_harness(&self) -> Option<&str> {
        self.settings.get("last_harness")?.as_str()
    }

    pub fn set_last_harness(&self, name: Option<&str>) -> Result<(), FileError> {
        if name == self.last_harness() {
            return Ok(());
        }
        self.file.edit(|root| {
            name_format(root);
            match name {
                Some(name) => put(root, "last_harness", name.into()),
                None => root.get("last_harness").into_iter().for_each(|it| it.remove()),
            }
        })
    }

    pub fn set_base_url(&self, provider: &str, url: &str) -> Result<(), FileError> {
        self.file.edit(|root| {
            name_format(root);
            let entry = root.object_value_or_set("providers").object_value_or_set(provider);
            put(&entry, "base_url", url.into());
        })
    }

    pub fn connect_menu(&self) -> Option<&str> {
        self.settings.get("connect_menu")?.as_str()
    }
}
