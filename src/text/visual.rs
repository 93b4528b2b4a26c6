//! A row's clusters from left to right. Painting and pointing both go through here, so they agree.

use std::ops::Range;

use super::bidi;
use super::line::{Line, Span};
use super::width::{cluster_width, clusters};

/// One or more clusters that read in one direction.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    /// The clusters, in reading order.
    pub text: &'a str,
    pub span: &'a Span,
    /// The offset of `text` in the span's text.
    byte: usize,
    /// Whether the text reads from right to left.
    pub backwards: bool,
}

impl Placed<'_> {
    /// Returns the bytes that this takes of the span's text.
    pub fn bytes(&self) -> Range<usize> {
        self.byte..self.byte + self.text.len()
    }

    pub fn source(&self) -> Option<Range<usize>> {
        self.span.source_of(self.bytes())
    }
}

fn reorders(line: &Line, spans: &[Span]) -> bool {
    line.prose && (line.right_to_left == Some(true) || spans.iter().any(|span| bidi::has_right_to_left(&span.text)))
}

/// Returns whether a row needs reordering for right-to-left text. If not, its spans are shown as they are.
pub fn is_reordered(line: &Line) -> bool {
    reorders(line, &line.spans)
}

pub fn phrases(line: &Line) -> Vec<Placed<'_>> {
    let mut placed = Vec::new();
    // Bullets and table borders stay where they are; only the text between them is reordered.
    for spans in line.spans.chunk_by(|a, b| a.source.is_some() == b.source.is_some()) {
        if spans[0].source.is_none() || !reorders(line, spans) {
            placed.extend(spans.iter().map(|span| Placed { text: &span.text, span, byte: 0, backwards: false }));
            continue;
        }
        let phrases = spans.iter().flat_map(|span| {
            bidi::phrases(&span.text).map(move |(bytes, last)| {
                (Placed { byte: bytes.start, text: &span.text[bytes], span, backwards: false }, last)
            })
        });
        let (logical, last_clusters): (Vec<_>, Vec<_>) = phrases.unzip();
        let order = bidi::visual_order(&last_clusters, line.right_to_left);
        placed.extend(order.map(|(index, backwards)| Placed { backwards, ..logical[index] }));
    }
    placed
}

/// Like [`phrases`], but with one item for each cluster.
pub fn placed(line: &Line) -> Vec<Placed<'_>> {
    let mut placed = Vec::new();
    for phrase in phrases(line) {
        let first = placed.len();
        placed.extend(clusters(phrase.text).map(|(byte, text)| Placed { text, byte: phrase.byte + byte, ..phrase }));
        if phrase.backwards {
            placed[first..].reverse();
        }
    }
    placed
}

fn with_columns(line: &Line) -> impl Iterator<Item = (Range<usize>, Placed<'_>)> {
    placed(line).into_iter().scan(0, |right, placed| {
        let left = std::mem::replace(right, *right + cluster_width(placed.text));
        Some((left..*right, placed))
    })
}

/// Returns the cluster that the cell in `column` shows.
pub fn at_column(line: &Line, column: usize) -> Option<Placed<'_>> {
    with_columns(line).find(|(columns, _)| columns.contains(&column)).map(|(_, placed)| placed)
}

/// Returns the source position between clusters that is nearest to a place, given in half cells.
pub fn position_at(line: &Line, half_cells: usize) -> Option<usize> {
    let sourced = with_columns(line).filter(|(_, placed)| placed.span.source.is_some());
    let distance = |columns: &Range<usize>| {
        (2 * columns.start).saturating_sub(half_cells) + (half_cells + 1).saturating_sub(2 * columns.end)
    };
    let (columns, placed) = sourced.min_by_key(|(columns, _)| distance(columns))?;
    let on_the_right = half_cells >= columns.start + columns.end;
    placed.source().map(|source| if on_the_right == placed.backwards { source.start } else { source.end })
}

/// Returns the column at whose left edge a cursor at this source position stands.
pub fn caret_column(line: &Line, position: usize) -> usize {
    let edge = |(columns, placed): (Range<usize>, Placed), leading: bool| {
        let source = placed.source()?;
        (position == if leading { source.start } else { source.end }).then_some(if leading == placed.backwards {
            columns.end
        } else {
            columns.start
        })
    };
    // The cursor stands after what was just typed, if there is any.
    [false, true]
        .into_iter()
        .find_map(|leading| with_columns(line).find_map(|placed| edge(placed, leading)))
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::style::Style;
    use crate::text::wrap::{Breaks, plain};

    fn rows(text: &str, cells: usize) -> Vec<Line> {
        plain(text, Style::TEXT, cells, Breaks::Words)
    }

    #[test]
    fn cells_map_back_to_the_source() {
        let line = &rows("a\t日b", 80)[0];
        let sources: Vec<_> = (0..8).map(|column| at_column(line, column).and_then(|placed| placed.source())).collect();
        assert_eq!(sources, [Some(0..1), Some(1..2), Some(1..2), Some(1..2), Some(2..5), Some(2..5), Some(5..6), None]);
        assert_eq!([0, 1, 9, 10, 99].map(|half_cells| position_at(line, half_cells).unwrap()), [0, 1, 2, 5, 6]);
    }

    #[test]
    fn a_wrapped_row_keeps_the_direction_of_its_paragraph() {
        let shown = |text| {
            rows(text, 6)
                .iter()
                .map(|row| placed(row).iter().map(|placed| placed.text).collect())
                .collect::<Vec<String>>()
        };
        assert_eq!(shown("Hello, אב cd"), ["Hello,", "בא cd"]);
        assert_eq!(shown("אבגדהו cd אב."), ["והדגבא", ".בא cd"]);
    }

    #[test]
    fn the_order_is_that_of_the_whole_algorithm() {
        let common = Vec::from_iter("אבגابپ  ab1(),".chars());
        let rare = Vec::from_iter("٣[].:;!?-%،é\u{5b0}\u{5bd}\u{5c2}\u{64b}\u{65f}\u{670}\u{301}\u{93e}🏽".chars());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut any = |_| *[&common, &common, &rare].map(|set| &set[random.usize(..set.len())])[random.usize(..3)];
            let text = String::from_iter((0..14).map(&mut any));
            let mut line = Line { right_to_left: [None, Some(false), Some(true)][random.usize(..3)], ..Line::prose(0) };
            line.push(&format!("{text}א"), Style::TEXT, 0);
            let (starts, row): (Vec<_>, Vec<_>) = clusters(&line.spans[0].text).unzip();
            let expected = bidi::visual_order(&row, line.right_to_left).map(|(at, backwards)| (starts[at], backwards));
            assert!(placed(&line).iter().map(|placed| (placed.byte, placed.backwards)).eq(expected), "{text:?}");
        }
    }

    #[test]
    fn right_to_left_text_starts_on_the_right() {
        let line = &rows("אב", 80)[0];
        assert_eq!([0, 1, 3].map(|half_cells| position_at(line, half_cells).unwrap()), [4, 2, 0]);
        assert_eq!([0, 2, 4].map(|position| caret_column(line, position)), [2, 1, 0]);
    }
}
