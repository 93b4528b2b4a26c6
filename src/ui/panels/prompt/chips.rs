//! The chips and the mentions of files in a draft. The cursor passes a chip, and deletes it, as a whole.

use std::ops::Range;

use crate::protocol::chips;
use crate::text::editor::{Editor, Motion};

/// No more of a draft is searched for chips and mentions, since every frame does so.
const MAX_SEARCHED_BYTES: usize = 64 << 10;

/// Something in the draft that stands for an attachment or a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Chip {
    pub bytes: Range<usize>,
    /// The path, if it is a mention such as `@a.py`. That is plain text, which can be typed and corrected.
    pub path: Option<String>,
}

/// Returns the chips and the mentions in a draft, in order.
pub fn find(draft: &str) -> Vec<Chip> {
    let draft = &draft[..draft.floor_char_boundary(MAX_SEARCHED_BYTES)];
    let mut found: Vec<_> = chips(draft).map(|bytes| Chip { bytes, path: None }).collect();
    found.extend(draft.match_indices('@').filter_map(|(start, _)| mention_at(draft, start)));
    found.sort_by_key(|chip| chip.bytes.start);
    found.dedup_by(|later, earlier| later.bytes.start < earlier.bytes.end);
    found
}

fn mention_at(draft: &str, start: usize) -> Option<Chip> {
    let starts_word = draft[..start].chars().next_back().is_none_or(|before| before.is_whitespace() || before == '(');
    if !starts_word {
        return None;
    }
    let rest = &draft[start + 1..];
    let (path, length) = if rest.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        (strings.next()?.ok()?, strings.byte_offset())
    } else {
        let word = rest.split(char::is_whitespace).next()?.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']);
        (word.to_owned(), word.len())
    };
    // Without a dot or a slash, it may as well be a person's handle or a decorator.
    path.contains(['.', '/']).then(|| Chip { bytes: start..start + 1 + length, path: Some(path) })
}

fn chip_around(editor: &Editor, byte: usize) -> Option<Range<usize>> {
    chips(editor.text()).find(|chip| chip.start < byte && byte < chip.end)
}

/// Moves the cursor, and on through any chip that it would end in.
pub fn move_cursor(editor: &mut Editor, motion: Motion, selects: bool) {
    let before = editor.cursor();
    editor.move_cursor(motion, selects);
    if let Some(chip) = chip_around(editor, editor.cursor()) {
        editor.place(if editor.cursor() < before { chip.start } else { chip.end }, selects);
    }
}

/// Deletes as far as a motion leads, and all of any chip that it reaches into.
pub fn delete(editor: &mut Editor, motion: Motion) {
    let target = editor.target(motion);
    if let Some(chip) = chip_around(editor, target).filter(|_| editor.selection().is_none()) {
        editor.place(if target < editor.cursor() { chip.start } else { chip.end }, true);
    }
    editor.delete(motion);
}
