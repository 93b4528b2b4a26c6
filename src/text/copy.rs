//! Selected rows as text: what is shown, less borders, labels and gutters, with soft wraps undone.

use std::ops::Range;

use super::line::{Line, Span};

/// The logical lines that hold any of the `selected` bytes of `source`.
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
        let (mut text, mut between, mut last_tab) = (String::new(), String::new(), None);
        for row in logical {
            between += &" ".repeat(row.continues.unwrap_or(0));
            for span in &row.spans {
                if span.markup && row.continues.is_none() {
                    between += &span.text;
                } else if let Some(piece) = selected_part(span, &selected) {
                    let before = std::mem::take(&mut between);
                    if wanted || (with_markup && row.continues.is_none()) {
                        text += &before;
                    }
                    wanted = true;
                    match span.source.clone().filter(|bytes| matches!(source.get(bytes.clone()), Some("\t" | "\n"))) {
                        // What stands in for a tab or a line break may be spread over two rows.
                        Some(tab) if last_tab.replace(tab.start) == Some(tab.start) => {}
                        Some(tab) => text += &source[tab],
                        None => text += piece,
                    }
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
    let (start, end) = (source.start.max(selected.start), source.end.min(selected.end));
    let exact = || span.text.get(start - source.start..end - source.start).filter(|_| source.len() == span.text.len());
    (start < end).then(|| exact().unwrap_or(&span.text))
}
