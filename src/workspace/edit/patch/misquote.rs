//! Puts right the ways in which models misquote the text that they want replaced.

use similar::{DiffTag, TextDiff};

/// Returns the old and new text as they were evidently meant, if a known slip keeps `old` from occurring in `body`.
pub(super) fn correct(body: &str, old: &str, new: &str) -> Option<(String, String)> {
    if let Some(old) = without_line_numbers(old) {
        // The lines that the model adds may have no number.
        let new = new.split_inclusive('\n').map(|line| strip_line_number(line).unwrap_or(line)).collect();
        return Some((old, new));
    }
    if !old.contains('\n') && old.contains("\\n") && body.contains(&unescape(old)) {
        return Some((unescape(old), unescape(new)));
    }
    with_own_typography(body, old, new)
}

fn without_line_numbers(text: &str) -> Option<String> {
    text.split_inclusive('\n').map(|line| strip_line_number(line).or((line == "\n").then_some(line))).collect()
}

/// Removes the `12: ` or `12- ` that `read_file` and `search` put before a line.
fn strip_line_number(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(|character: char| character.is_ascii_digit());
    let rest = rest.strip_prefix([':', '-']).filter(|_| rest.len() < line.len())?;
    rest.strip_prefix(' ').or(rest.trim().is_empty().then_some(rest))
}

/// Removes one level of escapes, for a model that has escaped its JSON twice.
fn unescape(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"")
}

fn plain(character: char) -> char {
    match character {
        '“' | '”' | '„' | '«' | '»' => '"',
        '‘' | '’' | '‚' => '\'',
        '‐' | '‑' | '–' | '—' | '−' => '-',
        '\u{a0}' | '\u{202f}' | '\u{3000}' => ' ',
        other => other,
    }
}

/// Finds `old` but for its quotes, dashes and spaces. Whatever the model leaves unchanged keeps the file's characters.
fn with_own_typography(body: &str, old: &str, new: &str) -> Option<(String, String)> {
    let plain_body: String = body.chars().map(plain).collect();
    let plain_old: String = old.chars().map(plain).collect();
    let start = plain_body.find(&plain_old).filter(|start| plain_body.rfind(&plain_old) == Some(*start))?;
    let skipped = plain_body[..start].chars().count();
    let actual: Vec<char> = body.chars().skip(skipped).take(old.chars().count()).collect();
    let new_characters: Vec<char> = new.chars().collect();
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_chars(old, new);
    let mut replacement = String::new();
    for (tag, kept, added) in diff.ops().iter().map(|operation| operation.as_tag_tuple()) {
        replacement.extend(if tag == DiffTag::Equal { &actual[kept] } else { &new_characters[added] });
    }
    Some((actual.into_iter().collect(), replacement))
}
