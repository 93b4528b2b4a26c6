//! Any JSON Schema as one that every provider takes: types, descriptions, enums, items and properties.
//!
//! Ollama drops references and limits and refuses `true`; OpenAI wants `items` for every array; neither it
//! nor Anthropic takes a union at the top. The server still checks what it is sent.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 12;
/// How many times a schema may grow, as references can make a small one huge. What comes after that is left open.
const MAX_GROWTH: usize = 8;
const MAX_MEMBERS: usize = 1000;
const MAX_KEY_CHARS: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_CHOICES: usize = 256;
const TYPES: [&str; 6] = ["string", "number", "integer", "boolean", "array", "object"];
/// The keywords that are moved into the description.
const LIMITS: [&str; 11] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// A tool's schema in a form that every provider takes, with the arguments that had to be renamed for that.
pub struct Portable {
    pub parameters: Value,
    /// Our name and the server's, for each argument whose own name some provider refuses.
    pub renamed: Vec<(String, String)>,
}

/// One pass over a schema, with the bounds that keep references from multiplying it.
struct Simplifier<'a> {
    root: &'a Value,
    /// Roughly how many more bytes the schema may take.
    room: usize,
    /// The references being followed.
    open: Vec<&'a str>,
}

pub fn portable(schema: &Value) -> Portable {
    let mut top =
        Simplifier { root: schema, room: MAX_GROWTH * schema.to_string().len(), open: Vec::new() }.simplify(schema, 0);
    for mut branch in take_list(&mut top, "anyOf") {
        if let Some(branch) = branch.as_object_mut() {
            branch.remove("required");
        }
        merge(&mut top, branch);
    }
    let needed = take_list(&mut top, "required");
    let needed: HashSet<_> = needed.iter().filter_map(Value::as_str).collect();
    let mut required = Vec::new();
    let mut properties = Map::new();
    let mut renamed = Vec::new();
    let is_fit = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    for (theirs, property) in top.get("properties").and_then(Value::as_object).into_iter().flatten() {
        let mut name = theirs.clone();
        if !(1..=MAX_KEY_CHARS).contains(&name.len()) || !name.chars().all(is_fit) {
            let letters: String = theirs.chars().filter(|letter| is_fit(*letter)).take(MAX_KEY_CHARS - 8).collect();
            name = format!("{letters}_{}", &blake3::hash(theirs.as_bytes()).to_hex()[..4]);
            renamed.push((name.clone(), theirs.clone()));
        }
        if needed.contains(theirs.as_str()) {
            required.push(name.clone());
        }
        properties.insert(name, property.clone());
    }
    Portable { parameters: json!({"type": "object", "properties": properties, "required": required}), renamed }
}

/// Removes the quotes that small models put around what is not text.
pub fn unquote(argument: &mut Value, schema: &Value) {
    let bare = argument.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let fits = |bare: &Value| match schema["type"].as_str() {
        Some("number" | "integer") => bare.is_number(),
        Some("boolean") => bare.is_boolean(),
        Some("array") => bare.is_array(),
        Some("object") => bare.is_object(),
        _ => false,
    };
    if let Some(bare) = bare.filter(fits) {
        *argument = bare;
    }
}

fn take_list(schema: &mut Map<String, Value>, name: &str) -> Vec<Value> {
    if let Some(Value::Array(list)) = schema.shift_remove(name) { list } else { Vec::new() }
}

/// Adds the members of `other` to `into`. What `into` says already stays.
fn merge(into: &mut Map<String, Value>, other: Value) {
    let Value::Object(other) = other else { return };
    for (name, value) in other {
        match (into.get_mut(&name), value) {
            (Some(Value::Object(own)), more) if name == "properties" => merge(own, more),
            (Some(Value::Array(own)), Value::Array(more)) if name == "required" => own.extend(more),
            (Some(_), _) => {}
            (None, value) => _ = into.insert(name, value),
        }
    }
}

impl<'a> Simplifier<'a> {
    fn simplify(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        if depth > MAX_DEPTH || self.room == 0 {
            return Map::new();
        }
        self.room = self.room.saturating_sub(own_size(schema));
        let mut simple = own_keywords(schema);
        let list = |name: &str| schema[name].as_array().into_iter().flatten();
        if let Some(properties) = schema["properties"].as_object() {
            let simplify = |(name, property): (&String, &'a Value)| {
                (name.clone(), Value::from(self.simplify(property, depth + 1)))
            };
            let allowed = properties.iter().filter(|(_, property)| **property != false).take(MAX_MEMBERS);
            simple.insert("properties".into(), allowed.map(simplify).collect());
            simple.entry("type").or_insert("object".into());
        }
        if let Some(items) = schema.get("items").filter(|items| items.is_object()) {
            simple.insert("items".into(), self.simplify(items, depth + 1).into());
        }
        if let Some(reference) = schema["$ref"].as_str() {
            match reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) {
                Some(target) if self.open.contains(&reference) => {
                    merge(&mut simple, json!({"type": own_keywords(target).get("type").unwrap_or(&json!("object"))}))
                }
                Some(target) => {
                    self.open.push(reference);
                    merge(&mut simple, self.simplify(target, depth + 1).into());
                    self.open.pop();
                }
                None => {}
            }
        }
        for part in list("allOf") {
            merge(&mut simple, self.simplify(part, depth + 1).into());
        }
        let choices = list("anyOf").chain(list("oneOf")).filter(|branch| branch["type"] != "null").take(MAX_CHOICES);
        let mut branches: Vec<Value> = choices.map(|branch| self.simplify(branch, depth + 1).into()).collect();
        match branches.len() {
            0 => {}
            1 => merge(&mut simple, branches.remove(0)),
            _ => _ = simple.insert("anyOf".into(), branches.into()),
        }
        if simple.get("type").is_some_and(|kind| kind == "array") {
            simple.entry("items").or_insert(json!({}));
        }
        let mut required = take_list(&mut simple, "required");
        required.extend(list("required").take(MAX_MEMBERS).cloned());
        let known = simple.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let required: HashSet<_> = required.iter().filter_map(Value::as_str).collect();
        let required: Vec<_> = known.filter(|name| required.contains(name.as_str())).cloned().collect();
        if !required.is_empty() {
            simple.insert("required".into(), required.into());
        }
        simple
    }
}

fn own_size(schema: &Value) -> usize {
    let size = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        ("properties", Value::Object(all)) => all.keys().map(|key| key.len() + 4).sum(),
        ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => 4 * all.len(),
        ("items" | "$defs" | "definitions", _) => name.len(),
        _ => name.len() + value.to_string().len(),
    };
    2 + schema.as_object().into_iter().flatten().map(size).sum::<usize>()
}

/// Returns what a schema says by itself, without the schemas that it holds or refers to.
fn own_keywords(schema: &Value) -> Map<String, Value> {
    let mut keywords = Map::new();
    let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let kinds: Vec<_> = TYPES.into_iter().filter(|known| kinds.iter().any(|kind| kind == known)).collect();
    let typed = |kind: &&str| if *kind == "array" { json!({"type": kind, "items": {}}) } else { json!({"type": kind}) };
    match kinds[..] {
        [] => None,
        [kind] => keywords.insert("type".into(), kind.into()),
        _ => keywords.insert("anyOf".into(), kinds.iter().map(typed).collect()),
    };
    let limits = LIMITS.iter().filter(|name| !schema[name].is_null()).map(|name| format!("{name}: {}", schema[name]));
    let limits = Some(limits.collect::<Vec<_>>().join(", "))
        .filter(|limits| !limits.is_empty())
        .map(|limits| format!(" ({limits})"));
    let cut = |text: &str| text[..text.floor_char_boundary(MAX_DESCRIPTION_BYTES)].to_owned();
    let description = cut(schema["description"].as_str().unwrap_or_default()) + &cut(&limits.unwrap_or_default());
    if !description.trim().is_empty() {
        keywords.insert("description".into(), description.trim().into());
    }
    let choices = schema["enum"].as_array().map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref));
    let is_short = |choice: &&Value| {
        choice.is_number()
            || choice.is_boolean()
            || choice.as_str().is_some_and(|text| text.len() <= MAX_DESCRIPTION_BYTES)
    };
    let choices: Vec<_> =
        choices.filter(|all| all.len() <= MAX_CHOICES).into_iter().flatten().filter(is_short).cloned().collect();
    if !choices.is_empty() {
        keywords.insert("enum".into(), choices.into());
    }
    keywords
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_unions_and_limits_become_plain() {
        let schema = json!({
            "$schema": "x", "additionalProperties": false, "required": ["tree", "$top", "ghost"],
            "$defs": {"Tree": {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}}},
            "properties": {
                "tree": {"$ref": "#/$defs/Tree", "description": "A tree"},
                "$top": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
                "any": true, "never": false, "list": {"type": ["array", "null"]}, "far": {"$ref": "http://example.org"},
                "mode": {"oneOf": [{"const": "a"}, {"type": "number"}]},
            },
            "oneOf": [{"properties": {"a": {"type": "string"}}, "required": ["a"]}, {"properties": {"b": {"enum": ["x", null]}}}],
        });
        let Portable { parameters, renamed } = portable(&schema);
        let [(ours, theirs)] = &renamed[..] else { panic!("{renamed:?}") };
        assert!(ours.starts_with("top_") && theirs == "$top");
        let properties = json!({
            "tree": {"description": "A tree", "type": "object", "properties": {"children": {"type": "array", "items": {"type": "object"}}}},
            ours: {"type": "integer", "description": "(minimum: 1)"},
            "any": {}, "list": {"type": "array", "items": {}}, "far": {}, "mode": {"anyOf": [{"enum": ["a"]}, {"type": "number"}]},
            "a": {"type": "string"}, "b": {"enum": ["x"]},
        });
        assert_eq!(parameters, json!({"type": "object", "properties": properties, "required": ["tree", ours]}));
    }

    #[test]
    fn references_that_multiply_stay_small() {
        let level = |next: usize| json!({"properties": Value::from_iter((0..10).map(|key| (key.to_string(), json!({"$ref": format!("#/$defs/{next}")}))))});
        let schema = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..30).map(|index| (index.to_string(), level(index + 1))))});
        assert!(portable(&schema).parameters.to_string().len() < 20 * schema.to_string().len());
    }
}
