//! The body of every request and reply: a JSON object with nothing nested in it.

use serde_json::{Map, Value};

use crate::protocol::SessionId;

/// A JSON object of the protocol, with accessors for its members.
#[derive(Clone, Default)]
pub struct FlatJson(pub Map<String, Value>);

impl FlatJson {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let members: Map<_, _> = serde_json::from_slice(bytes).map_err(|error| format!("no JSON object: {error}"))?;
        match members.iter().find(|(_, value)| value.is_array() || value.is_object()) {
            Some((name, _)) => Err(format!("{name:?} holds an array or an object")),
            None => Ok(Self(members)),
        }
    }

    /// Returns a member's text, which is empty unless the member is a string.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    /// Returns whether a flag is set. For flags, the protocol has booleans, the numbers 0 and 1, and those in strings.
    pub fn is_set(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == true || value == 1 || value == "1")
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Returns a string member, which is empty if it is missing. This and `boolean` refuse a value of another type.
    pub fn string(&self, name: &str) -> Result<&str, String> {
        self.0.get(name).map_or(Some(""), Value::as_str).ok_or_else(|| format!("{name} is not a string"))
    }

    pub fn boolean(&self, name: &str) -> Result<bool, String> {
        self.0.get(name).map_or(Some(false), Value::as_bool).ok_or_else(|| format!("{name} is not a boolean"))
    }
}

/// Parses a session's id. It accepts only the protocol's shape, which is also safe in a request's target.
pub fn session_id(text: &str) -> Option<SessionId> {
    let is_positive =
        |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) && part.contains(|digit| digit != '0');
    let (epoch, random) = text.split_once('_')?;
    (is_positive(epoch) && is_positive(random)).then(|| SessionId(text.to_owned()))
}
