//! Keeps the content of secret files out of the cards that are stored, and out of exports.

use std::path::Path;

use serde_json::Value;

use crate::protocol::{Body, Entry, FileDiff, ToolCall, ToolCard, ToolKind};
use crate::workspace::secrets::{has_secret_name, holds_secrets, shows_secrets};

const LEFT_OUT: &str = "[Secret, left out]";
/// The arguments that say which file a call is about, and hold nothing of it.
const KEPT_ARGUMENTS: [&str; 3] = ["path", "start_line", "end_line"];

/// Leaves of some diffs what a card keeps: only the hunks, and of a secret file not even those. The user has seen the
/// true diff at the approval, and undo has its own copy.
pub fn redact_diffs(diffs: &mut [FileDiff]) {
    for diff in diffs {
        diff.new_text = None;
        diff.pictures = None;
        if !diff.hunks.is_empty() && is_secret_diff(diff) {
            diff.withhold("secret, not kept");
        }
    }
}

fn is_secret_diff(diff: &FileDiff) -> bool {
    diff.is_secret || holds_secrets(Path::new(&diff.path), diff.hunks.as_str().as_bytes())
}

/// Removes secrets from an entry and its call. An export is made to be passed on, so it lacks even what the user has
/// let the model read.
pub fn for_export(mut entry: Entry, call: Option<&mut ToolCall>) -> Entry {
    let Body::Tool(card) = &mut entry.body else { return entry };
    let names_secret = names_secret_file(card);
    let Some(detail) = &mut card.detail else { return entry };
    let edits_secret = detail.diffs.iter().any(is_secret_diff);
    redact_diffs(&mut detail.diffs);
    let is_in_output = match &detail.excerpt {
        Some(excerpt) => holds_secrets(Path::new(&excerpt.path), detail.output.as_bytes()),
        None => shows_secrets(&detail.output),
    };
    let shows_secret = names_secret || detail.is_secret || is_in_output;
    if shows_secret {
        entry.attachments.clear();
    }
    if shows_secret && !detail.output.is_empty() && detail.diffs.is_empty() {
        detail.output = LEFT_OUT.to_owned();
        detail.color_spans.clear();
    }
    // The arguments of an edit quote the file.
    let is_edit = card.kind() == ToolKind::Edit;
    if let Some(call) = call.filter(|_| edits_secret || (is_edit && shows_secret)) {
        match &mut call.arguments {
            Value::Object(arguments) => arguments.retain(|name, _| KEPT_ARGUMENTS.contains(&name.as_str())),
            other => *other = LEFT_OUT.into(),
        }
    }
    entry
}

/// Returns whether a card names a secret file. Its subject is a path, or a command line with paths in it.
fn names_secret_file(card: &ToolCard) -> bool {
    let words = card.subject.split(|character: char| character.is_whitespace() || "'\"<>;|&()=:,".contains(character));
    let paths = card.arguments.iter().filter(|(name, _)| name == "path").map(|(_, path)| path.as_str());
    words.chain(paths).chain([card.subject.as_str()]).any(|word| has_secret_name(Path::new(word)))
}
