//! Entries as protocol 1 tells them, in both directions.

use serde_json::{Value, json};

use super::flat::FlatJson;
use crate::protocol::*;

/// The arguments that a call is about, the likeliest first.
const SUBJECTS: [&str; 5] = ["command", "query", "pattern", "path", "name"];

pub fn message(role: &str, content: &str, thinking: &str) -> Value {
    json!({"event": "message", "role": role, "content": content, "thinking": thinking})
}

pub fn of_notice(Notice { level, text }: &Notice) -> Value {
    message(if *level == Level::Error { "error" } else { "system" }, text, "")
}

/// Returns an entry as a `message`, or `None` if the protocol has no place for it.
pub fn of_body(body: &Body) -> Option<Value> {
    Some(match body {
        Body::Request(text) => message("user", text, ""),
        Body::Reply(reply) if reply.text.is_empty() && reply.reasoning.is_empty() => return None,
        Body::Reply(reply) => message("assistant", &reply.text, &reply.reasoning),
        Body::Tool(card) if card.kind() == ToolKind::Finish => return None,
        Body::Tool(card) => {
            let output = card.detail.as_ref().map_or("", |detail| &detail.output);
            let text = format!("{} → {}\n{output}{}", card.headline(), card.outcome, unified(card.changes()));
            message("tool", text.trim_end(), "")
        }
        Body::Notice(notice) => of_notice(notice),
        Body::Quote(Quote { role, harness, text, .. }) => {
            let role = match (role, harness) {
                (QuoteRole::Relay, _) => "relay".to_owned(),
                (QuoteRole::Consultation, Some(harness)) => harness.clone(),
                (QuoteRole::Worker, Some(harness)) => format!("{harness}_worker"),
                (_, None) => "system".to_owned(),
            };
            message(&role, text, "")
        }
        Body::Summary(_) => return None,
    })
}

/// Returns an entry of a session's listing, without its `seq`.
pub fn of_record(Record { entry: Entry { id, body, .. }, arguments, time, folds }: Record) -> Option<Value> {
    let is_partial = matches!(&body, Body::Reply(reply) if reply.state != ReplyState::Complete);
    let mut metadata = json!({
        "id": format!("event_{}", id.0), "open": if folds.shows_body(&body) { "1" } else { "0" },
        "name": "", "args": "", "result": "", "summary": "", "diff": "", "state": "", "streaming": u8::from(is_partial),
    });
    if let Body::Tool(card) = &body {
        let state = match card.state {
            ToolState::Pending => "pending",
            ToolState::Running => "running",
            ToolState::Done => "completed",
            ToolState::Failed => "failed",
            ToolState::Interrupted => "interrupted",
        };
        let own = [
            ("id", call_id(id)),
            ("name", card.name.clone()),
            ("args", card.arguments_or(arguments).to_string()),
            ("result", card.result()),
            ("summary", card.headline()),
            ("diff", unified(card.changes())),
            ("state", state.to_owned()),
        ];
        for (name, text) in own {
            metadata[name] = text.into();
        }
    }
    let mut item = of_body(&body)?;
    item["time"] = time.into();
    item["reasoning_open"] = u8::from(folds.reasoning_open).into();
    item["metadata"] = metadata.to_string().into();
    Some(item)
}

/// Converts a `message`, of a turn or of a session's listing, into an entry.
pub fn to_record(id: EntryId, message: &FlatJson) -> Record {
    let content = message.text("content").to_owned();
    let thinking = message.text("thinking").to_owned();
    let metadata = FlatJson::parse(message.text("metadata").as_bytes()).unwrap_or_default();
    let quote = |role| {
        Body::Quote(Quote {
            role,
            heading: message.text("role").replace('_', " "),
            text: content.clone(),
            harness: None,
        })
    };
    let body = match message.text("role") {
        "user" => Body::Request(content),
        "assistant" => Body::Reply(Reply {
            text: content,
            thought_for: (!thinking.is_empty()).then(Default::default),
            reasoning: thinking,
            state: if metadata.is_set("streaming") { ReplyState::Interrupted } else { ReplyState::Complete },
        }),
        "system" | "" => Body::Notice(Notice::info(content)),
        "error" => Body::Notice(Notice::error(content)),
        "tool" if metadata.text("name").is_empty() => {
            let (first, rest) = content.split_once('\n').unwrap_or((&content, ""));
            let detail = Some(ToolDetail { output: rest.to_owned(), ..ToolDetail::default() });
            Body::Tool(ToolCard {
                state: ToolState::Done,
                starts_open: true,
                detail,
                ..ToolCard::new("tool", first.into())
            })
        }
        "tool" => {
            let state = match metadata.text("state") {
                "completed" => ToolState::Done,
                "failed" => ToolState::Failed,
                _ => ToolState::Interrupted,
            };
            Body::Tool(close_card(open_card(&metadata), state, &metadata))
        }
        "relay" => quote(QuoteRole::Relay),
        role if role.ends_with("_worker") => quote(QuoteRole::Worker),
        _ => quote(QuoteRole::Consultation),
    };
    let folds = Folds {
        body_open: metadata.has("open").then(|| metadata.is_set("open")),
        reasoning_open: message.is_set("reasoning_open"),
    };
    let time = message.text("time").to_owned();
    Record { entry: Entry::new(id, None, body), arguments: arguments(&metadata), time, folds }
}

/// Returns a call's arguments. Like the next two functions, it reads a `tool` event or the metadata of a saved call.
pub fn arguments(call: &FlatJson) -> Option<Value> {
    serde_json::from_str(call.text("args")).ok()
}

pub fn open_card(call: &FlatJson) -> ToolCard {
    let arguments = arguments(call).unwrap_or_default();
    let subject = SUBJECTS.iter().find_map(|name| arguments.get(name)?.as_str()).unwrap_or_default();
    ToolCard::new(call.text("name"), subject.to_owned())
}

pub fn close_card(card: ToolCard, state: ToolState, call: &FlatJson) -> ToolCard {
    let detail =
        ToolDetail { output: call.text("result").into(), diffs: files_in(call.text("diff")), ..Default::default() };
    let outcome = match state {
        ToolState::Done => "done",
        ToolState::Failed => "failed",
        _ => "interrupted",
    };
    let starts_open = !detail.diffs.is_empty() || card.kind() == ToolKind::Execute;
    ToolCard { state, outcome: outcome.to_owned(), starts_open, detail: Some(detail), ..card }
}

/// Splits a unified diff. Only the lines that a hunk has announced count as its own, so none is taken for a header.
fn files_in(diff: &str) -> Vec<FileDiff> {
    let mut files = Vec::<FileDiff>::new();
    let mut old_name = "";
    let mut old_left = 0usize;
    let mut new_left = 0usize;
    let name_in = |line: &str, prefix| {
        let name = line[4..].trim_end().split('\t').next().unwrap_or_default();
        name.strip_prefix(prefix).unwrap_or(name).to_owned()
    };
    for line in diff.split_inclusive('\n') {
        match files.last_mut() {
            Some(file) if let Some(header) = HunkHeader::parse(line) => {
                old_left = header.old.len();
                new_left = header.new.len();
                file.hunks.push_str(line);
            }
            Some(file) if old_left + new_left > 0 || line.starts_with('\\') => {
                // Some programs leave out the space before an empty line of context.
                let kind = if line == "\n" { LineKind::Context } else { LineKind::of(line) };
                old_left = old_left.saturating_sub(kind.is_in_old().into());
                new_left = new_left.saturating_sub(kind.is_in_new().into());
                file.added += usize::from(kind == LineKind::Added);
                file.removed += usize::from(kind == LineKind::Removed);
                file.hunks.push_str(if line == "\n" { " \n" } else { line });
            }
            _ if line.starts_with("--- ") => old_name = line,
            _ if line.starts_with("+++ ") && !old_name.is_empty() => {
                let (path, kind) = match (name_in(old_name, "a/"), name_in(line, "b/")) {
                    (old, new) if old == "/dev/null" => (new, ChangeKind::Create),
                    (old, new) if new == "/dev/null" => (old, ChangeKind::Delete),
                    (_, new) => (new, ChangeKind::Modify),
                };
                files.push(FileDiff::new(path, kind));
            }
            _ => {}
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_is_split_at_its_headers_and_not_at_lines_that_look_like_them() {
        let first = "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- old\n+++ new\n same\n";
        let second = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n";
        let files = files_in(&format!("diff --git a/q.sql b/q.sql\n{first}{second}"));
        assert_eq!(unified(&files), format!("{first}{second}"));
        assert_eq!(FileDiff::totals(&files), (2, 1));
    }
}
