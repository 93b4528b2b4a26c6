//! Recognises a line that stands for code which a model has left out, such as `# ... rest unchanged ...`.

use std::collections::HashSet;

const COMMENT_MARKS: [&str; 7] = ["//", "#", "/*", "<!--", "--", ";", "{/*"];
const OMISSIONS: [&str; 9] =
    ["rest", "existing", "unchanged", "remaining", "same", "other", "omitted", "previous", "original"];
const HINTS: [&str; 8] = ["snip", "before", "above", "elided", "truncated", "etc", "brevity", "untouched"];
const MAX_HINT_WORDS: usize = 8;
/// The lines that a plain placeholder has to replace, and those by which an edit with a mere hint has to shrink the
/// file.
const MIN_PLAIN_LOSS: usize = 2;
const MIN_HINTED_LOSS: usize = 3;
const PHRASES: [&str; 7] = [
    "rest of the code",
    "rest of the file",
    "rest of the class",
    "rest of the function",
    "remains the same",
    "remain the same",
    "existing code",
];

pub(super) fn is_placeholder(line: &str) -> bool {
    let line = line.trim();
    let Some(comment) = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark)) else {
        return is_bare_placeholder(line);
    };
    let comment = comment.to_lowercase();
    let words: Vec<_> = comment.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let has_ellipsis = comment.contains("...") || comment.contains('…');
    let names_omission = words.is_empty() || words.iter().any(|word| OMISSIONS.contains(word));
    (has_ellipsis && names_omission) || (words.len() <= 8 && PHRASES.iter().any(|phrase| comment.contains(phrase)))
}

/// Returns whether a line is a placeholder outside a comment. Prose and data have no comments, and there models write
/// `[... rest unchanged ...]`. `...rest` is JavaScript.
fn is_bare_placeholder(line: &str) -> bool {
    let is_marked = line.starts_with(['.', '…', '[', '(']) && line.ends_with(['.', '…', ']', ')']);
    let inner = line.trim_matches(['.', '…', '[', ']', '(', ')', ' ']).to_lowercase();
    let words: Vec<_> = inner.split(' ').collect();
    is_marked
        && (2..=8).contains(&words.len())
        && words.iter().all(|word| word.chars().all(char::is_alphabetic))
        && (inner.starts_with("rest of")
            || ["unchanged", "omitted", "existing", "remaining"].iter().any(|word| words.contains(word)))
}

/// Returns whether a line has a comment such as "as before". That is a placeholder only where lines have been lost.
pub(super) fn excuses_omission(line: &str) -> bool {
    let comment =
        ["//", "#", "/*"].iter().find_map(|mark| line.split_once(mark)).map(|(_, comment)| comment.to_lowercase());
    let excuses = ["as before", "as above", "unchanged", "the same", "existing", "omitted", "rest of"];
    comment.is_some_and(|comment| excuses.iter().any(|excuse| comment.contains(excuse)))
}

/// Returns a line of `new` that stands for lines of `old` which are gone.
///
/// Real comments use the same words, so the less plain a line is, the more has to be lost.
pub fn find_omission<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    let lines = |text: &'_ str| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect::<HashSet<_>>()
    };
    let old_lines = lines(old);
    let new_lines = lines(new);
    let lost = old_lines.difference(&new_lines).count();
    let added = new_lines.difference(&old_lines).count();
    new.lines().map(str::trim).filter(|line| !old_lines.contains(*line)).find(|line| {
        let comment = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark));
        let trailing = || [" // ", " # ", " /* "].iter().find_map(|mark| Some(line.split_once(mark)?.1));
        let Some(comment) = comment.or_else(trailing).map(|comment| comment.trim().to_lowercase()) else {
            return lost >= MIN_PLAIN_LOSS && is_bare_placeholder(line);
        };
        let words: Vec<_> =
            comment.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let names_omission = words.iter().any(|word| OMISSIONS.contains(word) || HINTS.contains(word));
        let has_ellipsis = comment.starts_with("...") || comment.starts_with('…');
        let is_hint = words.len() <= MAX_HINT_WORDS && (names_omission || has_ellipsis);
        (has_ellipsis && names_omission && lost >= MIN_PLAIN_LOSS) || (is_hint && lost >= added + MIN_HINTED_LOSS)
    })
}

/// Returns the first placeholder in `new` that `old` does not hold too.
pub(super) fn find_placeholder<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    let known: HashSet<_> = old.lines().filter(|line| is_placeholder(line)).map(str::trim).collect();
    new.lines().map(str::trim).find(|line| is_placeholder(line) && !known.contains(line))
}
