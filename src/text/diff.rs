//! Unified hunks as rows with a line-number gutter.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};
use unicode_segmentation::UnicodeSegmentation;

use super::line::{Line, source_lines};
use super::style::{Role, Style};
use super::wrap::{Breaks, hang, wrap};

/// Longer lines, and lines after this many pairs, are not compared word by word.
const MAX_COMPARED_BYTES: usize = 400;
const MAX_PAIRS: usize = 500;

/// Lays out hunks as rows. Long lines wrap rather than clip, since a diff under review must be seen whole.
pub fn layout(hunks: &str, cells: usize) -> Vec<Line> {
    let last_header = hunks.lines().rfind(|line| line.starts_with("@@"));
    let (old_end, new_end) = last_header.map_or((0, 0), |header| {
        let [old, new] = ranges(header);
        (old.0 + old.1, new.0 + new.1)
    });
    let digits = old_end.max(new_end).to_string().len().max(2);
    let show_numbers = cells >= 2 * digits + 24;
    let gutter = |old: Option<usize>, new: Option<usize>| {
        let number = |number: Option<usize>| number.map_or(String::new(), |number| number.to_string());
        if show_numbers { format!("{:>digits$} {:>digits$} ", number(old), number(new)) } else { String::new() }
    };
    let blank = gutter(None, None);

    // A carriage return is shown only where it tells lines apart.
    let mut content = hunks.split_inclusive('\n').filter(|line| line.starts_with([' ', '+', '-']));
    let mixed_endings =
        content.clone().any(|line| line.ends_with("\r\n")) && content.any(|line| !line.ends_with("\r\n"));

    let mut rows = Vec::new();
    let mut changed = changed_words(hunks);
    let mut old = 0;
    let mut new = 0;
    for (offset, text) in source_lines(hunks) {
        let (numbers, marker, bg) = match text.as_bytes().first() {
            Some(b'@') => {
                [(old, _), (new, _)] = ranges(text);
                if offset > 0 {
                    rows.push(Line::at(offset).with(format!("{blank}⋯"), Style::MUTED));
                }
                continue;
            }
            Some(b'+') => ((None, Some(new)), Style::fg(Role::Success).bold(), Some((Role::Added, Role::AddedWords))),
            Some(b'-') => ((Some(old), None), Style::fg(Role::Error).bold(), Some((Role::Removed, Role::RemovedWords))),
            Some(b' ') => ((Some(old), Some(new)), Style::TEXT, None),
            _ => {
                rows.push(Line::at(offset).with(format!("{blank}{text}"), Style::MUTED.italic()));
                continue;
            }
        };
        old += usize::from(numbers.0.is_some());
        new += usize::from(numbers.1.is_some());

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
        if mixed_endings && hunks[offset + text.len()..].starts_with('\r') {
            line.decorate("<CR>", Style::MUTED);
        }
        let mut wrapped = wrap(line, cells.saturating_sub(blank.len() + 2), Breaks::Anywhere);
        let mut first = Line::default().with(gutter(numbers.0, numbers.1), Style::MUTED);
        first.mark_up(&text[..1], marker);
        first.decorate(" ", marker);
        hang(&mut wrapped, &first, &Line::default().with(format!("{blank}  "), Style::MUTED));
        rows.extend(wrapped.into_iter().map(|row| Line { bg: bg.map(|(row, _)| (0, row)), ..row }));
    }
    rows
}

/// Returns, by each line's offset, the bytes in which it differs from the line that it replaces or that replaces it.
fn changed_words(hunks: &str) -> HashMap<usize, Vec<Range<usize>>> {
    let lines: Vec<_> = source_lines(hunks).filter(|(_, text)| !text.starts_with('\\')).collect();
    let runs: Vec<_> = lines.chunk_by(|a, b| a.1.get(..1) == b.1.get(..1)).collect();
    let replacements = runs.windows(2).filter(|pair| pair[0][0].1.starts_with('-') && pair[1][0].1.starts_with('+'));
    let pairs = replacements.flat_map(|pair| pair[0].iter().zip(pair[1])).take(MAX_PAIRS);

    let mut changed = HashMap::new();
    for (old, new) in pairs.filter(|(old, new)| old.1.len().max(new.1.len()) <= MAX_COMPARED_BYTES) {
        let [old_words, new_words] = [old.1, new.1].map(|text| text[1..].split_word_bounds().collect::<Vec<_>>());
        let steps = similar::capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
        let bytes = |words: &[&str], indices: Range<usize>| {
            let offset = |index: usize| 1 + words[..index].iter().map(|word| word.len()).sum::<usize>();
            offset(indices.start)..offset(indices.end)
        };
        let (kept, differing): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.tag() == DiffTag::Equal);
        // Lines with little in common were rewritten, and emphasis would only be noise.
        let kept: usize = kept.iter().map(|step| old.1[bytes(&old_words, step.old_range())].trim().len()).sum();
        if 3 * kept >= old.1[1..].trim().len().min(new.1[1..].trim().len()) {
            let emphasised = |words: &[&str], side: fn(&DiffOp) -> Range<usize>| {
                differing.iter().map(|step| bytes(words, side(step))).filter(|bytes| !bytes.is_empty()).collect()
            };
            changed.insert(old.0, emphasised(&old_words, DiffOp::old_range));
            changed.insert(new.0, emphasised(&new_words, DiffOp::new_range));
        }
    }
    changed
}

/// Returns the start and length of the old and the new side of a header such as `@@ -1,2 +3,4 @@`.
fn ranges(header: &str) -> [(usize, usize); 2] {
    ['-', '+'].map(|sign| {
        let range = header.split(' ').find_map(|word| word.strip_prefix(sign)).unwrap_or("");
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        let number = |text: &str| text.parse::<u32>().unwrap_or(0) as usize;
        (number(start), number(length))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(hunks: &str, cells: usize) -> Vec<String> {
        layout(hunks, cells).iter().map(Line::text).collect()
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
        let rows =
            layout("@@ -1,2 +1,2 @@\n-let port = 8080;\n-one thing\n+let mut port = 9090;\n+quite another\n", 60);
        let emphasised = rows.iter().flat_map(|row| &row.spans).filter(|span| span.style.bg.is_some());
        assert_eq!(emphasised.map(|span| span.text.trim()).collect::<Vec<_>>(), ["8080", "mut", "9090"]);
    }

    #[test]
    fn a_change_of_line_ending_alone_is_visible() {
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+a\n", 10), ["- a<CR>", "+ a"]);
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+b\r\n", 10), ["- a", "+ b"]);
    }
}
