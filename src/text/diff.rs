//! Unified hunks as rows with a line-number gutter.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};
use unicode_segmentation::UnicodeSegmentation;

use super::line::Line;
use super::style::{Role, Style};
use super::wrap::{Breaks, hang, wrap};
use crate::protocol::diff::{Hunk, Hunks, LineKind};

/// Longer lines, and lines after this many pairs, are not compared word by word.
const MAX_COMPARED_BYTES: usize = 400;
const MAX_PAIRS: usize = 500;

/// Lays out hunks as rows. Long lines wrap rather than clip, since a diff under review must be seen whole.
pub fn layout(hunks: &Hunks, cells: usize) -> Vec<Line> {
    let hunks: Vec<_> = hunks.iter().collect();
    let last_line = hunks.last().map_or(0, |hunk| hunk.header.old.end.max(hunk.header.new.end));
    let digits = last_line.to_string().len().max(2);
    let show_numbers = cells >= 2 * digits + 24;
    let gutter = |old: Option<usize>, new: Option<usize>| {
        let number = |number: Option<usize>| number.map_or(String::new(), |number| number.to_string());
        if show_numbers { format!("{:>digits$} {:>digits$} ", number(old), number(new)) } else { String::new() }
    };
    let blank = gutter(None, None);

    // A carriage return is shown only where it tells lines apart.
    let mut content = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind != LineKind::Remark);
    let mixed_endings =
        content.clone().any(|line| line.raw.ends_with("\r\n")) && content.any(|line| !line.raw.ends_with("\r\n"));

    let mut rows = Vec::new();
    let mut changed = changed_words(&hunks);
    for hunk in &hunks {
        if hunk.offset > 0 {
            rows.push(Line::at(hunk.offset).with(format!("{blank}⋯"), Style::MUTED));
        }
        let mut old_numbers = hunk.header.old.start..;
        let mut new_numbers = hunk.header.new.start..;
        for diff_line in &hunk.lines {
            let offset = diff_line.offset;
            let text = diff_line.signed_text();
            let (marker, bg) = match diff_line.kind {
                LineKind::Added => (Style::fg(Role::Success).bold(), Some((Role::Added, Role::AddedWords))),
                LineKind::Removed => (Style::fg(Role::Error).bold(), Some((Role::Removed, Role::RemovedWords))),
                LineKind::Context => (Style::TEXT, None),
                LineKind::Remark => {
                    rows.push(Line::at(offset).with(format!("{blank}{text}"), Style::MUTED.italic()));
                    continue;
                }
            };
            let old = if diff_line.kind.is_in_old() { old_numbers.next() } else { None };
            let new = if diff_line.kind.is_in_new() { new_numbers.next() } else { None };

            let mut line = Line { code: Some(0), ..Line::at(offset) };
            let mut done = 1;
            for words in changed.remove(&offset).unwrap_or_default() {
                line.push(&text[done..words.start], Style::TEXT, offset + done);
                line.push(
                    &text[words.clone()],
                    Style { bg: bg.map(|(_, words)| words), ..Style::TEXT.bold() },
                    offset + words.start,
                );
                done = words.end;
            }
            line.push(&text[done..], Style::TEXT, offset + done);
            if mixed_endings && diff_line.raw.ends_with("\r\n") {
                line.decorate("<CR>", Style::MUTED);
            }
            let mut wrapped = wrap(line, cells.saturating_sub(blank.len() + 2), Breaks::Anywhere);
            let mut first = Line::default().with(gutter(old, new), Style::MUTED);
            first.mark_up(&text[..1], marker);
            first.decorate(" ", marker);
            hang(&mut wrapped, &first, &Line::default().with(format!("{blank}  "), Style::MUTED));
            rows.extend(wrapped.into_iter().map(|row| Line { bg: bg.map(|(row, _)| (0, row)), ..row }));
        }
    }
    rows
}

/// Returns, by each line's offset, the bytes in which it differs from the line that it replaces or that replaces it.
fn changed_words(hunks: &[Hunk]) -> HashMap<usize, Vec<Range<usize>>> {
    let mut pairs = Vec::new();
    for hunk in hunks {
        let lines: Vec<_> = hunk.lines.iter().filter(|line| line.kind != LineKind::Remark).collect();
        let runs: Vec<_> = lines.chunk_by(|line, next| line.kind == next.kind).collect();
        for [removed, added] in runs.array_windows() {
            if removed[0].kind == LineKind::Removed && added[0].kind == LineKind::Added {
                pairs.extend(removed.iter().zip(*added).map(|(old, new)| (*old, *new)));
            }
        }
    }

    let mut changed = HashMap::new();
    for (old, new) in pairs.into_iter().take(MAX_PAIRS) {
        let old_text = old.signed_text();
        let new_text = new.signed_text();
        if old_text.len().max(new_text.len()) > MAX_COMPARED_BYTES {
            continue;
        }
        let [old_words, new_words] = [old_text, new_text].map(|text| text[1..].split_word_bounds().collect::<Vec<_>>());
        let steps = similar::capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
        let bytes = |words: &[&str], indices: Range<usize>| {
            let offset = |index: usize| 1 + words[..index].iter().map(|word| word.len()).sum::<usize>();
            offset(indices.start)..offset(indices.end)
        };
        let (kept, differing): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.tag() == DiffTag::Equal);
        // Lines with little in common were rewritten, and emphasis would only be noise.
        let kept: usize = kept.iter().map(|step| old_text[bytes(&old_words, step.old_range())].trim().len()).sum();
        if 3 * kept >= old_text[1..].trim().len().min(new_text[1..].trim().len()) {
            let emphasised = |words: &[&str], side: fn(&DiffOp) -> Range<usize>| {
                differing.iter().map(|step| bytes(words, side(step))).filter(|bytes| !bytes.is_empty()).collect()
            };
            changed.insert(old.offset, emphasised(&old_words, DiffOp::old_range));
            changed.insert(new.offset, emphasised(&new_words, DiffOp::new_range));
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(hunks: &str, cells: usize) -> Vec<String> {
        layout(&hunks.into(), cells).iter().map(Line::text).collect()
    }

    #[test]
    fn lines_are_numbered_on_both_sides_and_shown_whole() {
        let hunks = "@@ -9,2 +9,2 @@\n keep\n-old\n+a new line that is too long for it\n@@ -20 +20,0 @@\n-gone\n";
        let expected = [
            " 9  9   keep",
            "10    - old",
            "   10 + a new line that is too",
            "         long for it",
            "      ⋯",
            "20    - gone",
        ];
        assert_eq!(rows(hunks, 30), expected);
    }

    #[test]
    fn only_the_changed_words_are_emphasised() {
        let rows = layout(
            &"@@ -1,2 +1,2 @@\n-let port = 8080;\n-one thing\n+let mut port = 9090;\n+quite another\n".into(),
            60,
        );
        let emphasised = rows.iter().flat_map(|row| &row.spans).filter(|span| span.style.bg.is_some());
        assert_eq!(emphasised.map(|span| span.text.trim()).collect::<Vec<_>>(), ["8080", "mut", "9090"]);
    }

    #[test]
    fn a_change_of_line_ending_alone_is_visible() {
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+a\n", 10), ["- a<CR>", "+ a"]);
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+b\r\n", 10), ["- a", "+ b"]);
    }
}
