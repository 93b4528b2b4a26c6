//! Unified hunks as rows with a line-number gutter.

use super::line::{Line, source_lines};
use super::style::{Role, Style};
use super::wrap::{Breaks, hang, wrap};

/// Long lines wrap rather than clip, since a diff under review must be seen whole.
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
    let (mut old, mut new) = (0, 0);
    for (offset, text) in source_lines(hunks) {
        let (numbers, marker, fill) = match text.as_bytes().first() {
            Some(b'@') => {
                [(old, _), (new, _)] = ranges(text);
                if offset > 0 {
                    rows.push(Line::at(offset).with(format!("{blank}⋯"), Style::MUTED));
                }
                continue;
            }
            Some(b'+') => {
                ((None, Some(new)), Line::default().with("+ ", Style::ink(Role::Success).bold()), Some(Role::Added))
            }
            Some(b'-') => {
                ((Some(old), None), Line::default().with("- ", Style::ink(Role::Error).bold()), Some(Role::Removed))
            }
            Some(b' ') => ((Some(old), Some(new)), Line::default().with("  ", Style::TEXT), None),
            _ => {
                rows.push(Line::at(offset).with(format!("{blank}{text}"), Style::MUTED.italic()));
                continue;
            }
        };
        old += usize::from(numbers.0.is_some());
        new += usize::from(numbers.1.is_some());

        let mut line = Line { code: Some(0), ..Line::at(offset) };
        line.push(&text[1..], Style::TEXT, offset + 1);
        if mixed_endings && hunks[offset + text.len()..].starts_with('\r') {
            line.decorate("<CR>", Style::MUTED);
        }
        let mut wrapped = wrap(line, cells.saturating_sub(blank.len() + 2), Breaks::Anywhere);
        let mut first = Line::default().with(gutter(numbers.0, numbers.1), Style::MUTED);
        first.spans.extend(marker.spans);
        hang(&mut wrapped, &first, &Line::default().with(format!("{blank}  "), Style::MUTED));
        rows.extend(wrapped.into_iter().map(|row| Line { fill: fill.map(|role| (0, role)), ..row }));
    }
    rows
}

/// Start and length of the old and the new side of `@@ -1,2 +3,4 @@`.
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
    fn a_change_of_line_ending_alone_is_visible() {
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+a\n", 10), ["- a<CR>", "+ a"]);
        assert_eq!(rows("@@ -1 +1 @@\n-a\r\n+b\r\n", 10), ["- a", "+ b"]);
    }
}
