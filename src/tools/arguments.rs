//! Tool arguments: their schemas, reading them forgivingly, and showing them briefly.

use anyhow::{Result, anyhow, bail, ensure};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::builtin::task::TASK;
use super::{BuiltinTool, Context, FINISH};
use crate::protocol::ToolCall;
use crate::util::one_line;
use crate::workspace::process::output::abridge;

/// Arguments that carry a block of text, which the card shows as a diff or an answer instead.
const BLOCKS: [(&str, &[&str]); 11] = [
    ("read_file", &["numbered"]),
    ("edit", &["blocks", "request", "removes"]),
    ("write_file", &["content"]),
    ("replace_text", &["old_text", "new_text", "further_edits"]),
    ("apply_patch", &["patch"]),
    ("update_plan", &["plan", "steps"]),
    ("announce_task", &["description"]),
    ("ask_user", &["questions"]),
    ("delegate", &["task"]),
    ("send_agent_message", &["message"]),
    ("verify_goal", &["reason", "next_action", "missing_evidence"]),
];
/// The most bytes that a card shows of an argument other than the subject.
const MAX_SHOWN_BYTES: usize = 4096;
const SUBJECTS: [&str; 10] =
    ["command", "query", "path", "url", "status", "text", "name", "title", "target_instance_id", "verdict"];

/// Returns the schema that the model is offered.
pub(super) fn schema<T: BuiltinTool>() -> Value {
    let mut schema = full_schema::<T>();
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|name, _| !T::UNLISTED.contains(&name.as_str()));
    }
    schema
}

/// Returns the schema with all arguments, reduced to what Ollama passes on to the model. Limits go in the descriptions.
fn full_schema<T: BuiltinTool>() -> Value {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    plain(&generator.into_root_schema_for::<T>().to_value(), true)
}

fn plain(derived: &Value, is_root: bool) -> Value {
    let kind = derived["type"].get(0).unwrap_or(&derived["type"]);
    let mut kept = json!({"type": kind});
    if kind == "object" {
        let properties = derived["properties"].as_object().into_iter().flatten();
        kept["properties"] = properties.map(|(name, property)| (name.clone(), plain(property, false))).collect();
        kept["required"] = derived.get("required").cloned().unwrap_or(json!([]));
    } else if kind == "array" {
        kept["items"] = plain(&derived["items"], false);
    }
    if let Some(choices) = derived["enum"].as_array() {
        kept["enum"] = choices.iter().filter(|choice| !choice.is_null()).cloned().collect();
    }
    if let Some(description) = derived.get("description").filter(|_| !is_root) {
        kept["description"] = description.clone();
    }
    kept
}

pub(super) fn parse<T: BuiltinTool>(arguments: &Value) -> Result<T> {
    let parsed = object(arguments).and_then(|object| {
        let mut arguments = object.into();
        unquote(&mut arguments, &full_schema::<T>());
        Ok(serde_json::from_value(arguments)?)
    });
    parsed.map_err(|error| {
        // Serde goes on to list every argument, unlisted ones too.
        let error = error.to_string();
        let problem = error.split(", expected ").next().filter(|_| error.starts_with("unknown field"));
        anyhow!("wrong arguments: {}. The form is {}({})", problem.unwrap_or(&error), T::NAME, fields(&schema::<T>()))
    })
}

/// Removes the quotes that small models put around numbers, booleans and whole lists.
fn unquote(value: &mut Value, schema: &Value) {
    let bare = match (schema["type"].as_str(), value.as_str()) {
        (Some("integer" | "boolean"), Some(text)) => serde_json::from_str(&text.to_ascii_lowercase()).ok(),
        (Some("array"), Some(text)) => serde_json::from_str(text).ok(),
        _ => None,
    };
    *value = bare.unwrap_or(value.take());
    match value {
        Value::Object(object) => {
            for (name, value) in object.iter_mut() {
                unquote(value, &schema["properties"][name]);
            }
        }
        Value::Array(items) => {
            for item in items {
                unquote(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

/// Puts a text for the user on one line, with keys masked and its end cut off past `most` characters. Fails if it is
/// empty.
pub(super) fn short_line(what: &str, mut text: String, most: usize, context: &Context) -> Result<String> {
    context.exec_policy.keys.mask(&mut text);
    let line = one_line(&text);
    ensure!(!line.is_empty(), "{what} is empty");
    Ok(if line.chars().count() > most { line.chars().take(most - 1).chain(['…']).collect() } else { line })
}

/// Returns the arguments as an object. A string may wrap one JSON object in prose. Nothing is repaired.
pub fn object(arguments: &Value) -> Result<Map<String, Value>> {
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

fn fields(schema: &Value) -> String {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        let kind = match property.get("items") {
            Some(item) => format!("[{{{}}}]", self::fields(item)),
            None => property["type"].as_str().unwrap_or_default().to_owned(),
        };
        format!("{name}{}: {kind}", if required(name) { "" } else { "?" })
    });
    fields.collect::<Vec<_>>().join(", ")
}

/// A call's arguments as its card shows them: the main one as the subject, and the others by name.
#[derive(Default)]
pub struct Summary {
    pub subject: String,
    pub others: Vec<(String, String)>,
}

pub fn summarise(call: &ToolCall) -> Summary {
    let mut object = object(&call.arguments).unwrap_or_default();
    let own = BLOCKS.iter().find(|(tool, _)| *tool == call.name).map_or(&[][..], |(_, names)| names);
    let is_block = |name: &str| own.contains(&name) || (call.name == FINISH && name != "status");
    object.retain(|name, value| !value.is_null() && !is_block(name));
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let subjects = if call.name == TASK { &["id"][..] } else { &SUBJECTS };
    let subject = subjects.iter().find_map(|name| object.shift_remove(*name)).map(text).unwrap_or_default();
    Summary {
        subject,
        others: object.into_iter().map(|(name, value)| (name, abridge(&text(value), MAX_SHOWN_BYTES))).collect(),
    }
}
