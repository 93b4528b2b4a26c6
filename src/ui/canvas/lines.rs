//! Paints laid-out rows: the style of each run of bytes, and the order of right-to-left text.

use std::borrow::Cow;
use std::ops::Range;

use super::frame::Frame;
use super::grid::Rect;
use super::row_writer::RowWriter;
use super::style_runs::StyleRun;
use crate::text::highlight::Token;
use crate::text::letters::Letter;
use crate::text::line::{Line, Span};
use crate::text::style::Style;
use crate::text::width::{clusters, letters};
use crate::text::{bidi, visual};

impl Frame {
    /// Paints a line on the first row of `area`. `tokens` colour it by source position.
    pub fn line(&mut self, area: Rect, line: &Line, tokens: &[Token]) {
        self.line_with(area, line, |style_run, style| style_run.coloured(tokens, style));
    }

    /// Paints a line, letting `restyle` change the style of all text that has a source, given its source bytes.
    pub(crate) fn line_with(&mut self, area: Rect, line: &Line, restyle: impl Fn(&mut StyleRun, Style) -> Style) {
        let line = &*self.masker.as_ref().map_or(Cow::Borrowed(line), |masker| masker.line(line));
        if let Some((column, role)) = line.bg {
            let mut filled = area;
            filled.take_left(column);
            self.fill(filled, role);
        }
        if let Some((row, _)) = self.panes[self.current].row_at(area.x, area.y) {
            row.is_verbatim |= line.is_verbatim;
        }
        self.with_row_writer(area, |writer| {
            if visual::is_reordered(line) {
                return write_words(writer, &parts(line, &restyle));
            }
            for (text, style) in line.spans.iter().flat_map(|span| stretches(span, 0..span.text.len(), &restyle)) {
                if writer.room() == 0 {
                    break;
                }
                writer.styled(style).text(text);
            }
        });
    }
}

/// Returns some bytes of a span, cut where the style changes. A cluster has the style of its first byte.
fn stretches(
    span: &Span,
    mut bytes: Range<usize>,
    restyle: impl Fn(&mut StyleRun, Style) -> Style,
) -> impl Iterator<Item = (&str, Style)> {
    std::iter::from_fn(move || {
        let rest = span.text.get(bytes.clone()).filter(|rest| !rest.is_empty())?;
        let (style, alike) = match span.source_of(bytes.clone()).map(StyleRun) {
            Some(mut style_run) => (restyle(&mut style_run, span.style), style_run.0.len().max(1)),
            None => (span.style, rest.len()),
        };
        let length = match rest.as_bytes().get(alike - 1..=alike) {
            None => rest.len(),
            // No cluster in a row joins two ASCII characters, and code changes its colour many times in each.
            Some(pair) if pair.is_ascii() => alike,
            Some(_) => clusters(rest).map(|(start, _)| start).find(|start| *start >= alike).unwrap_or(rest.len()),
        };
        bytes.start += length;
        Some((&rest[..length], style))
    })
}

struct Part<'a> {
    text: &'a str,
    style: Style,
    /// The cells that the text takes if it belongs to a right-to-left word, and otherwise 0.
    word_cells: usize,
}

/// Returns the parts of a reordered line, from left to right.
fn parts<'a>(line: &'a Line, restyle: impl Fn(&mut StyleRun, Style) -> Style) -> Vec<Part<'a>> {
    let mut parts = Vec::with_capacity(line.spans.iter().map(|span| span.text.len()).sum::<usize>() / 3);
    for phrase in visual::phrases(line) {
        let first = parts.len();
        let stretches = stretches(phrase.span, phrase.bytes(), &restyle);
        if phrase.backwards {
            for (text, style) in stretches {
                split_words(text, style, &mut parts);
            }
            parts[first..].reverse();
        } else {
            parts.extend(stretches.map(|(text, style)| Part { text, style, word_cells: 0 }));
        }
    }
    parts
}

/// Adds the words of right-to-left text, and each cluster between them, in reading order.
fn split_words<'a>(mut text: &'a str, style: Style, parts: &mut Vec<Part<'a>>) {
    let any_cluster = |text| {
        let Letter { cluster, is_wide, .. } = letters(text).next()?;
        Some((cluster, if bidi::has_right_to_left(cluster) { 1 + usize::from(is_wide) } else { 0 }))
    };
    while let Some((part, word_cells)) = bidi::first_word(text).or_else(|| any_cluster(text)) {
        parts.push(Part { text: if word_cells == 0 { bidi::mirrored(part) } else { part }, style, word_cells });
        text = &text[part.len()..];
    }
}

/// Writes the parts, joining those of one right-to-left word for as long as the style stays the same.
fn write_words(writer: &mut RowWriter, parts: &[Part]) {
    for word in parts.chunk_by(|left, right| left.word_cells > 0 && right.word_cells > 0 && left.style == right.style) {
        let texts = word.iter().rev().map(|part| part.text);
        writer.styled(word[0].style);
        match word.iter().map(|part| part.word_cells).sum() {
            0 => writer.text(word[0].text),
            cells if cells <= writer.room() => writer.run(texts, cells),
            // A word that is cut off at the edge is shown letter by letter.
            _ => {
                for (_, letter) in Vec::from_iter(texts.flat_map(clusters)).into_iter().rev() {
                    writer.text(letter);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::style::Role;
    use crate::ui::canvas::frame::Viewport;
    use crate::ui::canvas::grid::{Cell, RUN};
    use crate::ui::canvas::theme::Theme;

    #[test]
    fn a_row_shows_each_cluster_where_pointing_finds_it_and_in_its_own_style() {
        let characters = Vec::from_iter("אבגابپ\u{5b8}\u{64e}\u{200c}ۿ،  ab1(),日\u{301}".chars());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut line = Line { prose: random.u8(..4) > 0, ..Line::default() }.with("•", Style::MUTED);
            for start in [0, 30, 60] {
                let text = String::from_iter((0..6).map(|_| characters[random.usize(..characters.len())]));
                line.push(&text, [Style::TEXT, Style::TEXT.bold()][random.usize(..2)], start);
            }
            let selected = random.usize(..45)..random.usize(30..75);
            let columns = random.usize(10..24);
            let restyle = |style_run: &mut StyleRun, style: Style| {
                if style_run.is_in(&selected) { style.on(Role::Found) } else { style }
            };
            let [mut whole, mut single] = [(); 2].map(|()| {
                Frame::new(Viewport { columns, rows: 1, row_height: 20, column_width: 10 }, Theme::default())
            });
            whole.line_with(whole.area(), &line, restyle);
            single.with_row_writer(single.area(), |writer| {
                for placed in visual::placed(&line) {
                    let style = placed.source().map(|bytes| restyle(&mut StyleRun(bytes), placed.span.style));
                    writer.styled(style.unwrap_or(placed.span.style));
                    writer.text(if placed.backwards { bidi::mirrored(placed.text) } else { placed.text });
                }
            });
            let [whole, single] = [&whole, &single].map(|frame| &frame.panes[0].rows[0]);
            let mut texts = Vec::from_iter(single.texts());
            let mut cells = single.cells.clone();
            for run in &whole.runs {
                let shown = &mut texts[run.columns.clone()];
                assert!(
                    shown.iter().zip(whole.logical(run)).all(|(text, byte)| whole.word(run)[byte..].starts_with(text))
                );
                shown[0] = shown.iter_mut().rev().map(std::mem::take).collect();
                for cell in &mut cells[run.columns.clone()] {
                    *cell = Cell { symbol: RUN, wide: false, ..*cell }
                }
            }
            assert_eq!((Vec::from_iter(whole.texts()), &whole.cells), (texts, &cells), "{line:?}");
        }
    }
}
