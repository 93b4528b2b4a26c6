//! Breaking text into rows.

use super::bidi;
use super::line::{Line, Span, source_lines};
use super::style::Style;
use super::width::{cluster_width, clusters};

/// Where a row may be broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breaks {
    /// Only where Unicode allows a line break. The space at a break may hang one cell over the edge.
    Words,
    Anywhere,
}

/// Returns how many bytes of `text` go on its first row, a newline that ends it included.
///
/// A row holds at least one cluster. The result depends on nothing before `text` and on
/// little beyond the row, which lets a caller resume wrapping at any row.
pub fn row_length(text: &str, cells: usize, breaks: Breaks) -> usize {
    fit(text, clusters(text), cells, breaks)
}

fn fit<'a>(text: &str, clusters: impl Iterator<Item = (usize, &'a str)>, cells: usize, breaks: Breaks) -> usize {
    let mut used = 0;
    for (offset, cluster) in clusters {
        if cluster == "\n" {
            return offset + 1;
        }
        used += cluster_width(cluster);
        if used > cells && offset > 0 {
            return match breaks {
                Breaks::Anywhere => offset,
                Breaks::Words if cluster == " " => offset + 1,
                Breaks::Words => last_break(&text[..offset + cluster.len()], offset),
            };
        }
    }
    text.len()
}

fn last_break(text: &str, limit: usize) -> usize {
    let mut boundaries = clusters(text).map(|(offset, _)| offset).peekable();
    let allowed = unicode_linebreak::linebreaks(text).map(|(offset, _)| offset).take_while(|offset| *offset <= limit);
    let between_clusters = allowed.filter(|offset| {
        while boundaries.next_if(|boundary| boundary < offset).is_some() {}
        boundaries.peek() == Some(offset)
    });
    between_clusters.last().unwrap_or(limit)
}

/// Returns the spans' clusters as they are drawn: a mark at the start of a span does not join the span before it.
fn drawn_clusters(spans: &[Span], skipped_bytes: usize) -> impl Iterator<Item = (usize, &str)> {
    let texts =
        spans.iter().enumerate().map(move |(index, span)| &span.text[if index == 0 { skipped_bytes } else { 0 }..]);
    texts
        .flat_map(clusters)
        .scan(0, |offset, (_, cluster)| Some((std::mem::replace(offset, *offset + cluster.len()), cluster)))
}

/// Returns `line` as rows of at most `cells`. There is always at least one.
pub fn wrap(mut line: Line, cells: usize, breaks: Breaks) -> Vec<Line> {
    if line.prose && line.spans.iter().any(|span| bidi::has_right_to_left(&span.text)) {
        line.right_to_left = Some(bidi::starts_right_to_left(&line.text()));
    }
    if line.width() <= cells {
        return vec![line];
    }
    let text = line.text();
    let mut rows = Vec::new();
    let mut start = 0;
    let mut anchor = line.anchor;
    let mut continues = None;
    let mut span_index = 0;
    let mut span_start = 0;
    while start < text.len() {
        let end =
            start + fit(&text[start..], drawn_clusters(&line.spans[span_index..], start - span_start), cells, breaks);
        let shown_end = match breaks {
            Breaks::Words => start + text[start..end].trim_end_matches(' ').len(),
            Breaks::Anywhere => end,
        };
        let mut spans = Vec::new();
        while let Some(span) = line.spans.get(span_index) {
            let span_end = span_start + span.text.len();
            let from = start.max(span_start);
            let to = shown_end.min(span_end);
            if from < to {
                spans.push(span.slice(from - span_start..to - span_start));
            }
            if span_end > end {
                break;
            }
            span_index += 1;
            span_start = span_end;
        }
        if start > 0 {
            anchor =
                spans.iter().find_map(|span| span.source.as_ref()).map_or(anchor, |source| source.start.max(anchor));
        }
        rows.push(Line { spans, anchor, continues, copied_as: None, ..line });
        start = end;
        continues = Some(end - shown_end);
    }
    rows
}

/// Lays out text without markup as rows.
pub fn plain(text: &str, style: Style, cells: usize, breaks: Breaks) -> Vec<Line> {
    let rows = source_lines(text).flat_map(|(offset, text)| {
        let mut line = Line { prose: breaks == Breaks::Words, ..Line::at(offset) };
        line.push(text, style, offset);
        wrap(line, cells, breaks)
    });
    rows.collect()
}

/// Puts `first` before the first row and `rest` before the others.
pub fn hang(rows: &mut [Line], first: &Line, rest: &Line) {
    for (index, row) in rows.iter_mut().enumerate() {
        let prefix = if index == 0 { first } else { rest };
        row.spans.splice(..0, prefix.spans.iter().cloned());
        row.bg = row.bg.map(|(column, role)| (column + prefix.width(), role));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, cells: usize) -> Vec<String> {
        plain(text, Style::TEXT, cells, Breaks::Words).iter().map(Line::text).collect()
    }

    #[test]
    fn breaks_fall_between_words_where_they_can() {
        assert_eq!(rows("one two three", 7), ["one two", "three"]);
        assert_eq!(rows("a unbreakable", 5), ["a", "unbre", "akabl", "e"]);
        assert_eq!(rows("日本語。日本", 6), ["日本", "語。日", "本"]);
        assert_eq!(rows("a\r\n\r\nb", 6), ["a", "", "b"]);
    }

    #[test]
    fn a_mark_that_starts_a_span_takes_its_own_cell() {
        let line = Line::default().with("a<", Style::TEXT).with("\u{301}bc", Style::TEXT);
        let rows: Vec<_> = wrap(line, 4, Breaks::Anywhere).iter().map(Line::text).collect();
        assert_eq!(rows, ["a<\u{301}b", "c"]);
    }

    #[test]
    fn wrapping_loses_nothing_and_never_overflows() {
        let pieces = ["a", "word", " ", " ", "日本", "e\u{301}", "👩‍👩‍👧", "🇳🇴", "-", ".", "한"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let text: String = (0..random.usize(1..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let cells = random.usize(2..20);
            let rows = plain(&text, Style::TEXT, cells, Breaks::Words);
            assert!(rows.iter().all(|row| row.width() <= cells), "{text:?} at {cells}");
            assert!(rows.is_sorted_by_key(|row| row.anchor));
            assert_eq!(rows.iter().map(Line::text).collect::<String>().replace(' ', ""), text.replace(' ', ""));
            for span in rows.iter().flat_map(|row| &row.spans) {
                assert_eq!(text[span.source.clone().unwrap()], span.text);
            }
        }
    }
}
