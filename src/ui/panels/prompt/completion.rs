//! What the text at the cursor asks to have completed.

use std::ops::Range;

use crate::text::editor::Editor;

const MAX_QUERY_BYTES: usize = 200;

/// The word at the cursor that asks for completions.
#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub kind: Kind,
    /// The word's bytes in the draft, with the `/`, `@` or `$`.
    pub bytes: Range<usize>,
    pub query: String,
}

/// What is being completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Command,
    Path,
    Skill,
}

/// Returns the word to complete, if any. The cursor has to be at the end of the word.
pub fn trigger(editor: &Editor) -> Option<Trigger> {
    let (before, after) = editor.text().split_at(editor.cursor());
    let recent = &before[before.floor_char_boundary(before.len().saturating_sub(MAX_QUERY_BYTES))..];
    let open_quote =
        recent.rfind("@\"").map(|start| &recent[start..]).filter(|quoted| !quoted[2..].contains(['"', '\n']));
    let word = open_quote.or(recent.rsplit(char::is_whitespace).next())?.trim_start_matches('(');
    let bytes = before.len() - word.len()..before.len();
    let is_whole = word.len() < MAX_QUERY_BYTES
        && editor.selection().is_none()
        && after.chars().next().is_none_or(char::is_whitespace);
    let kind = match word.chars().next().filter(|_| is_whole)? {
        '/' if bytes.start == 0 && after.is_empty() => Kind::Command,
        '@' => Kind::Path,
        '$' if before.split_whitespace().all(|word| word.starts_with('$')) => Kind::Skill,
        _ => return None,
    };
    Some(Trigger { kind, bytes, query: word[1..].trim_start_matches('"').to_owned() })
}

/// Returns `@path`, quoted if need be. A space follows, except after a folder that can be typed on into.
pub fn mention(path: &str) -> String {
    if path.contains(|character: char| character.is_whitespace() || character == '"') {
        format!("@{} ", serde_json::json!(path))
    } else {
        format!("@{path}{}", if path.ends_with('/') { "" } else { " " })
    }
}

/// Returns the path in a command's argument, which may be bare, quoted or a mention.
pub fn path_in(argument: &str) -> String {
    let path = argument.strip_prefix('@').unwrap_or(argument);
    let unquoted = |quote: char| path.strip_prefix(quote)?.strip_suffix(quote);
    serde_json::from_str(path).unwrap_or_else(|_| unquoted('"').or(unquoted('\'')).unwrap_or(path).to_owned())
}
