//! What a compaction keeps word for word.

use serde_json::Value;

use crate::agent::context::budget::{Budget, total_bytes};
use crate::agent::context::pictures;
use crate::protocol::{Content, History, Message, Note, ToolCall};
use crate::tools::summarise;
use crate::util::take_room;
use crate::workspace::process::output::abridge;

/// Text cut shorter than this says nothing.
pub const MIN_CUT_BYTES: usize = 64;

/// The parts of the history that outlast a compaction, and whether the rest needs a summary.
pub struct Plan {
    /// The user's requests, to be quoted in the checkpoint.
    pub requests: Vec<String>,
    pub calls: Vec<String>,
    pub kept: Vec<Message>,
    /// Some messages go altogether, and so a summary has to stand for them.
    pub needs_summary: bool,
}

/// Chooses what to keep. `fixed_bytes` is the size of the system prompt and the tools, and `summary_bytes` is the
/// summary's allowance.
pub fn plan(history: &History, budget: &Budget, fixed_bytes: usize, summary_bytes: usize) -> Plan {
    let messages = &history.messages[..];
    // The model has yet to see the results of its last calls, and would only ask for them again.
    let unseen = match messages.iter().enumerate().rfind(|(_, message)| matches!(message, Message::Assistant { .. })) {
        Some((index, Message::Assistant { calls, .. })) => index + usize::from(calls.is_empty()),
        _ => 0,
    };
    // A request that is about to be answered is never cut.
    let (earlier, request) =
        messages.split_at(messages.len() - usize::from(matches!(messages.last(), Some(Message::User(_)))));
    // A picture takes the room of so much text.
    let weight = |messages: &[Message]| total_bytes(messages) + budget.bytes(pictures::tokens(messages));
    let requests = quotes(history, earlier, budget);
    let mut users_pictures =
        pictures::of_latest_request(earlier, budget.window / 5).filter(|_| pictures::tokens(request) == 0);
    let call_bytes = budget.bytes(budget.window / 32);
    let taken = fixed_bytes
        + summary_bytes
        + call_bytes
        + requests.iter().map(String::len).sum::<usize>()
        + weight(users_pictures.as_slice())
        + weight(request);
    let room = budget.bytes(budget.percent(75)).saturating_sub(taken);

    let recent = budget.bytes(budget.settings.recent.min(budget.window / 6)).min(room);
    let mut start = unseen.min(earlier.len());
    let mut bytes = 0;
    for (index, message) in earlier.iter().enumerate().rev() {
        bytes += weight(std::slice::from_ref(message));
        if bytes > recent {
            break;
        } else if !matches!(message, Message::ToolResult { .. }) {
            start = start.min(index);
        }
    }
    let cuts = std::iter::successors(Some(room.max(MIN_CUT_BYTES)), |limit| {
        Some(limit * 7 / 8).filter(|limit| *limit >= MIN_CUT_BYTES)
    });
    let mut tries = cuts.map(|limit| earlier[start..].iter().map(|message| cut(message, limit)).collect::<Vec<_>>());
    let mut kept = tries.find(|kept| weight(kept) <= room).unwrap_or_default();
    let needs_summary = kept.len() < earlier.len();
    let calls = past_calls(history, &earlier[..earlier.len() - kept.len()], call_bytes);
    let is_kept =
        |note: &mut Message| note.attachments().all(|own| pictures::pictures(&kept).any(|other| other.id == own.id));
    users_pictures.take_if(is_kept);
    kept.splice(..0, users_pictures);
    kept.extend_from_slice(request);
    Plan { requests, calls, kept, needs_summary }
}

fn past_calls(history: &History, dropped: &[Message], mut room: usize) -> Vec<String> {
    let calls = dropped
        .iter()
        .flat_map(|message| if let Message::Assistant { calls, .. } = message { &calls[..] } else { &[] });
    let failures = dropped
        .iter()
        .filter_map(|message| if let Message::ToolResult { failed, .. } = message { Some(*failed) } else { None });
    let line = |(call, failed): (&ToolCall, bool)| {
        let subject: String =
            summarise(call).subject.chars().take_while(|character| *character != '\n').take(80).collect();
        format!("{} {subject}{}", call.name, if failed { " (failed)" } else { "" })
    };
    let mut all = history.checkpoint.as_ref().map(|checkpoint| checkpoint.calls.clone()).unwrap_or_default();
    all.extend(calls.zip(failures).map(line));
    let too_old = all.iter().rposition(|line| !take_room(&mut room, line.len() + 3));
    all.split_off(too_old.map_or(0, |index| index + 1))
}

/// Returns the requests to quote: the first, the last, and as many of the latest others as there is room for.
fn quotes(history: &History, messages: &[Message], budget: &Budget) -> Vec<String> {
    let mut all = history.checkpoint.as_ref().map(|checkpoint| checkpoint.requests.clone()).unwrap_or_default();
    for message in messages {
        let Message::User(content) = message else { continue };
        let quote = abridge(&content.to_text(), budget.bytes(budget.window / 6));
        // A request that the last compaction both quoted and kept is met a second time.
        if all.first() != Some(&quote) || all.len() > 1 {
            // Of two equal requests the later is kept, but the first of the session always stays.
            let others = all.split_off(all.len().min(1));
            all.extend(others.into_iter().filter(|earlier| *earlier != quote));
            all.push(quote);
        }
    }
    let mut room = budget.bytes(budget.settings.requests.min(budget.window / 8));
    for index in (1..all.len().saturating_sub(1)).rev() {
        if !take_room(&mut room, all[index].len()) {
            all.remove(index);
        }
    }
    all
}

/// Returns a copy of the message without its reasoning, and with no text longer than `limit` bytes.
pub fn cut(message: &Message, limit: usize) -> Message {
    let pictures = pictures::pictures(std::slice::from_ref(message)).cloned();
    let mut message = message.clone();
    match &mut message {
        Message::User(content) => {
            *content = Content::request(&abridge(&content.to_text(), limit), pictures.collect(), &[])
        }
        Message::Note(Note { text, .. }) | Message::ToolResult { content: text, .. } => *text = abridge(text, limit),
        Message::Assistant { text, reasoning, calls, replay } => {
            *text = abridge(text, limit);
            *reasoning = String::new();
            *replay = None;
            for argument in
                calls.iter_mut().filter_map(|call| call.arguments.as_object_mut()).flat_map(|all| all.values_mut())
            {
                if let Value::String(text) = argument {
                    *text = abridge(text, limit);
                }
            }
        }
    }
    message
}
