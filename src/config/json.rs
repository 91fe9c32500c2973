//! A JSON file in the user's folder, which a person or the Python edition may have written.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::errors::ParseErrorKind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Env, private};
use crate::spec::SpecError;
use crate::spec::document::{nests_deeper, read_text};

pub(super) const FORMAT: u64 = 1;
const DEEPEST: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{}: {cause}", path.display())]
    Bad { path: PathBuf, cause: String },
    #[error(transparent)]
    Unreadable(#[from] SpecError),
    #[error("there is no home folder to keep {0} in. Set HOME")]
    NoHome(&'static str),
}

pub(super) struct JsonFile {
    name: &'static str,
    path: Option<PathBuf>,
}

impl JsonFile {
    pub fn new(env: &Env, name: &'static str) -> Self {
        Self { name, path: env.user_dir().map(|folder| folder.join(name)) }
    }

    /// A file in the folder that this names.
    pub fn within(self, file: impl AsRef<Path>) -> Self {
        Self { path: self.path.map(|folder| folder.join(file)), ..self }
    }

    /// Another program's.
    pub fn at(path: PathBuf) -> Self {
        Self { name: "it", path: Some(path) }
    }

    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(self.name))
    }

    pub fn fault(&self, cause: impl ToString) -> FileError {
        FileError::Bad { path: self.path().to_owned(), cause: cause.to_string() }
    }

    /// A file that is missing, empty or only comments is an empty object.
    pub fn read(&self) -> Result<Map<String, Value>, FileError> {
        self.parse(&self.text()?)
    }

    /// A key that is `null` counts as missing. No error repeats a value, which may be a secret.
    pub fn load<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        let mut object = self.read()?;
        object.retain(|_, value| !value.is_null());
        T::deserialize(&object).map_err(|_| {
            let fits = |(key, value): (&String, &Value)| {
                T::deserialize(&Map::from_iter([(key.clone(), value.clone())])).is_ok()
            };
            let wrong =
                object.iter().find(|field| !fits(*field)).map_or("", |(key, _)| key.as_str());
            self.fault(format!("`{wrong}` has a value of the wrong type"))
        })
    }

    /// Sets each field of `value`, and names the format.
    pub fn store(&self, value: &impl Serialize) -> Result<(), FileError> {
        let value = serde_json::to_value(value).map_err(|error| self.fault(error))?;
        self.edit(|root| {
            name_format(root);
            value.as_object().into_iter().flatten().for_each(|(key, it)| put(root, key, input(it)));
        })
    }

    /// Says whether there was one.
    pub fn remove(&self) -> Result<bool, FileError> {
        match self.path.as_ref().filter(|path| path.exists()) {
            Some(path) => std::fs::remove_file(path).map(|()| true).map_err(|it| self.fault(it)),
            None => Ok(false),
        }
    }

    /// Changes the file in place. Its other keys, its comments and its layout stay.
    pub fn edit(&self, change: impl FnOnce(&CstObject)) -> Result<(), FileError> {
        let path = self.path.as_ref().ok_or(FileError::NoHome(self.name))?;
        let _lock = private::lock_beside(path).map_err(|error| self.fault(error))?;
        let text = self.text()?;
        self.parse(&text)?;
        let root = CstRootNode::parse(&text, &syntax()).map_err(|error| self.fault(error))?;
        change(&root.object_value_or_set());
        private::replace(path, root.to_string().as_bytes()).map_err(|error| self.fault(error))
    }

    fn text(&self) -> Result<String, FileError> {
        match &self.path {
            Some(path) if path.exists() => Ok(read_text(path)?),
            _ => Ok(String::new()),
        }
    }

    fn parse(&self, text: &str) -> Result<Map<String, Value>, FileError> {
        let parsed = jsonc_parser::parse_to_serde_value(text, &syntax());
        let too_deep = || self.fault(format!("it is nested deeper than the limit of {DEEPEST}"));
        let value: Value = parsed.map_err(|error| match error.kind() {
            ParseErrorKind::NestingDepthExceeded => too_deep(),
            _ => self.fault(error),
        })?;
        if nests_deeper(&value, DEEPEST) {
            return Err(too_deep());
        }
        let object = match value {
            Value::Object(object) => object,
            Value::Null => Map::new(),
            _ => return Err(self.fault("it must hold one JSON object")),
        };
        self.check_format(&object).map(|()| object)
    }

    pub fn check_format(&self, object: &Map<String, Value>) -> Result<(), FileError> {
        match object.get("format").and_then(Value::as_u64) {
            Some(format) if format > FORMAT => Err(self.fault(format!(
                "it has format {format}, and this release reads up to {FORMAT}. Upgrade SuperQode"
            ))),
            _ => Ok(()),
        }
    }
}

pub(super) fn name_format(root: &CstObject) {
    if root.get("format").is_none() {
        root.insert(0, "format", FORMAT.into());
    }
}

pub(super) fn put(object: &CstObject, key: &str, value: CstInputValue) {
    match object.get(key) {
        Some(setting) => setting.set_value(value),
        None => drop(object.append(key, value)),
    }
}

pub(super) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

/// JSON with comments and trailing commas, as editors write their own settings.
fn syntax() -> ParseOptions {
    ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        ..ParseOptions::default()
    }
}
