//! The conversation as the model sees it, which is kept apart from the transcript.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User(String),
    Assistant { text: String, reasoning: String, calls: Vec<ToolCall> },
    ToolResult { call_id: String, name: String, content: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: &'static str,
    /// A JSON Schema with nothing but types, descriptions and enums, which all servers keep.
    pub parameters: Value,
}
