//! Arguments that are right but for their encoding.

use serde_json::{Map, Value};

use crate::spec::document::nests_deeper;

/// What models that were trained with other agents call our arguments.
const ALIASES: &[(&str, &[&str])] = &[
    ("path", &["file_path", "filePath", "filepath", "filename"]),
    ("old_text", &["old_string", "old_str", "oldText"]),
    ("new_text", &["new_string", "new_str", "newText"]),
    ("command", &["cmd"]),
];

/// JSON is read to a depth of 128, and a log puts its own levels around what a model sent.
const DEEPEST: usize = 64;

/// The error is for the model.
pub fn parse(text: &str, schema: &Value) -> Result<Map<String, Value>, String> {
    let mut value = Value::from(text);
    // Each round takes off one encoding, and so leaves a shorter text.
    while let Value::String(text) = &value {
        value = match text.trim() {
            "" => Value::Null,
            json => serde_json::from_str(json).map_err(|error| match error.is_eof() {
                true => format!("{} {}", super::LOST, super::WRITE_LESS),
                false => format!("The arguments are not valid JSON: {error}. Nothing was run."),
            })?,
        };
    }
    match value {
        Value::Null => Ok(Map::new()),
        Value::Object(mut fields) => {
            conform_fields(&mut fields, schema);
            match fields.values().any(|value| nests_deeper(value, DEEPEST - 1)) {
                true => Err(format!("The arguments nest deeper than {DEEPEST}. Nothing was run.")),
                false => Ok(fields),
            }
        }
        _ => Err("The arguments must be a JSON object. Nothing was run.".to_owned()),
    }
}

fn conform_fields(fields: &mut Map<String, Value>, schema: &Value) {
    let Some(known) = schema["properties"].as_object() else { return };
    for (ours, others) in ALIASES.iter().filter(|(ours, _)| known.contains_key(*ours)) {
        for other in others.iter().filter(|other| !known.contains_key(**other)) {
            if !fields.contains_key(*ours)
                && let Some(value) = fields.shift_remove(*other)
            {
                fields.insert((*ours).to_owned(), value);
            }
        }
    }
    fields.retain(|name, value| {
        let Some(property) = known.get(name) else { return true };
        conform(value, property);
        // Models write null for an argument that they mean to leave out.
        !value.is_null() || allows(property, value)
    });
}

/// A value that the schema allows as it is never changes.
fn conform(value: &mut Value, schema: &Value) {
    if !allows(schema, value) {
        let meant = match &*value {
            Value::String(text) => match text.trim() {
                "True" => Some(Value::Bool(true)),
                "False" => Some(Value::Bool(false)),
                json => serde_json::from_str(json).ok(),
            },
            Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) if float.fract() == 0.0 && float.abs() < 1e15 => {
                    Some(Value::from(float as i64))
                }
                Some(_) => None,
                None => Some(Value::from(number.to_string())),
            },
            _ => None,
        };
        if let Some(meant) = meant.filter(|meant| allows(schema, meant)) {
            *value = meant;
        }
    }
    match value {
        Value::Object(fields) => conform_fields(fields, schema),
        Value::Array(items) => items.iter_mut().for_each(|item| conform(item, &schema["items"])),
        _ => {}
    }
}

/// By type alone. A schema that names no type allows anything.
fn allows(schema: &Value, value: &Value) -> bool {
    let is = |name: &Value| match name.as_str().unwrap_or_default() {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => true,
    };
    match (&schema["type"], schema["anyOf"].as_array().or(schema["oneOf"].as_array())) {
        (Value::Array(names), _) => names.iter().any(is),
        (Value::Null, Some(choices)) => choices.iter().any(|choice| allows(choice, value)),
        (name, _) => is(name),
    }
}
