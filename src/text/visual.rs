//! A row's clusters from left to right. Painting and pointing both go through here, so they agree.

use std::ops::Range;

use super::bidi;
use super::line::{Line, Span};
use super::width::{cluster_width, clusters};

#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub cluster: &'a str,
    pub span: &'a Span,
    /// Where in the span's text.
    byte: usize,
    /// It reads from right to left.
    pub backwards: bool,
}

impl Placed<'_> {
    pub fn source(&self) -> Option<Range<usize>> {
        self.span.source_of(self.byte..self.byte + self.cluster.len())
    }
}

fn reorders(line: &Line, spans: &[Span]) -> bool {
    line.prose && (line.right_to_left == Some(true) || spans.iter().any(|span| bidi::has_right_to_left(&span.text)))
}

/// If not, [`placed`] gives the clusters of its spans in order.
pub fn is_reordered(line: &Line) -> bool {
    reorders(line, &line.spans)
}

pub fn placed(line: &Line) -> Vec<Placed<'_>> {
    let mut placed = Vec::with_capacity(line.spans.iter().map(|span| span.text.len()).sum());
    // Bullets and table borders stay where they are; only the text between them is reordered.
    for spans in line.spans.chunk_by(|a, b| a.source.is_some() == b.source.is_some()) {
        let start = placed.len();
        placed.extend(spans.iter().flat_map(|span| {
            clusters(&span.text).map(move |(byte, cluster)| Placed { cluster, span, byte, backwards: false })
        }));
        if spans[0].source.is_some() && reorders(line, spans) {
            let logical = placed.split_off(start);
            let order = bidi::visual_order(
                &logical.iter().map(|placed| placed.cluster).collect::<Vec<_>>(),
                line.right_to_left,
            );
            placed.extend(order.into_iter().map(|(index, backwards)| Placed { backwards, ..logical[index] }));
        }
    }
    placed
}

fn with_columns(line: &Line) -> impl Iterator<Item = (Range<usize>, Placed<'_>)> {
    placed(line).into_iter().scan(0, |right, placed| {
        let left = std::mem::replace(right, *right + cluster_width(placed.cluster));
        Some((left..*right, placed))
    })
}

/// What a cell shows.
pub fn at_column(line: &Line, column: usize) -> Option<Placed<'_>> {
    with_columns(line).find(|(columns, _)| columns.contains(&column)).map(|(_, placed)| placed)
}

/// The source position between clusters that is nearest to a place, given in half cells.
pub fn position_at(line: &Line, half_cells: usize) -> Option<usize> {
    let sourced = with_columns(line).filter(|(_, placed)| placed.span.source.is_some());
    let distance = |columns: &Range<usize>| {
        (2 * columns.start).saturating_sub(half_cells) + (half_cells + 1).saturating_sub(2 * columns.end)
    };
    let (columns, placed) = sourced.min_by_key(|(columns, _)| distance(columns))?;
    let on_the_right = half_cells >= columns.start + columns.end;
    placed.source().map(|source| if on_the_right == placed.backwards { source.start } else { source.end })
}

/// The column at whose left edge a cursor at this source position stands.
pub fn caret_column(line: &Line, position: usize) -> usize {
    let edge = |(columns, placed): (Range<usize>, Placed), leading: bool| {
        let source = placed.source()?;
        (position == if leading { source.start } else { source.end }).then_some(if leading == placed.backwards {
            columns.end
        } else {
            columns.start
        })
    };
    // After what was just typed, if there is any.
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
                .map(|row| placed(row).iter().map(|placed| placed.cluster).collect())
                .collect::<Vec<String>>()
        };
        assert_eq!(shown("Hello, אב cd"), ["Hello,", "בא cd"]);
        assert_eq!(shown("אבגדהו cd אב."), ["והדגבא", ".בא cd"]);
    }

    #[test]
    fn right_to_left_text_starts_on_the_right() {
        let line = &rows("אב", 80)[0];
        assert_eq!([0, 1, 3].map(|half_cells| position_at(line, half_cells).unwrap()), [4, 2, 0]);
        assert_eq!([0, 2, 4].map(|position| caret_column(line, position)), [2, 1, 0]);
    }
}
