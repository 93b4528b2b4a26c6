//! Shortens old tool results, which frees room without a request to the model and keeps the course of the work.

use crate::protocol::Message;

use crate::workspace::process::output::abridge;

/// How many of the latest results stay whole.
const KEPT_RESULTS: usize = 4;
const SHORTENED_BYTES: usize = 256;
const SHORTENED: &str = "\n[This old result was shortened. Repeat the call if you need it.]";

/// Returns the messages with their old results cut to head and tail and without pictures, or `None` if that changes
/// nothing.
pub fn prune(messages: &[Message]) -> Option<Vec<Message>> {
    let mut messages = messages.to_vec();
    // The results after the last reply have not been seen yet.
    let seen = messages.iter().rposition(|message| matches!(message, Message::Assistant { .. }))?;
    let unseen = messages[seen..].iter().filter(|message| matches!(message, Message::ToolResult { .. })).count();
    let results = messages.iter_mut().rev().filter(|message| matches!(message, Message::ToolResult { .. }));
    let mut has_pruned = false;
    for result in results.skip(KEPT_RESULTS.max(unseen)) {
        // A Skill is active for as long as its text is in the history.
        if let Message::ToolResult { skill: None, content, .. } = result
            && content.len() > 2 * SHORTENED_BYTES
        {
            *content = abridge(content, SHORTENED_BYTES) + SHORTENED;
            has_pruned = true;
        }
        has_pruned |= result.remove_pictures(|_| true);
    }
    for message in &mut messages {
        message.drop_replay();
    }
    has_pruned.then_some(messages)
}
