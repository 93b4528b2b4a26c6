//! Selected rows as text: what is shown, less borders, labels and gutters, with soft wraps undone.

use std::ops::Range;

use super::line::{Line, Span};
use super::width::is_invisible;

/// Returns the logical lines that hold any of the `selected` bytes of `source`.
///
/// `with_markup` keeps bullets, empty table cells and diff markers. They belong in a copy of several
/// lines, but not in a few words out of one.
pub fn lines(rows: &[Line], source: &str, selected: Range<usize>, with_markup: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for logical in rows.chunk_by(|_, next| next.continues.is_some()) {
        let logical = logical[0].copied_as.as_deref().map_or(logical, std::slice::from_ref);
        let spans = || logical.iter().flat_map(|row| &row.spans);
        let has_source = spans().any(|span| span.source.is_some());
        let is_label = !has_source
            && !spans().any(|span| span.markup)
            && spans().any(|span| !span.text.trim_matches([' ', '│']).is_empty());
        let mut wanted = !has_source && !is_label && selected.contains(&logical[0].anchor);
        let mut text = String::new();
        let mut between = String::new();
        let mut last_stand_in = None;
        for row in logical {
            between += &" ".repeat(row.continues.unwrap_or(0));
            for span in &row.spans {
                if span.markup && row.continues.is_none() {
                    between += &span.text;
                } else if let Some(piece) = selected_part(span, &selected) {
                    let before = std::mem::take(&mut between);
                    let stand_in = stands_for(span, source);
                    // A stand-in may be spread over several spans and rows.
                    if stand_in.as_ref().is_some_and(|bytes| last_stand_in.replace(bytes.start) == Some(bytes.start)) {
                        continue;
                    }
                    if wanted || (with_markup && row.continues.is_none()) {
                        text += &before;
                    }
                    wanted = true;
                    text += stand_in.map_or(piece, |bytes| &source[bytes]);
                }
            }
        }
        if wanted {
            lines.push(if with_markup { text + between.trim_end() } else { text });
        }
    }
    lines
}

fn selected_part<'a>(span: &'a Span, selected: &Range<usize>) -> Option<&'a str> {
    let source = span.source.as_ref()?;
    let start = source.start.max(selected.start);
    let end = source.end.min(selected.end);
    let exact = || span.text.get(start - source.start..end - source.start).filter(|_| source.len() == span.text.len());
    (start < end).then(|| exact().unwrap_or(&span.text))
}

/// Returns the source of a formula, or of the tab or other invisible character that a span spells out. A soft break
/// stays the space it is shown as.
fn stands_for(span: &Span, source: &str) -> Option<Range<usize>> {
    if span.copies_source {
        return span.source.clone();
    }
    let character = source.get(span.source.clone()?)?.parse::<char>().ok()?;
    span.source.clone().filter(|_| is_invisible(character) && (character, span.text.as_str()) != ('\n', " "))
}
