//! Tool arguments: their schemas, reading them forgivingly, and showing them briefly.

use anyhow::{Result, anyhow, bail};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Tool;

/// Arguments that carry a block of text, which the card shows as a diff or an answer instead.
const BLOCKS: [&str; 5] = ["content", "old_text", "new_text", "patch", "response"];
const SUBJECTS: [&str; 6] = ["command", "query", "path", "status", "text", "name"];

/// Only what Ollama passes on to the model; limits go in the descriptions.
pub(super) fn schema<T: Tool>() -> Value {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let derived = generator.into_root_schema_for::<T>().to_value();
    let first_if_optional = |kind: &Value| kind.get(0).unwrap_or(kind).clone();
    let mut properties = Map::new();
    for (name, property) in derived["properties"].as_object().into_iter().flatten() {
        let mut kept = json!({"type": first_if_optional(&property["type"])});
        if let Some(choices) = property["enum"].as_array() {
            kept["enum"] = choices.iter().filter(|choice| !choice.is_null()).cloned().collect();
        }
        if let Some(description) = property.get("description") {
            kept["description"] = description.clone();
        }
        properties.insert(name.clone(), kept);
    }
    json!({"type": "object", "properties": properties, "required": derived.get("required").unwrap_or(&json!([]))})
}

pub(super) fn parse<T: Tool>(arguments: &Value) -> Result<T> {
    let schema = schema::<T>();
    let parsed = object(arguments).and_then(|mut object| {
        for (name, value) in &mut object {
            // Small models put quotes around numbers and booleans.
            if matches!(schema["properties"][name]["type"].as_str(), Some("integer" | "boolean"))
                && let Some(bare) =
                    value.as_str().and_then(|text| serde_json::from_str(&text.to_ascii_lowercase()).ok())
            {
                *value = bare;
            }
        }
        Ok(serde_json::from_value(object.into())?)
    });
    parsed.map_err(|error| anyhow!("wrong arguments: {error}. The form is {}", signature(T::NAME, &schema)))
}

/// A string may wrap one JSON object in prose. Nothing is repaired.
pub(super) fn object(arguments: &Value) -> Result<Map<String, Value>> {
    match arguments {
        Value::Object(object) => Ok(object.clone()),
        Value::Null => Ok(Map::new()),
        Value::String(text) => {
            let braced = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
            Ok(serde_json::from_str(braced.unwrap_or(text))?)
        }
        _ => bail!("expected a JSON object"),
    }
}

fn signature(name: &str, schema: &Value) -> String {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        format!("{name}{}: {}", if required(name) { "" } else { "?" }, property["type"].as_str().unwrap_or_default())
    });
    format!("{name}({})", fields.collect::<Vec<_>>().join(", "))
}

#[derive(Default)]
pub struct Summary {
    pub subject: String,
    pub others: Vec<(String, String)>,
}

pub fn summarise(arguments: &Value) -> Summary {
    let mut object = object(arguments).unwrap_or_default();
    object.retain(|name, value| !value.is_null() && !BLOCKS.contains(&name.as_str()));
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let subject = SUBJECTS.iter().find_map(|name| object.shift_remove(*name)).map(text).unwrap_or_default();
    Summary { subject, others: object.into_iter().map(|(name, value)| (name, text(value))).collect() }
}
