//! Entries and events as JSON. Scripts read these: add members and types, and never rename any.

use serde_json::{Value, json};

use super::plain::response_text;
use crate::protocol::*;

/// Returns an event as JSON, or `None` if only a window has a use for it.
pub fn event(event: &Event) -> Option<Value> {
    let mut object = match &event.kind {
        EventKind::WorkStarted(_) => json!({"type": "turn_started"}),
        EventKind::WorkEnded { outcome, answer } => json!({"type": "turn_ended", "outcome": outcome, "answer": answer}),
        EventKind::Delta { entry, channel, text, .. } => {
            let channel = if *channel == Channel::Text { "text" } else { "reasoning" };
            json!({"type": "delta", "id": entry, "channel": channel, "text": text})
        }
        EventKind::Entry(Entry { body: Body::Reply(Reply { state: ReplyState::Receiving, .. }), .. }) => return None,
        EventKind::Entry(own) => {
            let mut object = entry(own, None);
            if let Body::Tool(card) = &own.body {
                object["subject"] = card.subject.as_str().into();
                // Only the store has the whole call.
                object.as_object_mut()?.retain(|name, _| name != "call_id" && name != "arguments");
            }
            object
        }
        EventKind::Notice(Notice { level, text }) => json!({"type": "notice", "level": level, "text": text}),
        EventKind::Activity(Activity::Model(what)) => json!({"type": "waiting", "for": what}),
        EventKind::Activity(Activity::Retrying(Retry { reason, attempt, limit, pause })) => {
            json!({"type": "retry", "reason": reason, "attempt": attempt, "limit": limit, "seconds": pause.as_secs_f64()})
        }
        EventKind::Activity(Activity::Progress { title, detail, bytes }) => {
            let (done, total) = bytes.map(|[done, total]| (done, total)).unzip();
            json!({"type": "progress", "title": title, "detail": detail, "done": done, "total": total})
        }
        EventKind::Activity(Activity::SubAgent { who, doing }) => {
            json!({"type": "aside", "agent": who, "doing": doing})
        }
        EventKind::Agenda(Agenda { goal, plan, .. }) if event.turn.is_some() => {
            json!({"type": "agenda", "goal": goal, "plan": plan})
        }
        _ => return None,
    };
    object["session"] = event.session.0.as_str().into();
    Some(object)
}

pub fn command_result(result: &Result<CommandOutput, String>, session: &SessionId) -> Value {
    let text = result.as_ref().map_or_else(String::clone, response_text);
    json!({"type": "response", "ok": result.is_ok(), "text": text, "session": session})
}

pub fn entry(entry: &Entry, call: Option<ToolCall>) -> Value {
    let mut object = without_attachments(entry, call);
    if !entry.attachments.is_empty() {
        object["attachments"] = entry.attachments.iter().map(attachment).collect();
    }
    object
}

/// Returns an attachment, with its content if that has been loaded.
fn attachment(attachment: &Attachment) -> Value {
    let mut object = match attachment.picture_size() {
        Some([width, height]) => json!({"type": "picture", "name": attachment.name, "width": width, "height": height}),
        None => json!({"type": "file", "name": attachment.name}),
    };
    if !attachment.content.is_empty() {
        object["media_type"] = attachment.media_type().into();
        object["data"] = attachment.content.to_base64().into();
    }
    object
}

fn without_attachments(Entry { id, turn, body, .. }: &Entry, call: Option<ToolCall>) -> Value {
    match body {
        Body::Request(text) => json!({"id": id, "turn": turn, "type": "user", "text": text}),
        Body::Reply(Reply { text, reasoning, state, .. }) => {
            json!({"id": id, "turn": turn, "type": "assistant", "text": text, "reasoning": reasoning, "state": state})
        }
        Body::Tool(ToolCard { name, state, outcome, detail, by_user, .. }) => {
            let ToolDetail { output, diffs, .. } = detail.clone().unwrap_or_default();
            let (call_id, arguments) = call.map(|call| (call.id, call.arguments)).unzip();
            // A call that the agent has made by itself is stored with an empty id.
            let call_id = call_id.filter(|id| !id.is_empty());
            json!({
                "id": id, "turn": turn, "type": "tool", "name": name, "call_id": call_id, "arguments": arguments,
                "state": state, "outcome": outcome, "output": output, "user_initiated": by_user,
                "diff": unified(&diffs),
            })
        }
        Body::Notice(Notice { level, text }) => {
            json!({"id": id, "turn": turn, "type": "notice", "level": level, "text": text})
        }
        Body::Quote(Quote { role, heading, text, .. }) => {
            json!({"id": id, "turn": turn, "type": role, "heading": heading, "text": text})
        }
        Body::Summary(TurnSummary { outcome, elapsed, usage, record }) => json!({
            "id": id, "turn": turn, "type": "summary", "outcome": outcome, "seconds": elapsed.as_secs_f64(),
            "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens, "cost_usd": usage.cost.map(Cost::dollars), "record": record,
        }),
    }
}
