//! What every tool has in common.

use std::fmt;
use std::path::Path;

use async_trait::async_trait;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use crate::event::{CallInfo, Label, Outcome, Sink, ToolDef, ToolKind};
use crate::host::Host;

pub struct ToolCx<'a> {
    pub host: &'a Host,
    pub call: CallInfo<'a>,
    pub events: &'a Sink,
    /// After a cancel, a tool has a moment to return what it has before it is dropped.
    pub cancel: &'a CancellationToken,
    /// A result of more bytes than this loses its middle.
    pub room: usize,
}

/// A failed call, in words for the model. The run goes on.
#[derive(Debug)]
pub struct ToolError(String);

impl ToolError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[async_trait]
pub trait Tool: Send + Sync {
    /// Doc comments on its fields are the model's documentation.
    type Args: DeserializeOwned + JsonSchema + Send;
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// Calls that change nothing run side by side.
    const READS_ONLY: bool;

    fn label(&self, args: &Self::Args, workspace: &Path) -> Label;

    async fn run(&self, args: Self::Args, cx: &ToolCx<'_>) -> Result<Outcome, ToolError>;
}

/// A tool whose arguments are still JSON.
#[async_trait]
pub trait DynTool: Send + Sync {
    fn name(&self) -> &str;

    fn definition(&self) -> ToolDef;

    fn reads_only(&self) -> bool;

    fn describe(&self, arguments: &Map<String, Value>, workspace: &Path) -> Label;

    /// The call that hooks see. It differs for a tool that only calls another.
    fn meant<'a>(&self, call: CallInfo<'a>) -> CallInfo<'a> {
        call
    }

    /// The arguments are in `cx.call`.
    async fn call(&self, cx: &ToolCx<'_>) -> Result<Outcome, ToolError>;
}

#[async_trait]
impl<T: Tool> DynTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn definition(&self) -> ToolDef {
        ToolDef {
            name: T::NAME.into(),
            description: T::DESCRIPTION.into(),
            parameters: schema::<T::Args>(),
        }
    }

    fn reads_only(&self) -> bool {
        T::READS_ONLY
    }

    fn describe(&self, arguments: &Map<String, Value>, workspace: &Path) -> Label {
        match T::Args::deserialize(arguments) {
            Ok(args) => self.label(&args, workspace),
            Err(_) => Label::new(ToolKind::Other, T::NAME),
        }
    }

    async fn call(&self, cx: &ToolCx<'_>) -> Result<Outcome, ToolError> {
        let args = T::Args::deserialize(cx.call.arguments).map_err(|error| {
            ToolError(format!("Invalid arguments for {}: {error}. Nothing was run.", T::NAME))
        })?;
        self.run(args, cx).await
    }
}

/// Empty if it is missing or no string.
pub fn trimmed_argument<'a>(arguments: &'a Map<String, Value>, name: &str) -> &'a str {
    arguments.get(name).and_then(Value::as_str).unwrap_or_default().trim()
}

/// The plainest schema that says the same: every byte is sent with every request,
/// and several servers refuse references and lists of types.
fn schema<Args: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<Args>();
    schema.remove("description");
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    for noise in ["title", "format", "minimum", "default", "additionalProperties"] {
        schema.remove(noise);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}
