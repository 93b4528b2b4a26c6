//! Judges what other instances send, and keeps the tasks that it has accepted.

use std::collections::{HashSet, VecDeque};

use serde_json::{Value, json};

use super::registry::Registry;
use crate::config::RelaySettings;

/// A request that another instance has sent, and who has sent it.
pub struct Task {
    pub sender: String,
    pub project: String,
    pub workspace: String,
    pub body: String,
}

/// The relayed tasks that wait their turn, and whether more are being accepted.
#[derive(Default)]
pub struct Inbox {
    pub waiting: VecDeque<Task>,
    /// Whether a task that has left `waiting` is being worked on.
    pub runs_task: bool,
    pub is_busy: bool,
    /// Whether the user has paused the relay.
    pub is_paused: bool,
    pub is_presenting: bool,
    accepted: HashSet<String>,
}

impl Inbox {
    pub fn holds_back(&self) -> bool {
        self.is_paused || self.is_presenting
    }

    pub fn state(&self) -> &'static str {
        match (self.holds_back(), self.is_busy) {
            (true, _) => "paused",
            (false, true) => "busy",
            (false, false) => "ready",
        }
    }

    /// Judges a request, queues its task if that is accepted, and returns the ack. `request` is null if none could be
    /// read.
    pub fn receive(&mut self, request: &Value, own_id: &str, registry: &Registry, limits: &RelaySettings) -> Value {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        let id =
            request["message_id"].as_str().filter(|id| id.len() <= 100 && id.bytes().all(is_plain)).unwrap_or_default();
        let taken = self.waiting.len() + usize::from(self.runs_task);
        let status = match task(request, registry, limits).filter(|_| !id.is_empty()) {
            _ if request.is_null() => "invalid",
            _ if request["protocol"] != 1 => "unsupported",
            _ if request["target_instance_id"] != own_id => "wrong_target",
            _ if request["type"] == "ping" => "pong",
            _ if request["type"] != "enqueue" => "unsupported",
            None => "invalid",
            _ if self.accepted.contains(id) => "duplicate",
            _ if self.holds_back() => "paused",
            _ if taken >= limits.max_tasks => "full",
            Some(task) => {
                self.accepted.insert(id.to_owned());
                self.waiting.push_back(task);
                "accepted"
            }
        };
        let position = if status == "accepted" { taken + 1 } else { 0 };
        json!({"protocol": 1, "type": "ack", "message_id": id, "status": status, "queue_position": position, "state": self.state()})
    }
}

fn task(request: &Value, registry: &Registry, limits: &RelaySettings) -> Option<Task> {
    let text =
        |name, max_chars| request[name].as_str().filter(|text| text.chars().count() <= max_chars).map(str::to_owned);
    let sender = registry.read(request["sender_instance_id"].as_str()?)?;
    (request["sender_pid"] == sender.pid && sender.is_alive()).then_some(Task {
        sender: sender.instance_id,
        project: text("sender_project", 256)?,
        workspace: text("sender_workspace", 4096)?,
        body: text("body", limits.max_characters).filter(|body| !body.trim().is_empty())?,
    })
}
