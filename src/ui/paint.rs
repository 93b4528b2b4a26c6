//! Putting text, lines and boxes on the current pane. Whatever does not fit is left out.

use std::borrow::Cow;

use super::frame::Frame;
use super::grid::{CLUSTER, COVERED, Cell, Face, Rect, Rgb, Row, Run};
use super::stretch::Stretch;
use crate::text::bidi;
use crate::text::highlight::Token;
use crate::text::line::{Line, Span};
use crate::text::style::{Role, Style};
use crate::text::visual::{self, Placed};
use crate::text::width::{Piece, clip, cluster_width, is_invisible, is_plain, is_wide, pieces, width};

impl Frame {
    /// A row of the current pane, and the index in it of window column `x`.
    fn row_at(&mut self, x: usize, y: usize) -> Option<(&mut Row, usize)> {
        let pane = &mut self.panes[self.current];
        Some((pane.rows.get_mut(y.checked_sub(pane.clip.y)?)?, x.checked_sub(pane.clip.x)?))
    }

    /// The cells in the first row of `area`, as far as the pane has them, ready to be written over.
    fn cells_for(&mut self, area: Rect) -> &mut [Cell] {
        let Some((row, start)) = self.row_at(area.x, area.y).filter(|_| area.height > 0) else { return &mut [] };
        let end = row.cells.len().min(start + area.width);
        if start >= end {
            return &mut [];
        }
        // Half of a wide cluster cannot stay.
        for broken in [start.checked_sub(1), Some(end - 1)].into_iter().flatten() {
            if row.cells[broken].wide {
                row.cells[broken..broken + 2].iter_mut().for_each(|cell| *cell = Cell::blank(cell.fill));
            }
        }
        &mut row.cells[start..end]
    }

    /// Gives the cells in the first row of `area` these symbols, each with whether it is wide.
    fn put_symbols(&mut self, area: Rect, symbols: impl IntoIterator<Item = (char, bool)>, style: Style) {
        let (ink, fill) = (self.theme.colour(style.ink), style.fill.map(|role| self.theme.colour(role)));
        let face = Face { bold: style.bold, italic: style.italic };
        let styled = Cell { face, underline: style.underline, strike: style.strike, ..Cell::blank(ink) };
        let mut cells = self.cells_for(area).iter_mut();
        for (symbol, wide) in symbols {
            let Some(cell) = cells.next() else { return };
            let below = std::mem::replace(cell, styled).fill;
            (cell.symbol, cell.fill) = (symbol, fill.unwrap_or(below));
            if wide {
                let Some(right_half) = cells.next() else { return *cell = Cell::blank(below) };
                *right_half = styled;
                (cell.wide, right_half.symbol, right_half.fill) = (true, COVERED, fill.unwrap_or(below));
            }
        }
    }

    /// Fills the first row of `area` with a character of one cell.
    pub(super) fn repeat(&mut self, area: Rect, character: char, style: Style) {
        self.put_symbols(area, std::iter::repeat((character, false)), style);
    }

    /// Puts a cluster at the left of `area` and takes its cells from the area.
    fn put(&mut self, area: &mut Rect, cluster: &str, style: Style) {
        let cells = cluster_width(cluster);
        let place = area.take_left(cells);
        if place.width == 0 || place.height == 0 {
            return;
        }
        let mut characters = cluster.chars();
        let symbol = match (characters.next(), characters.next()) {
            (Some('\t') | None, _) => ' ',
            (Some(first), _) if is_invisible(first) => char::REPLACEMENT_CHARACTER,
            (Some(only), None) => only,
            _ => CLUSTER,
        };
        if symbol == CLUSTER
            && let Some((row, column)) = self.row_at(place.x, place.y)
        {
            row.clusters.insert(column, cluster.into());
        }
        self.put_symbols(place, [(symbol, cells == 2)], style);
    }

    /// Like [`put`](Self::put), for any text. `style_at` gives the style of a byte, and how many have it for sure.
    fn put_text(&mut self, area: &mut Rect, text: &str, style_at: impl Fn(usize) -> (Style, usize)) {
        for (mut start, piece) in pieces(text) {
            match piece {
                _ if area.width == 0 => return,
                Piece::Cluster(cluster) => self.put(area, cluster, style_at(start).0),
                Piece::Simple(mut rest) => {
                    while !rest.is_empty() {
                        let (style, length) = style_at(start);
                        let alike;
                        (alike, rest) = rest.split_at(rest.ceil_char_boundary(length.max(1)));
                        self.put_simple(area, alike, style);
                        start += alike.len();
                    }
                }
            }
        }
    }

    fn put_simple(&mut self, area: &mut Rect, text: &str, style: Style) {
        if is_plain(text) {
            self.put_symbols(area.take_left(text.len()), text.bytes().map(|byte| (byte.into(), false)), style);
        } else {
            let symbols = text.chars().map(|character| (character, is_wide(character)));
            self.put_symbols(area.take_left(Piece::Simple(text).width()), symbols, style);
        }
    }

    /// Writes on the first row of `area`, and returns what is left of the area to the right.
    pub fn write(&mut self, mut area: Rect, text: &str, style: Style) -> Rect {
        self.put_text(&mut area, &self.masked(text), |_| (style, usize::MAX));
        area
    }

    /// Like [`write`](Self::write), with an ellipsis where the text is cut.
    pub(super) fn label(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        self.write(area, &clip(&self.masked(text), area.width), style)
    }

    pub(super) fn label_right(&mut self, mut area: Rect, text: &str, style: Style) {
        self.label(area.take_right(width(text)), text, style);
    }

    pub(super) fn fill(&mut self, area: Rect, role: Role) {
        self.recolour(area, None, self.theme.colour(role));
    }

    /// Only the test card has a use for colours that are no role's.
    pub(super) fn recolour(&mut self, area: Rect, ink: Option<Rgb>, fill: Rgb) {
        for y in area.y..area.bottom() {
            if let Some((row, index)) = self.row_at(area.x, y) {
                row.cells
                    .iter_mut()
                    .skip(index)
                    .take(area.width)
                    .for_each(|cell| (cell.ink, cell.fill) = (ink.unwrap_or(cell.ink), fill));
            }
        }
    }

    pub(super) fn cursor(&mut self, x: usize, y: usize) {
        let colour = self.theme.colour(Role::Accent);
        if let Some((row, column)) = self.row_at(x, y)
            && let Some(cell) = row.cells.get_mut(column)
        {
            (cell.cursor, row.cursor) = (true, colour);
        }
        self.caret = Some(Rect { x, y, width: 1, height: 1 });
    }

    /// Paints a laid-out row. `tokens` colour it by source position.
    pub fn line(&mut self, area: Rect, line: &Line, tokens: &[Token]) {
        self.line_with(area, line, |stretch, style| stretch.coloured(tokens, style));
    }

    /// `restyle` gets the bytes and style of all that has a source.
    pub(super) fn line_with(&mut self, mut area: Rect, line: &Line, restyle: impl Fn(&mut Stretch, Style) -> Style) {
        let line = &*self.masker.as_ref().map_or(Cow::Borrowed(line), |masker| masker.line(line));
        if let Some((column, role)) = line.fill {
            let mut filled = area;
            filled.take_left(column);
            self.fill(filled, role);
        }
        if !visual::is_reordered(line) {
            return line.spans.iter().for_each(|span| self.span(&mut area, span, &restyle));
        }
        let shown = |placed: Placed<'_>| {
            let style = placed.span.style;
            let style = placed.source().map_or(style, |source| restyle(&mut Stretch(source), style));
            (style, placed.backwards && bidi::has_right_to_left(placed.cluster))
        };
        let row: Vec<_> = visual::placed(line).into_iter().map(|placed| (placed, shown(placed))).collect();
        for word in row.chunk_by(|(_, looks @ (_, joins)), (_, next)| *joins && looks == next) {
            let (_, (style, joins)) = word[0];
            if joins && self.put_run(&mut area, word.iter().map(|(placed, _)| placed.cluster), style) {
                continue;
            }
            for (Placed { cluster, backwards, .. }, _) in word {
                self.put(&mut area, if *backwards { bidi::mirrored(cluster) } else { cluster }, style);
            }
        }
    }

    fn span(&mut self, area: &mut Rect, span: &Span, restyle: impl Fn(&mut Stretch, Style) -> Style) {
        self.put_text(area, &span.text, |byte| match span.source_of(byte..span.text.len()).map(Stretch) {
            Some(mut stretch) => (restyle(&mut stretch, span.style), stretch.0.len()),
            None => (span.style, usize::MAX),
        });
    }

    /// Like [`put`](Self::put), for the clusters of a word from left to right. `false` if it does not fit.
    fn put_run<'a>(
        &mut self,
        area: &mut Rect,
        visual: impl DoubleEndedIterator<Item = &'a str> + Clone,
        style: Style,
    ) -> bool {
        let mut byte = visual.clone().map(str::len).sum();
        let (mut text, mut logical) = (String::with_capacity(byte), Vec::with_capacity(byte));
        text.extend(visual.clone().rev());
        for cluster in visual {
            byte -= cluster.len();
            logical.extend(std::iter::repeat_n(byte, cluster_width(cluster)));
        }
        let cells = logical.len();
        match self.row_at(area.x, area.y).filter(|_| area.height > 0 && cells <= area.width) {
            Some((row, column)) if column + cells <= row.cells.len() => {
                row.runs.push(Run { column, text: text.into(), logical })
            }
            _ => return false,
        }
        self.repeat(area.take_left(cells), COVERED, style);
        true
    }

    /// A rounded border with a title in its top edge.
    pub(super) fn border(&mut self, area: Rect, title: &str, ink: Role, bold_title: bool) {
        if area.width < 2 || area.height < 2 {
            return;
        }
        let [across, down, corners @ ..] = if self.plain_borders {
            ['-', '|', '+', '+', '+', '+']
        } else {
            ['─', '│', '╭', '╮', '╰', '╯']
        };
        let (style, last) = (Style::ink(ink), area.height - 1);
        for index in 0..=last {
            let (mut row, is_edge) = (area.row(index), index == 0 || index == last);
            let [left, right] = if is_edge { corners.as_chunks().0[index.min(1)] } else { [down; 2] };
            self.repeat(row.take_left(1), left, style);
            self.repeat(row.take_right(1), right, style);
            if is_edge {
                self.repeat(row, across, style);
            }
        }
        if !title.is_empty() {
            let title = format!(" {} ", clip(&self.masked(title), area.width.saturating_sub(6)));
            self.write(area.row(0).inset(2, 0), &title, if bold_title { style.bold() } else { Style::MUTED });
        }
    }

    pub(super) fn panel(&mut self, area: Rect, title: &str, focused: bool) {
        self.border(area, title, if focused { Role::Accent } else { Role::Border }, focused);
    }

    /// Key hints in the bottom edge of a border: as many as fit whole.
    pub(super) fn hints(&mut self, border: Rect, hints: &[(&str, &str)]) {
        let mut area = border.inset(2, 0).take_bottom(1);
        for (index, (key, meaning)) in hints.iter().filter(|(key, _)| !key.is_empty()).enumerate() {
            let separator = if index == 0 { " " } else { "· " };
            if width(separator) + width(key) + width(meaning) + 2 > area.width {
                break;
            }
            area = self.write(area, separator, Style::BORDER);
            area = self.write(area, key, Style::TEXT);
            area = self.write(area, &format!(" {meaning} "), Style::MUTED);
        }
    }

    /// A thumb in the right edge of a border. `start` and `size` are fractions of the whole.
    /// Returns the track and the thumb, if there is anything to scroll.
    pub(super) fn scrollbar(&mut self, border: Rect, start: f32, size: f32) -> Option<(Rect, Rect)> {
        let track = Some(border.inset(0, 1).take_right(1)).filter(|track| size < 1.0 && track.height > 1)?;
        let height = ((size * track.height as f32) as usize).clamp(1, track.height - 1);
        let top = ((start / (1.0 - size)).clamp(0.0, 1.0) * (track.height - height) as f32).round() as usize;
        (top..top + height).for_each(|index| _ = self.write(track.row(index), "┃", Style::MUTED));
        Some((track, Rect { height, ..track.row(top) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::width::clusters;
    use crate::ui::frame::Viewport;
    use crate::ui::theme::Theme;

    #[test]
    fn text_in_stretches_gives_the_cells_of_text_by_the_cluster() {
        let (characters, mut random) = (Vec::from_iter("ab яλ─日한⌚\u{301}👍".chars()), fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let mut text = || String::from_iter((0..8).map(|_| characters[random.usize(..characters.len())]));
            let (below, text, edge) = (text(), text(), random.usize(..20));
            let area = Rect { x: random.usize(..4), y: 0, width: random.usize(..14), height: 1 };
            let style_at = |byte| match byte < edge {
                true => (Style::ACCENT.on(Role::Found), edge - byte),
                false => (Style::TEXT, usize::MAX),
            };
            let [mut whole, mut single] = [(); 2].map(|()| {
                let mut frame = Frame::new(Viewport { columns: 12, rows: 1, row_height: 20 }, Theme::default());
                frame.write(frame.area(), &below, Style::MUTED);
                frame
            });
            whole.put_text(&mut { area }, &text, style_at);
            let mut rest = area;
            clusters(&text).for_each(|(byte, cluster)| single.put(&mut rest, cluster, style_at(byte).0));
            let [whole, single] = [whole, single].map(|frame| frame.panes[0].rows[0].cells.clone());
            assert_eq!(whole, single, "{text} over {below}");
            let is_halved = |(column, cell): (usize, &Cell)| {
                cell.wide != whole.get(column + 1).is_some_and(|next| next.symbol == COVERED)
            };
            assert!(!whole.iter().enumerate().any(is_halved), "{text} over {below}");
        }
    }
}
