//! The queue as other programs use it: they name their messages, and get receipts.

use serde::{Deserialize, Serialize};

use super::{Delivery, Queued, SessionId};

pub const MAX_INPUT_TEXT_BYTES: usize = 65536;
const MAX_ID_BYTES: usize = 64;

/// The name of a turn with all its follow-ups. It is empty if there is no such turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkId(pub String);

/// Another program's request to a session's queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRequest {
    pub session: SessionId,
    pub action: InputAction,
}

/// What another program asks of the queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputAction {
    Submit(Box<NamedInput>),
    Status(String),
    Drop(String),
    List,
}

impl InputAction {
    /// Returns the action called `name`. `fields` has all that any action may need.
    pub fn named(name: &str, fields: NamedInput) -> Result<Self, String> {
        match name {
            "submit" => Ok(Self::Submit(fields.into())),
            "status" => Ok(Self::Status(fields.id)),
            "drop" => Ok(Self::Drop(fields.id)),
            "list" => Ok(Self::List),
            _ => Err("The action is submit, status, drop or list".to_owned()),
        }
    }
}

/// A message for the queue, with the id that its sender has given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedInput {
    pub work: WorkId,
    pub id: String,
    pub text: String,
    /// The delivery as the sender wrote it; empty means `steer`.
    pub mode: String,
    pub documents: Vec<String>,
}

impl NamedInput {
    /// Validates the message and returns its delivery, or the rule that it breaks.
    pub fn delivery(&self) -> Result<Delivery, String> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=MAX_ID_BYTES).contains(&self.id.len()) || !self.id.bytes().all(is_allowed) {
            return Err(format!("A message's id is 1 to {MAX_ID_BYTES} of A-Z, a-z, 0-9, _ and -"));
        } else if !(1..=MAX_INPUT_TEXT_BYTES).contains(&self.text.len()) {
            return Err(format!("A message has 1 to {MAX_INPUT_TEXT_BYTES} bytes"));
        }
        match self.mode.as_str() {
            "" | "steer" => Ok(Delivery::Steer),
            "follow_up" => Ok(Delivery::FollowUp),
            _ => Err("The mode is steer or follow_up".to_owned()),
        }
    }
}

/// The reply to a request to the queue, in the shape that ACP and the remote protocol share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum InputAnswer {
    Receipt { message_id: String, state: InputState },
    List { turn_id: WorkId, pending: String },
}

impl InputAnswer {
    pub fn list(turn_id: WorkId, waiting: &[Queued]) -> Self {
        let line = |input: &Queued| format!("[{}] {}: {}\n", input.id, input.delivery.name(), input.text);
        Self::List { turn_id, pending: waiting.iter().map(line).collect() }
    }
}

/// What has become of a queued message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputState {
    Accepted,
    Consumed,
    Discarded,
}

/// Why a request to the queue was turned down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputRefusal {
    NoSession(String),
    Conflict(String),
}

impl From<String> for InputRefusal {
    fn from(reason: String) -> Self {
        Self::Conflict(reason)
    }
}
