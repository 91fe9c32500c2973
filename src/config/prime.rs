//! Prime Agent's `models.json`, in which the session's model is registered.

use std::path::PathBuf;

use serde_json::Value;

use super::FileError;
use super::json::{JsonFile, input, put};

/// Sets the provider `name`, and adds or replaces one of its models. All else in the file stays.
pub fn register(
    file: PathBuf,
    name: &str,
    provider: &Value,
    model: &Value,
) -> Result<(), FileError> {
    JsonFile::at(file).edit(|root| {
        let entry = root.object_value_or_set("providers").object_value_or_set(name);
        for (key, value) in provider.as_object().into_iter().flatten() {
            put(&entry, key, input(value));
        }
        let models = entry.array_value_or_set("models");
        let is_same = |it: Value| it["id"] == model["id"];
        models
            .elements()
            .into_iter()
            .filter(|it| it.to_serde_value().is_some_and(is_same))
            .for_each(|it| it.remove());
        models.append(input(model));
    })
}
