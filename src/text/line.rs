//! A row of styled text that remembers where in its source each piece came from.

use std::ops::Range;
use std::sync::Arc;

use super::style::{Role, Style};
use super::width::{clusters, is_invisible, is_plain, width};

const TAB_STOP: usize = 4;

/// A piece of a row in one style.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub text: String,
    pub style: Style,
    /// The source bytes shown here; `None` for bullets, gutters and labels.
    pub source: Option<Range<usize>>,
    /// Whether the span is markup: it has no source, but a copy would lose meaning without it.
    pub markup: bool,
    /// Whether a copy takes the span's source, as for a formula, and not what is shown.
    pub copies_source: bool,
    pub link: Option<Arc<str>>,
}

impl Span {
    pub fn new(text: impl Into<String>, style: Style, source: Option<Range<usize>>) -> Self {
        Self { text: text.into(), style, source, markup: false, copies_source: false, link: None }
    }

    /// Returns the source behind some bytes of `text`. Any part of a stand-in stands for all of its source.
    pub fn source_of(&self, bytes: Range<usize>) -> Option<Range<usize>> {
        let source = self.source.clone()?;
        Some(if source.len() == self.text.len() {
            source.start + bytes.start..source.start + bytes.end
        } else {
            source
        })
    }

    pub fn slice(&self, bytes: Range<usize>) -> Self {
        Self {
            text: self.text[bytes.clone()].to_owned(),
            source: self.source_of(bytes),
            link: self.link.clone(),
            ..*self
        }
    }
}

/// One row of styled text, or a logical line that has yet to be wrapped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub spans: Vec<Span>,
    /// The source byte at which this row starts, or which it introduces. It never falls from one
    /// row to the next, so a position can be found again after a new layout.
    pub anchor: usize,
    /// A background from this column to the right edge.
    pub bg: Option<(usize, Role)>,
    /// Where the code block that this row belongs to starts in the source.
    pub code: Option<usize>,
    /// Whether the row is prose, which may be reordered for right-to-left scripts. Code and commands never are.
    pub prose: bool,
    /// Whether each sign has to be shown as itself, with no ligatures.
    pub is_verbatim: bool,
    /// The direction of the paragraph that this row is cut from; `None` takes it from the row.
    pub right_to_left: Option<bool>,
    /// If the row goes on from the one above, the number of spaces that the wrap left out.
    pub continues: Option<usize>,
    /// Whether this is the top row of a code block, with the language and no code.
    pub heads_code: bool,
    /// What a copy takes in place of this row and those that continue it: a table row, unwrapped.
    pub copied_as: Option<Arc<Line>>,
}

impl Line {
    pub fn at(anchor: usize) -> Self {
        Self { anchor, ..Self::default() }
    }

    pub fn prose(anchor: usize) -> Self {
        Self { anchor, prose: true, ..Self::default() }
    }

    pub fn with(mut self, text: impl Into<String>, style: Style) -> Self {
        self.decorate(text, style);
        self
    }

    /// Adds text that has no source.
    pub fn decorate(&mut self, text: impl Into<String>, style: Style) {
        self.spans.push(Span::new(text, style, None));
    }

    /// Adds text that has no source but belongs in a copy.
    pub fn mark_up(&mut self, text: impl Into<String>, style: Style) {
        self.spans.push(Span { markup: true, ..Span::new(text, style, None) });
    }

    /// Calls `change` on the text in each of some ordered ranges of [`text`](Self::text).
    pub fn restyle(&mut self, ranges: &[Range<usize>], change: impl Fn(&mut Span, Range<usize>)) {
        let mut start = 0;
        let mut ranges = ranges.iter().peekable();
        for span in std::mem::take(&mut self.spans) {
            let end = start + span.text.len();
            let mut at = start;
            while at < end {
                while ranges.next_if(|range| range.end <= at).is_some() {}
                let holder = ranges.peek().filter(|range| range.start <= at).map(|range| (*range).clone());
                let until = holder
                    .as_ref()
                    .map(|range| range.end)
                    .or(ranges.peek().map(|next| next.start))
                    .map_or(end, |edge| edge.min(end));
                let mut piece = span.slice(at - start..until - start);
                if let Some(range) = holder {
                    change(&mut piece, range);
                }
                self.spans.push(piece);
                at = until;
            }
            start = end;
        }
    }

    /// Adds source text that starts at `offset`.
    ///
    /// Everything that is displayed differently from its source is replaced here, before
    /// wrapping: tabs become spaces, and invisible characters are spelled out. Prose keeps the
    /// joiners inside a cluster, which emoji and several scripts need.
    pub fn push(&mut self, text: &str, style: Style, offset: usize) {
        if is_plain(text) {
            return self.push_plain(text, style, offset);
        }
        let mut plain_from = 0;
        // The column is measured only at the first tab, as most lines have none.
        let mut column = None;
        for (cluster_start, cluster) in clusters(text) {
            if self.prose && !cluster.starts_with(is_invisible) {
                continue;
            }
            for (index, character) in cluster.char_indices().filter(|(_, character)| is_invisible(*character)) {
                let start = cluster_start + index;
                let plain = &text[plain_from..start];
                self.push_plain(plain, style, offset + plain_from);
                plain_from = start + character.len_utf8();
                column = column.map(|column| column + width(plain));
                let (text, style) = match character {
                    '\t' => (" ".repeat(TAB_STOP - *column.get_or_insert_with(|| self.width()) % TAB_STOP), style),
                    _ => (format!("<U+{:04X}>", u32::from(character)), Style { fg: Role::Warning, ..style }),
                };
                column = column.map(|column| column + text.len());
                self.spans.push(Span::new(text, style, Some(offset + start..offset + plain_from)));
            }
        }
        self.push_plain(&text[plain_from..], style, offset + plain_from);
    }

    fn push_plain(&mut self, text: &str, style: Style, offset: usize) {
        if !text.is_empty() {
            self.spans.push(Span::new(text, style, Some(offset..offset + text.len())));
        }
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|span| width(&span.text)).sum()
    }

    /// Returns the range from the first to the last source byte that the row shows.
    pub fn source(&self) -> Option<Range<usize>> {
        self.spans
            .iter()
            .filter_map(|span| span.source.clone())
            .reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
    }
}

/// Returns the lines of `text` with their offsets and without their endings.
pub fn source_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let start = std::mem::replace(offset, *offset + line.len());
        Some((start, line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))))
    })
}

/// Returns `text` with everything that a terminal would obey spelled out, but for newlines and tabs.
pub fn escape_controls(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for (_, cluster) in clusters(text) {
        match cluster {
            "\n" | "\r\n" | "\t" => result.push_str(cluster),
            _ if cluster.starts_with(is_invisible) => {
                let mut line = Line::default();
                line.push(cluster, Style::TEXT, 0);
                result.push_str(&line.text());
            }
            _ => result.push_str(cluster),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(mut line: Line, text: &str) -> Line {
        line.push(text, Style::TEXT, 100);
        line
    }

    #[test]
    fn invisible_characters_are_spelled_out() {
        assert_eq!(shown(Line::at(0), "rm\u{202e}x\u{200d}\x1b[2J").text(), "rm<U+202E>x<U+200D><U+001B>[2J");
        assert_eq!(shown(Line::prose(0), "👩‍👧\u{202e}").text(), "👩‍👧<U+202E>");
        assert_eq!(escape_controls("a\x1b]0;x\x07\n\tb"), "a<U+001B>]0;x<U+0007>\n\tb");
    }
}
